import csv
import io
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recurra.data.columns import Columns
from recurra.data.reading import read_examples
from recurra.data.sources import find_files, with_format_defaults
from recurra.errors import InputError

TEXT = {"input": "text", "target": "label"}
LONG = {"input": ["x", "y"], "target": "label", "series": "id", "time": "t"}
TS_HEADER = "# A comment\n@problemName toy\n@classLabel true a b\n@data\n"


@pytest.fixture
def read(write):
    def read_file(name, content, **keys):
        path = write(name, content)
        return read_examples([path], with_format_defaults(Columns(**keys), path))[0]

    return read_file


def pairs(examples):
    return [(np.asarray(example.input).tolist(), example.target) for example in examples]


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"café, please",007\nNA,7\n',
        '\ufefftext,label\r\n"café, please",007\r\nNA,7',
        "text;label\ncafé, please;007\nNA;7\n",
        "text\tlabel\ncafé, please\t007\nNA\t7\n",
        'Orders, March\n\n Text ,LABEL,note\n"café, please", 007 ,\n,,\n\nNA,7,x\n',
        'text,label\n"café, please",007\ntext,label\nNA,7\n',
    ],
    ids=["clean", "windows", "semicolons", "tabs", "title and gaps", "repeated header"],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert pairs(read("a.csv", content, **TEXT)) == [(["café, please"], "007"), (["NA"], "7")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.text('ab é,;"\n\t😀', max_size=12).map("w{}w".format), st.sampled_from("xy")),
        min_size=1,
    )
)
def test_any_text_survives_csv_and_json_lines(read, rows):
    lines = "\n".join(json.dumps({"text": text, "label": label}) for text, label in rows)
    expected = [([text], label) for text, label in rows]
    # Tabs and line breaks within one quoted cell can look just like a TSV without quoting.
    ambiguous = any("\t" in text and "\n" in text for text, _ in rows)
    for separator in "," if ambiguous else ",\t":
        for order in (slice(None), slice(None, None, -1)):
            buffer = io.StringIO()
            table = [row[order] for row in [("text", "label"), *rows]]
            csv.writer(buffer, delimiter=separator).writerows(table)
            assert pairs(read("a.csv", buffer.getvalue(), **TEXT)) == expected
    assert pairs(read("a.jsonl", lines, **TEXT)) == expected


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("a.ts", TS_HEADER + "1.5,2,3:4,?,6:a\n7:8:b\n", {}),
        (
            "a.jsonl",
            '{"v": [[1.5, 4], [2, null], [3, 6]], "label": "a"}\n{"v": [[7, 8]], "label": "b"}',
            {"input": "v", "target": "label"},
        ),
        (
            "a.csv",
            'x,y,label\n1.5 2 3,"[4, NaN, 6]",a\n7,[8],b\n',
            {"input": ["x", "y"], "target": "label"},
        ),
        ("a.csv", "id,t,x,y,label\np,2,2,,a\nq,1,7,8,b\np,10,3,6,a\np,1,1.5,4,a\n", LONG),
        ("a.csv", "id;t;x;y;label\np;1;1,5;4;a\np;2;2;NA;a\np;3;3;6;a\nq;1;7;8;b\n", LONG),
    ],
    ids=["ts", "json lines", "a sequence a cell", "a row a step", "decimal commas"],
)
def test_unequal_multivariate_sequences_read_the_same_from_each_layout(read, name, content, keys):
    first, second = read(name, content, **keys)
    np.testing.assert_array_equal(first.input, [[1.5, 4], [2, np.nan], [3, 6]])
    np.testing.assert_array_equal(second.input, [[7, 8]])
    assert (first.target, second.target) == ("a", "b")


def test_a_tsv_without_quoting_keeps_its_quotes(read):
    texts = ['"it is late', "stolen", 'it is 5"', '"Stolen" is what it was']
    content = "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)
    assert pairs(read("a.tsv", content, **TEXT)) == [([text], "a") for text in texts]


def test_a_single_column_keeps_every_record(write):
    examples = read_examples([write("a.csv", 'text\nhi\n\n""\ntext\n')], Columns(input="text"))[0]
    assert [example.input for example in examples] == [("hi",), ("",), ("text",)]


def test_files_of_one_name_are_told_apart(write):
    files = [write(f"{site}/a.csv", "id,t,x,y,label\np,1,1,1,a\n") for site in "ab"]
    examples, _ = read_examples(files, Columns(**LONG))
    assert [example.place.file for example in examples] == list(map(str, files))


def test_typeset_numbers_and_dates_read_as_plain_ones(read):
    rows = ['p,2024/02/01,−3.5,"1,200.25",a', "p,2024-01-31,1\u00a0200.5,-1'000.0,a"]
    (example,) = read("a.csv", "\n".join(["id,t,x,y,label", *rows]), **LONG)
    np.testing.assert_array_equal(example.input, [[1200.5, -1000], [-3.5, 1200.25]])


