"""What the functions that PyTorch's pickles name do here. Each distrusts its arguments."""

from typing import Any

from surefoot import _C, _storage, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.nn.parameter import Parameter
from surefoot.serialization import _names
from surefoot.serialization._files import Refusal, brief, damaged

_MAX_RANK = 64


def expect(what: str, value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise damaged(f"{what} must be a {kinds[0].__name__}, got {type(value).__name__}")
    return value


def count(what: str, value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise damaged(f"{what} must be an integer in [0, 2**63)")
    return value


def sizes(what: str, value: Any) -> tuple[int, ...]:
    if len(expect(what, value, tuple, list)) > _MAX_RANK:
        raise damaged(f"{what} must have at most {_MAX_RANK} entries, got {len(value)}")
    return tuple(count(f"each entry of {what}", each) for each in value)


def view(elements: Tensor, dtype: Any, offset: Any, size: Any, stride: Any) -> Tensor:
    expect("a tensor's dtype", dtype, _types.dtype)
    geometry = sizes("a tensor's size", size), sizes("a tensor's stride", stride)
    try:
        return _C._view_bytes(elements, dtype, *geometry, count("a tensor's offset", offset))
    except errors.Error as error:
        raise damaged(f"in one of its tensors, {str(error).partition(': ')[2]}") from None


def _as_leaf(kind: type[Tensor], data: Tensor, requires_grad: Any) -> Tensor:
    expect("requires_grad", requires_grad, bool, int)
    if requires_grad and not (data.is_floating_point() or data.is_complex()):
        raise damaged(f"a tensor of dtype {data.dtype._name} cannot require grad")
    return Tensor._make_subclass(kind, data, bool(requires_grad))


def set_attributes(target: object, state: Any, base: type) -> None:
    """Set attributes, none of which may hide a member of `base`."""
    for name in expect("the attributes of an object", state, dict):
        if type(name) is not str or hasattr(base, name):
            raise damaged(f"it sets the attribute {brief(name)} of a {base.__name__}")
    vars(target).update(state)


def _with_state(tensor: Tensor, state: Any) -> Tensor:
    if hasattr(tensor, "__setstate__"):
        tensor.__setstate__(state)
    elif state is not None:
        set_attributes(tensor, state, Tensor)
    return tensor


def _tensor_v3(
    storage: Any,
    offset: Any,
    size: Any,
    stride: Any,
    requires_grad: Any,
    hooks: Any,
    dtype: Any,
    flags: Any = None,
) -> Tensor:
    elements = expect("a tensor's storage", storage, _storage.Storage)._elements
    tensor = view(elements, dtype, offset, size, stride)
    flags = {} if flags is None else expect("a tensor's flags", flags, dict)
    if flags.get("conj") is True or flags.get("neg") is True:
        # PyTorch defers these two ops. Doing them on the storage keeps an expanded view small.
        elements = _storage._whole_storage(elements, dtype)
        elements = elements.conj() if flags.get("conj") is True else elements
        elements = -elements if flags.get("neg") is True else elements
        tensor = view(elements, dtype, offset, size, stride)
    return _as_leaf(Tensor, tensor, requires_grad)


def _tensor_v2(
    storage: Any,
    offset: Any,
    size: Any,
    stride: Any,
    requires_grad: Any = False,
    hooks: Any = None,
    flags: Any = None,
) -> Tensor:
    dtype = expect("a tensor's storage", storage, _storage.Storage).dtype
    return _tensor_v3(storage, offset, size, stride, requires_grad, hooks, dtype, flags)


def _meta_tensor(dtype: Any, size: Any, stride: Any, requires_grad: Any) -> Tensor:
    size, stride = sizes("a tensor's size", size), sizes("a tensor's stride", stride)
    span = 1 + sum(max(n - 1, 0) * step for n, step in zip(size, stride, strict=False))
    expect("a tensor's dtype", dtype, _types.dtype)
    elements = functions.empty(count("a tensor's extent", span), dtype=dtype, device="meta")
    return _as_leaf(Tensor, view(elements, dtype, 0, size, stride), requires_grad)


def _parameter(data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
    expect("a parameter's data", data, Tensor)
    return _with_state(_as_leaf(Parameter, data, requires_grad), state)


def _from_type(rebuild: Any, kind: Any, arguments: Any, state: Any) -> Tensor:
    if not any(rebuild is known for known in (_tensor_v2, _tensor_v3, _meta_tensor)):
        raise Refusal("holds a kind of tensor that Surefoot lacks")
    if not issubclass(expect("a tensor's class", kind, type), Tensor):
        raise damaged(f"a tensor's class must derive from Tensor, got {kind.__name__}")
    data = rebuild(*expect("a tensor's arguments", arguments, tuple))
    return _with_state(_as_leaf(kind, data, data.requires_grad), state)


def _layout(name: Any) -> _types.layout:
    if expect("a layout's name", name, str) != "torch.strided":
        raise Refusal(f"needs the layout {brief(name)}, which Surefoot lacks")
    return _types.strided


FUNCTIONS: dict[str, Any] = {
    "torch._utils._rebuild_tensor": _tensor_v2,
    "torch._utils._rebuild_tensor_v2": _tensor_v2,
    "torch._utils._rebuild_tensor_v3": _tensor_v3,
    "torch._utils._rebuild_meta_tensor_no_storage": _meta_tensor,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch._tensor._rebuild_from_type_v2": _from_type,
    "torch.serialization._get_layout": _layout,
}
CONSTANTS: dict[str, Any] = {
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": Parameter,
    "torch.storage.UntypedStorage": _names.StorageType(_types.uint8),
    **{
        f"{module}.{name}": _names.StorageType(dtype)
        for dtype, name in _names.STORAGE_NAMES.items()
        for module in ("torch", "torch.cuda")
    },
    **{
        f"torch.{value._name}": value
        for value in vars(_types).values()
        if isinstance(value, (_types.dtype, _types.memory_format))
    },
}
