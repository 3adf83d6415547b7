import numpy as np
import pytest

from recurra.data.columns import Columns
from recurra.data.reading import read_examples
from recurra.errors import InputError

COLUMNS = Columns(input="file", target="label")


def test_each_name_is_read_relative_to_its_table(write, tmp_path):
    table = write("set/all.csv", "file,label\n../a.npy,x\n clips\\b.NPY ,y\n")
    np.save(tmp_path / "a.npy", [[1, 2], [3, 4]])
    with write("set/clips/b.NPY", "").open("wb") as file:
        np.save(file, [[0.5, np.nan]])
    examples, columns = read_examples([table], COLUMNS)
    assert columns.kind == "numbers"
    np.testing.assert_equal([e.input for e in examples], [[[1, 2], [3, 4]], [[0.5, np.nan]]])


def test_names_are_text_if_the_job_says_so(write):
    table = write("all.csv", "file,label\na.npy,x\n")
    (example,), _ = read_examples([table], Columns(input="file", kind="text"))
    assert example.input == ("a.npy",)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.npy", "line 3: cannot read .*absent.npy: No such file"),
        ("1 2 3", "line 3: the column lists .npy files"),
        ("pickled.npy", "line 3: cannot read pickled.npy"),
        ("junk.npy", "line 3: cannot read junk.npy"),
        ("cube.npy", r"cube.npy is float64 of shape \(2, 2, 2\)"),
    ],
)
def test_a_wrong_file_is_named_with_its_line(write, tmp_path, name, message):
    np.save(tmp_path / "good.npy", np.ones(3))
    np.save(tmp_path / "pickled.npy", np.array([{}], object))
    np.save(tmp_path / "cube.npy", np.ones((2, 2, 2)))
    write("junk.npy", "junk")
    with pytest.raises(InputError, match=message):
        read_examples([write("all.csv", f"file,label\ngood.npy,x\n{name},y\n")], COLUMNS)
