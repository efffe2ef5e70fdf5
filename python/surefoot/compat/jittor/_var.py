"""`Var`, and the way from it to tensors and back.

A Var is a name for a tensor that no op writes to: assignment gives it another. So Vars may share
memory, as views do, and still behave as Jittor's values.
"""

import functools
import numbers
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor._flags import flags
from surefoot.compat.jittor._types import NAMES, NanoString, NanoVector, native_dtype

AnyFunction = Callable[..., Any]


class Var:
    """An array with at least one dimension. A float one takes gradients unless it is stopped."""

    __array_priority__ = 2000
    __hash__ = object.__hash__

    _tensor: Tensor
    _stopped = False
    _name = ""
    _was_target = False  # of `grad`, since it was last assigned to
    _lent: tuple[Tensor, Any] | None = None  # a tensor, and the array that `data` made of it
    _taken_from: tuple["Var", Tensor, int] | None = None  # by `var[row]`, when it held that tensor

    def __init__(self, data: Any, dtype: Any = None) -> None:
        vars(self).update(vars(array(data, dtype)))

    @property
    def shape(self) -> NanoVector:
        """The size of each dimension."""
        return NanoVector(self._tensor.shape)

    @property
    def dtype(self) -> NanoString:
        """The type of the elements."""
        return NAMES[self._tensor.dtype]

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._tensor.ndim

    @property
    def data(self) -> Any:
        """A NumPy array that shares the Var's present memory. Assigning to it copies values in."""
        tensor = self._tensor
        if self._lent is None or self._lent[0] is not tensor:
            # Other Vars must not see writes to it. This copies only memory that is shared.
            tensor.data = tensor.detach().clone(memory_format=sf.contiguous_format)
            self._lent = tensor, tensor.detach().numpy()
        return self._lent[1]

    @data.setter
    def data(self, value: Any) -> None:
        new = tensor_of("data", value, self._tensor.dtype)
        if new.numel() != self.numel():
            raise errors.ValueError(
                f"data: the value must have shape {self.shape}, got {new.shape}"
            )
        self._hold(new.detach().reshape(self._tensor.shape))

    @property
    def requires_grad(self) -> bool:
        """Whether gradients reach it."""
        return self._tensor.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not wanted:
            self.stop_grad()
        elif self._stopped:
            self.start_grad()

    def numpy(self) -> Any:
        """A copy of the elements, as a NumPy array."""
        return self._tensor.detach().clone(memory_format=sf.contiguous_format).numpy()

    fetch_sync = numpy

    def item(self) -> Any:
        """The one element, as a Python number."""
        return self._tensor.item()

    def tolist(self) -> Any:
        """The elements as nested lists."""
        return self._tensor.tolist()

    def numel(self) -> int:
        """The number of elements."""
        return self._tensor.numel()

    def dim(self) -> int:
        """The number of dimensions."""
        return self._tensor.ndim

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one dimension."""
        return self.shape if dim is None else self._tensor.size(dim)

    def name(self, name: str | None = None) -> Any:
        """Return its name; or give it one, and return the Var."""
        if name is None:
            return self._name
        self._name = _checks.instance("name", "name", name, str)
        return self

    def peek(self) -> str:
        """The dtype and the shape, as text."""
        return f"{self.dtype}{self.shape}"

    def sync(self, device_sync: bool = False, weak_sync: bool = True) -> "Var":
        """Run all pending work, and return the Var. The arguments concern only timing."""
        sf.synchronize()
        return self

    def stop_fuse(self) -> "Var":
        """Return the Var. It is a hint to Jittor's compiler, which changes no result."""
        return self

    def stop_grad(self) -> "Var":
        """Let no gradient reach or pass this Var, even from results made earlier. Returns it."""
        if self._tensor.is_leaf:
            self._tensor.requires_grad_(False)
        else:
            self._tensor.register_hook(sf.zeros_like)
            self._tensor = self._tensor.detach()
        self._stopped = True
        return self

    def start_grad(self) -> "Var":
        """Drop the Var's history and let it take gradients. Returns it."""
        self._stopped = False
        if self._tensor.is_leaf:
            self._tensor.requires_grad_(self._tensor.is_floating_point())
        else:
            self._hold(self._tensor.detach())
        return self

    def is_stop_grad(self) -> bool:
        """Whether it has been stopped."""
        return self._stopped

    def register_hook(self, hook: AnyFunction) -> "Var":
        """Call `hook(grad)` with each gradient; it may return one to use instead."""
        self._tensor.register_hook(lambda grad: lower(hook(lift(grad))))
        return self

    def assign(self, value: Any) -> "Var":
        """Give the Var the shape, dtype, elements and history of `value`. Returns it.

        A Var that was a target of `grad` takes no history, or every step of a training loop would
        keep all earlier ones.
        """
        tensor = tensor_of("assign", value)
        return self._hold(tensor.detach() if self._was_target else tensor.clone())

    def update(self, value: Any) -> "Var":
        """Like `assign`, for a parameter or a statistic: the Var takes no history."""
        return self._hold(tensor_of("update", value).detach())

    def _hold(self, tensor: Tensor) -> "Var":
        """Take a tensor that no other Var holds, and stay stopped or not."""
        if self._stopped:
            tensor = tensor.detach()
        elif not tensor.requires_grad and tensor.is_floating_point():
            tensor = tensor.detach().requires_grad_()
        self._tensor, self._was_target, self._lent, self._taken_from = tensor, False, None, None
        return self

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and name[:-1] in _OPS:
            return lambda *args, **kwargs: self.assign(_OPS[name[:-1]](self, *args, **kwargs))
        hint = "; use optimizer.step(loss) or jittor.grad" if name in ("backward", "grad") else ""
        raise AttributeError(f"Surefoot lacks jittor.Var.{name}{hint}")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.numpy(), dtype)

    def __pos__(self) -> "Var":
        return self

    def __len__(self) -> int:
        return len(self._tensor)

    def __iter__(self) -> Iterator["Var"]:
        return (lift(row, wide=True) for row in self._tensor)

    def __bool__(self) -> bool:
        return bool(self._tensor)

    def __int__(self) -> int:
        return int(self._tensor)

    def __float__(self) -> float:
        return float(self._tensor.detach())

    def __index__(self) -> int:
        return self._tensor.__index__()

    def __repr__(self) -> str:
        return f"jt.Var({self.numpy()}, dtype={self.dtype})".replace("\n", "\n       ")

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.numel() == 1 else object.__format__(self, spec)

    def __reduce__(self) -> tuple[Any, ...]:
        kept = {
            key: value for key, value in vars(self).items() if key[0] != "_" or key == "_paused"
        }
        return _restore, (self._tensor.detach().clone(), self._stopped, self._name), kept

    if TYPE_CHECKING:  # `_math` and `_shapes` add the operators

        def __getitem__(self, key: Any) -> "Var": ...
        def __setitem__(self, key: Any, value: Any) -> None: ...


