"""The methods of `Module` that move and cast its tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.nn.modules._registry import _Members
from surefoot.nn.parameter import is_lazy

if TYPE_CHECKING:
    from typing_extensions import Self

    from surefoot.nn.modules.module import Module


class _ConversionMethods(_Members):
    if TYPE_CHECKING:

        def children(self) -> Iterator[Module]: ...

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Replace each tensor's contents by `fn` of it; parameters keep their identity."""
        if recurse:
            for child in self.children():
                child._apply(fn)
        with sf.no_grad():
            for parameter in self._parameters.values():
                if parameter is not None and (converted := fn(parameter)) is not parameter:
                    gradient = None if parameter.grad is None else fn(parameter.grad)
                    parameter.grad = None
                    parameter.data = converted
                    parameter.grad = gradient
        for name, buffer in self._buffers.items():
            if buffer is not None and is_lazy(buffer):
                buffer.data = fn(buffer.data)
            elif buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    def to(self, *args: Any, memory_format: Any = None, **kwargs: Any) -> Self:
        """Move and cast the parameters and buffers in place, taking the arguments of `Tensor.to`.

        Integer tensors keep their dtype, and `memory_format` applies to those of 4 or 5 dimensions.
        """
        # Only a dtype that was asked for can make these two agree.
        first, second = (
            sf.empty(0, dtype=dtype).to(*args, **kwargs) for dtype in (sf.float32, sf.float64)
        )
        casts = first.dtype == second.dtype
        if casts and not _is_inexact(first):
            raise errors.TypeError(
                f"{self._get_name()}.to: dtype must be floating point or complex, got {first.dtype}"
            )

        def convert(tensor: Tensor) -> Tensor:
            if casts and not _is_inexact(tensor):
                return tensor.to(first.device) if moves else tensor
            if memory_format is not None and tensor.dim() in (4, 5):
                return tensor.to(*args, memory_format=memory_format, **kwargs)
            return tensor.to(*args, **kwargs)

        targets = (*args[:1], kwargs.get("device"), kwargs.get("tensor"))
        moves = any(target is not None and not isinstance(target, sf.dtype) for target in targets)
        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Give the parameters and buffers new, uninitialised memory on `device`."""
        return self._apply(lambda tensor: sf.empty_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        """Move the parameters and buffers to the CPU."""
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Any = None) -> Self:
        """Move the parameters and buffers to a GPU."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def to_global(self, placement: Any = None, sbp: Any = None) -> Self:
        """Apply `Tensor.to_global` to the parameters and buffers, in place, on every rank.

        A tensor that lacks the dimension of a split is broadcast instead.
        """
        from surefoot._global import _api

        _api.module_to_global(self, placement, sbp)
        return self

    def to_local(self) -> Self:
        """Replace the global parameters and buffers by this rank's parts, in place."""
        from surefoot._global import _api

        _api.module_to_local(self)
        return self

    def share_memory(self) -> Self:
        """Move the parameters and buffers to memory that child processes share."""
        return self._apply(lambda tensor: tensor.share_memory_())

    def _cast_floats(self, dtype: sf.dtype) -> Self:
        return self._apply(lambda t: t.to(dtype) if t.is_floating_point() else t)

    def half(self) -> Self:
        """Cast the floating-point parameters and buffers to float16."""
        return self._cast_floats(sf.float16)

    def bfloat16(self) -> Self:
        """Cast the floating-point parameters and buffers to bfloat16."""
        return self._cast_floats(sf.bfloat16)

    def float(self) -> Self:
        """Cast the floating-point parameters and buffers to float32."""
        return self._cast_floats(sf.float32)

    def double(self) -> Self:
        """Cast the floating-point parameters and buffers to float64."""
        return self._cast_floats(sf.float64)

    def type(self, dst_type: Any) -> Self:
        """Cast every parameter and buffer, integer ones too."""
        return self._apply(lambda tensor: tensor.type(dst_type))


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()
