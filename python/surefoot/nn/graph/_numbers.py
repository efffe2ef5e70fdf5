"""Numbers that differ from step to step, such as a learning rate, in an optimizer's own code."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from surefoot import _C, _types
from surefoot._tensor import Tensor


class NeedsValueError(Exception):
    """An optimizer has asked for the value of a number that only a replay knows."""


class Numbers:
    """The numbers of one recording."""

    def __init__(self, recording: object) -> None:
        self._recording = recording
        self._all: list[Number] = []
        self._computed: dict[tuple[Any, ...], Number] = {}

    def of(self, tensor: Tensor) -> "Number":
        """Return a float that stands for the value of a 0-d tensor."""
        tensor = tensor.to(_types.float64)
        number = Number(_C._graph_number(self._recording, tensor))
        number.tensor, number.numbers = tensor, self
        self._all.append(number)
        return number

    def compute(self, function: Callable[..., Any], *operands: Any) -> Any:
        if not all(isinstance(operand, (int, float)) for operand in operands):
            return NotImplemented
        key = (function, *((id(x),) if isinstance(x, Number) else repr(x) for x in operands))
        if key not in self._computed:
            tensors = (x.tensor if isinstance(x, Number) else x for x in operands)
            self._computed[key] = self.of(function(*tensors))
            for operand in operands:
                if isinstance(operand, Number):
                    operand.is_operand = True
        return self._computed[key]

    def require_all_used(self) -> None:
        """Raise if a result went elsewhere than into an op, as it is."""
        results = set(map(id, self._computed.values()))
        for earlier, number in enumerate(self._all):
            is_final = id(number) in results and not number.is_operand
            if is_final and not _C._graph_uses_number(self._recording, earlier):
                raise NeedsValueError

    def close(self) -> None:
        """Let go of the tensors, which would otherwise count as kept by the step."""
        for number in self._all:
            vars(number).clear()
        self._all, self._computed = [], {}


def _recorded(function: Callable[..., Any], reflected: bool = False) -> Any:
    def method(self: "Number", *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        return self.numbers.compute(function, *operands)

    return method


def _refused(*_: object) -> NoReturn:
    raise NeedsValueError


class Number(float):
    """A float whose arithmetic is recorded. An op that is given it reads its tensor on replay."""

    tensor: Tensor
    numbers: Numbers
    is_operand = False

    __add__, __radd__ = _recorded(operator.add), _recorded(operator.add, True)
    __sub__, __rsub__ = _recorded(operator.sub), _recorded(operator.sub, True)
    __mul__, __rmul__ = _recorded(operator.mul), _recorded(operator.mul, True)
    __truediv__, __rtruediv__ = _recorded(operator.truediv), _recorded(operator.truediv, True)
    __pow__, __rpow__ = _recorded(operator.pow), _recorded(operator.pow, True)
    __neg__, __abs__ = _recorded(operator.neg), _recorded(operator.abs)
    __float__ = __int__ = __round__ = __floordiv__ = __mod__ = _refused
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _refused
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        """An option that is 0 is no `Number`; of a result, the truth is not known."""
        if any(result is self for result in self.numbers._computed.values()):
            raise NeedsValueError
        return True
