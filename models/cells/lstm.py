"""Long short-term memory, and its variants."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
from keras import ops

from recurra.models.cell import Matmul, Shape, Tensor, Weights
from recurra.models.checks import check_choice, check_count
from recurra.models.gated_cell import GatedCell

VARIANTS = {
    "lstm": {},
    "lstm_peephole": {"peepholes": True},
    "lstm_unsquashed": {"output_activation": "linear"},
    "lstm_layer_norm": {"layer_norm": True},
    "lstm_projection": {"projection": "half"},
    # Hochreiter and Schmidhuber (1997), as in the paper and as reviews give it.
    "lstm_1997": {
        "forget_gate": False,
        "activation": "4*sigmoid-2",
        "output_activation": "2*sigmoid-1",
    },
    "lstm_1997_sigmoid": {
        "forget_gate": False,
        "activation": "sigmoid",
        "output_activation": "tanh",
    },
    # The eight changes that Greff et al. (2017) made to the peephole LSTM, by their initials.
    "lstm_nig": {"peepholes": True, "input_gate": False},
    "lstm_nfg": {"peepholes": True, "forget_gate": False},
    "lstm_nog": {"peepholes": True, "output_gate": False},
    "lstm_niaf": {"peepholes": True, "activation": "linear", "output_activation": "tanh"},
    "lstm_noaf": {"peepholes": True, "output_activation": "linear"},
    "lstm_np": {},
    "lstm_cifg": {"peepholes": True, "coupled_gates": True},
    "lstm_fgr": {"peepholes": True, "gate_recurrence": True},
}

_ACTIVATIONS = {
    "tanh": ops.tanh,
    "sigmoid": ops.sigmoid,
    "relu": ops.relu,
    "linear": keras.activations.linear,
    "4*sigmoid-2": lambda x: 4 * ops.sigmoid(x) - 2,
    "2*sigmoid-1": lambda x: 2 * ops.sigmoid(x) - 1,
}
_NORM_EPSILON = 1e-5


@keras.saving.register_keras_serializable(package="recurra")
class LSTMCell(GatedCell):
    """By default the LSTM with a forget gate (Gers et al. 2000), in stock Keras's weight layout.

        i, f, g, o = x W + h U + b
        c' = σ(f) ⊙ c + σ(i) ⊙ φ(g)
        h' = σ(o) ⊙ ψ(c')

    The states are [h, c], each [B, H].

    Args:
        activation: φ, and ψ too unless `output_activation` is given.
        input_gate, forget_gate, output_gate: Without a gate, its σ is 1 and its weights are gone.
        coupled_gates: 1 − σ(i) stands in for σ(f).
        peepholes: Adds p ⊙ c to i and f, and p ⊙ c' to o (Gers and Schmidhuber 2000).
        gate_recurrence: Each gate also sees all gates of the last step, which are a third state.
        layer_norm: Normalises x W, h U, and c' before ψ, each with its own gain (Ba et al. 2016).
        projection: The width of h' after one more matrix, P (Sak et al. 2014), or "half" of H.
        unit_forget_bias: Starts f's bias at 1, unless `forget_bias` or `chrono` says otherwise.
    """

    def __init__(
        self,
        units: int,
        activation: str = "tanh",
        *,
        output_activation: str | None = None,
        input_gate: bool = True,
        forget_gate: bool = True,
        output_gate: bool = True,
        coupled_gates: bool = False,
        peepholes: bool = False,
        gate_recurrence: bool = False,
        layer_norm: bool = False,
        projection: int | Literal["half"] | None = None,
        unit_forget_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, **kwargs)
        self.activation = activation
        self.output_activation = output_activation or activation
        self.input_gate, self.forget_gate, self.output_gate = input_gate, forget_gate, output_gate
        self.coupled_gates = coupled_gates
        self.peepholes = peepholes
        self.gate_recurrence = gate_recurrence
        self.layer_norm = layer_norm
        self.projection = (units + 1) // 2 if projection == "half" else projection
        self.unit_forget_bias = unit_forget_bias

        present = {"i": input_gate, "f": forget_gate and not coupled_gates, "o": output_gate}
        self._blocks = "".join(block for block in "ifgo" if present.get(block, True))
        self._gates = self._blocks.replace("g", "")
        self._check_options()
        self.output_size = self.projection or units
        self.state_size = [self.output_size, units] + [len(self._gates) * units] * gate_recurrence

    def _check_options(self) -> None:
        check_choice("activation", self.activation, _ACTIVATIONS)
        check_choice("output_activation", self.output_activation, _ACTIVATIONS)
        if self.projection is not None:
            check_count("projection", self.projection)
            if self.projection > self.units:
                raise ValueError(f"projection narrows h, so it must be at most {self.units} units.")
        if self.coupled_gates and not (self.input_gate and self.forget_gate):
            raise ValueError("coupled_gates ties the forget gate to the input gate: it needs both.")
        if not self.forget_gate and (self.forget_bias is not None or self.chrono):
            raise ValueError("forget_bias and chrono set the forget gate, but forget_gate is off.")
        if not self._gates and (self.peepholes or self.gate_recurrence):
            raise ValueError("peepholes and gate_recurrence feed the gates, but every gate is off.")
        if self.layer_norm and self.units == 1:
            raise ValueError("layer_norm needs at least 2 units: it turns a lone value into 0.")

    def build(self, input_shape: Shape) -> None:
        H, width, gates = self.units, len(self._blocks) * self.units, len(self._gates) * self.units
        self.add_kernels(input_shape, len(self._blocks))
        usual_bias = float(self.unit_forget_bias and self.forget_gate)
        keeps = "f" if "f" in self._blocks else None
        # Or leading zeros in x would hold h and c at 0, where a norm's gradient is vast.
        drawn = "g" if self.layer_norm else None
        self.bias = self.add_weight(
            name="bias",
            shape=(width,),
            initializer=self.bias_initializer(self._blocks, keeps, "i", usual_bias, drawn),
        )
        extras: dict[str, tuple[Shape, Any]] = {}
        if self.peepholes:
            extras |= {f"p{gate}": ((H,), "zeros") for gate in self._gates}
        if self.gate_recurrence:
            extras["R"] = (gates, gates), "zeros"
        if self.layer_norm:
            extras |= {"x_gain": ((width,), "ones"), "h_gain": ((width,), "ones")}
            extras |= {"c_gain": ((H,), "ones"), "c_bias": ((H,), "zeros")}
        if self.projection:
            extras["P"] = (H, self.projection), "glorot_uniform"
        self._extras = {
            name: self.add_weight(name=name, shape=shape, initializer=initializer)
            for name, (shape, initializer) in extras.items()
        }

    @property
    def cudnn_mode(self) -> str | None:
        extras = self.peepholes, self.gate_recurrence, self.layer_norm, self.projection
        form = type(self), self._blocks, self.activation, self.output_activation, any(extras)
        return "lstm" if form == (LSTMCell, "ifgo", "tanh", "tanh", False) else None

    def input_weights(self) -> tuple[Tensor, Tensor]:
        if self.layer_norm:  # b comes after the norm. With W centred, so is x W.
            return _centred(self.kernel), ops.zeros(self.bias.shape, self.bias.dtype)
        return self.kernel, self.bias

    def step_weights(self) -> Weights:
        if self.layer_norm:
            return {"U": _centred(self.recurrent_kernel), "b": self.bias, **self._extras}
        return {"U": self.recurrent_kernel, **self._extras}

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        h, c = states[:2]
        hU = matmul(h, weights["U"])
        if self.layer_norm:
            xW = _normalised(xW) * weights["x_gain"] + weights["b"]
            hU = _normalised(hU) * weights["h_gain"]
        sums = _by_name(self._blocks, xW + hU)
        if self.gate_recurrence:
            for name, term in _by_name(self._gates, matmul(states[2], weights["R"])).items():
                sums[name] = sums[name] + term  # On PyTorch, += would write into a view.
        gates = {}

        def gate(name: str, c: Tensor) -> Tensor:
            if name not in sums:
                return 1
            total = sums[name] + weights[f"p{name}"] * c if self.peepholes else sums[name]
            gates[name] = ops.sigmoid(total)
            return gates[name]

        i = gate("i", c)
        f = 1 - i if self.coupled_gates else gate("f", c)
        c = f * c + i * _ACTIVATIONS[self.activation](sums["g"])
        shown = c
        if self.layer_norm:
            shown = _normalised(_centred(c)) * weights["c_gain"] + weights["c_bias"]
        h = gate("o", c) * _ACTIVATIONS[self.output_activation](shown)
        if self.projection:
            h = matmul(h, weights["P"])
        if self.gate_recurrence:
            return h, [h, c, ops.concatenate(list(gates.values()), axis=-1)]
        return h, [h, c]


def _by_name(names: str, blocks: Tensor) -> dict[str, Tensor]:
    return dict(zip(names, ops.split(blocks, len(names), axis=-1), strict=True))


def _centred(rows: Tensor) -> Tensor:
    return rows - ops.mean(rows, axis=-1, keepdims=True)


def _normalised(centred: Tensor) -> Tensor:
    return centred * ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + _NORM_EPSILON)
