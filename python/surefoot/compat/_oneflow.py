"""Where OneFlow's scripts count on something that PyTorch refuses."""

import functools

from surefoot import Tensor


def adopt_conventions() -> None:
    """Let `numpy()` read a tensor that requires a gradient, as in `loss.numpy()`."""
    Tensor.numpy = functools.partialmethod(Tensor.numpy, force=True)  # type: ignore[assignment, method-assign]
