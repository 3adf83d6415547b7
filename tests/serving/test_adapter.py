import numpy as np

from recurra.serving.adapter import checked_rows, chunks, padded_as_sent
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


def test_only_outputs_at_each_step_are_padded_as_the_request_was():
    answer = {"labels": np.array(["a", "b"], object), "labels_count": np.int32(2)}
    (found,) = padded_as_sent([answer], [{"values": [[1.0]], "length": 1}])
    assert found["labels"].tolist() == ["a", "b"]
