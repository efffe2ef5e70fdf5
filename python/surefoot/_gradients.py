"""Clearing gradients, for modules and optimizers alike."""

from collections.abc import Iterable

from surefoot import Tensor


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop each gradient, or cut it from any graph and fill it with zeros."""
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif (gradient := parameter.grad) is not None:
            if gradient.requires_grad:
                parameter.grad = gradient = gradient.detach()
            gradient.zero_()
