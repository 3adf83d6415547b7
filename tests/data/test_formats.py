"""Random data, written in each format by that format's own library, and read back."""

import csv
import gzip
import io
import json
from datetime import datetime, time

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.io
import tensorflow as tf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recurra.data.columns import Columns
from recurra.data.reading import read_examples
from recurra.data.sources import find_files, with_format_defaults
from recurra.errors import InputError
from recurra.pipeline.frames import save_frame

XY = {"input": "x", "target": "y"}
LABELS = st.sampled_from(["007", "7", "NA", "null", "é"])
WORDS = st.lists(
    st.sampled_from(["null", "NA", "None", "#", "#tag", "a,b", '"', "é", "0"]), max_size=5
)
TEXTS = st.lists(
    st.tuples(WORDS.map(lambda w: " ".join(["w", *w])), LABELS), min_size=1, max_size=6
)
READINGS = st.floats(-1e6, 1e6, width=32)
quickly = settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])


def sequences(channels):
    steps = st.lists(
        st.lists(READINGS, min_size=channels, max_size=channels), min_size=4, max_size=7
    )
    return st.lists(st.tuples(steps, LABELS), min_size=1, max_size=5)


def read(path, **keys):
    files = find_files(path)
    return read_examples(files, with_format_defaults(Columns(**keys), files[0]))[0]


def pairs(examples):
    return [(np.asarray(example.input).tolist(), example.target) for example in examples]


