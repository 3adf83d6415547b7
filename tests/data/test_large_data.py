"""The path of data that does not fit in memory, with its limits made small."""

import time
from collections import Counter

import numpy as np
import pytest
import tensorflow_data_validation as tfdv

from recurra.data import cache, encoded_shards, reading, series, sources, store
from recurra.data.columns import Columns, StepColumns
from recurra.data.digest import digest_files
from recurra.data.reading import read_examples
from recurra.data.validation import statistics
from recurra.errors import RecurraError

TEXT = Columns(input="x", target="y", static=["n", "c"], group="g")


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    for module, name in [
        (sources, "ROWS_IN_TABLE"),
        (store, "_ROWS_IN_PART"),
        (series, "_ROWS_IN_PART"),
    ]:
        monkeypatch.setattr(module, name, 7)


@pytest.fixture
def read(tmp_path):
    def read_file(path, columns):
        listed = digest_files({"train": [path]})["files"]
        return read_examples([path], columns, cache=cache.Cache(tmp_path / "cache", listed))[0]

    return read_file


@pytest.fixture
def texts(write):
    rows = (f"word {'é ' * (n % 4)}w{n},{'ab'[n // 25]},{n}.5,c{n % 3},{n // 2}" for n in range(50))
    return write("a.csv", "\n".join(["x,y,n,c,g", *rows]))


def test_shards_hold_what_memory_would(read, texts):
    stored, held = read(texts, TEXT), list(read_examples([texts], TEXT)[0])
    assert not stored.is_in_memory
    assert (list(stored), stored[-1], stored[5:40:3]) == (held, held[-1], held[5:40:3])
    assert held[49].static == (49.5, "c1")
    assert list(stored.with_labels("b")) == held[25:]
    assert stored.relabelled({"b": "a"}).label_counts() == {"a": 50}
    assert stored.where(slice(9, 12)).measured(lambda e: e.place.line).tolist() == [11, 12, 13]


def test_series_are_joined_across_parts_and_a_decimal_comma_is_remembered(read, write):
    rows = [f"{t};{n};{n},{t}{'00' * bool(t)};{-n}" for t in range(3) for n in range(1, 21)]
    path = write("a.csv", "\n".join(["t;id;x;y", *rows]))
    examples = read(path, StepColumns(input="x", target="y", series="id", time="t"))
    assert not examples.is_in_memory
    for n, example in enumerate(examples, start=1):
        np.testing.assert_allclose(example.input[:, 0], [n, n + 0.1, n + 0.2])
        assert (example.series, example.target.tolist()) == (str(n), [[-n]] * 3)


def test_the_cache_goes_by_content_and_keys(read, texts, write, monkeypatch):
    first = list(read(texts, TEXT))
    calls, parts = [], reading._parts
    monkeypatch.setattr(reading, "_parts", lambda *given: calls.append(1) or parts(*given))
    assert (list(read(write("copy/a.csv", texts.read_text()), TEXT)), calls) == (first, [])
    assert read(texts, Columns(input="x", target="c"))[0].target == "c0"
    assert read(write("a.csv", texts.read_text().replace("word", "ward")), TEXT)[0].input == (
        "ward w0",
    )


def test_an_entry_in_use_is_not_cleared(read, texts, tmp_path):
    def clearable():
        return len(list(cache.unused(tmp_path / "cache", time.time() + 9)))

    examples = read(texts, TEXT)
    assert clearable() == 0
    del examples
    assert clearable() == 1


def test_beam_gives_the_statistics_of_memory(read, texts, monkeypatch):
    columns = read_examples([texts], TEXT)[1]
    monkeypatch.setattr(statistics, "_BYTES_IN_MEMORY", 1)
    monkeypatch.setenv("RECURRA_BEAM_OPTIONS", "--runner=NoSuchRunner")
    with pytest.raises(RecurraError, match="RECURRA_BEAM_OPTIONS"):
        statistics.statistics_of(read(texts, TEXT), columns)
    monkeypatch.delenv("RECURRA_BEAM_OPTIONS")
    (found,) = statistics.statistics_of(read(texts, TEXT), columns).datasets
    tokens, n = (tfdv.get_feature_stats(found, tfdv.FeaturePath([k])) for k in ("tokens of x", "n"))
    commonest = [(top.value, top.frequency) for top in tokens.string_stats.top_values[:2]]
    assert (found.num_examples, n.num_stats.mean, commonest) == (50, 25, [("é", 73), ("word", 50)])


@pytest.mark.parametrize("is_per_step", [False, True])
def test_each_epoch_has_every_row_once_however_the_data_was_sorted(
    tmp_path, monkeypatch, is_per_step
):
    monkeypatch.setattr(encoded_shards, "BYTES_IN_SHARD", 2000)
    rows = [np.full((1 + n % 20, 1), n, np.float32) for n in range(300)]
    targets = [-row for row in rows] if is_per_step else -np.arange(300)
    parts = [(rows[n : n + 50], targets[n : n + 50]) for n in range(0, 300, 50)]
    encoded_shards.write_shards(tmp_path, parts, 300)
    batches = encoded_shards.read_batches(tmp_path, 8, seed=0)

    def ids(step, count):
        found = []
        for batch in batches.from_step(step).take(count).as_numpy_iterator():
            for steps, mask, target, weight in zip(
                *map(batch.get, ("steps", "mask", "target", "weight")), strict=True
            ):
                if weight:
                    found.append(n := int(steps[0, 0]))
                    assert steps[mask].tolist() == rows[n].tolist()
                    assert (target[mask] if is_per_step else target).mean() == -n
        return found

    first, second = ids(0, batches.count), ids(batches.count, batches.count)
    assert len(list(tmp_path.glob("*.steps"))) > 4
    assert Counter(first) == Counter(second) == Counter(range(300))
    assert first != second
    assert len({n // 50 for n in first[:30]}) == 6
    assert ids(0, 9)[-len(ids(5, 4)) :] == ids(5, 4)
