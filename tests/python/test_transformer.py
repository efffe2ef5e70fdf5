"""Multi-head attention and the Transformer. The literal values are PyTorch's."""

import re

import numpy as np
import pytest

import surefoot as sf
from harness import noise, read
from surefoot import nn, ones, tensor
from surefoot.nn.attention import SDPBackend, sdpa_kernel

PADDING = [[False, False, True], [False, False, False]]


def wave(*shape):
    return tensor(noise(np.random.default_rng(shape), shape), dtype=sf.float32)


def filled(module):
    rng = np.random.default_rng(0)
    for parameter in module.parameters():
        parameter.data.copy_(tensor(noise(rng, tuple(parameter.shape)) / 2))
    return module


def self_attention():
    x = wave(3, 2, 4)
    return filled(nn.MultiheadAttention(4, 2))(x, x, x, tensor(PADDING), need_weights=False)[0]


def cross_attention():
    layer = nn.MultiheadAttention(4, 2, 0, True, True, True, kdim=3, vdim=5, batch_first=True)
    return filled(layer)(wave(2, 2, 4), wave(2, 3, 3), wave(2, 3, 5), attn_mask=wave(2, 3))[1]


def transformer(**options):
    model = filled(nn.Transformer(4, 2, 2, 2, 6, 0.0, **options))
    padding, causal = tensor(PADDING), model.generate_square_subsequent_mask(2)
    source = wave(3, 2, 4).transpose(0, int(model.batch_first))
    return model(source, wave(2, 2, 4), None, causal, None, padding, None, padding)


CASES = [
    self_attention,
    cross_attention,
    transformer,
    lambda: transformer(activation="gelu", batch_first=True, norm_first=True, bias=False),
]
EXPECTED = [
    [-0.710227, -0.514764, -0.433344, 0.877049],
    [0.456378, 0.071504, 0.151687, 0.145847, 0.174584],
    [-0.748731, -0.513317, -0.031136, -0.013096],
    [-0.84771, -0.051414, 0.456828, 0.442624],
]


@pytest.mark.parametrize(("case", "expected"), list(zip(CASES, EXPECTED, strict=True)))
def test_values(case, expected):
    np.testing.assert_allclose(read(case())[0, 0], expected, atol=2e-5)


def test_shared_inputs_are_projected_as_separate_ones_are():
    layer, x, y = (
        filled(nn.MultiheadAttention(4, 2, batch_first=True)),
        wave(2, 3, 4),
        wave(2, 5, 4),
    )
    for memory in x, y:
        assert sf.allclose(
            layer(x, memory, memory)[0], layer(x, memory + 0, memory + 0)[0], atol=1e-5
        )
    assert sf.allclose(layer(x[0], y[0], y[0])[0], layer(x, y, y)[0][0], atol=1e-5)


def test_a_decoder_keeps_an_activation_that_is_a_module():
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, activation=nn.SiLU()), 1)
    assert isinstance(decoder.layers[0].activation, nn.SiLU)


@pytest.mark.parametrize("nested", [True, False])
def test_inference_zeroes_padding_where_pytorch_does(nested):
    layer = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
    encoder = filled(nn.TransformerEncoder(layer, 2, enable_nested_tensor=nested)).eval()
    x, padding = wave(2, 3, 4), tensor(PADDING)
    expected = encoder(x, src_key_padding_mask=padding).masked_fill(padding[..., None] & nested, 0)
    with sf.no_grad(), sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
        assert sf.allclose(encoder(x, src_key_padding_mask=padding), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.MultiheadAttention(4, 3), "MultiheadAttention: num_heads must divide the 4"),
        (
            lambda: nn.MultiheadAttention(4, 2, batch_first=True)(
                ones(2, 3, 4), *[ones(1, 3, 4)] * 2
            ),
            "MultiheadAttention: key must have shape (2, length, 4), got (1, 3, 4)",
        ),
        (
            lambda: nn.MultiheadAttention(4, 2)(*[ones(3, 4)] * 3, attn_mask=ones(3, 2)),
            "MultiheadAttention: attn_mask must have shape (3, 3) or (2, 3, 3), got (3, 2)",
        ),
        (lambda: nn.Transformer(4, 3), "Transformer: nhead must divide d_model, 4, got 3"),
        (lambda: nn.Transformer(4, 2, -1), "Transformer: num_encoder_layers must be at least 0"),
        (
            lambda: nn.Transformer(4, 2, 0, 0, 4)(ones(3, 2, 4), ones(3, 1, 4)),
            "Transformer: tgt must have shape (length, 2, 4), got (3, 1, 4)",
        ),
        (
            lambda: nn.TransformerEncoderLayer(4, 2, activation="elu"),
            "TransformerEncoderLayer: activation must be one of 'relu', 'gelu', got 'elu'",
        ),
        (lambda: sdpa_kernel("math"), "sdpa_kernel: backends must be an SDPBackend or a list"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sf.errors.Error, match=f"^{re.escape(message)}"):
        call()
