"""With the same weights, the plain cells give what stock Keras and PyTorch do."""

import keras
import numpy as np
import pytest
import torch
from support import (
    B,
    D,
    H,
    T,
    assert_close,
    built,
    in_training,
    loss_of,
    normal,
    values_and_gradients,
)

from recurra.models import CELLS, Bidirectional, Recurrent, Stack

LENGTHS = np.array([T, 2, 4, 1, 6])
MASK = np.arange(T) < LENGTHS[:, None]
X = normal(B, T, D)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("return_sequences", [False, True])
@pytest.mark.parametrize(
    ("name", "stock", "options"),
    [
        ("elman", keras.layers.SimpleRNN, {}),
        ("lstm", keras.layers.LSTM, {}),
        ("gru", keras.layers.GRU, {}),
        ("gru_reset_before", keras.layers.GRU, {"reset_after": False}),
    ],
)
def test_stock_keras(name, stock, options, return_sequences):
    returns = {"return_sequences": return_sequences, "return_state": True}
    ours = built(Bidirectional(Recurrent(CELLS[name](H), **returns)))
    theirs = keras.layers.Bidirectional(stock(H, **options, **returns))
    theirs.build(X.shape)
    theirs.set_weights(ours.get_weights())

    assert_close(ours(X, mask=MASK), theirs(X, mask=keras.ops.array(MASK)))


def torch_weights(name, cell):
    W, U, b, *projection = cell.get_weights()
    biases = b if name == "gru" else [b, 0 * b]
    order = np.r_[H : 2 * H, :H, 2 * H : 3 * H] if name == "gru" else slice(None)  # r before z.
    return [weight.T[order] for weight in [W, U, *biases]] + [P.T for P in projection]


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    ("name", "stock", "options"),
    [
        ("elman_relu", torch.nn.RNN, {"nonlinearity": "relu"}),
        ("gru", torch.nn.GRU, {}),
        ("lstm", torch.nn.LSTM, {}),
        ("lstm_projection", torch.nn.LSTM, {"proj_size": H // 2}),
    ],
)
def test_pytorch_in_values_and_gradients_through_a_bidirectional_stack(name, stock, options):
    ours = built(Stack([Bidirectional(Recurrent(CELLS[name](H), True)) for _ in range(2)]))
    theirs = stock(D, H, num_layers=2, bidirectional=True, batch_first=True, **options)
    cells = [d.cell for layer in ours.layers for d in (layer.forward_layer, layer.backward_layer)]
    weights = [weight for cell in cells for weight in torch_weights(name, cell)]
    for parameter, weight in zip(theirs.parameters(), weights, strict=True):
        parameter.data.copy_(torch.from_numpy(weight))
    x, rnn = torch.tensor(X, requires_grad=True), torch.nn.utils.rnn
    packed, _ = theirs(rnn.pack_padded_sequence(x, LENGTHS, batch_first=True, enforce_sorted=False))
    expected, _ = rnn.pad_packed_sequence(packed, batch_first=True)
    loss_of([expected], torch).backward()

    (outputs,), (d_x, *_) = values_and_gradients(in_training(ours, MASK), ours, X, [])

    assert_close([outputs, d_x], [expected.detach().numpy(), x.grad.numpy()])
