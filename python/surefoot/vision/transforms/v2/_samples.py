"""Applying a transform to each image in a sample."""

from collections.abc import Callable
from typing import Any, TypeVar

import surefoot as sf
from surefoot import Tensor, _checks, errors, nn
from surefoot.vision import _images, tv_tensors
from surefoot.vision.transforms import _base, _fixed
from surefoot.vision.transforms.v2 import functional as F

_T = TypeVar("_T", bound=type)


def _map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _map_leaves(function, item) for key, item in value.items()}
    if type(value) in (list, tuple) or hasattr(value, "_fields"):
        items = [_map_leaves(function, item) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return function(value)


def _is_marked(leaf: object) -> bool:
    return isinstance(leaf, tv_tensors.Image) or _images.is_pillow(leaf)


class _OnSamples(_base.Step):
    """Draws once, and changes each image of a sample in that way."""

    _takes_pillow, _takes_arrays, _keeps_mark = True, False, True

    def _takes(self, leaf: Any) -> bool:
        if _images.is_pillow(leaf):
            return self._takes_pillow
        return isinstance(leaf, Tensor) or (
            self._takes_arrays and type(leaf).__name__ == "ndarray" and leaf.ndim > 1
        )

    def _draw_for(self, images: list[Any]) -> Any:
        return self._draw(images[0])

    def forward(self, *inputs: Any) -> Any:
        sample = inputs[0] if len(inputs) == 1 else inputs
        leaves: list[Any] = []
        _map_leaves(leaves.append, sample)
        has_marks = any(map(_is_marked, leaves))
        plain = [i for i, x in enumerate(leaves) if isinstance(x, Tensor) and not _is_marked(x)]
        passed = plain if has_marks else plain[1:]
        places = [i for i, leaf in enumerate(leaves) if self._takes(leaf) and i not in passed]
        if not places:
            if self._takes_pillow and not self._takes_arrays:
                allowed = "a Pillow image or a Tensor, or hold one"
                raise _checks.wrong_type(type(self).__name__, "the sample", allowed, sample)
            return sample
        with self._speaking():
            drawn = self._draw_for([leaves[place] for place in places])
            for place in places:
                result = self._change(leaves[place], drawn)
                keeps_mark = self._keeps_mark and isinstance(leaves[place], tv_tensors.Image)
                keeps_mark = keeps_mark and type(result) is Tensor
                leaves[place] = tv_tensors.Image(result) if keeps_mark else result
        results = iter(leaves)
        return _map_leaves(lambda _: next(results), sample)


class _Conversion(_OnSamples):
    """Leaves alone the images that are already of the kind it makes."""

    _takes_arrays = True

    def _change(self, img: Any, drawn: Any) -> Any:
        is_done = _images.is_pillow if isinstance(self, _fixed.ToPILImage) else sf.is_tensor
        return img if is_done(img) else super()._change(img, drawn)


def _for_samples(transform: _T) -> _T:
    """The form for samples of a transform of single images."""
    members: dict[str, Any] = {"__doc__": transform.__doc__, "__module__": __package__}
    if issubclass(transform, nn.Module):
        return type(transform.__name__, (_OnSamples, transform), members)  # type: ignore[return-value]

    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        nn.Module.__init__(self)
        transform.__init__(self, *args, **kwargs)

    bases = _Conversion, transform, nn.Module
    members |= {"__init__": initialise, "__call__": nn.Module.__call__}
    return type(transform.__name__, bases, members)  # type: ignore[return-value]


class Transform(_OnSamples, _base.Transform):
    """The base of your own transforms, which define `transform` and perhaps `make_params`."""

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        """Draw what is random, once for all the images of a sample."""
        return {}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        """Change one image."""
        raise errors.NotImplementedError(f"{type(self).__name__}: the class must define transform")

    def _draw_for(self, images: list[Any]) -> Any:
        return self.make_params(images)

    def _change(self, img: Any, drawn: Any) -> Any:
        return self.transform(img, drawn)


class Identity(Transform):
    """Changes nothing."""

    def forward(self, *inputs: Any) -> Any:
        return inputs[0] if len(inputs) == 1 else inputs


class ToImage(Transform):
    """Makes a `tv_tensors.Image` of a Pillow image, an array or a tensor, unscaled."""

    _takes_arrays = True

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.to_image(inpt)


class ToPureTensor(Transform):
    """Makes plain tensors of `tv_tensors.Image`s."""

    _takes_pillow = _keeps_mark = False

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return inpt.as_subclass(Tensor)


class ToDtype(Transform):
    """Converts tensor images to `dtype`. With `scale`, white stays white."""

    _shown = ("dtype", "scale")
    _takes_pillow = False

    def __init__(self, dtype: sf.dtype, scale: bool = False) -> None:
        super().__init__()
        self.dtype = _checks.instance("ToDtype", "dtype", dtype, sf.dtype)
        self.scale = _checks.flag("ToDtype", "scale", scale)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.to_dtype(inpt, self.dtype, self.scale)


class RGB(Transform):
    """Gives images three channels."""

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.grayscale_to_rgb(inpt)


class Lambda(Transform):
    """Calls `lambd` on each item of a sample that is one of `types`, or on all if none is given."""

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        super().__init__()
        self.lambd, self.types = _base.Lambda(lambd).lambd, types or (object,)

    def forward(self, *inputs: Any) -> Any:
        sample = inputs[0] if len(inputs) == 1 else inputs
        return _map_leaves(lambda x: self.lambd(x) if isinstance(x, self.types) else x, sample)


class _Chain(_base.Chain, nn.Module):
    def __init__(self, transforms: Any) -> None:
        nn.Module.__init__(self)
        super().__init__(transforms)

    __call__ = nn.Module.__call__

    def forward(self, *inputs: Any) -> Any:
        sample = inputs[0] if len(inputs) == 1 else inputs
        for transform in self._chosen():
            sample = transform(sample) if len(inputs) == 1 else transform(*sample)
        return sample


class Compose(_base.Compose, _Chain):
    """Applies each of `transforms` in turn."""


class RandomOrder(_base.RandomOrder, _Chain):
    """Applies all of `transforms`, in a random order."""


class RandomChoice(_base.RandomChoice, _Chain):
    """Applies one of `transforms`, drawn with the weights `p`."""


class RandomApply(_base.RandomApply):
    """Applies all of `transforms` with probability `p`, and otherwise none."""

    forward: Callable[..., Any] = _Chain.forward
