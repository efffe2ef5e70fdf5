"""Checkpoints of global tensors: ordinary files that hold their logical values."""

import copy
import io
import pickle
from collections.abc import Callable
from typing import Any

from surefoot import _C, _checks, errors
from surefoot._C import functions
from surefoot._global import _layout, _transport
from surefoot._global._convert import move
from surefoot._global._placement import placement as Placement
from surefoot._global._shard import Shard
from surefoot._global._tensor import GlobalTensor, attributes, wrap
from surefoot._tensor import Tensor
from surefoot.nn.parameter import Parameter


def _alone_on(call: str, name: str, rank: Any) -> _layout.Layout:
    _transport.require_same(call, name, dict(enumerate(_transport.from_all(call, repr(rank)))))
    rank = _checks.integer(call, name, rank)
    if not 0 <= rank < _transport.size():
        raise errors.ValueError(f"{call}: {name} must be in [0, {_transport.size()}), got {rank}")
    return _layout.whole(Placement("cpu", [rank]))


def _without_tensors(obj: Any, module: Any) -> tuple[bytes, list[Tensor]]:
    """A pickle that holds numbers in place of the tensors, and those tensors."""
    found: dict[int, tuple[int, Tensor]] = {}

    def persistent_id(_: Any, value: Any) -> int | None:
        if isinstance(value, Tensor):
            return found.setdefault(id(value), (len(found), value))[0]
        return None

    buffer = io.BytesIO()
    type("Pickler", (module.Pickler,), {"persistent_id": persistent_id})(buffer).dump(obj)
    return buffer.getvalue(), [tensor for _, tensor in found.values()]


def _pickling(call: str, module: Any) -> Any:
    module = pickle if module is None else module
    if not all(isinstance(getattr(module, name, None), type) for name in ("Pickler", "Unpickler")):
        raise _checks.wrong_type(call, "pickle_module", "a module like pickle", module)
    return module


def _role(tensor: Tensor) -> type[Tensor]:
    return Parameter if isinstance(tensor, Parameter) else Tensor


def save(obj: Any, rank: Any, module: Any, write: Callable[[Any], None]) -> None:
    """Gather each global tensor of `obj` on `rank`, which writes. All return when it is done."""
    layout = _alone_on("save", "global_dst_rank", rank)
    module = _pickling("save", module)
    with _transport.failing_together("save"):
        try:
            _, tensors = _without_tensors(obj, module)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise errors.TypeError(f"save: obj must be picklable: {error}") from error
        except RecursionError:
            raise errors.ValueError("save: obj is nested too deeply to be pickled") from None
        except MemoryError:
            raise errors.OutOfMemoryError("save: obj must fit in memory when pickled") from None
    spread = [tensor for tensor in tensors if isinstance(tensor, GlobalTensor)]
    kinds = _transport.from_all(
        "save", [f"{tuple(t.shape)} {t.dtype} {t.placement} {t.sbp}" for t in spread]
    )
    _transport.require_same(
        "save", "the number of global tensors", dict(enumerate(map(len, kinds)))
    )
    for index, each in enumerate(zip(*kinds, strict=True)):
        _transport.require_same("save", f"global tensor {index}", dict(enumerate(each)))

    memo: dict[Any, Any] = {id(tensor): tensor for tensor in tensors}
    gathered: dict[Any, Tensor] = {}  # tied weights stay tied
    for tensor in spread:
        shard, meta = tensor._shard, tensor._shard.meta
        key = _C._storage_id(meta), meta.storage_offset(), meta.shape, meta.stride(), meta.dtype
        if key not in gathered:
            gathered[key] = move(shard.read(), shard.shape, shard.layout, layout)
        local = Tensor._make_subclass(_role(tensor), gathered[key], tensor.requires_grad)
        vars(local).update(attributes(tensor))
        memo[id(tensor)] = local
    with _transport.failing_together("save"):
        if layout.is_here():
            write(copy.deepcopy(obj, memo))


def load(rank: Any, module: Any, read: Callable[[], Any]) -> Any:
    """`rank` reads the file. Every rank gets its object, with global tensors that lie on `rank`."""
    layout = _alone_on("load", "global_src_rank", rank)
    module, outline = _pickling("load", module), None
    parts: list[Tensor] = []
    with _transport.failing_together("load"):
        if layout.is_here():
            pickled, parts = _without_tensors(read(), module)
            kinds = [(tuple(t.shape), t.dtype, t.requires_grad, _role(t), vars(t)) for t in parts]
            outline = pickled, kinds
            parts = [tensor.detach().cpu() for tensor in parts]
    pickled, kinds = _transport.from_one(outline, layout.placement._ranks[0])
    tensors = []
    for index, (shape, dtype, requires_grad, role, state) in enumerate(kinds):
        part = parts[index] if parts else functions.empty(shape, dtype=dtype, device="meta")
        tensors.append(wrap(Shard.of(part, shape, layout), role).requires_grad_(requires_grad))
        vars(tensors[-1]).update(state)
    # The pickle is the other rank's own, of objects that its `load` has admitted.
    body = {"persistent_load": lambda _, index: tensors[index]}
    return type("Unpickler", (module.Unpickler,), body)(io.BytesIO(pickled)).load()


def optimizer_state(parameter: Tensor, value: Tensor, is_number: bool) -> Tensor:
    """A saved tensor of an optimizer's state, laid out as `parameter` is."""
    if is_number or not isinstance(parameter, GlobalTensor):
        return value._whole() if isinstance(value, GlobalTensor) else value
    layout = parameter._shard.layout
    layout = layout if value.shape == parameter.shape else _layout.whole(layout.placement)
    meta = functions.empty(value.shape, dtype=value.dtype, device="meta")
    return functions.empty_like(wrap(Shard(meta, meta, layout))).copy_(value.detach())
