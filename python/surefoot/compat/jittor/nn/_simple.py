"""Containers, and the layers that have no parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

from surefoot import _checks, errors
from surefoot.compat.jittor import _math, _shapes
from surefoot.compat.jittor._module import Module, layer_of
from surefoot.compat.jittor._var import Var, array, op
from surefoot.compat.jittor.nn import _functional
from surefoot.nn import functional as F

__all__ = [
    *("ELU", "GELU", "ConstantPad2d", "DropPath", "Dropout", "Dropout2d", "Flatten", "Identity"),
    *("LeakyReLU", "Leaky_relu", "Mish", "ModuleList", "Parameter", "ParameterDict"),
    *("ParameterList", "PixelShuffle", "ReLU", "ReLU6", "ReflectionPad2d", "Relu"),
    *("ReplicationPad2d", "Resize", "Sequential", "SiLU", "Sigmoid", "Softmax", "Softplus", "Tanh"),
    *("Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d", "ZeroPad2d"),
]


class _Container(Module):
    def __init__(self, *args: Any) -> None:
        for given in args:
            if isinstance(given, Mapping):
                for name, item in given.items():
                    self._add(str(name), item)
            else:
                for item in given if isinstance(given, (list, tuple)) else [given]:
                    self.append(item)

    @property
    def layers(self) -> dict[str, Any]:
        """The items by name."""
        return vars(self).setdefault("_items", {})  # type: ignore[no-any-return]

    def _add(self, name: str, item: Any) -> None:
        raise NotImplementedError

    def _members(self) -> Mapping[str, Any]:
        return self.layers | vars(self)

    def append(self, item: Any) -> None:
        """Add an item, named by its place."""
        self._add(str(len(self)), item)

    def keys(self) -> Any:
        """The names of the items."""
        return self.layers.keys()

    def values(self) -> Any:
        """The items."""
        return self.layers.values()

    def items(self) -> Any:
        """The items with their names."""
        return self.layers.items()

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers.values())

    def _name(self, key: Any) -> str:
        if isinstance(key, str):
            return key
        return list(self.layers)[_checks.position(type(self).__name__, "index", key, len(self))]

    def __getitem__(self, key: Any) -> Any:
        return list(self)[key] if isinstance(key, slice) else self.layers[self._name(key)]

    def __setitem__(self, key: Any, item: Any) -> None:
        self._add(self._name(key), item)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_items", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.layers[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.layers:
            self._add(name, value)
        else:
            super().__setattr__(name, value)


class Sequential(_Container):
    """Modules or functions, given singly, in lists or in dicts, that are applied in turn."""

    def _add(self, name: str, item: Any) -> None:
        if not callable(item) or isinstance(item, type):
            raise _checks.wrong_type("Sequential", "each layer", "a module or a function", item)
        self.layers[name] = item

    def add_module(self, name: str, module: Any) -> "Sequential":
        """Add a layer under a name."""
        self._add(str(name), module)
        return self

    def execute(self, x: Any) -> Any:
        """Apply the layers."""
        for layer in self:
            x = layer(x)
        return x


class ParameterList(_Container):
    """Vars, given singly, in lists or in dicts, that count as parameters."""

    def _add(self, name: str, item: Any) -> None:
        self.layers[name] = _checks.instance("ParameterList", "each item", item, Var)


ModuleList, ParameterDict = Sequential, ParameterList


def Parameter(data: Any, requires_grad: bool = True) -> Var:
    """A copy of `data`. Any Var that a module holds is a parameter, so this is never needed."""
    return array(data).start_grad() if requires_grad else array(data).start_grad().stop_grad()


class Identity(Module):
    """Returns its input."""

    def execute(self, input: Any) -> Any:
        """Return `input`."""
        return input


class Flatten(Module):
    """Merges a run of dimensions, by default all but the first."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _shapes.flatten(x, self.start_dim, self.end_dim)


class Dropout(Module):
    """`dropout`. As in Jittor, it does nothing until `train()` has been called."""

    _function = staticmethod(_functional.dropout)

    def __init__(self, p: float = 0.5, is_train: bool = False) -> None:
        self.p, self.is_train = _checks.number(type(self).__name__, "p", p, 0, 1), is_train

    def execute(self, input: Var) -> Any:
        """Apply the layer."""
        return self._function(input, self.p, self.is_train)


class Dropout2d(Dropout):
    """`Dropout` of whole planes."""

    _function = staticmethod(_functional.dropout2d)


class DropPath(Dropout):
    """`Dropout` of whole samples."""

    _function = staticmethod(_functional.droppath)


class ConstantPad2d(Module):
    """Pads images with `value`, on all sides or by (left, right, top, bottom)."""

    _mode = "constant"

    def __init__(self, padding: Any, value: float = 0) -> None:
        self.padding, self.value = (
            _checks.sizes(type(self).__name__, "padding", padding, 4, 0),
            value,
        )
        if self._mode != "constant" and value:
            raise errors.TypeError(f"{type(self).__name__}: value must not be given")

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _functional.pad(x, self.padding, self._mode, self.value)


class ZeroPad2d(ConstantPad2d):
    """Pads images with zeros."""


class ReflectionPad2d(ConstantPad2d):
    """Pads images with their mirror images."""

    _mode = "reflect"


class ReplicationPad2d(ConstantPad2d):
    """Pads images with their edges."""

    _mode = "replicate"


class Upsample(Module):
    """Resizes images by a factor."""

    def __init__(
        self, scale_factor: Any = None, mode: str = "nearest", align_corners: bool = False
    ) -> None:
        self.scale_factor, self.mode, self.align_corners = scale_factor, mode, align_corners

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _functional.interpolate(x, None, self.scale_factor, self.mode, self.align_corners)


class UpsamplingBilinear2d(Upsample):
    """`Upsample` with the mode 'bilinear'."""

    def __init__(self, scale_factor: Any = None) -> None:
        super().__init__(scale_factor, "bilinear")


class UpsamplingNearest2d(Upsample):
    """`Upsample` with the mode 'nearest'."""

    def __init__(self, scale_factor: Any = None) -> None:
        super().__init__(scale_factor, "nearest")


Relu = ReLU = layer_of(_functional.relu, "ReLU", __name__)
Leaky_relu = LeakyReLU = layer_of(_functional.leaky_relu, "LeakyReLU", __name__)
ReLU6 = layer_of(_functional.relu6, "ReLU6", __name__)
ELU = layer_of(_functional.elu, "ELU", __name__)
GELU = layer_of(_functional.gelu, "GELU", __name__)
SiLU = layer_of(_functional.silu, "SiLU", __name__)
Mish = layer_of(_functional.mish, "Mish", __name__)
Softplus = layer_of(_functional.softplus, "Softplus", __name__)
Softmax = layer_of(_functional.softmax, "Softmax", __name__)
Resize = layer_of(_functional.resize, "Resize", __name__)
Tanh = layer_of(_math.FUNCTIONS["tanh"], "Tanh", __name__)
Sigmoid = layer_of(_math.FUNCTIONS["sigmoid"], "Sigmoid", __name__)
PixelShuffle = layer_of(op(F.pixel_shuffle), "PixelShuffle", __name__)