def _restore(tensor: Tensor, stopped: bool, name: str) -> Var:
    """Pickles name this function, so its name and parameters are a stored format."""
    var = object.__new__(Var)
    var._stopped, var._name = stopped, name
    return var._hold(tensor.detach())


def tensor_of(
    call: str, data: Any, dtype: sf.dtype | None = None, argument: str = "data"
) -> Tensor:
    """Return a Var's tensor, or a copy of other data in which 64 bits have narrowed to 32."""
    if isinstance(data, (Var, Tensor)):
        tensor = data._tensor if isinstance(data, Var) else data.clone()
        tensor = tensor if dtype is None else tensor.to(dtype)
        return tensor if tensor.ndim else tensor.reshape(1)
    is_array = isinstance(data, np.ndarray) or hasattr(data, "__array_interface__")
    if not is_array and not isinstance(data, (numbers.Real, list, tuple, range)):
        raise _checks.wrong_type(call, argument, "a Var, an array, a number or a list", data)
    try:
        values = np.atleast_1d(np.asarray(data))
    except ValueError as error:
        raise errors.ValueError(f"{call}: {argument} must be rectangular: {error}") from None
    if values.dtype.kind not in "biuf" and values.dtype.name != "bfloat16":
        raise errors.TypeError(
            f"{call}: {argument} must hold real numbers, got dtype {values.dtype}"
        )
    if dtype is None and flags.auto_convert_64_to_32 and values.dtype.itemsize == 8:
        dtype = sf.float32 if values.dtype.kind == "f" else sf.int32
        if dtype is sf.int32 and values.size and (values.astype(np.int32) != values).any():
            raise errors.OverflowError(f"{call}: {argument} must fit in int32; pass dtype='int64'")
    if values.dtype.kind == "u" and values.dtype.itemsize >= 4:
        values = values.astype(np.int64)
    with _checks.speaking_as(call):
        tensor = sf.tensor(np.ascontiguousarray(values))
        return tensor if dtype is None else tensor.to(dtype)


