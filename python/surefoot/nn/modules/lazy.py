"""Layers that learn the size of their input from the first call."""

from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = ["LazyModuleMixin"]


class LazyModuleMixin(Module):
    """Calls `initialize_parameters` on the first input, then turns into `cls_to_become`.

    Loading a state dict also gives the uninitialised tensors their shapes.
    """

    cls_to_become: ClassVar[type[Module] | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Plain functions, so that a copy of the module does not call back into the original.
        self._load_hook = self.register_load_state_dict_pre_hook(_take_shapes)
        self._initialize_hook = self.register_forward_pre_hook(_on_first_call, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Materialise and fill the uninitialised tensors, given the arguments of `forward`."""
        raise errors.NotImplementedError(
            f"{self._get_name()}: a lazy module must define initialize_parameters"
        )

    def has_uninitialized_params(self) -> bool:
        """Whether any of the module's own parameters or buffers still awaits its shape."""
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))

    def _defer(self, *names: str) -> None:
        """Replace those of the tensors that are not None by uninitialised ones."""
        for name in names:
            if (tensor := getattr(self, name)) is not None:
                kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, kind(device=tensor.device, dtype=tensor.dtype))

    def _materialize(self, **shapes: tuple[int, ...]) -> None:
        """Shape the tensors that are still uninitialised, and draw them all if there were any."""
        if self.has_uninitialized_params():
            for name, shape in shapes.items():
                if is_lazy(tensor := getattr(self, name)):
                    tensor.materialize(shape)
            with sf.no_grad():
                self.reset_parameters()


def _take_shapes(module: Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    for name, tensor in module._saved_tensors().items():
        value = state.get(prefix + name)
        if is_lazy(tensor) and isinstance(value, Tensor) and not is_lazy(value):
            tensor.materialize(value.shape)  # type: ignore[attr-defined]


def _on_first_call(module: LazyModuleMixin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise errors.ValueError(
            f"{module._get_name()}: initialize_parameters must materialise every parameter and "
            "buffer, but some are still uninitialised"
        )
    for name in "_load_hook", "_initialize_hook":
        vars(module).pop(name).remove()
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become  # type: ignore[assignment]
