"""Recurrent layers, and the cells that take one step of them."""

import math
import warnings
from typing import Any

import surefoot as sf
from surefoot import _C, Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn import init
from surefoot.nn.modules._sequences import layer_count, shaped
from surefoot.nn.modules._weights import new_parameter
from surefoot.nn.modules.module import Module
from surefoot.nn.utils.rnn import PackedSequence, _checked_packing

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_MOST_STEPS = 1 << 24
_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _plain_mode(call: str, nonlinearity: str) -> str:
    return "RNN_" + _checks.choice(call, "nonlinearity", nonlinearity, ("tanh", "relu")).upper()


def _reset(module: Module, hidden_size: int) -> None:
    bound = 1 / math.sqrt(hidden_size) if hidden_size else 0.0
    for parameter in module.parameters():
        init.uniform_(parameter, -bound, bound)


def _states(call: str, hx: Any, like: Tensor, *shapes: tuple[int, ...]) -> list[Tensor]:
    """Return the hidden state, and the cell state if there is a second shape."""
    if hx is None:
        return [like.new_zeros(shape) for shape in shapes]
    if len(shapes) == 1:
        return [shaped(call, "hx", hx, shapes[0])]
    stacked = isinstance(hx, Tensor) and hx.dim() > len(shapes[0])
    if not (stacked or isinstance(hx, (tuple, list))) or len(hx) != 2:
        raise _checks.wrong_type(call, "hx", "a pair of tensors (h, c)", hx)
    return [shaped(call, f"hx[{place}]", hx[place], shapes[place]) for place in (0, 1)]


def _recur(op: Any, mode: str, input: Tensor, states: Any, weights: Any, *options: Any) -> Any:
    """Under autocast a recurrence stays in the dtype of its weights, since its errors add up."""
    if not (_C._is_autocast_enabled() and input.is_floating_point()):
        return op(mode, input, states, *weights, *options)
    dtype = weights[1].dtype
    results = op(mode, input.to(dtype), [state.to(dtype) for state in states], *weights, *options)
    return [result.to(input.dtype) for result in results]