def frame(rows):
    return pd.DataFrame(rows, columns=["x", "y"])


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def table(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def spelt(rows):
    return [(x if isinstance(x, str) else json.dumps(x), y) for x, y in rows]


def lines(rows, line):
    return "".join(f"{line(x, y)}\n" for x, y in rows)


def excel(folder, rows):
    book = openpyxl.Workbook()
    for row in [["A title"], [], [" X", "Y "], *spelt(rows)]:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx", XY


def matlab(folder, rows):
    cells = np.empty((2, len(rows)), object)
    for n, (x, y) in enumerate(rows):
        cells[:, n] = None, y
        cells[0, n] = x if isinstance(x, str) else np.array(x)
    scipy.io.savemat(folder / "a.mat", {"x": cells[0], "y": cells[1]})
    return folder / "a.mat", XY


def npz(folder, rows):
    arrays = {"x": [x for x, _ in rows], "y": [y for _, y in rows]}
    if not isinstance(rows[0][0], str):
        arrays["length"] = list(map(len, arrays["x"]))
        arrays["x"] = [x + [[9] * len(x[0])] * (7 - len(x)) for x in arrays["x"]]
    np.savez(folder / "a.npz", **arrays)
    return folder / "a.npz", XY


def tfrecord(folder, rows):
    def words(text):
        return tf.train.Feature(bytes_list={"value": [text.encode()]})

    with tf.io.TFRecordWriter(str(folder / "a.tfrecord.gz"), "GZIP") as file:
        for x, y in rows:
            if isinstance(x, str):
                example = tf.train.Example(features={"feature": {"x": words(x), "y": words(y)}})
            else:
                example = tf.train.SequenceExample(context={"feature": {"y": words(y)}})
                for step in x:
                    example.feature_lists.feature_list["x"].feature.add(float_list={"value": step})
            file.write(example.SerializeToString())
    return folder / "a.tfrecord.gz", XY


def folders(folder, rows):
    rows.sort(key=lambda row: row[1])
    for n, (x, y) in enumerate(rows):
        path = saved(folder / "classes" / y / f"{n}.txt", x if isinstance(x, str) else "")
        if not isinstance(x, str):
            np.save(path.with_suffix(".npy"), x)
            path.unlink()
    saved(folder / "classes" / rows[0][1] / ".DS_Store", "")
    return folder / "classes", {}


def parallel(folder, rows):
    saved(folder / "train.y", lines(spelt(rows), lambda _, y: y))
    saved(folder / "train.x.gz", lines(spelt(rows), lambda x, _: x))
    return folder / "train.*", XY


def by_pandas(orient):
    def write(folder, rows):
        text = json.dumps(frame(rows).to_dict(orient), indent=1)
        return saved(folder / "a.json", text), XY

    return write


def parquet(folder, rows):
    frame(rows).to_parquet(folder / "a.parquet")
    return folder / "a.parquet", XY


def conllu(folder, rows):
    def sentence(x, y):
        words = (f"{n}\t{word}" + "\t_" * 8 for n, word in enumerate(x.split(), start=1))
        return "\n".join([f"# y = {y}", "1-2\tjoined" + "\t_" * 8, *words, ""])

    return saved(folder / "a.conllu", lines(rows, sentence)), {"target": "y"}


def ts(folder, rows):
    def case(x, y):
        return ":".join([*(",".join(map(str, channel)) for channel in zip(*x, strict=True)), y])

    return saved(folder / "a.ts", "@classLabel true\n@data\n" + lines(rows, case)), {}


def long_table(folder, rows):
    steps = [[t, n, *step, y] for n, (x, y) in enumerate(rows) for t, step in enumerate(x)]
    path = saved(folder / "a.csv", table([["t", "id", "a", "b", "y"], *sorted(steps)]))
    return path, {"input": ["a", "b"], "target": "y", "series": "id", "time": "t"}


ANY = {
    "csv": lambda f, rows: (saved(f / "a.csv.gz", table([("x", "y"), *spelt(rows)])), XY),
    "headerless tsv": lambda f, rows: (
        saved(f / "a.tsv", table(spelt(rows), delimiter="\t")),
        {"input": 1, "target": 2, "header": False},
    ),
    "json lines": lambda f, rows: (
        saved(f / "a.json", lines(rows * 1, lambda x, y: json.dumps({"x": x, "y": y}))),
        XY | {"format": "jsonl"},
    ),
    **{f"json {form}": by_pandas(form) for form in ("records", "list", "dict", "split", "index")},
    **{
        write.__name__: write
        for write in (excel, matlab, npz, tfrecord, folders, parallel, parquet)
    },
    "pandas": lambda f, rows: (save_frame(frame(rows), f / "a.parquet"), XY),
    "polars": lambda f, rows: (
        save_frame(pl.DataFrame(frame(rows).to_dict("list")), f / "a.pq"),
        XY,
    ),
}
OF_TEXT = ANY | {
    "conllu": conllu,
    "fasttext": lambda f, rows: (saved(f / "a.txt", lines(rows, "__label__{1} {0}".format)), {}),
}
OF_NUMBERS = ANY | {"ts": ts, "a row a step": long_table}


@pytest.mark.parametrize("name", OF_TEXT)
@quickly
@given(rows=TEXTS)
def test_texts_come_back(tmp_path_factory, name, rows):
    path, keys = OF_TEXT[name](tmp_path_factory.mktemp("text"), rows)
    assert pairs(read(path, **keys)) == [([x], y) for x, y in rows]


@pytest.mark.parametrize("name", OF_NUMBERS)
@quickly
@given(rows=sequences(2))
def test_numbers_come_back(tmp_path_factory, name, rows):
    path, keys = OF_NUMBERS[name](tmp_path_factory.mktemp("numbers"), rows)
    assert pairs(read(path, **keys)) == rows


@pytest.mark.parametrize(("separator", "mark"), ["\t.", ",.", " .", ";,"])
@quickly
@given(rows=sequences(1))
def test_a_ucr_table_comes_back(tmp_path, separator, mark, rows):
    rows = [([[0.5], *x], y) for x, y in rows]

    def line(x, y):
        cells = [y, *(str(value).replace(".", mark) for (value,) in x), *["NaN"] * (8 - len(x))]
        return separator.join(cells)

    assert pairs(read(saved(tmp_path / "a_TRAIN.tsv", lines(rows, line)))) == rows


@quickly
@given(rows=TEXTS)
def test_conll_and_plain_text_come_back(tmp_path, rows):
    def sentence(x, _):
        return "".join(f"{word}\tO\n" for word in x.split()) + "\t"

    columns, expected = Columns(input="tokens"), [(x,) for x, _ in rows]
    for path in (
        saved(tmp_path / "a.conll", "-DOCSTART-\tO\n\n" + lines(rows, sentence)),
        saved(tmp_path / "a.txt", lines(rows, lambda x, _: x)),
    ):
        assert [example.input for example in read_examples([path], columns)[0]] == expected


def test_trec_has_coarse_and_fine_labels(write):
    path = write("q.train", "LOC:city Where is it ?\nNUM:date When ?\n")
    assert pairs(read(path)) == [(["Where is it ?"], "LOC"), (["When ?"], "NUM")]
    assert [example.target for example in read(path, target="fine_label")][1] == "NUM:date"


def test_a_range_of_columns_is_one_sequence(write):
    path = write("a.csv", "id;t1;t2;t3;y\n1;1,5;;3;a\n2;4;5;;b\n")
    first, second = read(path, input="t1..t3", target="y")
    np.testing.assert_array_equal(first.input[:, 0], [1.5, np.nan, 3])
    np.testing.assert_array_equal(second.input[:, 0], [4, 5])


def test_an_open_range_without_a_header_takes_rows_of_any_length(write, tmp_path):
    rows = [["a", 1.5], ["a", 2], ["b", 3, 4, 5]]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    for path in (write("a.csv", table(rows)), tmp_path / "a.xlsx"):
        found = read(path, input="2..", target=1, kind="numbers")
        assert pairs(found) == [([[1.5]], "a"), ([[2]], "a"), ([[3], [4], [5]], "b")]


def test_separators_inside_cells_stay_there(write):
    def inputs(name, content, **keys):
        examples, _ = read_examples([write(name, content)], Columns(**keys))
        return [given for given, _ in pairs(examples)]

    assert inputs("a.csv", "x\na; b\nc; d\n", input="x") == [["a; b"], ["c; d"]]
    assert inputs("a.csv", 'x\n"1,5"\n', input="x", kind="numbers") == [[[1], [5]]]
    assert inputs("a.txt", "one\ntwo\n", input="content") == [["one\ntwo"]]


def test_matlabs_channels_by_steps_are_turned(tmp_path):
    path, keys = matlab(tmp_path, [([[1, 2, 3], [4, 5, 6]], "a"), ([[7], [8]], "b")])
    assert pairs(read(path, **keys)) == [([[1, 4], [2, 5], [3, 6]], "a"), ([[7, 8]], "b")]


def test_single_values_beside_a_sequence_are_static(write):
    path = write("a.csv", "x,age,plan,zip,y\n1.5 2,30,pro,01234,a\n3.5 1,,free,99999,b\n")
    examples, columns = read_examples([path], Columns(input=["x", "age", "plan", "zip"]))
    assert (columns.input, columns.categories) == (["x"], ["plan", "zip"])
    assert str([e.static for e in examples]) == "[(30.0, 'pro', '01234'), (nan, 'free', '99999')]"


NOON = 1706702400  # `date -ud '2024-01-31 12:00' +%s`


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-01-31 12:00", "2024/1/31 12:00:00", "2024-01-31T13:00:00+01:00", "1706702400"),
        *("31.01.2024 12:00", "1/31/24 12:00 PM", "31 Jan 2024 12:00", "January 31, 2024 12:00"),
        *("31-Jan-2024 12:00", "Wed, 31 Jan 2024 12:00:00 GMT", "12:00 31/01/2024"),
    ],
)
def test_spellings_of_a_time(write, spelling):
    (example,) = read(write("a.csv", f'x,y,t\nhi,a,"{spelling}"\n'), **XY, time="t")
    assert example.time == NOON


