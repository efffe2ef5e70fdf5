"""Multi-head attention: the projections and masks around `scaled_dot_product_attention`."""

import math
from typing import Any

from surefoot import _C, _checks, errors
from surefoot._C import functional, functions
from surefoot._tensor import Tensor
from surefoot._types import bool_

_CALL = "multi_head_attention_forward"


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise errors.ValueError(f"{_CALL}: {message}")


def _checked(name: str, value: Any, query: Tensor, *shapes: tuple[int | None, ...]) -> Tensor:
    """Return `value`, a tensor like `query` with one of `shapes`, in which None is any size."""
    tensor = _checks.instance(_CALL, name, value, Tensor)
    is_mask = name.endswith("mask")
    is_converted = tensor.is_floating_point() and (is_mask or _C._is_autocast_enabled())
    if tensor.dtype != query.dtype and not (is_converted or (is_mask and tensor.dtype == bool_)):
        allowed = "dtype bool or a floating-point one" if is_mask else f"dtype {query.dtype}"
        raise errors.TypeError(f"{_CALL}: {name} must have {allowed}, got {tensor.dtype}")
    if tensor.device != query.device:
        raise errors.ValueError(f"{_CALL}: {name} must be on {query.device}, got {tensor.device}")
    for shape in shapes:
        if len(shape) == tensor.dim() and all(
            size in (None, given) for size, given in zip(shape, tensor.shape, strict=True)
        ):
            return tensor
    allowed = " or ".join(map(str, shapes)).replace("None", "any")
    raise errors.ValueError(f"{_CALL}: {name} must have shape {allowed}, got {tuple(tensor.shape)}")


def _additive(mask: Tensor, query: Tensor) -> Tensor:
    """Return the numbers to add to the scores. Here True means that a key is hidden."""
    if mask.dtype != bool_:
        return mask.to(query.dtype)
    return functions.zeros_like(mask, dtype=query.dtype).masked_fill(mask, -math.inf)


