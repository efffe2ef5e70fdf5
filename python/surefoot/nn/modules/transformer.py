"""The Transformer, its encoder and decoder, and their layers."""

import copy
import math
from collections.abc import Callable
from typing import Any

import surefoot as sf
from surefoot import _C, Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn import init
from surefoot.nn.modules._sequences import layer_count, shaped
from surefoot.nn.modules.activation import GELU, ReLU
from surefoot.nn.modules.attention import MultiheadAttention
from surefoot.nn.modules.container import ModuleList
from surefoot.nn.modules.dropout import Dropout
from surefoot.nn.modules.linear import Linear
from surefoot.nn.modules.module import Module
from surefoot.nn.modules.normalization import LayerNorm

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

_Activation = str | Callable[[Tensor], Tensor]


def _get_activation_fn(activation: Any, call: str = "Transformer") -> Any:
    if callable(activation):
        return activation
    return getattr(F, _checks.choice(call, "activation", activation, ("relu", "gelu")))


def _get_clones(module: Module, count: int) -> ModuleList:
    return ModuleList([copy.deepcopy(module) for _ in range(count)])


def _optional_function(call: str, name: str, value: Any) -> Any:
    if value is not None and not callable(value):
        raise _checks.wrong_type(call, name, "a Module or None", value)
    return value


def _is_causal(mask: Any, promised: bool | None) -> bool:
    """Whether `mask` hides just the later keys, which lets attention skip them."""
    if promised is not None:
        return promised
    if not isinstance(mask, Tensor) or mask.dim() != 2 or mask.is_meta or mask.requires_grad:
        return False
    hidden = True if mask.dtype == sf.bool else -math.inf
    can_hide = mask.dtype == sf.bool or mask.is_floating_point()
    try:
        return can_hide and sf.equal(mask, sf.full_like(mask, hidden).triu(1))
    except errors.ValueError:
        if not _C._is_recording():
            raise
        return False  # a graph's next call may have another mask


class _Layer(Module):
    """Attention blocks and then a feed-forward block, each with a residual connection."""

    _call: str
    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: _Activation = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        call = self._call
        d_model = _checks.integer(call, "d_model", d_model, 1)
        if d_model % _checks.integer(call, "nhead", nhead, 1):
            raise errors.ValueError(f"{call}: nhead must divide d_model, {d_model}, got {nhead}")
        _checks.integer(call, "dim_feedforward", dim_feedforward, 0)
        _checks.number(call, "layer_norm_eps", layer_norm_eps)
        self.norm_first = _checks.flag(call, "norm_first", norm_first)
        options = {"bias": bias, "device": device, "dtype": dtype}
        blocks = range(1, len(self._attentions) + 2)
        with _checks.speaking_as(call):
            for name in self._attentions:
                attention = MultiheadAttention(
                    d_model, nhead, dropout, batch_first=batch_first, **options
                )
                self.add_module(name, attention)
            self.linear1 = Linear(d_model, dim_feedforward, **options)
            self.dropout = Dropout(dropout)
            self.linear2 = Linear(dim_feedforward, d_model, **options)
            for block in blocks:
                self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, **options))
            for block in blocks:
                self.add_module(f"dropout{block}", Dropout(dropout))
        self.activation = _get_activation_fn(activation, call)

    def _residual(self, x: Tensor, norm: Any, block: Callable[..., Tensor], *args: Any) -> Tensor:
        result: Tensor = x + block(norm(x), *args) if self.norm_first else norm(x + block(x, *args))
        return result

    # Subclasses written for PyTorch override and call the blocks by these names.
    def _sa_block(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Any:
        return self.dropout1(_attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal))

    def _ff_block(self, x: Tensor) -> Any:
        dropout = getattr(self, f"dropout{len(self._attentions) + 1}")
        return dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))


def _attend(attention: Any, x: Tensor, memory: Tensor, mask: Any, padding: Any, causal: Any) -> Any:
    options = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": causal}
    return attention(x, memory, memory, need_weights=False, **options)[0]


