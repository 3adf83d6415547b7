"""Simple methods, scored on the same files as the jobs. They learn from the training file alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jiwer
import numpy as np
from sacrebleu.metrics import BLEU
from scipy.signal import spectrogram
from seqeval.metrics import f1_score
from seqeval.metrics.sequence_labeling import get_entities
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline

from recurra.data.examples import Example
from recurra.data.splits import Splits
from recurra.data.tags import tokens_of
from recurra.media.sound import samples_of
from recurra.pipeline.tasks.forecast import results

DISCOUNT = 0.75


def tf_idf(splits: Splits) -> float:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    model = make_pipeline(words, LogisticRegression(C=10, max_iter=1000))
    return _accuracy(model, splits, lambda e: [(" ".join(e.input), e.target)])


def nearest_spectrogram(splits: Splits) -> float:
    def resampled(example: Example) -> np.ndarray:
        samples, _ = samples_of(example.input)
        _, _, power = spectrogram(samples, nperseg=128)
        frames = np.log(power + 1e-10)[:, np.linspace(0, power.shape[1] - 1, 32).astype(int)]
        return (frames - frames.mean()).ravel()

    return _accuracy(KNeighborsClassifier(1), splits, lambda e: [(resampled(e), e.target)])


def one_transcript(rate: str) -> Callable[[Splits], float]:
    """That of training which is nearest to the others, whatever the input."""

    def of(splits: Splits) -> float:
        texts, truth = splits.train.target_texts()[:200], splits.test.target_texts()
        measure = getattr(jiwer, rate)
        best = min(texts, key=lambda text: measure(texts, [text] * len(texts)))
        return measure(truth, [best] * len(truth))

    return of


def key_frequencies(splits: Splits) -> float:
    train, test = (np.concatenate([e.input[1:] for e in s]) for s in (splits.train, splits.test))
    shares = (train.sum(axis=0) + 0.5) / (len(train) + 1)
    return float(-np.log(np.where(test, shares, 1 - shares)).sum() / len(test))


def nearest_sequence(splits: Splits) -> float:
    steps = max(len(example.input) for example in splits.train)

    def resampled(values: np.ndarray) -> np.ndarray:
        times = np.linspace(0, len(values) - 1, steps)
        return np.concatenate([np.interp(times, range(len(values)), each) for each in values.T])

    return _accuracy(KNeighborsClassifier(1), splits, lambda e: [(resampled(e.input), e.target)])


def nearest_frame(splits: Splits) -> float:
    return _accuracy(KNeighborsClassifier(1), splits, lambda e: zip(e.input, e.target, strict=True))


def commonest_tag(splits: Splits) -> float:
    """Of each word, or of all words for one that training lacks."""
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for word, tag in _tagged(splits.train):
        counts[word][tag] += 1
        counts[None][tag] += 1
    best = {word: tags.most_common(1)[0][0] for word, tags in counts.items()}
    return float(np.mean([best.get(word, best[None]) == tag for word, tag in _tagged(splits.test)]))


def known_spans(splits: Splits) -> float:
    """The longest of training's spans that starts at each token."""
    known = {
        tuple(tokens_of(example)[first : last + 1]): label
        for example in splits.train
        for label, first, last in get_entities(example.target)
    }

    def tags(tokens: list[str]) -> list[str]:
        found: list[str] = []
        while rest := tuple(tokens[len(found) :]):
            span = next((rest[:n] for n in range(len(rest), 0, -1) if rest[:n] in known), ())
            found += [f"{'I' if n else 'B'}-{known[span]}" for n in range(len(span))] or ["O"]
        return found

    return f1_score([e.target for e in splits.test], [tags(tokens_of(e)) for e in splits.test])


def five_grams(splits: Splits) -> float:
    """Of characters, interpolated by absolute discounting, on the text's last tenth."""
    whole = "".join(example.input[0] for example in splits.train)
    cut, after = len(whole) * 9 // 10, defaultdict[str, Counter[str]](Counter)
    for end in range(4, cut):
        for size in range(5):
            after[whole[end - size : end]][whole[end]] += 1
    nats, first = 0.0, 1 / len(set(whole))
    for end in range(cut, len(whole)):
        p = first
        for counts in filter(None, (after.get(whole[end - size : end]) for size in range(5))):
            own = max(0, counts[whole[end]] - DISCOUNT)
            p = (own + DISCOUNT * len(counts) * p) / counts.total()
        nats -= math.log(p)
    return nats / (len(whole) - cut)


def lower_cased_bleu(splits: Splits, texts: list[str]) -> float:
    return BLEU(lowercase=True).corpus_score(texts, [[e.target[0] for e in splits.test]]).score


def share_exact(splits: Splits, texts: list[str]) -> float:
    return float(np.mean(np.equal(texts, [example.target[0] for example in splits.test])))


def nearest_text(metric: Callable[[Splits, list[str]], float]) -> Callable[[Splits], float]:
    """The target of the training source with the most similar runs of characters."""

    def baseline(splits: Splits) -> float:
        train, test = list(splits.train), list(splits.test)
        runs = TfidfVectorizer(analyzer="char", ngram_range=(2, 4))
        index = NearestNeighbors(n_neighbors=1).fit(runs.fit_transform(e.input[0] for e in train))
        _, nearest = index.kneighbors(runs.transform(example.input[0] for example in test))
        return metric(splits, [train[row].target[0] for (row,) in nearest])

    return baseline


def _accuracy(model: Any, splits: Splits, pairs: Callable[[Example], Any]) -> float:
    train, test = (
        map(list, zip(*(pair for example in split for pair in pairs(example)), strict=True))
        for split in (splits.train, splits.test)
    )
    return model.fit(*train).score(*test)


def _tagged(examples: Sequence[Example]) -> list[tuple[str, str]]:
    return [pair for e in examples for pair in zip(tokens_of(e), e.target, strict=True)]


def better_naive(metric: str) -> Callable[[Splits], float]:
    def score(splits: Splits) -> float:
        scores = results.baselines(list(splits.test), [{"levels": [0.5]}])
        return min(each[metric] for each in scores.values())

    return score


def standardised_mse(splits: Splits, forecasts: list[np.ndarray]) -> float:
    """By each target's deviation in training, as the papers on the ETT sets have it."""
    errors = np.array([each.truth for each in splits.test]) - forecasts
    return float(np.mean((errors / splits.train[0].past.std(axis=0)) ** 2))


def seasonal_mse(splits: Splits) -> float:
    return standardised_mse(splits, [np.tile(each.past[-24:], (4, 1)) for each in splits.test])
