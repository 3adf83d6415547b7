"""The language tasks' architectures in PyTorch, with its fused LSTM and optimizer."""

from typing import Any

import torch
from cases import Step
from language_cases import CHARACTERS, DROPOUT, SMOOTHING, SPELLING_UNITS, Case
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn


class BothWays(nn.Module):
    """Packed, or as two padded LSTMs, of which the second reads each row reversed."""

    is_packed = False

    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.ways = nn.ModuleList(nn.LSTM(width, units, batch_first=True) for _ in range(2))
        self.packed = nn.LSTM(width, units, batch_first=True, bidirectional=True)

    def forward(self, x: Any, lengths: Any) -> Any:
        if self.is_packed:
            packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            return rnn.pad_packed_sequence(self.packed(packed)[0], True, 0, x.shape[1])[0]
        rows = torch.arange(len(x))[:, None]
        backwards = (lengths[:, None] - 1 - torch.arange(x.shape[1])) % x.shape[1]
        behind = self.ways[1](x[rows, backwards])[0][rows, backwards]
        return torch.cat([self.ways[0](x)[0], behind], 2)


def _drop(x: Any) -> Any:
    return functional.dropout(x, DROPOUT)


def _last(x: Any, lengths: Any) -> Any:
    return x[torch.arange(len(x)), lengths - 1]


class Tagger(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.words = nn.Embedding(case.words, case.embedding)
        self.characters = nn.Embedding(CHARACTERS, SPELLING_UNITS)
        self.spelling = BothWays(SPELLING_UNITS, SPELLING_UNITS)
        self.reader = BothWays(case.embedding + 2 * SPELLING_UNITS, case.units)
        self.dense = nn.Linear(2 * case.units, case.outputs)
        self.transitions = nn.Parameter(torch.zeros(case.outputs + 1, case.outputs + 1))

    def forward(self, batch: Any) -> Any:
        mask, tags, A = batch["mask"], batch["target"], self.transitions
        spellings = batch["spellings"][mask]
        read = self.spelling(self.characters(spellings), sizes := (spellings > 0).sum(1))
        ends = _last(read, sizes)[:, :SPELLING_UNITS], read[:, 0, SPELLING_UNITS:]
        spelt = torch.zeros(*mask.shape, 2 * SPELLING_UNITS).index_put((mask,), torch.cat(ends, 1))
        x = _drop(torch.cat([self.words(batch["words"]), spelt], 2))
        scores = self.dense(_drop(self.reader(x, mask.sum(1))))
        first, *others = scores.unbind(1)
        total, between = A[0, 1:] + first, A[1:, 1:]
        for score, is_kept in zip(others, mask.T[1:, :, None], strict=True):
            total = torch.where(is_kept, (total[..., None] + between).logsumexp(1) + score, total)
        path = functional.pad((tags + 1) * mask, (1, 1))
        true = (A[path[:, :-1], path[:, 1:]] * (path[:, :-1] + path[:, 1:] > 0)).sum(1)
        true = true + (scores.gather(2, tags[..., None])[..., 0] * mask).sum(1)
        return ((total + A[1:, 0]).logsumexp(1) - true).mean()


class Writer(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.embedding = nn.Embedding(case.outputs, case.embedding)
        self.bias = nn.Parameter(torch.zeros(case.outputs))
        nn.init.normal_(self.embedding.weight, std=case.embedding**-0.5)

    def nats(self, x: Any, batch: Any, smoothing: float) -> Any:
        logits = functional.linear(x[batch["mask"]], self.embedding.weight, self.bias)
        target = batch["target"][batch["mask"]]
        return functional.cross_entropy(logits, target, label_smoothing=smoothing)


class LanguageModel(Writer):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.reader = nn.LSTM(case.embedding, case.units, batch_first=True)
        self.narrowed = nn.Linear(case.units, case.embedding, bias=False)
        self.states = None

    def forward(self, batch: Any) -> Any:
        x, states = self.reader(_drop(self.embedding(batch["words"])), self.states)
        self.states = tuple(state.detach() for state in states)
        return self.nats(self.narrowed(_drop(x)), batch, 0)


class Translator(Writer):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        E, H = case.embedding, case.units
        self.words, self.reader = nn.Embedding(case.words, E), BothWays(E, H)
        self.summarised, self.narrowed = nn.Linear(4 * H, E), nn.Linear(2 * H, H)
        self.decoder = nn.ModuleList(nn.LSTM(width, H, batch_first=True) for width in (E, 2 * H))
        self.keys = nn.ModuleList(nn.Linear(H, H, bias=False) for _ in range(2))
        self.joined = nn.Linear(2 * H, E)

    def forward(self, batch: Any) -> Any:
        mask, lengths = batch["mask"], batch["mask"].sum(1)
        source = _drop(self.reader(_drop(self.words(batch["words"])), lengths))
        x = _drop(self.embedding(functional.pad(batch["target"][:, :-1], (1, 0))))
        x = x + self.summarised(torch.cat([source[:, 0], _last(source, lengths)], 1))[:, None]
        source = self.narrowed(source)
        for layer, keys in zip(self.decoder, self.keys, strict=True):
            x = layer(x)[0]
            found = functional.scaled_dot_product_attention(x, keys(source), source, mask[:, None])
            x = _drop(torch.cat([x, found], 2))
        return self.nats(self.joined(x), batch, SMOOTHING)


def pytorch(case: Case) -> dict[str, Step]:
    arrays = case.batch().items()
    batch = {k: torch.tensor(a if a.dtype == bool else a.astype("int64")) for k, a in arrays}
    model = {"tag": Tagger, "generate": LanguageModel, "translate": Translator}[case.task](case)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    # Its LSTM has a second bias, which adds nothing.
    counted = (w for k, w in model.named_parameters() if "packed" not in k and "bias_hh" not in k)
    size = sum(weight.numel() for weight in counted)

    def train(is_packed: bool) -> Any:
        BothWays.is_packed = is_packed
        optimizer.zero_grad()
        (loss := model(batch)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return size, loss.item()

    return {"padded": lambda: train(False), "packed": lambda: train(True)}
