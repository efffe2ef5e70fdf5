"""A model's parameters as one vector."""

from collections.abc import Iterable

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.utils._arguments import tensor_list

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Return the elements of all the parameters, one after another."""
    tensors = tensor_list("parameters_to_vector", "parameters", parameters)
    with _checks.speaking_as("parameters_to_vector"):
        return sf.cat([tensor.reshape(-1) for tensor in tensors])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make the parameters views of consecutive pieces of `vec`."""
    call = "vector_to_parameters"
    tensors = tensor_list(call, "parameters", parameters)
    sizes = [tensor.numel() for tensor in tensors]
    if _checks.instance(call, "vec", vec, Tensor).dim() != 1 or len(vec) < sum(sizes):
        raise errors.ValueError(
            f"{call}: vec must be a vector of {sum(sizes)} elements, got shape {tuple(vec.shape)}"
        )
    if not (vec.is_floating_point() or vec.is_complex()) and any(t.requires_grad for t in tensors):
        raise errors.TypeError(f"{call}: vec must be floating point or complex, got {vec.dtype}")
    start = 0
    with _checks.speaking_as(call):
        for tensor, size in zip(tensors, sizes, strict=True):
            tensor.data = vec.detach()[start : start + size].reshape(tensor.shape)
            start += size