class RNNBase(Module):
    """A stack of recurrent layers of the kind `mode`: "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".

    The input is (length, batch, input_size), or with `batch_first` (batch, length, input_size), or
    unbatched, or a `PackedSequence`. States are (layers * directions, batch, size) either way.
    `dropout` applies between layers.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.mode = _checks.choice("RNNBase", "mode", mode, _GATES)
        call = mode.partition("_")[0]
        self.input_size = _checks.integer(call, "input_size", input_size, 1)
        self.hidden_size = _checks.integer(call, "hidden_size", hidden_size, 1)
        self.num_layers = layer_count(call, "num_layers", num_layers, 1)
        self.bias = _checks.flag(call, "bias", bias)
        self.batch_first = _checks.flag(call, "batch_first", batch_first)
        if isinstance(dropout, bool):
            raise _checks.wrong_type(call, "dropout", "a probability", dropout)
        self.dropout = _checks.number(call, "dropout", dropout, 0, 1)
        self.bidirectional = _checks.flag(call, "bidirectional", bidirectional)
        self.proj_size = _checks.integer(call, "proj_size", proj_size, 0)
        if self.proj_size >= (self.hidden_size if mode == "LSTM" else 1):
            allowed = f"less than hidden_size, {hidden_size}" if mode == "LSTM" else "0"
            raise errors.ValueError(f"{call}: proj_size must be {allowed}, got {proj_size}")
        if self.dropout > 0 and self.num_layers == 1:
            warnings.warn(
                f"{call}: dropout={dropout} has no effect with num_layers=1, because it applies "
                "only between layers",
                stacklevel=2,
            )

        gates, width = _GATES[mode] * self.hidden_size, self.proj_size or self.hidden_size
        directions = ("", "_reverse") if self.bidirectional else ("",)
        self._all_weights: list[list[str]] = []
        for layer in range(self.num_layers):
            fan_in = width * len(directions) if layer else self.input_size
            shapes: dict[str, tuple[int, ...]] = {}
            shapes.update(weight_ih=(gates, fan_in), weight_hh=(gates, width))
            if self.bias:
                shapes.update(bias_ih=(gates,), bias_hh=(gates,))
            if self.proj_size:
                shapes.update(weight_hr=(width, self.hidden_size))
            for direction in directions:
                names = [f"{kind}_l{layer}{direction}" for kind in shapes]
                self._all_weights.append(names)
                for name, shape in zip(names, shapes.values(), strict=True):
                    with _checks.speaking_as(call):
                        self.register_parameter(name, new_parameter(shape, device, dtype))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly from within 1 / sqrt(hidden_size) of zero."""
        _reset(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """A performance hint that is never needed: the kernels read the weights where they lie."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._flat_weights_names]

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        call = self.mode.partition("_")[0]
        packed = input if isinstance(input, PackedSequence) else None
        batch: tuple[int, ...]
        if packed is not None:
            sizes = _checked_packing(call, "input", packed)
            rows = shaped(call, "input.data", packed.data, ("rows", self.input_size))
            batch = (sizes[0],)
        else:
            lead = ("batch", "length") if self.batch_first else ("length", "batch")
            shaped(call, "input", input, (*lead, self.input_size), ("length", self.input_size))
            swapped = self.batch_first and input.dim() == 3
            steps = input.transpose(0, 1) if swapped else input
            if not 1 <= len(steps) <= _MOST_STEPS:
                raise errors.ValueError(
                    f"{call}: input must have from 1 to {_MOST_STEPS} steps, "
                    f"got shape {tuple(input.shape)}"
                )
            batch = tuple(steps.shape[1:-1])
            rows, sizes = steps.flatten(0, -2), None

        count = len(self._all_weights)
        widths = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        states = _states(call, hx, rows, *((count, *batch, width) for width in widths))
        with _checks.speaking_as(call):
            if packed is not None and packed.sorted_indices is not None and hx is not None:
                states = [state.index_select(1, packed.sorted_indices) for state in states]
            states = states if batch else [state.unsqueeze(1) for state in states]
            rows, states = self._run(rows, sizes or [math.prod(batch)] * len(steps), states)
            states = states if batch else [state.squeeze(1) for state in states]
            if packed is None:
                output: Any = rows.unflatten(0, steps.shape[:-1])
                output = output.transpose(0, 1) if swapped else output
            else:
                output = PackedSequence(rows, *packed[1:])
                if packed.unsorted_indices is not None:
                    states = [state.index_select(1, packed.unsorted_indices) for state in states]
        return output, tuple(states) if self.mode == "LSTM" else states[0]

    def _run(
        self, rows: Tensor, sizes: list[int], states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Take packed rows through every layer, and return the last one's with the final states."""
        first = iter(zip(*(state.unbind() for state in states), strict=True))
        last = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                rows = F.dropout(rows, self.dropout, self.training)
            outputs = []
            for direction in ("", "_reverse") if self.bidirectional else ("",):
                # By name, because weight normalisation and weight dropout replace the attributes.
                used = (True, True, self.bias, self.bias, self.proj_size)
                weights = [
                    getattr(self, f"{kind}_l{layer}{direction}") if wanted else None
                    for kind, wanted in zip(_WEIGHTS, used, strict=True)
                ]
                output, *state = _recur(
                    _C._recurrent_layer,
                    self.mode,
                    rows,
                    next(first),
                    weights,
                    sizes,
                    bool(direction),
                )
                outputs.append(output)
                last.append(state)
            rows = sf.cat(outputs, 1) if self.bidirectional else outputs[0]
        return rows, [sf.stack(state) for state in zip(*last, strict=True)]

    def extra_repr(self) -> str:
        defaults = {
            "proj_size": 0,
            "num_layers": 1,
            "bias": True,
            "batch_first": False,
            "dropout": 0,
            "bidirectional": False,
        }
        changed = [f"{k}={getattr(self, k)}" for k, v in defaults.items() if getattr(self, k) != v]
        return ", ".join([f"{self.input_size}, {self.hidden_size}", *changed])


class RNN(RNNBase):
    """Layers of `RNNCell` over a sequence, laid out as for `RNNBase`. Returns (output, h)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        super().__init__(_plain_mode("RNN", nonlinearity), input_size, hidden_size, *options)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Layers of `LSTMCell` over a sequence, laid out as for `RNNBase`. Returns (output, (h, c)).

    With `proj_size`, each step's hidden state is projected down to that size.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype)
        super().__init__("LSTM", input_size, hidden_size, *options)


class GRU(RNNBase):
    """Layers of `GRUCell` over a sequence, laid out as for `RNNBase`. Returns (output, h)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        super().__init__("GRU", input_size, hidden_size, *options)


class RNNCellBase(Module):
    """The parameters of a cell with `num_chunks` gates. Its input is (batch, size) or (size,)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        call = type(self).__name__
        self.input_size = _checks.integer(call, "input_size", input_size, 0)
        self.hidden_size = _checks.integer(call, "hidden_size", hidden_size, 0)
        self.bias = _checks.flag(call, "bias", bias)
        gates = _checks.integer(call, "num_chunks", num_chunks, 1) * self.hidden_size
        with _checks.speaking_as(call):
            self.weight_ih = new_parameter((gates, self.input_size), device, dtype)
            self.weight_hh = new_parameter((gates, self.hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, new_parameter((gates,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly from within 1 / sqrt(hidden_size) of zero."""
        _reset(self, self.hidden_size)

    def _step(self, call: str, mode: str, input: Tensor, hx: Any) -> tuple[Tensor, ...]:
        shaped(call, "input", input, ("batch", self.input_size), (self.input_size,))
        shape = (*input.shape[:-1], self.hidden_size)
        states = _states(call, hx, input, *[shape] * (1 + (mode == "LSTM")))
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        with _checks.speaking_as(call):
            return tuple(_recur(_C._recurrent_cell, mode, input, states, weights))

    def extra_repr(self) -> str:
        nonlinearity = getattr(self, "nonlinearity", "tanh")
        text = f"{self.input_size}, {self.hidden_size}" + ("" if self.bias else ", bias=False")
        return text if nonlinearity == "tanh" else f"{text}, nonlinearity={nonlinearity}"


class RNNCell(RNNCellBase):
    """One step of `h = nonlinearity(linear(input) + linear(h))`, with "tanh" or "relu"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        _plain_mode("RNNCell", nonlinearity)
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step("RNNCell", _plain_mode("RNNCell", self.nonlinearity), input, hx)[0]


class LSTMCell(RNNCellBase):
    """One step of a long short-term memory, from (h, c) to (h, c). Its gates are i, f, g, o."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        hidden, cell = self._step("LSTMCell", "LSTM", input, hx)
        return hidden, cell


class GRUCell(RNNCellBase):
    """One step of a gated recurrent unit. Its gates are reset, update and new."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step("GRUCell", "GRU", input, hx)[0]
