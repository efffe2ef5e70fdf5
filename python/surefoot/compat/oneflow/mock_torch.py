"""`oneflow.mock_torch`, whose `enable` has options that Surefoot's lacks."""

from contextlib import AbstractContextManager

from surefoot import _checks, errors
from surefoot.mock_torch import disable
from surefoot.mock_torch import enable as _enable

__all__ = ["disable", "enable"]


def enable(
    lazy: bool = False, verbose: bool = False, *, extra_dict: dict[str, str] | None = None
) -> AbstractContextManager[None]:
    """Have imports of `torch` and `torchvision` give Surefoot, from now on or within a `with`.

    What Surefoot lacks raises where it is named, so `lazy` and `verbose` must be False.
    """
    if _checks.flag("enable", "lazy", lazy) or _checks.flag("enable", "verbose", verbose):
        raise errors.NotImplementedError(
            "enable: lazy and verbose must be False, as no dummy stands in for what Surefoot lacks"
        )
    if extra_dict not in (None, {}, {"torchvision": "flowvision"}):
        raise errors.NotImplementedError(
            f"enable: extra_dict may only give flowvision for torchvision, got {extra_dict!r}"
        )
    return _enable()
