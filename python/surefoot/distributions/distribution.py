"""The base class of distributions."""

import contextlib
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

import surefoot as sf
from surefoot import _C, Size, Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.utils import _broadcast, _common_shape, _Shape, lazy_property

__all__ = ["Distribution"]


_D = TypeVar("_D", bound="Distribution")


class Distribution:
    """A batch of probability distributions over tensors of `event_shape`.

    Unless `validate_args` is False, parameters are checked against `arg_constraints`, and values
    against `support`.
    """

    arg_constraints: ClassVar[dict[str, Constraint]] = {}
    support: Any = None
    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__
    # The tensors and distributions that lead with the batch's dimensions, which `expand` expands.
    # None if they are not known; the names in `arg_constraints` need not be repeated.
    _batched: ClassVar[tuple[str, ...] | None] = None

    def __init__(
        self, batch_shape: _Shape = (), event_shape: _Shape = (), validate_args: bool | None = None
    ) -> None:
        call = type(self).__name__
        self._batch_shape = _shape(call, "batch_shape", batch_shape)
        self._event_shape = _shape(call, "event_shape", event_shape)
        if validate_args is not None:
            self._validate_args = _checks.flag(call, "validate_args", validate_args)
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            lazy = name not in vars(self) and isinstance(
                getattr(type(self), name, None), lazy_property
            )
            if not (lazy or constraints.is_dependent(constraint)):
                _require(call, name, getattr(self, name), constraint)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their parameters and values by default."""
        Distribution._validate_args = bool(
            _checks.choice("set_default_validate_args", "value", value, (True, False))
        )

    def _parameters(self, **values: Any) -> tuple[Tensor, ...]:
        """Return the values as floating-point tensors of one shape."""
        call, tensors = type(self).__name__, []
        for name, tensor in zip(values, _broadcast(call, values), strict=True):
            if tensor.is_complex():
                raise errors.TypeError(f"{call}: {name} must be real, got {tensor.dtype}")
            tensors.append(
                tensor if tensor.is_floating_point() else tensor.to(sf.get_default_dtype())
            )
        return tuple(tensors)

    def _spanning(self, name: str, value: Any, dims: int = 1) -> Tensor:
        """Return a parameter whose last `dims` dimensions belong to one distribution."""
        (tensor,) = self._parameters(**{name: value})
        if tensor.dim() < dims or 0 in tensor.shape[-dims:]:
            raise errors.ValueError(
                f"{type(self).__name__}: {name} must be a {'vector' if dims == 1 else 'matrix'} "
                f"that is not empty, or a batch of them, got shape {tuple(tensor.shape)}"
            )
        return tensor

    def _one_of(self, **values: Any) -> tuple[str, Any]:
        given = [(name, value) for name, value in values.items() if value is not None]
        if len(given) != 1:
            raise errors.ValueError(
                f"{type(self).__name__}: give exactly one of {' and '.join(values)}, "
                f"got {len(given)}"
            )
        return given[0]

    def _lacks(self, name: str) -> Exception:
        return errors.NotImplementedError(f"{type(self).__name__}: the distribution has no {name}")

    def _get_checked_instance(self: _D, cls: type, _instance: _D | None = None) -> _D:
        return type(self).__new__(type(self)) if _instance is None else _instance

    def expand(self: _D, batch_shape: _Shape, _instance: _D | None = None) -> _D:
        """Return the distribution broadcast to `batch_shape`, sharing its parameters' memory."""
        if self._batched is None:
            raise self._lacks("expand")
        call = f"{type(self).__name__}.expand"
        shape = _shape(call, "batch_shape", batch_shape)
        if _common_shape(call, batch=self._batch_shape, batch_shape=shape) != shape:
            raise errors.ValueError(
                f"{call}: batch_shape must cover {tuple(self._batch_shape)}, got {tuple(shape)}"
            )
        new = self._get_checked_instance(type(self), _instance)
        for name, value in vars(self).items():
            listed = name in self.arg_constraints or name in self._batched
            if listed and isinstance(value, (Tensor, Distribution)):
                own = value.shape if isinstance(value, Tensor) else value.batch_shape
                vars(new)[name] = value.expand((*shape, *own[len(self._batch_shape) :]))
            elif not isinstance(getattr(type(self), name, None), lazy_property):
                vars(new).setdefault(name, value)
        new._batch_shape = shape
        return new

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one sample of one distribution."""
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        """Draw a tensor of `sample_shape + batch_shape + event_shape`, with no gradient."""
        with sf.no_grad():
            return self.rsample(sample_shape)

    def sample_n(self, n: int) -> Tensor:
        """Return `sample((n,))`."""
        return self.sample((n,))

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        """Draw as `sample` does, as a differentiable function of the parameters."""
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density or mass at `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """Return the inverse of `cdf`."""
        raise self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every possible value along a new first dimension, over the batch if `expand`."""
        raise self._lacks("enumerate_support")

    def entropy(self) -> Tensor:
        """Return the entropy of each distribution, in nats."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """Return `exp(entropy())`."""
        return self.entropy().exp()

    def _extended_shape(self, sample_shape: _Shape = ()) -> Size:
        shape = _shape(type(self).__name__, "sample_shape", sample_shape)
        return Size((*shape, *self._batch_shape, *self._event_shape))

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        values = values.view((len(values), *[1] * len(self._batch_shape), *self._event_shape))
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def _validate_sample(self, value: Tensor) -> None:
        call, event = type(self).__name__, self._event_shape
        if not isinstance(value, Tensor):
            raise errors.ValueError(f"{call}: value must be a Tensor, got {type(value).__name__}")
        if event and value.shape[-len(event) :] != event:
            raise errors.ValueError(
                f"{call}: value must have a shape that ends in {tuple(event)}, "
                f"got {tuple(value.shape)}"
            )
        if value.shape != (shape := (*self._batch_shape, *event)):
            _common_shape(call, value=value.shape, parameters=shape)
        if self.support is not None:
            _require(call, "value", value, self.support)

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self._as_tensor(value)

    def _as_tensor(self, value: Tensor) -> Tensor:
        return value if isinstance(value, Tensor) else self._parameters(value=value)[0]

    def __repr__(self) -> str:
        shown = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        parts = (
            f"{name}: {x.size() if isinstance(x, Tensor) and x.numel() != 1 else x}"
            for name, x in shown.items()
        )
        return f"{type(self).__name__}({', '.join(parts)})"


def _shape(call: str, name: str, value: Any) -> Size:
    if type(value) is Size and min(value, default=0) >= 0:
        return value
    if not isinstance(value, Iterable) or getattr(value, "ndim", 1) != 1:
        raise _checks.wrong_type(call, name, "a tuple of ints", value)
    return Size([_checks.integer(call, name, size, 0) for size in value])


def _require(call: str, name: str, value: Any, constraint: Constraint) -> None:
    value = sf.as_tensor(value).detach()
    if value.is_meta:
        return
    with _checks.speaking_as(call):
        inside = constraint.check(value)
    if _C._is_recording():
        is_element = inside.shape == value.shape
        rule = f" must satisfy the constraint {type(constraint).__name__.lstrip('_')}"
        with contextlib.suppress(errors.ValueError):  # its bounds may be tensors without values
            rule = f" must satisfy the constraint {constraint!r}"
        rule += ", got " * is_element
        _C._refuse_where(
            value if is_element else inside, ~inside, f"{call}: {name}", rule, is_element
        )
    elif not inside.all():
        index = tuple((~inside).nonzero()[0].tolist()) if inside.dim() else ()
        bad = value.expand((*inside.shape, *value.shape[value.dim() - constraint.event_dim :]))[
            index
        ]
        raise errors.ValueError(
            f"{call}: {name}{list(index) if index else ''} must satisfy the constraint "
            f"{constraint!r}, got {bad if bad.dim() else bad.item()}"
        )
