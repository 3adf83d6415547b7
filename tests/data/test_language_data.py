"""Reading and batching for the tasks whose targets are tags, labels or text."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurra.data.batching import make_batches
from recurra.data.columns import DocumentColumns, LabelColumns, TagColumns, TranslationColumns
from recurra.data.reading import read_examples
from recurra.data.shards import read_shard, write_shard
from recurra.data.tags import tokens_of
from recurra.data.tracks import track_batches
from recurra.errors import InputError

SENTENCES = [(["It's", "#", "NA"], ["O", "", "B-X"]), (["7"], ["O"])]
WAYS = {
    "a.conll": "It's O\n# _\nNA B-X\n\n7 O\n",
    "a.jsonl": "".join(json.dumps({"tokens": x, "tags": y}) + "\n" for x, y in SENTENCES),
    "spaced.csv": "tokens,tags\nIt's # NA,O _ B-X\n7,O\n",
    "pandas.tsv": "tokens\ttags\n[\"It's\", '#', 'NA']\t['O', None, 'B-X']\n['7']\t['O']\n",
    "numpy.tsv": "tokens\ttags\n[\"It's\" '#' 'NA']\t['O' '' 'B-X']\n['7']\t['O']\n",
    "rows.csv": "id,tokens,tags\n1,It's,O\n1,#,\n1,NA,B-X\n2,7,O\n",
}


@pytest.mark.parametrize("name", WAYS)
def test_tokens_and_tags_are_read_however_they_are_saved(write, name):
    series = "id" if name == "rows.csv" else None
    columns = TagColumns(input="tokens", target="tags", series=series, kind="text")
    examples, _ = read_examples([write(name, WAYS[name])], columns)
    assert [(tokens_of(example), example.target) for example in examples] == SENTENCES


def test_too_few_tags_are_refused_by_line(write):
    path = write("a.csv", "x,y\nthe cat,O O\nthe dog ran,O O\n")
    with pytest.raises(InputError, match="line 3: there are 3 tokens and 2 tags"):
        read_examples([path], TagColumns(input="x", target="y"))


def test_each_file_of_rows_is_one_recording(write):
    files = [write(f"{n}.csv", f"t,a,b,doing\n2,{n},,sit\n1,5,6,\n3,7,8,walk\n") for n in (1, 2)]
    examples, _ = read_examples(files, TagColumns(input=["a", "b"], target="doing", time="t"))
    assert [example.target for example in examples] == [["", "sit", "walk"]] * 2
    np.testing.assert_array_equal(examples[1].input, [[5, 6], [2, np.nan], [7, 8]])


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("a.csv", 'x,y\none,"b, a"\ntwo,\nthree,c|c\n', {"multi_label": True}),
        ("a.csv", "x,y\none,\"['b', 'a']\"\ntwo,[]\nthree,['c']\n", {}),
        ("a.csv", "x,c,b,a\none,0,1.0,True\ntwo,no,0,0\nthree,Yes,0,false\n", {"target": [*"cab"]}),
        ("a.json", '{"x": ["one", "two", "three"], "y": [["b", "a"], null, ["c"]]}', {}),
    ],
)
def test_several_labels_a_row(write, tmp_path, name, content, keys):
    examples, _ = read_examples(
        [write(name, content)], LabelColumns(**{"input": "x", "target": "y"} | keys)
    )
    write_shard(tmp_path / "shard", list(examples))
    stored = read_shard(tmp_path / "shard", np.arange(3), [None] * 3, None)
    assert [example.target for example in stored] == [["a", "b"], [], ["c"]]


@given(st.lists(st.sampled_from(["word", " ", "\n", "\n\n\n", "é" * 150, " " * 120]), min_size=1))
def test_passages_keep_every_character_and_know_their_lines(tmp_path_factory, pieces):
    path, whole = tmp_path_factory.mktemp("text") / "a.txt", "a" + "".join(pieces)
    path.write_bytes(whole.replace("\n", "\r\n").encode("utf-8-sig"))
    examples, _ = read_examples([path], DocumentColumns(input="text", format="passages"))
    so_far = ""
    for example in examples:
        assert example.place.line == 1 + so_far.count("\n")
        so_far += example.input[0]
    assert so_far == whole


@given(st.lists(st.tuples(st.integers(0, 70), st.integers(1, 40)), min_size=1, max_size=30))
def test_a_target_of_its_own_length_is_batched_whole(lengths):
    rows = [np.full(steps, number, np.int32) for number, (steps, _) in enumerate(lengths)]
    targets = [np.full((size, 1), n, np.float32) for n, (_, size) in enumerate(lengths)]
    found = {}
    for batch in make_batches(rows, targets, 2, seed=0).dataset.as_numpy_iterator():
        for row in np.flatnonzero(batch["weight"]):
            number = int(batch["target"][row, 0, 0])
            own = batch["steps"][row][batch["mask"][row]] == number
            found[number] = own.sum(), (batch["target"][row] == number).sum()
    assert found == dict(enumerate(lengths))


def test_each_track_goes_on_where_it_ended_and_foretells_the_next_id():
    batches = track_batches(np.arange(2, 102), rows=2, window=5, seed=0)
    first, second = batches.from_step(0).take(2).as_numpy_iterator()
    assert batches.count == 10
    assert first["is_new"].all()
    assert not second["is_new"].any()
    assert first["steps"].tolist() == [[0, 3, 4, 5, 6], [0, 53, 54, 55, 56]]
    assert first["target"][..., 0].tolist() == [[3, 4, 5, 6, 7], [53, 54, 55, 56, 57]]
    assert second["steps"][:, 0].tolist() == [7, 57]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ('x,y\none,"[0, 1]"\ntwo,"[1, 0]"\n', LabelColumns(input="x", target="y"), "each class"),
        (
            "x,a,b\none,1,\n",
            LabelColumns(input="x", target=["a", "b"]),
            "column 'b': '' is neither",
        ),
        (
            "id,a,b,y\n1,the,DT,O\n",
            TagColumns(input=["a", "b"], target="y", series="id"),
            "the tokens of one column",
        ),
        (
            "id,x,y\n1,0.5,hello\n1,1.5,\n",
            TranslationColumns(input="x", target="y", series="id"),
            "line 3: 'y' differs from line 2",
        ),
    ],
)
def test_what_would_be_misread_is_refused(write, content, columns, message):
    with pytest.raises(InputError, match=message):
        read_examples([write("a.csv", content)], columns)
