"""Attention, with PyTorch's arguments."""

from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.compat.jittor._types import lacking
from surefoot.compat.jittor._var import op
from surefoot.compat.jittor.nn._borrowed import Borrowed

__all__ = ["MultiheadAttention", "scaled_dot_product_attention"]
__getattr__ = lacking("jittor.attention")


class MultiheadAttention(Borrowed):
    """`surefoot.nn.MultiheadAttention`, on Vars."""


@op
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Any:
    """`softmax(query @ key.T * scale + mask) @ value`."""
    return sf.nn.functional.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale
    )
