import numpy as np

from recurra.serving.adapter import checked_rows, chunks
from recurra.serving.tensors import Spec


def test_one_long_state_does_not_pad_every_other_row():
    specs = {
        "values": Spec(np.dtype("float32"), (None, None, 1)),
        "length": Spec(np.dtype("int32"), (None,)),
        "state": Spec(np.dtype("float32"), (None, None)),
    }
    instances = [[1]] * 100 + [{"values": [1], "state": [0] * 100_000}]
    assert [batch["state"].shape for _, batch in chunks(checked_rows(instances, specs), specs)] == [
        (100, 1),
        (1, 100_000),
    ]
