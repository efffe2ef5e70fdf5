"""`Tensor`: the extension's base class, with the parts that are simpler in Python."""

import builtins
import copy
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from surefoot import _C, _checks, _overrides, _printing, _storage, _types, errors
from surefoot._C import functions

if TYPE_CHECKING:
    from surefoot._numpy import Array

_Subclass = TypeVar("_Subclass", bound="Tensor")

TYPE_NAMES = {
    _types.bool_: "BoolTensor",
    _types.uint8: "ByteTensor",
    _types.int8: "CharTensor",
    _types.int16: "ShortTensor",
    _types.uint16: "UInt16Tensor",
    _types.int32: "IntTensor",
    _types.int64: "LongTensor",
    _types.float16: "HalfTensor",
    _types.bfloat16: "BFloat16Tensor",
    _types.float32: "FloatTensor",
    _types.float64: "DoubleTensor",
    _types.complex64: "ComplexFloatTensor",
    _types.complex128: "ComplexDoubleTensor",
}
_DLPACK_CPU, _DLPACK_CUDA = 1, 2


class Tensor(_C.TensorBase):
    """A multidimensional array that can record how it was computed.

    `Tensor(2, 3)` gives zeros of that shape and `Tensor([2, 3])` those values, both in the default
    dtype. `surefoot.tensor` and the other factories offer more.
    """

    __module__ = "surefoot"
    __array_priority__ = 1000  # so that `array + tensor` is our addition
    layout = _types.strided
    is_mkldnn = is_mps = is_nested = is_quantized = is_xla = is_xpu = False
    is_sparse = is_sparse_csr = False
    is_global, is_local = False, True
    # Only a global tensor has these.
    placement: Any
    sbp: Any

    def __new__(
        cls: type[_Subclass], *args: Any, device: Any = None, placement: Any = None, sbp: Any = None
    ) -> _Subclass:
        made: _Subclass
        if placement is not None or sbp is not None:
            layout = {"device": device, "placement": placement, "sbp": sbp}
            with _checks.speaking_as("Tensor"):
                made = _C._with_class(cls, functions.tensor(Tensor(*args), **layout), False)
        elif len(args) == 1 and isinstance(args[0], Tensor):
            with _checks.speaking_as("Tensor"), _overrides.DisableTorchFunctionSubclass():
                made = _C._with_class(cls, args[0].to(device), True)
        else:
            home = "cpu" if device is None else device
            data = construct("Tensor", args, functions.get_default_dtype(), home)
            made = _C._with_class(cls, data, False)
        return made

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The package's own subclasses, such as `Parameter`, only mark a tensor's role.
        if cls.__module__.startswith("surefoot.") and "__torch_function__" not in vars(cls):
            cls.__torch_function__ = _overrides.disabled  # type: ignore[method-assign]
        if "__torch_dispatch__" in vars(cls):  # libraries define such classes without using them
            cls.__torch_function__ = staticmethod(_overrides.refuse)  # type: ignore[method-assign]
        if cls.__torch_function__ is not _overrides.disabled:
            _overrides.expect(cls)

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[builtins.type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Run an op that has a subclass among its arguments, and give its results that class."""
        if not all(issubclass(cls, other) for other in types):
            return NotImplemented
        return _overrides.as_class(_overrides.disabled(func, types, args, kwargs), cls)

    @staticmethod
    def _make_subclass(
        cls: type[_Subclass], data: "Tensor", require_grad: bool = False
    ) -> _Subclass:
        made: _Subclass = _C._with_class(cls, data, False)
        made.requires_grad = require_grad
        return made

    def as_subclass(self, cls: type[_Subclass]) -> _Subclass:
        """A view of the tensor, with its history, as an instance of `cls`."""
        with _checks.speaking_as("as_subclass"):
            made: _Subclass = _C._with_class(cls, self, True)
        return made

    def backward(
        self,
        gradient: "Tensor | None" = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: "Tensor | Sequence[Tensor] | None" = None,
    ) -> None:
        """Add the gradient of this tensor to `grad` of each leaf that it depends on."""
        is_plain = gradient is None and retain_graph is None and inputs is None
        if is_plain and create_graph is False and autograd._passes.loss_scale.get() is None:
            _C._backward((self,), (), False, False, ())
        else:
            autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    def numpy(self, *, force: bool = False) -> "Array":
        """An array that shares the tensor's memory. `force` detaches it and moves it first."""
        from surefoot import _numpy

        force = _checks.flag("numpy", "force", force)
        if self.requires_grad and functions.is_grad_enabled() and not force:
            raise errors.AutogradError(
                "numpy: the tensor must not require grad; use tensor.detach().numpy()"
            )
        if self.is_meta:
            raise errors.TypeError("numpy: the tensor must be on the CPU, got one on 'meta'")
        with _checks.speaking_as("numpy"), _overrides.DisableTorchFunctionSubclass():
            return _numpy.to_array(self.detach().cpu() if force else self.detach())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "Array":
        array = (self.clone() if copy else self).numpy()
        if dtype is not None and copy is False and array.dtype != dtype:
            raise errors.ValueError(f"numpy: converting {array.dtype} to {dtype} needs a copy")
        return array if dtype is None else array.astype(dtype, copy=False)

    def __array_wrap__(self, array: "Array", context: Any = None, scalar: bool = False) -> "Tensor":
        return functions.as_tensor(array, device="cpu")

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if self.requires_grad:
            raise errors.BufferError(
                "__dlpack__: the tensor must not require grad; use tensor.detach()"
            )
        version = options.get("max_version")
        is_legacy = version is None or (isinstance(version, tuple) and version[:1] < (1,))
        if is_legacy and not copy and _C._is_read_only(self):
            raise errors.BufferError(
                "__dlpack__: the tensor must be writable, or max_version at least (1, 0), "
                "since older capsules cannot say that memory is read-only"
            )
        with _checks.speaking_as("__dlpack__"):
            stream = options.pop("stream", None) if self.is_cuda else None
            place = options.get("dl_device")
            to_host = self.is_cuda and copy is not False and place == (_DLPACK_CPU, 0)
            exported = _C._export_dlpack(self.cpu() if to_host else self.clone() if copy else self)
            # Our stream is number 1, and -1 asks for no order.
            if stream is not None and _checks.integer("__dlpack__", "stream", stream) not in (
                1,
                -1,
            ):
                _C._cuda_synchronize(self.get_device())
            return exported.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CUDA, self.get_device()) if self.is_cuda else (_DLPACK_CPU, 0)

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Any:
        """The name of the tensor's legacy type; or the tensor as a dtype, such a type or name."""
        if dtype is None:
            place = "" if self.is_cpu else f"{self.device.type}."
            return f"{_types.shown_package}.{place}{TYPE_NAMES[self.dtype]}"
        device = self.device.type
        if not isinstance(dtype, _types.dtype):
            dtype, device = parse_type("type", "dtype", dtype)
        with _checks.speaking_as("type"):
            return self.to(None if device == self.device.type else device, dtype, non_blocking)

    def new(self, *args: Any, device: Any = None) -> "Tensor":
        """Like `Tensor(...)`, with this tensor's dtype and device."""
        return construct("new", args, self.dtype, self.device if device is None else device)

    def storage(self) -> _storage.Storage:
        """The memory that the tensor views, as elements of its dtype."""
        return _storage.Storage(self, self.dtype)

    def untyped_storage(self) -> _storage.UntypedStorage:
        """The memory that the tensor views, as bytes."""
        return _storage.UntypedStorage._of(self)

    def set_(self, *args: Any, **kwargs: Any) -> "Tensor":
        """`set_(source, storage_offset, size, stride=None)`, `set_(source)` or `set_()`.

        Make the tensor a view of `source`, a tensor or a storage; with no source, make it empty.
        """

        def viewed(source: Any) -> Any:
            return source._as_tensor(self.dtype) if isinstance(source, _storage.Storage) else source

        return super().set_(*map(viewed, args), **{k: viewed(v) for k, v in kwargs.items()})

    def apply_(self, callable: Callable[[Any], complex]) -> "Tensor":
        """Replace each element with what a Python function makes of it, which is slow."""
        if not builtins.callable(callable):
            raise _checks.wrong_type("apply_", "callable", "a function", callable)
        if self.requires_grad:
            raise errors.AutogradError("apply_: the tensor must not require grad; use detach()")
        with _checks.speaking_as("apply_"):
            elements = self.flatten().tolist()
        values = [callable(element) for element in elements]
        with _checks.speaking_as("apply_"):
            return self.copy_(self.new_tensor(values).view_as(self))

    def to_global(
        self,
        placement: Any = None,
        sbp: Any = None,
        *,
        grad_sbp: Any = None,
        check_meta: bool = True,
        copy: bool = False,
    ) -> "Tensor":
        """A global tensor with that layout, made of each rank's local tensor or of a global one.

        Every rank must call it. Local tensors are joined by a split, added by a partial sum, and
        replaced by the first rank's under broadcast. `check_meta=False` trusts that all ranks pass
        the same shape and layout. `grad_sbp` is a hint that cannot change results.
        """
        from surefoot._global import _api

        return _api.to_global("to_global", self, placement, sbp, grad_sbp, check_meta, copy)

    def local_to_global(
        self, placement: Any = None, sbp: Any = None, *, check_meta: bool = True, copy: bool = False
    ) -> "Tensor":
        """`to_global`, for a tensor that must be local."""
        from surefoot._global import _api

        if self.is_global:
            raise errors.ValueError("local_to_global: the tensor must be local, got a global one")
        return _api.to_global("local_to_global", self, placement, sbp, None, check_meta, copy)

    def global_to_global(
        self,
        placement: Any = None,
        sbp: Any = None,
        *,
        grad_sbp: Any = None,
        check_meta: bool = False,
        copy: bool = False,
    ) -> "Tensor":
        """`to_global`, for a tensor that must be global."""
        from surefoot._global import _api

        if self.is_local:
            raise errors.ValueError("global_to_global: the tensor must be global, got a local one")
        return _api.to_global("global_to_global", self, placement, sbp, grad_sbp, check_meta, copy)

    def to_local(self, *, copy: bool = False) -> "Tensor":
        """This rank's part of a global tensor, empty outside its placement; or a local tensor."""
        copy = _checks.flag("to_local", "copy", copy)
        if self.is_local:
            with _checks.speaking_as("to_local"):
                return self.clone() if copy else self
        from surefoot._global import _api

        return _api.to_local(self, copy)

    def get_device(self) -> int:
        """The index of the tensor's GPU, or -1 if it is on none."""
        return (self.device.index or 0) if self.is_cuda else -1

    def is_inference(self) -> bool:
        """False: even a tensor that was made under `inference_mode` can be used in training."""
        return False

    def to_dense(self) -> "Tensor":
        """The tensor itself, as every tensor is dense."""
        return self

    def dim_order(self) -> tuple[int, ...]:
        """The dimensions as they lie in memory, outermost first."""
        steps, dims = self.stride(), range(self.ndim)
        if self.is_contiguous():
            return tuple(dims)
        # A dimension that repeats its elements lies nowhere, and so keeps its place.
        order = sorted((d for d in dims if steps[d]), key=lambda d: (-steps[d], self.size(d) == 1))
        return tuple(order.pop(0) if steps[d] else d for d in dims)

    def is_pinned(self) -> bool:
        """Whether its memory is page-locked."""
        return _C._is_pinned(self)

    def pin_memory(self) -> "Tensor":
        """The tensor in page-locked memory: itself if it is there. There must be a GPU."""
        return self if self.is_pinned() else _C._pinned_copy(self)

    def record_stream(self, stream: object) -> None:
        """Say that `stream` uses this tensor of a GPU; which is safe anyway, with one stream."""
        if not self.is_cuda:
            raise errors.NotImplementedError(
                f"record_stream: the tensor must be on a GPU, got one on '{self.device}'"
            )

    def __repr__(self) -> str:
        is_plain = type(self) is Tensor or type(self).__torch_function__ is _overrides.disabled
        with _overrides.DisableTorchFunctionSubclass():
            return _printing.describe(self, "tensor" if is_plain else type(self).__name__)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.ndim == 0 else object.__format__(self, spec)

    def __complex__(self) -> complex:
        with _checks.speaking_as("complex"):
            return complex(self.item())

    def __iter__(self) -> Iterator["Tensor"]:
        if self.ndim == 0:
            raise errors.TypeError("iter: a 0-d tensor cannot be iterated over")
        if not self.requires_grad:
            return map(self.__getitem__, range(len(self)))
        # One node for all the rows keeps the backward pass linear in their number.
        with _checks.speaking_as("iter"):
            return iter(self.unbind())

    def __reversed__(self) -> "Tensor":
        with _checks.speaking_as("reversed"):
            return self.flip(0)

    def __contains__(self, element: "Tensor | complex") -> bool:
        with _checks.speaking_as("contains"):
            return bool(self.eq(element).any())

    def __deepcopy__(self, memo: dict[Any, Any]) -> "Tensor":
        if not self.is_leaf:
            raise errors.AutogradError(
                "deepcopy: only a leaf tensor can be copied, but this one is the result of an op; "
                "use detach().clone()"
            )
        key = ("surefoot.storage", _C._storage_id(self))
        if key not in memo:  # copies of tensors that share a storage share one too
            storage = _C._storage_bytes(self)
            memo[key] = storage, storage.clone()
        geometry = self.dtype, self.shape, self.stride(), self.storage_offset()
        view = _C._view_bytes(memo[key][1], *geometry)
        made = memo[id(self)] = Tensor._make_subclass(type(self), view, self.requires_grad)
        made.grad = copy.deepcopy(self.grad, memo)
        vars(made).update(copy.deepcopy(vars(self), memo))
        return made

    def __copy__(self) -> "Tensor":
        made = Tensor._make_subclass(type(self), self, self.requires_grad)
        vars(made).update(vars(self))
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        with _checks.speaking_as("pickle"):
            data = None if self.is_meta else _C._to_bytes(self)
        arguments = type(self), data, self.dtype, tuple(self.shape), self.requires_grad
        return _unpickle, (*arguments, *[str(self.device)] * self.is_cuda), vars(self) or None


