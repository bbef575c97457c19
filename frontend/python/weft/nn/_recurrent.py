"""Recurrent layers and their cells."""

from typing import Any, ClassVar

from weft import _core
from weft._core import Tensor
from weft.nn._module import Configured
from weft.nn._parameter import Parameter
from weft.nn.utils.rnn import PackedSequence

# fmt: off
__all__ = [
    "GRU", "GRUCell", "LSTM", "LSTMCell", "RNN", "RNNBase", "RNNCell", "RNNCellBase",
]
# fmt: on


def _mode_of(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"the nonlinearity is {nonlinearity!r}, but must be 'tanh' or 'relu'")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Configured):
    def _add(self, shapes: dict[str, tuple[int, ...]], device: Any, dtype: Any) -> None:
        self._weight_names = list(shapes)
        for name, shape in shapes.items():
            self.register_parameter(name, Parameter(_core.empty(shape, device=device, dtype=dtype)))
        self.reset_parameters()

    def _weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._weight_names]

    def reset_parameters(self) -> None:
        _core._reset_uniformly(list(self.parameters(False)), self.hidden_size)

    def _listed(self, hx: Any) -> list[Tensor]:
        if hx is None:
            return []
        return list(hx) if self.mode == "LSTM" else [hx]


class RNNBase(_Recurrent):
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
        super().__init__(
            input_size=input_size,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bias=bias,
            batch_first=batch_first,
            dropout=float(dropout),
            bidirectional=bidirectional,
            proj_size=proj_size,
        )
        self.mode = mode
        sizes = (input_size, hidden_size, num_layers, bool(bias), bool(bidirectional), proj_size)
        self._add(_core._recurrent_shapes(mode, *sizes), device, dtype)

    def flatten_parameters(self) -> None:
        """There is nothing to do: the weights may lie anywhere."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        weights = self._weights()
        each = len(weights) // (self.num_layers * (1 + bool(self.bidirectional)))
        return [weights[start : start + each] for start in range(0, len(weights), each)]

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        state = self._listed(hx)
        packed = input if isinstance(input, PackedSequence) else None
        if packed is not None and packed.sorted_indices is not None:
            state = [part.index_select(1, packed.sorted_indices) for part in state]
        data, batch_sizes = (
            (input, None) if packed is None else (packed.data, packed.batch_sizes.tolist())
        )
        options = (
            self.num_layers,
            bool(self.bidirectional),
            bool(self.batch_first),
            self.dropout if self.training else 0.0,
        )
        output: Any
        output, *state = _core._recurrent_layers(
            self.mode, data, batch_sizes, state, self._weights(), *options
        )
        if packed is not None:
            output = packed._replace(data=output)
            if packed.unsorted_indices is not None:
                state = [part.index_select(1, packed.unsorted_indices) for part in state]
        return output, tuple(state) if self.mode == "LSTM" else state[0]


class RNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            _mode_of(nonlinearity), input_size, hidden_size, num_layers, *args, **kwargs
        )
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class GRU(RNNBase):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class RNNCellBase(_Recurrent):
    _mode: ClassVar[str] = "RNN_TANH"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size=input_size, hidden_size=hidden_size, bias=bias)
        self.mode = self._mode
        shapes = _core._recurrent_shapes(
            self.mode, input_size, hidden_size, 1, bool(bias), False, 0
        )
        self._add(
            {name.removesuffix("_l0"): shape for name, shape in shapes.items()}, device, dtype
        )

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        state = _core._recurrent_cell(self.mode, input, self._listed(hx), self._weights())
        return state if self.mode == "LSTM" else state[0]


class RNNCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity, self.mode = nonlinearity, _mode_of(nonlinearity)


class LSTMCell(RNNCellBase):
    _mode = "LSTM"


class GRUCell(RNNCellBase):
    _mode = "GRU"
