"""Multi-head attention."""

from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn import init
from surefoot.nn.modules._sequences import shaped
from surefoot.nn.modules._weights import new_parameter
from surefoot.nn.modules.linear import NonDynamicallyQuantizableLinear
from surefoot.nn.modules.module import Module

__all__ = ["MultiheadAttention"]

_CALL = "MultiheadAttention"


class MultiheadAttention(Module):
    """Attention in `num_heads` heads, between learned projections. Returns (output, weights).

    Sequences are (length, batch, features), or with `batch_first` (batch, length, features), or
    unbatched. A bool mask is True where a key is hidden, and a floating one is added to the scores.
    `is_causal` promises that `attn_mask` is the causal mask. With `need_weights=False` the weights
    are None, and memory is linear in the length.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.embed_dim = width = _checks.integer(_CALL, "embed_dim", embed_dim, 1)
        self.num_heads = _checks.integer(_CALL, "num_heads", num_heads, 1)
        if width % self.num_heads:
            raise errors.ValueError(
                f"{_CALL}: num_heads must divide the {width} features, got {num_heads}"
            )
        self.head_dim = width // self.num_heads
        self.kdim = width if kdim is None else _checks.integer(_CALL, "kdim", kdim, 0)
        self.vdim = width if vdim is None else _checks.integer(_CALL, "vdim", vdim, 0)
        self._qkv_same_embed_dim = joint = self.kdim == self.vdim == width
        self.dropout = _checks.number(_CALL, "dropout", dropout, 0, 1)
        self.add_zero_attn = _checks.flag(_CALL, "add_zero_attn", add_zero_attn)
        self.batch_first = _checks.flag(_CALL, "batch_first", batch_first)
        bias = _checks.flag(_CALL, "bias", bias)
        add_bias_kv = _checks.flag(_CALL, "add_bias_kv", add_bias_kv)
        with _checks.speaking_as(_CALL):
            for name, wanted, shape in (
                ("in_proj_weight", joint, (3 * width, width)),
                ("q_proj_weight", not joint, (width, width)),
                ("k_proj_weight", not joint, (width, self.kdim)),
                ("v_proj_weight", not joint, (width, self.vdim)),
                ("in_proj_bias", bias, (3 * width,)),
                ("bias_k", add_bias_kv, (1, 1, width)),
                ("bias_v", add_bias_kv, (1, 1, width)),
            ):
                parameter = new_parameter(shape, device, dtype) if wanted else None
                self.register_parameter(name, parameter)
            self.out_proj = NonDynamicallyQuantizableLinear(width, width, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        weights = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        for initialise, parameters in (
            (init.xavier_uniform_, weights),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    initialise(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        swapped = False
        if self.batch_first:
            # Checked here, so that a message gives the shapes as the caller has them.
            width = self.embed_dim
            shaped(_CALL, "query", query, ("batch", "length", width), ("length", width))
            shaped(_CALL, "key", key, (*query.shape[:-2], "length", self.kdim))
            shaped(_CALL, "value", value, (*key.shape[:-1], self.vdim))
            swapped = query.dim() == 3
        if swapped:
            # One tensor in several roles stays one, so that it is projected by one product.
            views = {id(given): given.transpose(0, 1) for given in (query, key, value)}
            query, key, value = views[id(query)], views[id(key)], views[id(value)]
        with _checks.speaking_as(_CALL):
            output, weights = F.multi_head_attention_forward(
                query,
                key,
                value,
                self.embed_dim,
                self.num_heads,
                self.in_proj_weight,
                self.in_proj_bias,
                self.bias_k,
                self.bias_v,
                self.add_zero_attn,
                self.dropout,
                self.out_proj.weight,
                self.out_proj.bias,
                self.training,
                key_padding_mask,
                need_weights,
                attn_mask,
                not self._qkv_same_embed_dim,
                self.q_proj_weight,
                self.k_proj_weight,
                self.v_proj_weight,
                average_attn_weights=average_attn_weights,
                is_causal=is_causal,
            )
        return output.transpose(0, 1) if swapped else output, weights