def _unpickle(
    cls: type[Tensor],
    data: bytes | None,
    dtype: _types.dtype,
    shape: tuple[int, ...],
    requires_grad: bool,
    device: str = "cpu",
) -> Tensor:
    """Pickles name this function, so its name and parameters are a stored format."""
    tensor = functions.zeros(shape, dtype=dtype, device="meta" if data is None else "cpu")
    if data is not None:
        storage = _C._borrow(data, _types.uint8, "unpickle").clone()
        tensor = _C._view_bytes(storage, dtype, shape, tensor.stride(), 0).to(device)
    return Tensor._make_subclass(cls, tensor, requires_grad)


def construct(caller: str, args: tuple[Any, ...], dtype: _types.dtype, device: Any) -> Tensor:
    """What the legacy constructors make of their arguments: sizes, or one piece of data."""
    data = args[0] if len(args) == 1 else None
    if isinstance(data, _storage.Storage):
        data = data._as_tensor(dtype)
    if isinstance(data, Tensor) and data.dtype is not dtype:
        raise errors.TypeError(
            f"{caller}: the tensor must have dtype {dtype._name}, got {data.dtype._name}"
        )
    with _checks.speaking_as(caller):
        if isinstance(data, Tensor):
            return data.to(device).view_as(data)
        if len(args) == 1 and not isinstance(data, (numbers.Number, _types.Size)):
            return functions.tensor(data, dtype=dtype, device=device)
        return functions.zeros(*(args or (0,)), dtype=dtype, device=device)


def parse_type(caller: str, argument: str, value: object) -> tuple[_types.dtype, str]:
    """The dtype and the kind of device that a legacy type, or its name, stands for."""
    if value is Tensor:
        return functions.get_default_dtype(), "cpu"
    name = f"{value.__module__}.{value.__name__}" if isinstance(value, type) else value
    if not isinstance(name, str):
        raise _checks.wrong_type(caller, argument, "a tensor type or its name", value)
    _, *place = name.split(".")
    for dtype, known in TYPE_NAMES.items():
        if place in ([known], ["cuda", known], ["meta", known]):
            return dtype, place[0] if len(place) == 2 else "cpu"
    raise errors.ValueError(
        f"{caller}: {argument} must be a type like 'surefoot.FloatTensor', got {name!r}"
    )


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def from_numpy(ndarray: "Array") -> Tensor:
    """A tensor that shares the array's memory. If the array is read-only, so is the tensor."""
    from surefoot import _numpy

    return _numpy.share(ndarray, "from_numpy")


Tensor.grad = Tensor.grad.deleter(lambda self: setattr(self, "grad", None))  # type: ignore
_C._set_tensor_class(Tensor)

from surefoot import autograd  # noqa: E402 (it needs `Tensor`)
