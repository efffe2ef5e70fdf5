"""Folding a batch norm into the layer before it, for inference."""

import copy
from typing import TypeVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.batchnorm import _BatchNorm
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter
from surefoot.nn.utils._arguments import named_tensor

__all__ = [
    "fuse_conv_bn_eval",
    "fuse_conv_bn_weights",
    "fuse_linear_bn_eval",
    "fuse_linear_bn_weights",
]

_Module = TypeVar("_Module", bound=Module)
_Norm = tuple[Tensor, Tensor, float, Tensor | None, Tensor | None]


def _fold(
    call: str, weight: Tensor, bias: Tensor | None, norm: _Norm, transpose: bool, groups: int = 1
) -> tuple[Parameter, Parameter]:
    mean, variance, eps, scale, shift = norm
    required = {"the weight": weight, "the running mean": mean, "the running variance": variance}
    optional = {"the bias": bias, "the norm's weight": scale, "the norm's bias": shift}
    for name, tensor in (required | {k: v for k, v in optional.items() if v is not None}).items():
        _checks.instance(call, name, tensor, Tensor)
    transpose, eps = _checks.flag(call, "transpose", transpose), _checks.number(call, "eps", eps)
    with sf.no_grad(), _checks.speaking_as(call):
        factor = (variance + eps).rsqrt() * (1 if scale is None else scale)
        offset = ((0 if bias is None else bias) - mean) * factor + (0 if shift is None else shift)
        leading: tuple[int, ...]
        if transpose:  # the weight is (groups * inputs of a group, outputs of a group, ...)
            blocks, leading = weight.unflatten(0, (groups, -1)), (groups, 1, -1)
        else:
            blocks, leading = weight, (-1,)
        factor = factor.reshape(*leading, *[1] * (blocks.dim() - len(leading)))
        fused = (blocks * factor).reshape(weight.shape).to(weight.dtype)
        like = weight if bias is None else bias
        return (
            Parameter(fused, weight.requires_grad),
            Parameter(offset.to(like.dtype), bias is not None and bias.requires_grad),
        )


def _fused_copy(call: str, layer: _Module, bn: _BatchNorm, transpose: bool) -> _Module:
    weight = named_tensor(call, layer, "weight")
    if not isinstance(bn, _BatchNorm):
        raise _checks.wrong_type(call, "bn", "a batch norm", bn)
    if layer.training or bn.training:
        raise errors.ValueError(f"{call}: both modules must be in evaluation mode; call eval()")
    norm = (bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias)
    bias, groups = getattr(layer, "bias", None), getattr(layer, "groups", 1)
    fused = copy.deepcopy(layer)
    fused.weight, fused.bias = _fold(call, weight, bias, norm, transpose, groups)
    return fused


def fuse_conv_bn_eval(conv: _Module, bn: _BatchNorm, transpose: bool = False) -> _Module:
    """Return a copy of `conv` that computes `bn(conv(x))`."""
    transpose = _checks.flag("fuse_conv_bn_eval", "transpose", transpose)
    return _fused_copy(
        "fuse_conv_bn_eval", conv, bn, transpose or getattr(conv, "transposed", False)
    )


def fuse_linear_bn_eval(linear: _Module, bn: _BatchNorm) -> _Module:
    """Return a copy of `linear` that computes `bn(linear(x))`."""
    return _fused_copy("fuse_linear_bn_eval", linear, bn, False)


def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of a convolution that includes the batch norm."""
    norm = (bn_rm, bn_rv, bn_eps, bn_w, bn_b)
    return _fold("fuse_conv_bn_weights", conv_w, conv_b, norm, transpose)


def fuse_linear_bn_weights(
    linear_w: Tensor,
    linear_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor,
    bn_b: Tensor,
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of a linear layer that includes the batch norm."""
    norm = (bn_rm, bn_rv, bn_eps, bn_w, bn_b)
    return _fold("fuse_linear_bn_weights", linear_w, linear_b, norm, False)
