"""The public data sets: each one's default job, which names only its task, files and columns."""

import csv
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import baselines

from recurra.data.columns import Columns
from recurra.data.reading import read_examples
from recurra.data.splits import Splits
from recurra.pipeline.answers import instances_for

Keys = dict[str, Any]


class Set(NamedTuple):
    task: str
    data: Callable[[Path, Path], Keys]  # From the folder of all sets, and one for scratch.
    metric: str
    baseline: Callable[[Splits], float]
    rescore: Callable[[Any, Splits], float] | None = None  # For a metric that no job reports.


def named(folder: str, keys: Keys | None = None, **files: str) -> Callable[[Path, Path], Keys]:
    return lambda root, _: (
        {split: root / folder / name for split, name in files.items()} | (keys or {})
    )


def joined_vowels(root: Path, scratch: Path) -> Keys:
    """Each split's cases in a random order, 15 to a recording, with each frame's speaker."""
    keys: Keys = {"input": [f"c{n}" for n in range(12)], "target": "speaker", "series": "id"}
    for split in ("train", "test"):
        files = list((root / "japanese_vowels").glob(f"*_{split.upper()}.ts"))
        cases = list(read_examples(files, Columns(input="values", target="label"))[0])
        random.Random(0).shuffle(cases)
        keys[split] = scratch / f"vowel_frames_{split}.csv"
        with keys[split].open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["id", *keys["input"], "speaker"])
            for number, case in enumerate(cases):
                table.writerows([number // 15, *frame, case.target] for frame in case.input)
    return keys


def lower_cased_bleu(model: Any, splits: Splits) -> float:
    """As the published figures are."""
    answers = model.predict([example.input[0] for example in splits.test])
    return baselines.lower_cased_bleu(splits, [answer["text"] for answer in answers])


def in_parts(name: str, ends: dict[str, int | None], keys: Keys) -> Callable[[Path, Path], Keys]:
    """One series' file, cut into splits that each end at a row."""

    def data(root: Path, scratch: Path) -> Keys:
        header, *rows = (root / name).read_text().splitlines()
        files = {split: scratch / f"{Path(name).stem}_{split}.csv" for split in ends}
        for (split, end), start in zip(ends.items(), [0, *ends.values()], strict=False):
            files[split].write_text("\n".join([header, *rows[start:end]]))
        return keys | files

    return data


def ett_error(model: Any, splits: Splits) -> float:
    answers = model.servable.run(instances_for(model.manifest, splits.test))
    return baselines.standardised_mse(splits, [answer["forecast"] for answer in answers])


def spoken_digits(root: Path, _: Path) -> Keys:
    """The official split: takes 0 to 4 are the test data."""
    files = root / "fsdd" / "recordings"
    train = [files / "*_[5-9].wav", files / "*_??.wav"]
    return {"train": train, "test": files / "*_[0-4].wav", "pattern": "{label}_*"}


def yes_or_no(root: Path, _: Path) -> Keys:
    files = sorted(root.glob("yesno/waves_yesno/*.wav"))
    return {"train": files[:31], "test": files[31:], "pattern": "{text}"}


def written_lines(by_manuscript: bool) -> Callable[[Path, Path], Keys]:
    """A random tenth of the transcribed lines, or of the manuscripts, is the test data."""

    def data(root: Path, _: Path) -> Keys:
        texts = sorted(root.glob("caroline_minuscule/*/*/*.gt.txt"))
        units = sorted({text.parents[1] for text in texts}) if by_manuscript else texts.copy()
        random.Random(0).shuffle(units)
        tested = set(units[: len(units) // 10 + 1])
        keys: Keys = {"train": [], "test": []}
        for text in texts:
            split = "train" if tested.isdisjoint([text, *text.parents]) else "test"
            keys[split].append(text.with_name(text.name.replace(".gt.txt", ".bin.png")))
        return keys

    return data


TS = {"train": "*_TRAIN.ts", "test": "*_TEST.ts"}
SETS = {
    "banking77": Set(
        "classify",
        named(
            "banking77", {"input": "text", "target": "category"}, train="train.csv", test="test.csv"
        ),
        "test_accuracy",
        baselines.tf_idf,
    ),
    "trec": Set(
        "classify",
        named("trec", {"encoding": "latin-1"}, train="TREC.train", test="TREC.test"),
        "test_accuracy",
        baselines.tf_idf,
    ),
    "japanese_vowels": Set(
        "classify", named("japanese_vowels", **TS), "test_accuracy", baselines.nearest_sequence
    ),
    "gunpoint": Set(
        "classify", named("gunpoint", **TS), "test_accuracy", baselines.nearest_sequence
    ),
    "ud_irish": Set(
        "tag",
        named("ud_irish", train="*-train.conllu", validation="*-dev.conllu", test="*-test.conllu"),
        "test_accuracy",
        baselines.commonest_tag,
    ),
    "ncbi_disease": Set(
        "tag",
        named("ncbi_disease", train="train.tsv", validation="devel.tsv", test="test.tsv"),
        "test_span_f1",
        baselines.known_spans,
    ),
    "wnut17": Set(
        "tag",
        named("wnut17", train="*train.conll", validation="*.dev.conll", test="*.test.annotated"),
        "test_span_f1",
        baselines.known_spans,
    ),
    "vowel_frames": Set("tag", joined_vowels, "test_accuracy", baselines.nearest_frame),
    "tiny_shakespeare": Set(
        "generate",
        named("tiny_shakespeare", train="input.txt"),
        "validation_cross_entropy",
        baselines.five_grams,
    ),
    "g2p_french": Set(
        "translate",
        named(
            "g2p_french",
            {"header": False, "input": 1, "target": 2},
            train="*_train.tsv",
            validation="*_dev.tsv",
            test="*_test.tsv",
        ),
        "test_exact_match",
        baselines.nearest_text(baselines.share_exact),
    ),
    "multi30k": Set(
        "translate",
        named(
            "multi30k",
            {"input": "de", "target": "en"},
            train="train.de.gz",
            validation="val.de.gz",
            test="test_*.de.gz",
        ),
        "lower_cased_bleu",
        baselines.nearest_text(baselines.lower_cased_bleu),
        lower_cased_bleu,
    ),
    "m4_hourly": Set(
        "forecast",
        named("m4_hourly", {"layout": "wide"}, train="*-train.csv", test="*-test.csv"),
        "test_smape",
        baselines.better_naive("smape"),
    ),
    "etth1": Set(
        "forecast",
        in_parts(
            "etth1/ETTh1.csv",
            {"train": 8640, "validation": 11_520, "test": 14_400},
            {"target": ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"], "horizon": 96},
        ),
        "standardised_mse",
        baselines.seasonal_mse,
        ett_error,
    ),
    "airline_passengers": Set(
        "forecast",
        in_parts(
            "airline_passengers/airline-passengers.csv", {"train": 96, "test": None}, {"horizon": 1}
        ),
        "test_rmse",
        baselines.better_naive("rmse"),
    ),
    "melbourne_temperatures": Set(
        "forecast",
        in_parts(
            "melbourne_temperatures/daily-min-temperatures.csv",
            {"train": -365, "test": None},
            {"horizon": 1},
        ),
        "test_rmse",
        baselines.better_naive("rmse"),
    ),
    "beijing_pm25": Set(
        "forecast",
        in_parts(
            "beijing_pm25/pollution.csv",
            {"train": -8760, "test": None},
            {
                "target": "pm2.5",
                "input": ["DEWP", "TEMP", "PRES", "cbwd", "Iws", "Is", "Ir"],
                "horizon": 1,
            },
        ),
        "test_rmse",
        baselines.better_naive("rmse"),
    ),
    "fsdd": Set("classify", spoken_digits, "test_accuracy", baselines.nearest_spectrogram),
    "yesno": Set("transcribe", yes_or_no, "test_wer", baselines.one_transcript("wer")),
    **{
        name: Set("transcribe", written_lines(whole), "test_cer", baselines.one_transcript("cer"))
        for name, whole in {"caroline_minuscule": False, "caroline_manuscripts": True}.items()
    },
    **{
        name: Set(
            "generate",
            named(name, {"input": "traindata"}, train="*.mat"),
            "test_cross_entropy",
            baselines.key_frequencies,
        )
        for name in ("jsb_chorales", "nottingham")
    },
}