class TransformerEncoderLayer(_Layer):
    """Self-attention and a feed-forward block. Shapes and masks are those of `MultiheadAttention`.

    Layer normalisation follows each block, or with `norm_first` comes before it.
    """

    _call = "TransformerEncoderLayer"
    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        _checks.instance(self._call, "src", src, Tensor)
        masks = (src_mask, src_key_padding_mask, is_causal)
        x = self._residual(src, self.norm1, self._sa_block, *masks)
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_Layer):
    """`TransformerEncoderLayer` with a block between its two that attends to `memory`."""

    _call = "TransformerDecoderLayer"
    _attentions = ("self_attn", "multihead_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        _checks.instance(self._call, "tgt", tgt, Tensor)
        masks = (tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._residual(tgt, self.norm1, self._sa_block, *masks)
        masks = (memory_mask, memory_key_padding_mask, memory_is_causal)
        x = self._residual(x, self.norm2, self._mha_block, memory, *masks)
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Any:
        masks = (attn_mask, key_padding_mask, is_causal)
        return self.dropout2(_attend(self.multihead_attn, x, mem, *masks))


class TransformerEncoder(Module):
    """`num_layers` copies of `encoder_layer`, and then `norm`.

    With `enable_nested_tensor`, inference zeroes the padded positions before `norm` in just the
    cases where PyTorch does. With `mask_check`, those include that all padding is at the end.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__()
        call = "TransformerEncoder"
        _checks.instance(call, "encoder_layer", encoder_layer, Module)
        self.num_layers = layer_count(call, "num_layers", num_layers, 0)
        self.layers = _get_clones(encoder_layer, self.num_layers)
        self.norm = _optional_function(call, "norm", norm)
        self.enable_nested_tensor = _checks.flag(call, "enable_nested_tensor", enable_nested_tensor)
        self.use_nested_tensor = self.enable_nested_tensor and _is_standard(encoder_layer)
        self.mask_check = _checks.flag(call, "mask_check", mask_check)

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        x = _checks.instance("TransformerEncoder", "src", src, Tensor)
        causal, padding = _is_causal(mask, is_causal), src_key_padding_mask
        for layer in self.layers:
            x = layer(x, src_mask=mask, is_causal=causal, src_key_padding_mask=padding)
        if self.use_nested_tensor and mask is None and padding is not None and self.layers:
            x = self._without_padding(x, padding != 0)
        return x if self.norm is None else self.norm(x)

    def _without_padding(self, x: Tensor, padded: Tensor) -> Tensor:
        if self.layers[0].training or x.requires_grad or x.dim() != 3 or x.is_meta:
            return x
        if self.mask_check and (padded[:, :-1] & ~padded[:, 1:]).any():
            return x
        return x.masked_fill(padded[..., None], 0)


def _is_standard(layer: Module) -> bool:
    """Whether PyTorch would run the layer on nested tensors, which have no padded positions."""
    if not isinstance(layer, TransformerEncoderLayer) or layer.norm_first:
        return False
    attention, activation = layer.self_attn, layer.activation
    return (
        isinstance(attention, MultiheadAttention)
        and attention.batch_first
        and attention.in_proj_bias is not None
        and attention.num_heads % 2 == 0
        and (activation in (F.relu, F.gelu) or isinstance(activation, (ReLU, GELU)))
    )


class TransformerDecoder(Module):
    """`num_layers` copies of `decoder_layer`, and then `norm`."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__()
        call = "TransformerDecoder"
        _checks.instance(call, "decoder_layer", decoder_layer, Module)
        self.num_layers = layer_count(call, "num_layers", num_layers, 0)
        self.layers = _get_clones(decoder_layer, self.num_layers)
        self.norm = _optional_function(call, "norm", norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = _checks.instance("TransformerDecoder", "tgt", tgt, Tensor)
        causal = _is_causal(tgt_mask, tgt_is_causal)
        for layer in self.layers:
            x = layer(
                x,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=causal,
                memory_is_causal=memory_is_causal,
            )
        return x if self.norm is None else self.norm(x)


class Transformer(Module):
    """An encoder of `src`, and a decoder of `tgt` that attends to the encoder's output."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: _Activation = F.relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        call = "Transformer"
        self.d_model = _checks.integer(call, "d_model", d_model, 1)
        self.nhead = _checks.integer(call, "nhead", nhead, 1)
        self.batch_first = _checks.flag(call, "batch_first", batch_first)
        sizes = (d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps)
        for name, stack, depth, layer_type, stack_type in (
            ("encoder", custom_encoder, num_encoder_layers, *_ENCODER),
            ("decoder", custom_decoder, num_decoder_layers, *_DECODER),
        ):
            if _optional_function(call, f"custom_{name}", stack) is None:
                layer_count(call, f"num_{name}_layers", depth, 0)
                with _checks.speaking_as(call):
                    layer = layer_type(*sizes, batch_first, norm_first, bias, device, dtype)
                norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
                stack = stack_type(layer, depth, norm)
            setattr(self, name, stack)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.dim() > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        width, order = self.d_model, -1 if self.batch_first else 1
        shaped("Transformer", "src", src, (*("length", "batch")[::order], width), ("length", width))
        batch = src.shape[0 if self.batch_first else 1 :][: src.dim() - 2]
        shaped("Transformer", "tgt", tgt, (*("length", *batch)[::order], width))
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The causal mask: (sz, sz), with minus infinity above the diagonal and zeros elsewhere."""
        call = "generate_square_subsequent_mask"
        sz = _checks.integer(call, "sz", sz, 0)
        with _checks.speaking_as(call):
            return sf.full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)


_ENCODER = (TransformerEncoderLayer, TransformerEncoder)
_DECODER = (TransformerDecoderLayer, TransformerDecoder)
