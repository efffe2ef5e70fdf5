"""The class of global tensors. Its ops go to `_dispatch`; here is what is no op."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import surefoot as sf
from surefoot import _C, _checks, _printing, errors, sbp
from surefoot._global import _layout
from surefoot._global._convert import move, routed, stand_in
from surefoot._global._layout import PARTIAL, Layout
from surefoot._global._placement import placement as Placement
from surefoot._global._shard import Shard, Writes, ordered_like
from surefoot._tensor import Tensor

_with_class = _C._with_class
_BASE: Any = vars(_C.TensorBase)

#: A backward pass adds to gradients unseen, so it counts as a write to all of them.
GRADIENTS = Writes()


def _of_part(name: str) -> Any:
    return property(lambda self: getattr(self._shard.part, name), doc=_BASE[name].__doc__)


def _refusing(name: str) -> Any:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise errors.TypeError(
            f"{name}: the tensor must be local, as the memory of a global one lies on several "
            "ranks; use to_local() for this rank's part"
        )

    return refuse


class GlobalTensor(Tensor):
    """A tensor whose parts lie on the ranks of a placement."""

    _shard: Shard
    _gradient: "GlobalTensor | None" = None
    is_global, is_local = True, False
    is_meta = property(lambda self: False)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return sf._global._api.dispatch(func, args, kwargs or {})

    @property
    def placement(self) -> Placement:
        return self._shard.layout.placement

    @property
    def sbp(self) -> tuple[sbp.sbp, ...]:
        return tuple(map(sbp._of, self._shard.layout.axes))

    device = property(lambda self: _layout.device_of(self.placement))
    is_cpu = property(lambda self: self.placement._type == "cpu")
    is_cuda = property(lambda self: self.placement._type == "cuda")
    is_leaf, grad_fn = _of_part("is_leaf"), _of_part("grad_fn")
    retains_grad = _of_part("retains_grad")
    _version = property(lambda self: self._shard.writes.count)
    requires_grad = _of_part("requires_grad").setter(
        lambda self, wanted: setattr(self._shard.part, "requires_grad", wanted)
    )

    def requires_grad_(self, requires_grad: bool = True) -> "GlobalTensor":
        self._shard.part.requires_grad_(requires_grad)
        return self

    def detach_(self) -> "GlobalTensor":
        self._shard.part.detach_()
        return self

    def new(self, *args: Any, device: Any = None) -> Tensor:
        if len(args) == 1 and isinstance(args[0], GlobalTensor):
            return super().new(*args, device=device)
        return self.new_tensor(self._shard.meta.new(*args, device="cpu"), device=device)

    def retain_grad(self) -> None:
        self._shard.part.retain_grad()

    def _get_grad(self) -> "GlobalTensor | None":
        shard, known = self._shard, self._gradient
        if (part := shard.part.grad) is None:
            known = None
        elif known is None or known._shard.part is not part:
            meta = sf.empty_like(shard.meta)
            known = gradient_of(shard, part, meta)
            known._shard.writes = GRADIENTS
            if not part.requires_grad:
                shard.part.grad = known._shard.part
        self._gradient = known
        return known

    def _set_grad(self, grad: Any = None) -> None:
        shard = self._shard
        shard.part.grad = None if grad is None else as_gradient("grad", shard, grad)
        is_kept = grad is not None and shard.part.grad is shard_of(grad, None).part
        self._gradient = grad if is_kept else None

    grad = _grad = property(_get_grad, _set_grad, _set_grad)

    def register_hook(self, hook: Any) -> Any:
        if not callable(hook):
            raise _checks.wrong_type("register_hook", "hook", "callable", hook)
        kind = outline(self._shard)

        def call(part: Tensor) -> Tensor | None:
            result = hook(gradient_of(kind, part))
            return None if result is None else as_gradient("register_hook", kind, result)

        return self._shard.part.register_hook(call)

    def register_post_accumulate_grad_hook(self, hook: Any) -> Any:
        if not callable(hook):
            raise _checks.wrong_type("register_post_accumulate_grad_hook", "hook", "callable", hook)
        return self._shard.part.register_post_accumulate_grad_hook(lambda _: hook(self))

    # Every rank of the job must call these, unless each holds the whole tensor.

    def _whole(self) -> Tensor:
        """A local copy of the logical value."""
        shard, placement = self._shard, self.placement
        if not _layout.has_everyone(placement):
            placement = Placement.all("cpu")
        return move(shard.read(), shard.shape, shard.layout, _layout.whole(placement))

    def _number(self) -> Tensor:
        """The same, for what needs one element: any other is refused before it is gathered."""
        return self._whole() if self.numel() == 1 else sf.zeros((), device="cpu").expand(self.shape)

    def numpy(self, *, force: bool = False) -> Any:
        return self._whole().numpy(force=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise errors.ValueError("numpy: an array of a global tensor needs a copy")
        return self._whole().cpu().__array__(dtype)

    def __bool__(self) -> bool:
        return bool(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __index__(self) -> int:
        return self._number().__index__()

    def __repr__(self) -> str:
        text = _printing.describe(self._whole().cpu())[:-1]
        notes = [f"placement={self.placement}", f"sbp={self.sbp}"]
        if self.requires_grad:
            notes.append("requires_grad=True" if self.is_leaf else f"grad_fn={self.grad_fn}")
        heading = "Parameter containing:\n" if isinstance(self, sf.nn.Parameter) else ""
        return f"{heading}{text},\n       {', '.join(notes)})"

    def __iter__(self) -> Iterator[Tensor]:
        if self.ndim == 0:
            return super().__iter__()
        return iter(self.unbind())  # one conversion serves all the rows

    def __deepcopy__(self, memo: dict[Any, Any]) -> "GlobalTensor":
        shard = self._shard
        part = copy.deepcopy(shard.read(), memo)
        key = ("surefoot.writes", id(shard.writes))
        writes = memo.setdefault(key, Writes())
        meta = copy.deepcopy(shard.meta, memo)
        made = memo[id(self)] = wrap(Shard(meta, part, shard.layout, writes), type(self))
        vars(made).update(copy.deepcopy(attributes(self), memo))
        return made

    def __copy__(self) -> "GlobalTensor":
        made = with_class(type(self), self, False).requires_grad_(self.requires_grad)
        vars(made).update(attributes(self))
        return made

    def __reduce__(self) -> NoReturn:
        raise errors.TypeError(
            "save: a global tensor cannot be pickled by one rank; call "
            "save(obj, path, global_dst_rank=0) on every rank"
        )


for _name in (
    *("data_ptr", "storage", "untyped_storage", "share_memory_", "pin_memory", "set_"),
    *("resize_", "resize_as_", "as_strided_", "is_set_to", "__dlpack__"),
):
    setattr(GlobalTensor, _name, _refusing(_name))


@functools.cache
def _global_class(cls: type) -> Any:
    if cls is Tensor or issubclass(cls, GlobalTensor):
        return GlobalTensor if cls is Tensor else cls
    body = {"__module__": __name__, "__torch_function__": vars(GlobalTensor)["__torch_function__"]}
    return type(f"Global{cls.__name__}", (GlobalTensor, cls), body)


def wrap(shard: Shard, cls: type = GlobalTensor) -> GlobalTensor:
    made: GlobalTensor = _with_class(_global_class(cls), shard.meta, False)
    made._shard = shard
    return made


def rebind(tensor: Tensor, shard: Shard) -> None:
    """Make a tensor, local or global, stand for `shard`. It stays the same object."""
    if not isinstance(tensor, GlobalTensor):
        tensor.grad, tensor.requires_grad = None, False
        kind: type = type(tensor)
        tensor.__class__ = _global_class(kind)
    _BASE["data"].fset(tensor, shard.meta)
    vars(tensor).update(_shard=shard, _gradient=None)


def make_local(tensor: GlobalTensor, part: Tensor) -> None:
    """Make a global tensor a local leaf. It stays the same object."""
    wanted, bases = tensor.requires_grad, type(tensor).__bases__
    del tensor._shard
    vars(tensor).pop("_gradient", None)
    tensor.__class__ = bases[-1]
    _BASE["data"].fset(tensor, part)
    tensor.requires_grad = wanted


def with_class(cls: type[Tensor], data: Tensor, keep_history: bool) -> GlobalTensor:
    shard = shard_of(data, None)
    part = _with_class(Tensor, shard.read(), keep_history)
    return wrap(shard.viewed(shard.meta.detach(), part), cls)


def attributes(tensor: Tensor) -> dict[str, Any]:
    """Those that the user has set."""
    return {k: v for k, v in vars(tensor).items() if k not in ("_shard", "_gradient")}


def shard_of(tensor: Tensor, placement: Placement | None) -> Shard:
    """A local tensor stands for a broadcast one on `placement`, and must be the same everywhere."""
    if isinstance(tensor, GlobalTensor):
        return tensor._shard
    layout = _layout.whole(placement or Placement.all("cpu"))
    if layout.is_here():
        return Shard.of(tensor.to(layout.device()), tuple(tensor.shape), layout)
    empty = sf.empty_like(tensor, device="meta")
    return Shard.of(stand_in(empty, [tensor]), tuple(tensor.shape), layout)


def outline(shard: Shard) -> Shard:
    """The geometry and layout alone, for a closure that must keep no data or graph alive."""
    return Shard(shard.meta, shard.meta, shard.layout)


def gradient_of(shard: Shard, part: Tensor, meta: Tensor | None = None) -> GlobalTensor:
    """The global tensor that the gradient of `shard`'s part is a part of."""
    layout = shard.layout.summed()
    if PARTIAL in shard.layout.axes and part.requires_grad:
        part = routed(part, shard.shape, (layout, layout), (layout, shard.layout))
    if meta is None:
        return wrap(Shard.of(part, shard.shape, layout))
    return wrap(Shard(meta, ordered_like(part, meta), layout))


def as_gradient(call: str, shard: Shard, gradient: Any) -> Tensor:
    """The reverse of `gradient_of`, for a gradient in any layout."""
    _checks.instance(call, "the gradient", gradient, Tensor)
    if gradient.is_local and gradient.ndim:
        raise errors.ValueError(f"{call}: the gradient of a global tensor must be global too")
    if gradient.shape != shard.shape:
        raise errors.ValueError(
            f"{call}: the gradient must have shape {shard.shape}, got {tuple(gradient.shape)}"
        )
    given = shard_of(gradient, shard.layout.placement)
    if given.layout == shard.layout == shard.layout.summed():
        return given.read()
    forth: tuple[Layout, Layout] = given.layout, shard.layout.summed()
    return routed(given.read(), shard.shape, forth, (shard.layout, given.layout.summed()))