def test_another_encoding_is_read_when_named(read):
    content = "text,label\ncafé,a\n".encode("cp1252")
    assert pairs(read("a.csv", content, encoding="cp1252", **TEXT)) == [(["café"], "a")]


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.csv", "", TEXT, "a.csv is empty"),
        ("a.csv", "text,label\n", TEXT, "a.csv is empty"),
        ("a.csv", "texts,label\nhi,a\n", TEXT, "no column 'text'. Did you mean 'texts'"),
        ("a.csv", 'text,label\n"two\nlines",a\nhi,\n', TEXT, "line 4, column 'label'.*empty"),
        ("a.csv", "text,label\nhi, there,a\n", TEXT, "line 2: the row has 3 cells"),
        ("a.csv", 'text,label\n"hi,a\nho,b\n', TEXT, "line 2: a quoted cell"),
        ("a.csv", b"text,label\ncaf\xe9,a\n", TEXT, "set data.encoding"),
        ("a.csv", f"text,label\n{'a' * 20_001},a\n", TEXT, "over the limit of 20,000"),
        ("a.csv", "text,label\n1 2 3,a\n4 5,b\n", TEXT, "readings or token ids"),
        ("a.csv", "text,label\n1.5,a\n4,b\n", TEXT, "set data.series"),
        ("a.csv", "text,label\n1.5 2,a\n1 2.5,a\n1 oops,b\n", TEXT, "line 4.*'oops'"),
        ("a.csv", "id,t,x,y,label\np,1,1,1,a\np,2,1,1,b\n", LONG, "line 3: 'label' differs"),
        ("a.csv", "id,t,x,y,label\np,01/02/2024,1,1,a\n", LONG, "data.dates"),
        ("a.csv", 'id,t,x,y,label\np,1,"1,200",1,a\n', LONG, "'1,200' is not a number"),
        ("a.csv", "text,label\nhi,a\n", {}, "Set data.input and data.target"),
        ("a.jsonl", '{"text": "hi", "label": "a"}\n{"text"\n', TEXT, "line 2: this is not valid"),
        ("a.jsonl", "[" * 100_000, TEXT, "line 1: this is not valid"),
        ("a.jsonl", '{"text": [1.5, 1e99], "label": "a"}', TEXT, "infinite or beyond"),
        ("a.ts", TS_HEADER + "1,2:3:a\n", {}, "line 5: the channels have from 1 to 2"),
        ("a.ts", TS_HEADER + "1,2:3,4:a\n1,2:b\n", {}, "line 6: each step has 1 channels"),
        ("a.ts", TS_HEADER + "1,2:3,4\n", {}, "not a label listed"),
        ("a.docx", "", TEXT, "Cannot tell the format"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_data_is_refused_with_its_place(read, name, content, keys, message):
    with pytest.raises(InputError, match=message):
        read(name, content, **keys)


def test_a_path_may_be_a_file_a_folder_or_a_glob(write, tmp_path):
    first, second, odd = (write(name, "") for name in ("d/1.csv", "d/2.jsonl", "e/[1].csv"))
    write("d/notes.txt", "")
    assert find_files(tmp_path / "d") == [first, second]
    assert find_files(tmp_path / "d/*.csv") == [first]
    assert find_files(odd) == [odd]


@pytest.mark.parametrize(
    ("content", "keys", "inputs"),
    [
        ("t1,t2,label\n1.5,2,0\n", {"input": "t1..", "target": "label"}, [[1.5], [2]]),
        ("t1,label,t2\n1.5,0,2\n", {"input": "t1..", "target": "label"}, [[1.5], [2]]),
        ("1.5,2,0\n", {"input": "1..", "target": 3}, [[1.5], [2]]),
        (
            "a1,a2,b1,b2,y\n1,2,3,4,0\n",
            {"input": ["a1..", "b1.."], "target": "y"},
            [[1, 3], [2, 4]],
        ),
    ],
)
def test_an_open_range_leaves_out_the_jobs_other_columns(read, content, keys, inputs):
    assert pairs(read("a.csv", content, **keys)) == [(inputs, "0")]


@pytest.mark.parametrize(("given", "target"), [("1..3", 3), (2, "label"), ("t1..t2", "label")])
def test_the_target_is_never_in_the_input(read, given, target):
    with pytest.raises(InputError, match="both take the column"):
        read("a.csv", "t1,label,t2\n1.5,0,2\n", input=given, target=target, header=True)


def test_a_record_that_holds_the_jobs_positions_is_no_header(read):
    def labels(first, **keys):
        content = f"{first}\n1,7,8,9\n1,4,4,4\n"
        return [e.target for e in read("a.csv", content, **{"input": "2..", "target": 1} | keys)]

    assert labels("2,1,3.5,5") == ["2", "1", "1"]
    assert labels("0,1,2,3", input="1..", target=0) == ["1", "1"]
    with pytest.raises(InputError, match=r"Set data\.header"):
        labels("1,5,2,7")


@pytest.mark.parametrize("again", ["\ufefftext,label", '\ufeff"text","label"', "Text ,LABEL"])
def test_joined_files_gain_no_record(read, again):
    content = f"\ufefftext,label\nhi,a\n{again}\nho,b\n"
    assert pairs(read("a.csv", content, **TEXT)) == [(["hi"], "a"), (["ho"], "b")]


def test_joined_files_must_have_one_order_of_columns(read):
    with pytest.raises(InputError, match="line 3: the header comes again"):
        read("a.csv", "text,label\nhi,a\nlabel,text\nb,ho\n", **TEXT)


def test_a_blank_line_does_not_open_a_tsvs_stray_quote(read):
    content = 'text\tlabel\n"a b\tx\n\nc d\ty\nhe is 5"\tx\nf g\ty'
    assert [e.input[0] for e in read("a.tsv", content, **TEXT)] == [
        '"a b',
        "c d",
        'he is 5"',
        "f g",
    ]


@pytest.mark.parametrize("names", [["a.csv", "2024/c.csv"], ["year=2024/part-0.parquet"]])
def test_tables_in_subfolders_need_a_glob(write, tmp_path, names):
    for name in names:
        write(f"d/{name}", "")
    with pytest.raises(InputError, match=r"tables in subfolders.*d/\*\*/\*\.(csv|parquet) takes"):
        find_files(tmp_path / "d")


def test_plain_text_keeps_its_first_line_and_words(write):
    def texts(content, **keys):
        examples, _ = read_examples([write("a.txt", content)], Columns(input="text", **keys))
        return [example.input[0] for example in examples]

    assert texts("text, call or mail me\nbad box\n") == ["text, call or mail me", "bad box"]
    assert texts("text,label\nbad box,a\n") == texts("LOC:city bad box\n") == ["bad box"]
    assert texts("RE:awful box\n", format="text") == ["RE:awful box"]
    with pytest.raises(InputError, match=r"Set data\.format to text"):
        texts("RE:awful box\nFW:lovely box\n")


def test_trecs_own_ending_is_no_parallel_file(read):
    assert pairs(read("train_5500.label", "LOC:city Where ?\n")) == [(["Where ?"], "LOC")]


@pytest.mark.parametrize(
    ("cell", "steps"),
    [
        *((cell, [[1.5], [2]]) for cell in ("(1.5, 2.0)", "{1.5,2}", "1.5|2", "array([1.5, 2. ])")),
        ("[np.float64(1.5), np.int64(2)]", [[1.5], [2]]),
        ("[(1.5, 2.0), (3.0, 4.0)]", [[1.5, 2], [3, 4]]),
    ],
)
def test_printed_sequences_are_numbers(read, cell, steps):
    assert pairs(read("a.csv", f'text,label\n"{cell}",a\n', **TEXT)) == [(steps, "a")]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[0.000e+00 1.000e+00 ... 1.999e+03]", "lost readings"),
        ("[[1, 2], [3]]", "equally many channels"),
        ("100 200 300", "readings or token ids"),
    ],
)
def test_doubtful_sequences_are_neither_text_nor_static(read, cell, message):
    with pytest.raises(InputError, match=message):
        read("a.csv", f'x,v,y\n"{cell}",1.5 2,a\n', input=["x", "v"], target="y")


