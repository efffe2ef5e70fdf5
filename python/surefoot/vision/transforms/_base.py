"""What the transforms share, and those that combine others."""

import contextlib
import enum
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import surefoot as sf
from surefoot import _checks, errors, nn
from surefoot.vision import _images


def uniform(low: float = 0, high: float = 1) -> float:
    return low + (high - low) * float(sf.rand((), dtype=sf.float64, device="cpu"))


def below(count: int) -> int:
    return int(sf.randint(count, (), device="cpu"))


def shuffled(count: int) -> list[int]:
    return list(sf.randperm(count, device="cpu").tolist())


def interval(
    call: str, name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """A (least, most) pair within [low, high]."""
    ends = _images.numbers(call, name, value, 2)
    least, most = (_checks.number(call, name, end, low, high) for end in ends)
    if least > most:
        raise errors.ValueError(f"{call}: {name} must be in the order (least, most), got {value}")
    return least, most


def positive_interval(call: str, name: str, value: Any) -> tuple[float, float]:
    if (ends := interval(call, name, value, 0))[0] == 0:
        raise errors.ValueError(f"{call}: {name} must be above 0, got {value}")
    return ends


class Step:
    """A transform in two parts, so that several images can get the same random change."""

    _shown: ClassVar[tuple[str, ...]] = ()

    def _draw(self, img: Any) -> Any:
        return None

    def _change(self, img: Any, drawn: Any) -> Any:
        raise NotImplementedError

    def _speaking(self) -> contextlib.AbstractContextManager[None]:
        return _checks.speaking_as(type(self).__name__)

    def _run(self, img: Any) -> Any:
        with self._speaking():
            return self._change(img, self._draw(img))

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self._shown}
        shown = (f"{k}={v.value if isinstance(v, enum.Enum) else v}" for k, v in values.items())
        return f"{type(self).__name__}({', '.join(shown)})"


class Transform(Step, nn.Module):
    def forward(self, img: Any) -> Any:
        return self._run(img)


class Sometimes(Transform):
    """Calls `_do` with probability `p`."""

    _shown: ClassVar[tuple[str, ...]] = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = _checks.number(type(self).__name__, "p", p, 0, 1)

    def _do(self, img: Any) -> Any:
        raise NotImplementedError

    def _draw(self, img: Any) -> Any:
        _images.dimensions(type(self).__name__, img)  # whether or not its turn has come
        return uniform() < self.p

    def _change(self, img: Any, drawn: Any) -> Any:
        return self._do(img) if drawn else img


class Lambda:
    """Calls `lambd` on the image."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise _checks.wrong_type("Lambda", "lambd", "a function", lambd)
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Chain:
    """Applies those of `transforms` that `_chosen` gives."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        call = type(self).__name__
        if not isinstance(transforms, Iterable) or not hasattr(transforms, "__len__"):
            raise _checks.wrong_type(call, "transforms", "a list", transforms)
        for place, each in enumerate(transforms):
            if isinstance(each, type) and issubclass(each, Step):
                raise errors.TypeError(
                    f"{call}: transforms[{place}] must be a transform, got the class "
                    f"{each.__name__}; write {each.__name__}()"
                )
            if not callable(each):
                raise _checks.wrong_type(call, f"transforms[{place}]", "callable", each)
        self.transforms = transforms

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        return self.transforms

    def __call__(self, img: Any) -> Any:
        for transform in self._chosen():
            img = transform(img)
        return img

    def __repr__(self) -> str:
        lines = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({lines}\n)"


class Compose(Chain):
    """Applies each of `transforms` in turn."""


class RandomOrder(Chain):
    """Applies all of `transforms`, in a random order."""

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        return [self.transforms[place] for place in shuffled(len(self.transforms))]


class RandomChoice(Chain):
    """Applies one of `transforms`, drawn with the weights `p`."""

    def __init__(
        self, transforms: Sequence[Callable[..., Any]], p: Sequence[float] | None = None
    ) -> None:
        super().__init__(transforms)
        count = len(transforms)
        self.p = [1.0] * count if p is None else _images.numbers("RandomChoice", "p", p, count)
        if sum(self.p) <= 0 or min(self.p) < 0:
            raise errors.ValueError(
                f"RandomChoice: the weights must be at least 0, and one above it, got {self.p}"
            )

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        return [self.transforms[int(sf.tensor(self.p, device="cpu").multinomial(1))]]


class RandomApply(nn.Module, Chain):
    """Applies all of `transforms` with probability `p`, and otherwise none."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], p: float = 0.5) -> None:
        nn.Module.__init__(self)
        Chain.__init__(self, transforms)
        self.p = _checks.number("RandomApply", "p", p, 0, 1)

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        return self.transforms if uniform() < self.p else ()

    def forward(self, img: Any) -> Any:
        return Chain.__call__(self, img)

    def __repr__(self) -> str:
        return Chain.__repr__(self).replace("(", f"(\n    p={self.p}", 1)