def _project(
    sequences: list[Tensor], weights: list[Tensor], bias: Tensor | None, heads: int
) -> list[Tensor]:
    """Return queries, keys and values as (batch, heads, length, depth).

    Those that come from one sequence and one weight take one product.
    """
    query, key, value = sequences
    width = query.shape[-1]
    counts = [1, 1, 1]
    if len(weights) == 1 and key is value:
        counts = [3] if query is key else [1, 2]
    sizes = [count * width for count in counts]
    biases: list[Tensor | None] = [bias] * len(counts)
    if len(counts) > 1:
        weights = weights if len(weights) > 1 else list(weights[0].split(sizes))
        biases = biases if bias is None else list(bias.split(sizes))
    results: list[Tensor] = []
    for sequence, count, weight, shift in zip(sequences, counts, weights, biases, strict=False):
        rows = sequence if sequence.dim() == 3 else sequence.unsqueeze(1)
        # Multiplying the rows in the order in which they lie spares a copy.
        by_batch = rows.stride(0) < rows.stride(1)
        projected = functional.linear(rows.transpose(0, 1) if by_batch else rows, weight, shift)
        parts = projected.unflatten(2, (count, heads, width // heads)).unbind(2)
        results += [part.permute((0, 2, 1, 3) if by_batch else (1, 2, 0, 3)) for part in parts]
    return results


@_checks.speaking_as(_CALL)
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Return the attention of `query` to `key` and `value`, and its weights if `need_weights`.

    Sequences are (length, batch, features) or (length, features). A bool mask is True where a key
    is hidden, and a floating one is added to the scores. `is_causal` promises that `attn_mask` is
    the causal mask.
    """
    flags = {
        "add_zero_attn": add_zero_attn,
        "training": training,
        "need_weights": need_weights,
        "use_separate_proj_weight": use_separate_proj_weight,
        "average_attn_weights": average_attn_weights,
        "is_causal": is_causal,
    }
    for name, flag in flags.items():
        if not isinstance(flag, int):
            raise _checks.wrong_type(_CALL, name, "a bool", flag)
    _checks.instance(_CALL, "query", query, Tensor)
    if not query.is_floating_point():
        raise errors.TypeError(
            f"{_CALL}: query must have a floating-point dtype, got {query.dtype}"
        )
    width = _checks.integer(_CALL, "embed_dim_to_check", embed_dim_to_check, 1)
    heads = _checks.integer(_CALL, "num_heads", num_heads, 1)
    _require(width % heads == 0, f"num_heads must divide the {width} features, got {heads}")
    dropout_p = _checks.number(_CALL, "dropout_p", dropout_p, 0, 1)
    _require((bias_k is None) == (bias_v is None), "bias_k and bias_v must be given together")
    _require(
        bias_k is None or (static_k is None and static_v is None),
        "bias_k and bias_v must be None when static_k or static_v is given",
    )
    _require(not is_causal or attn_mask is not None, "attn_mask must be given with is_causal")
    _checked("query", query, query, (None, None, width), (None, width))
    length, lead = query.shape[0], tuple(query.shape[1:-1])
    batch, depth = math.prod(lead), width // heads
    features = None if use_separate_proj_weight else width
    _checked("key", key, query, (None, *lead, features))
    _checked("value", value, query, (key.shape[0], *lead, features))

    if use_separate_proj_weight:
        weights = [
            _checked("q_proj_weight", q_proj_weight, query, (width, width)),
            _checked("k_proj_weight", k_proj_weight, query, (width, key.shape[-1])),
            _checked("v_proj_weight", v_proj_weight, query, (width, value.shape[-1])),
        ]
    else:
        weights = [_checked("in_proj_weight", in_proj_weight, query, (3 * width, width))]
    if in_proj_bias is not None:
        _checked("in_proj_bias", in_proj_bias, query, (3 * width,))
    _checked("out_proj_weight", out_proj_weight, query, (None, width))
    if out_proj_bias is not None:
        _checked("out_proj_bias", out_proj_bias, query, (out_proj_weight.shape[0],))

    def ready(name: str, given: Tensor, count: int | None) -> Tensor:
        _checked(name, given, query, (batch * heads, count, depth))
        return given.reshape(batch, heads, given.shape[1], depth)

    def extend(name: str, sequence: Tensor, bias: Tensor | None) -> Tensor:
        if bias is not None:
            row = _checked(name, bias, query, (1, 1, width), (width,)).reshape(heads, 1, depth)
            sequence = functions.cat([sequence, row.expand(batch, heads, 1, depth)], 2)
        return functional.pad(sequence, (0, 0, 0, 1)) if add_zero_attn else sequence

    q, k, v = _project([query, key, value], weights, in_proj_bias, heads)
    k = k if static_k is None else ready("static_k", static_k, None)
    source = k.shape[2]
    v = v if static_v is None else ready("static_v", static_v, source)
    _require(v.shape[2] == source, f"static_k must hold {v.shape[2]} keys, got {source}")
    k, v = extend("bias_k", k, bias_k), extend("bias_v", v, bias_v)

    mask = None
    if attn_mask is not None:
        _checked("attn_mask", attn_mask, query, (length, source), (batch * heads, length, source))
        mask = _additive(attn_mask, query)
        mask = mask if mask.dim() == 2 else mask.reshape(batch, heads, length, source)
    if key_padding_mask is not None:
        _checked("key_padding_mask", key_padding_mask, query, (*lead, source))
        padding = _additive(key_padding_mask, query).reshape(batch, 1, 1, source)
        mask = padding if mask is None else mask + padding
    if mask is not None and k.shape[2] > source:
        mask = functional.pad(mask, (0, k.shape[2] - source))

    dropout_p = dropout_p if training else 0.0
    shares = None
    if need_weights:
        scores = (q * depth**-0.5) @ k.transpose(2, 3)
        shares = functional.softmax(scores if mask is None else scores + mask, -1)
        shares = functional.dropout(shares, dropout_p)
        mixed = shares @ v
        shares = shares.mean(1) if average_attn_weights else shares
        shares = shares if lead else shares.squeeze(0)
    else:
        causal = bool(is_causal) and key_padding_mask is None and k.shape[2] == source
        mixed = functional.scaled_dot_product_attention(
            q, k, v, None if causal else mask, dropout_p, causal
        )
    joined = mixed.permute(2, 0, 1, 3).reshape(length, *lead, width)
    return functional.linear(joined, out_proj_weight, out_proj_bias), shares