def lift(result: Any, wide: bool = False) -> Any:
    """Return the tensors in an op's result as Vars. int64 narrows unless `wide`."""
    if not isinstance(result, Tensor):
        if isinstance(result, (list, tuple)):
            items = [lift(item, wide) for item in result]
            return items if isinstance(result, list) else tuple(items)
        return result
    if result.ndim == 0:
        result = result.reshape(1)
    if result.dtype is sf.int64 and not wide:
        result = result.int()
    var = object.__new__(Var)
    if not sf.is_grad_enabled():
        var._stopped, result = True, result.detach()
    elif not result.requires_grad and result.is_floating_point():
        result = result.detach().requires_grad_()
    var._tensor = result
    return var


def lower(value: Any, seen: list[Tensor] | None = None) -> Any:
    """Return an argument with its Vars and arrays as tensors, which are added to `seen`."""
    if isinstance(value, (Var, np.ndarray)):
        value = value._tensor if isinstance(value, Var) else tensor_of("array", value)
        if seen is not None:
            seen.append(value)
    elif isinstance(value, (list, tuple)) and not isinstance(value, NanoVector):
        items = [lower(item, seen) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _operand(name: str, value: Any) -> Any:
    return value if type(value) is Var else lift(tensor_of("", value, argument=name), wide=True)


def op(function: AnyFunction, name: str = "", wide: bool = False) -> AnyFunction:
    """Make a function of tensors into one of Vars.

    A parameter that is annotated `Tensor` takes any data. int64 results narrow unless the op is
    `wide` or was given int64.
    """
    name = name or function.__name__
    operands = {k for k, v in getattr(function, "__annotations__", {}).items() if v is Tensor}
    code = getattr(function, "__code__", None)
    positional = code.co_varnames[hasattr(function, "__self__") : code.co_argcount] if code else ()
    places = {place: key for place, key in enumerate(positional) if key in operands}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        seen: list[Tensor] = []
        try:
            given = [
                lower(_operand(places[place], arg) if place in places else arg, seen)
                for place, arg in enumerate(args)
            ]
            named = {
                key: lower(_operand(key, arg) if key in operands else arg, seen)
                for key, arg in kwargs.items()
            }
            result = function(*given, **named)
        except errors.Error as error:
            error.args = (f"{name}: {str(error).partition(': ')[2] or error}",)
            raise
        keeps_width = wide
        for tensor in seen:
            keeps_width = keeps_width or tensor.dtype is sf.int64
            if result is tensor:  # each Var has a place of its own in the graph
                result = tensor.clone()
        return lift(result, keeps_width)

    call.__name__ = call.__qualname__ = name
    return call


_OPS: dict[str, AnyFunction] = {}


def attach(function: AnyFunction, *names: str) -> AnyFunction:
    """Make `function` a method of Var, which also gives it an in-place form `name_`."""
    for name in names or [function.__name__]:
        _OPS[name] = function
        setattr(Var, name, function)
    return function


def method(function: AnyFunction) -> AnyFunction:
    """An `op` on a Var, as a function and as a method."""
    return attach(op(function))


def array(data: Any, dtype: Any = None) -> Var:
    """A Var that copies `data`. Without a `dtype`, 64-bit numbers narrow to 32 bits."""
    tensor = tensor_of("array", data, None if dtype is None else native_dtype("array", dtype))
    var: Var = lift(tensor.clone() if isinstance(data, Var) else tensor, wide=True)
    return var
