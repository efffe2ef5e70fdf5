"""The gradients of convolutions as functions, for a `Function` that writes its own `backward`."""

from collections.abc import Callable, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot._python_op import Ints
from surefoot.nn import functional as F

__all__ = [
    "conv1d_input",
    "conv1d_weight",
    "conv2d_input",
    "conv2d_weight",
    "conv3d_input",
    "conv3d_weight",
]


def _gradient(
    call: str,
    size: Sequence[int],
    known: Tensor,
    grad_output: Tensor,
    convolve: Callable[[Tensor], Tensor],
) -> Tensor:
    """A convolution is linear in each operand, so zeros serve for the one that is not given."""
    _checks.instance(call, "weight" if call.endswith("input") else "input", known, Tensor)
    _checks.instance(call, "grad_output", grad_output, Tensor)
    records = sf.is_grad_enabled() and (known.requires_grad or grad_output.requires_grad)
    with _checks.speaking_as(call), sf.enable_grad():
        operand = known.new_zeros(size, requires_grad=True)
        output = convolve(operand)
        if output.shape != grad_output.shape:
            raise errors.ValueError(
                f"{call}: grad_output must have shape {tuple(output.shape)}, "
                f"got {tuple(grad_output.shape)}"
            )
        return sf.autograd.grad(output, operand, grad_output, create_graph=records)[0]


def _gradients_of(conv: Any) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    def of_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Ints = 1,
        padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of the convolution's input, whose shape is `input_size`."""
        options = None, stride, padding, dilation, groups
        return _gradient(
            of_input.__name__, input_size, weight, grad_output, lambda x: conv(x, weight, *options)
        )

    def of_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Ints = 1,
        padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """The gradient of the convolution's weight, whose shape is `weight_size`."""
        options = None, stride, padding, dilation, groups
        return _gradient(
            of_weight.__name__, weight_size, input, grad_output, lambda w: conv(input, w, *options)
        )

    of_input.__name__ = of_input.__qualname__ = f"{conv.__name__}_input"
    of_weight.__name__ = of_weight.__qualname__ = f"{conv.__name__}_weight"
    return of_input, of_weight


conv1d_input, conv1d_weight = _gradients_of(F.conv1d)
conv2d_input, conv2d_weight = _gradients_of(F.conv2d)
conv3d_input, conv3d_weight = _gradients_of(F.conv3d)
