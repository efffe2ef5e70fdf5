"""Every layer's repr, state dict, results and gradients, against a record of PyTorch's."""

import json
import re

import pytest

import surefoot as sf
from layer_table import RECORD, TABLE, observe

EXPECTED = json.loads(RECORD.read_text())
TESTED_ELSEWHERE = re.compile(
    r"AdaptiveLogSoftmax|NLLLoss2d|RNN|LSTM|GRU|Attention|Transformer|^Module|^Parameter"
)


@pytest.mark.parametrize(("layer", "arguments"), TABLE.items(), ids=TABLE)
def test_layer_agrees_with_pytorch(layer, arguments):
    texts, numbers = observe(sf, layer, arguments)
    assert texts == EXPECTED[layer][0]
    assert numbers == pytest.approx(EXPECTED[layer][1], rel=1e-6, abs=1e-8)


def test_the_table_has_every_layer():
    listed = {layer.partition("(")[0] for layer in TABLE}
    assert {n for n in sf.nn.modules.__all__ if not TESTED_ELSEWHERE.search(n)} <= listed
