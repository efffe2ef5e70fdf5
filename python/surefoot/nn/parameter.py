"""The tensors that a module trains or keeps."""

from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]


class Parameter(Tensor):
    """A tensor that shares `data`'s memory and is registered by the module it is assigned to."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> "Parameter":
        data = sf.empty(0) if data is None else _checks.instance("Parameter", "data", data, Tensor)
        parameter: Parameter = _leaf("Parameter", cls, data, requires_grad)
        return parameter

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        """Do nothing: `__new__` has made the tensor."""

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class _MarkedAsBuffer(type(Tensor)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        marked = cls is Buffer and isinstance(value, Tensor) and "_is_buffer" in vars(value)
        return marked or super().__instancecheck__(value)


class Buffer(Tensor, metaclass=_MarkedAsBuffer):
    """Marks a tensor that becomes a buffer of the module it is assigned to."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> "Buffer":
        data = sf.empty(0) if data is None else _checks.instance("Buffer", "data", data, Tensor)
        # A plain tensor, so that checkpoints and copies need to know nothing of this class.
        buffer: Buffer = _leaf("Buffer", Tensor, data, data.requires_grad)
        vars(buffer).update(
            persistent=_checks.flag("Buffer", "persistent", persistent), _is_buffer=True
        )
        return buffer

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        """Do nothing: `__new__` has made the tensor."""


class UninitializedTensorMixin(Tensor):
    """A tensor whose shape is not known yet. It has a dtype and a device, but no elements."""

    cls_to_become: ClassVar[type[Tensor]]

    def materialize(self, shape: Any, device: Any = None, dtype: Any = None) -> None:
        """Turn into an ordinary tensor of `shape`, with uninitialised elements."""
        with _checks.speaking_as("materialize"):
            self.data = self.data.new_empty(shape, device=device, dtype=dtype)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise errors.ValueError(
            f"{type(self).__name__}: the tensor has no shape or elements until its lazy module "
            "is called or loads a state dict; call the module on an example first"
        )

    shape = property(_refuse)
    numel = nelement = tolist = numpy = share_memory_ = _refuse

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        make, arguments, state = self.__reduce__()
        memo[id(self)] = made = make(*arguments)
        vars(made).update(state or {})
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.requires_grad, self.device, self.dtype), vars(self) or None


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter that a lazy module gives a shape when it first sees its input."""

    cls_to_become = Parameter

    def __new__(
        cls, requires_grad: bool = True, device: Any = None, dtype: Any = None
    ) -> "UninitializedParameter":
        made: UninitializedParameter = _placeholder(cls, requires_grad, device, dtype)
        return made

    def __init__(self, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> None:
        """Do nothing: `__new__` has made the tensor."""


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer that a lazy module gives a shape when it first sees its input."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> "UninitializedBuffer":
        made: UninitializedBuffer = _placeholder(cls, requires_grad, device, dtype)
        persistent = _checks.flag(cls.__name__, "persistent", persistent)
        vars(made).update(persistent=persistent, _is_buffer=True)
        return made

    def __init__(
        self,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> None:
        """Do nothing: `__new__` has made the tensor."""


def is_lazy(param: object) -> bool:
    """Whether `param` is a parameter or buffer that still awaits its shape."""
    return isinstance(param, UninitializedTensorMixin)


def _leaf(call: str, cls: type[Tensor], data: Tensor, requires_grad: bool) -> Any:
    with _checks.speaking_as(call):
        return Tensor._make_subclass(cls, data, requires_grad)


def _placeholder(cls: type[Tensor], requires_grad: bool, device: Any, dtype: Any) -> Any:
    with _checks.speaking_as(cls.__name__):
        return Tensor._make_subclass(cls, sf.empty(0, device=device, dtype=dtype), requires_grad)
