"""NPZ files, and a target for each step in any format."""

import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_equal

from recurra.data.columns import Columns, StepColumns
from recurra.data.readers import npz
from recurra.data.reading import read_examples
from recurra.data.sources import with_format_defaults
from recurra.errors import InputError

NAN = np.nan
INPUTS = [[[1, 2], [3, 4], [5, 6]], [[7, 8]]]
TARGETS = [[[NAN, NAN], [0.5, 1], [2, 3]], [[4, 5]]]
PADDED = {
    "x": np.array([INPUTS[0], [[7, 8], [99, 99], [99, 99]]]),
    "y": np.array([[[np.inf, 9], [0.5, 1], [2, 3]], [[4, 5], [9, 9], [9, 9]]]),
    "Mask": np.array([[False, True, True], [True, True, False]]),
    "lengths": np.array([3, 1]),
}


def saved(save=np.savez, **arrays):
    save(file := io.BytesIO(), **arrays)
    return file.getvalue()


def lines(*records):
    return "\n".join(map(json.dumps, records))


def read(path, schema=StepColumns, **keys):
    columns = schema(**{"input": "x", "target": "y"} | keys)
    return read_examples([path], with_format_defaults(columns, path))[0]


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("a.npz", saved(**PADDED), {}),
        ("a.npz", saved(np.savez_compressed, **PADDED | {"x": PADDED["x"].astype(">f2")}), {}),
        (
            "a.jsonl",
            lines({"x": INPUTS[0], "y": [None, [0.5, 1], [2, 3]]}, {"x": [[7, 8]], "y": [[4, 5]]}),
            {},
        ),
        (
            "a.jsonl",
            lines(
                {"x": INPUTS[0], "a": [9, 0.5, 2], "b": [9, 1, 3], "use": [0, 1, 1]},
                {"x": INPUTS[1], "a": [4], "b": [5], "use": [True]},
            ),
            {"target": ["a", "b"], "mask": "use"},
        ),
        (
            "a.csv",
            "id;t;p;q;a;b;mask\n1;3;5;6;2;3;TRUE\n1;1;1;2;9;9;FALSE\n2;1;7;8;4;5;1\n1;2;3;4;0,5;1;1",
            {"input": ["p", "q"], "target": ["a", "b"], "series": "id", "time": "t"},
        ),
        (
            "a.csv",
            'x,y,mask\n"[[1, 2], [3, 4], [5, 6]]","[None, [0.5, True], [2, 3]]","[True, True, 1]"\n'
            '"[[7, 8]]","[[4, 5]]",[True]',
            {},
        ),
        (
            "a.npz",
            saved(**{f"{name}_train": array for name, array in PADDED.items()}, mask=[0]),
            {"input": "x_train", "target": "y_train"},
        ),
    ],
    ids=["npz", "compressed npz", "nulls", "several columns", "a row a step", "pandas", "suffixes"],
)
def test_every_layout_gives_the_same_examples(write, name, content, keys):
    examples = read(write(name, content), **keys)
    assert_equal([example.input for example in examples], list(map(np.array, INPUTS)))
    assert_equal([example.target for example in examples], list(map(np.array, TARGETS)))


def test_each_file_has_a_mask_and_a_length_of_its_own_or_none(write):
    plain, padded = (
        write("a.jsonl", lines({"x": [[7, 8]], "y": [[4, 5]]})),
        write("b.npz", saved(**PADDED)),
    )
    examples, _ = read_examples(
        [plain, padded, write("c.jsonl", plain.read_text())], StepColumns(input="x", target="y")
    )
    assert_equal([e.target for e in examples], [np.array(TARGETS[i]) for i in (1, 0, 1, 1)])


def test_an_empty_name_turns_the_mask_and_the_length_off(write):
    finite = PADDED | {"y": PADDED["y"].clip(max=9)}
    _, second = read(write("a.npz", saved(**finite)), mask="", length="")
    assert second.target.tolist() == [[4, 5], [9, 9], [9, 9]]


def test_an_npz_file_holds_labelled_numbers_and_texts_too(write):
    path = write("a.npz", saved(**PADDED, label=[b"up", b"down"], text=["so high", "so low"]))
    found = read(path, Columns, target="label")
    assert [(e.input.tolist(), e.target) for e in found] == [(INPUTS[0], "up"), (INPUTS[1], "down")]
    found = read(path, Columns, input="text", target="lengths")
    assert [(e.input, e.target) for e in found] == [(("so high",), "3"), (("so low",), "1")]


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(x=np.array([[1], [1, 2]], object), y=[1, 2]), "Pad sequences of different lengths"),
        (saved(**PADDED)[:-30], "Cannot read a.npz"),
        (b"", "Cannot read a.npz"),
        (saved(), "a.npz is empty"),
        (zipped(x="text", y="text"), "'x' is .* of shape"),
        (saved(x=PADDED["x"], targets=PADDED["y"]), "no column 'y'. Choose from 'x', 'targets'"),
        (saved(x=PADDED["x"], y=PADDED["y"][:1]), "'x' has 2, 'y' has 1 records"),
        (saved(**PADDED | {"x": 1j * PADDED["x"]}), "'x' is complex128"),
        (saved(**PADDED | {"lengths": [3, 4]}), "a.npz, row 2: the length is 4, but 'x' has 3"),
        (saved(**PADDED | {"lengths": [1.5, 1]}), "row 1, column 'length.*not a number of steps"),
        (saved(**PADDED | {"Mask": np.full((2, 3), 0.5)}), "row 1: the mask must hold only"),
        (saved(**PADDED | {"Mask": np.ones((2, 3, 3))}), r"\(3, 2\) and the mask \(3, 3\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_explained(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.npz", content))


def test_arrays_over_the_limit_are_refused_before_they_are_unpacked(write, monkeypatch):
    monkeypatch.setattr(npz, "MAX_ARRAY_BYTES", 10_000)
    path = write("a.npz", saved(np.savez_compressed, x=np.zeros((9, 999)), y=np.zeros((9, 999))))
    with pytest.raises(InputError, match="unpack to over the limit"):
        read(path)