def test_a_category_is_the_same_with_pandass_decimals(read):
    content = "text,label,plan\n" + "".join(f"hi,a,{p}\n" for p in ("1", "1.0", "1.10", "007"))
    examples = read("a.csv", content, **TEXT, static="plan", categories="plan")
    assert [example.static[0] for example in examples] == ["1", "1", "1.10", "007"]


def test_an_open_range_leaves_out_the_target_and_the_group_in_later_files_too(write):
    path = write("a.csv", "t1,t2,label,subject\n1.5,2,0,7\n")
    trained = with_format_defaults(Columns(input="t1..", target="label", group="subject"), path)
    to_predict = trained.outside_training().model_copy(update={"target": None})
    for file in (path, write("b.csv", "t1,t2\n1.5,2\n")):
        assert pairs(read_examples([file], to_predict)[0]) == [([[1.5], [2]], None)]


def test_a_series_is_the_same_with_pandass_decimals(read):
    (example,) = read("a.csv", "id,t,x,y,label\n1,1,1,1,a\n1.0,2,1,1,a\n", **LONG)
    assert (example.series, len(example.input)) == ("1", 2)


def test_dates_may_be_named_year_first(read):
    keys = TEXT | {"time": "t", "dates": "year_first"}
    (example,) = read("a.csv", "text,label,t\nhi,a,24-01-31 12:00\n", **keys)
    assert example.time == 1706702400  # `date -ud '2024-01-31 12:00' +%s`