def test_the_order_of_dates_is_proved_or_named_and_cells_of_dates_are_read(write, tmp_path):
    def day(path, **keys):
        return (read(path, **XY, time="t", **keys)[0].time - NOON + 43_200) / 86_400

    alone = write("a.csv", "x,y,t\nhi,a,01/02/2024\n")
    assert (day(alone, dates="day_first"), day(alone, dates="month_first")) == (1, -29)
    assert day(write("b.csv", "x,y,t\nhi,a,01/02/2024\nho,b,13/02/2024\n")) == 1
    dated = pd.DataFrame({"x": ["hi"], "y": [1], "t": [datetime(2024, 2, 1)]})
    dated.to_excel(tmp_path / "a.xlsx")
    assert day(tmp_path / "a.xlsx") == day(save_frame(dated.set_index("t"), tmp_path / "a.pq")) == 1


@pytest.mark.parametrize(
    ("cell", "decimal", "values"),
    [("1,200", ".", [1200]), ("1,200", ",", [1.2]), ("1.200,5", None, [1200.5])],
)
def test_the_decimal_mark_is_proved_or_named(write, cell, decimal, values):
    path = write("a.csv", f"id;x;y\np;{cell};a\n")
    assert read(path, **XY, series="id", decimal=decimal)[0].input[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.csv", "x,y,t\nhi,a,01/02/2024\n", XY | {"time": "t"}, "line 2.*Set data.dates"),
        (
            "a.csv",
            "x,y,t\nhi,a,1/13/2024\n",
            XY | {"time": "t", "dates": "day_first"},
            "not a time",
        ),
        ("a.csv", "x,y,t\nhi,a,1 May 2024 9:00 CST\n", XY | {"time": "t"}, "not a time"),
        ("a.csv", "x;y\n1,5 2,5;a\n", XY, "line 2.*data.decimal"),
        ("a.csv", "text,label\nhi,a\nho,a\n", {"input": 1, "target": 2}, "Set data.header"),
        ("a.csv", "hi,a\nho,a\n", {"input": 0, "target": 1}, "no column 0. They are 1 to 2"),
        ("a.csv", "hi,a\nho,a\noh, no,b\n", {"input": 1, "target": 2}, "line 3: the row has 3"),
        ("a.csv.gz", gzip.compress(b"x,y\nhi,a\n", mtime=0)[:-9], XY, "not whole gzip"),
        (
            "a.csv.gz",
            gzip.compress(b"x,y\n" + b"a" * (1 << 26), 1, mtime=0),
            XY,
            "line 2.*over the limit",
        ),
        ("a.json", '[{"x": "hi", "y": "a"},\n{"x" 1}]', XY, "line 2: this is not valid"),
        ("a.json", "[" * 100_000, XY, "nested too deep"),
        ("a.json", '{"x": ["hi"], "y": []}', XY, "'x' has 1, 'y' has 0 records"),
        ("a.conll", "a\tO\nb\n", {}, "line 2: the line has 1 columns"),
        ("a.conllu", "1\ta\n", {}, "line 1: a token needs ten fields"),
        ("a.conllu", "one\ta" + "\t_" * 8, {}, "line 1: .*its number first"),
        ("a.x", "hi\n", XY, "no file a.y beside a.x"),
        ("a.dat", "hi\n", XY, "Set data.format"),
        *(
            (f"a.{end}", "junk" * 99, XY, f"a.{end}")
            for end in ("xlsx", "parquet", "mat", "tfrecord")
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_wrong_or_ambiguous_is_named(write, name, content, keys, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content), **keys)


def test_parallel_files_must_be_equally_long(write):
    write("a.y", "a\n")
    with pytest.raises(InputError, match=r"a\.y ends before line 2"):
        read(write("a.x", "hi\nho\n"), **XY)


def test_the_public_sets_have_their_published_sizes(shared_data):
    gunpoint = shared_data("gunpoint")
    assert pairs(read(gunpoint / "GunPoint_TRAIN.tsv")) == pairs(
        read(gunpoint / "GunPoint_TRAIN.ts")
    )
    for folder, name, keys, count in [
        ("trec", "TREC.train", {"input": "text", "encoding": "latin-1"}, 5452),
        ("ud_irish", "ga-ud-train.conllu", {"input": "tokens"}, 720),
        ("wnut17", "wnut17train.conll", {"input": "tokens"}, 3394),
        ("wnut17", "emerging.test.annotated", {"input": "tokens"}, 1287),
        ("ncbi_disease", "train.tsv", {"input": "tokens"}, 5424),
        ("g2p_french", "fre_train.tsv", {"input": 1, "target": 2, "header": False}, 8000),
        ("multi30k", "train.de.gz", {"input": "de", "target": "en"}, 29_000),
        ("m4_hourly", "Hourly-train.csv", {"input": "V2.."}, 414),
        ("jsb_chorales", "JSB_Chorales.mat", {"input": "traindata"}, 229),
        ("nottingham", "Nottingham.mat", {"input": "testdata"}, 170),
    ]:
        assert len(read_examples([shared_data(folder) / name], Columns(**keys))[0]) == count, name


@pytest.mark.parametrize(
    ("spelt", "seconds"),
    [
        (["20240131", "20240201"], [NOON - 43_200, NOON + 43_200]),
        (["20240131120000", "20240131120001"], [NOON, NOON + 1]),
        (["20240131", "20240132"], [20240131, 20240132]),
        (["31-01-24", "01-02-24"], [NOON - 43_200, NOON + 43_200]),
        (["12:30 AM", "11:00 am", "12:00 PM", "1:00:05 PM"], [1800, 39_600, 43_200, 46_805]),
        (["00:01.5", "01:00.0"], [1.5, 60]),
        (["24-01-30", "24-01-31", "24-02-01"], "Set data.dates"),
        (["23/12/01", "24/01/01"], "Set data.dates"),
        (["00:01.5", "00:02"], "Write them all like"),
    ],
    ids=str,
)
def test_a_column_of_times_is_read_as_a_whole(write, spelt, seconds):
    path = write("a.csv", "x,y,t\n" + "".join(f"hi,a,{each}\n" for each in spelt))
    if isinstance(seconds, str):
        with pytest.raises(InputError, match=seconds):
            read(path, **XY, time="t")
    else:
        assert [example.time for example in read(path, **XY, time="t")] == seconds


def test_parquet_has_ranges_and_times_of_day(tmp_path):
    wide = {"t1": [1.5, 3], "t2": [2, None], "y": ["a", "b"], "at": [time(0), time(1, 0, 5)]}
    pd.DataFrame(wide).to_parquet(tmp_path / "a.parquet")
    examples = read(tmp_path / "a.parquet", input="t1..", target="y", time="at")
    assert pairs(examples) == [([[1.5], [2]], "a"), ([[3]], "b")]
    assert [example.time for example in examples] == [0, 3605]


def test_what_scikit_learn_takes_as_x_and_y(tmp_path):
    def saved_pairs(data):
        return pairs(read(save_frame(data, tmp_path / "a.parquet", ("x", "y")), **XY))

    x, y = np.array([[1.5, 2], [3, 4]]), np.array([[0], [1]])
    expected = [([[1.5], [2]], "0"), ([[3], [4]], "1")]
    np.savez(tmp_path / "a.npz", x=x, y=y)
    assert pairs(read(tmp_path / "a.npz", **XY)) == expected
    for pair in [(x, y), (x, y.astype(str)), (pd.DataFrame(x), pd.Series([0, 1]))]:
        assert saved_pairs(pair) == expected
    assert saved_pairs((pl.DataFrame(x), pl.DataFrame(y))) == expected
    texts = frame([("hi", "a")])
    for data in [(texts[["x"]], texts.y), texts.set_index("x", drop=False)]:
        assert saved_pairs(data) == [(["hi"], "a")]
    with pytest.raises(InputError, match="one frame"):
        saved_pairs((texts, texts.y))
