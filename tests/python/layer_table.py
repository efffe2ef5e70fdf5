"""A configuration of every layer, and what to observe of it.

Run under PyTorch, this file rewrites layer_table.json, against which test_layer_table.py holds
Surefoot. Weights and inputs come from NumPy, so both frameworks see the same numbers.
"""

import json
import warnings
import zlib
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_suffix(".json")
SPACE = {1: "7", 2: "5, 6", 3: "4, 5, 4"}
PAIR, ROWS = "x(3, 4), x(3, 4)", "x(3, 4), x(3, 4), x(3, 4)"
CONVOLUTIONS = ["6, 3", "6, 2, 2, 1, groups=2, bias=False, dilation=2"]

# Each row: the layer, then its arguments. Those that draw random numbers run in evaluation only.
TABLE = {
    **dict.fromkeys(
        [
            *("ReLU()", "ReLU6(True)", "LeakyReLU(0.2)", "ELU(2.0)", "CELU(0.5)", "SELU(True)"),
            *("SiLU()", "Mish()", "GELU('tanh')", "Sigmoid()", "Tanh()", "LogSigmoid()"),
            *("Hardtanh(-0.5, 2, True)", "Hardsigmoid(True)", "Hardswish()", "Hardshrink(0.3)"),
            *("Softshrink()", "Softplus(2, 1)", "Softsign()", "Tanhshrink()", "Threshold(0.1, 9)"),
            *("Softmax(0)", "Softmin(1)", "LogSoftmax(-1)", "Softmax2d()", "GLU(1)", "PReLU()"),
            *("PReLU(4, 0.1)", "RReLU()", "Identity(3)", "Flatten()", "Unflatten(1, (2, -1))"),
            *("Linear(6, 2)", "Linear(6, 2, False)", "LazyLinear(3)", "ChannelShuffle(2)"),
            *("Dropout(0.2)", "Dropout1d()", "AlphaDropout()", "FeatureAlphaDropout(0.1)"),
            *("LayerNorm([4, 6])", "LayerNorm(6, bias=False)", "RMSNorm(6)", "GroupNorm(2, 4)"),
            *("RMSNorm((4, 6), 0.1, False)", "GroupNorm(1, 4, affine=False)", "SyncBatchNorm(4)"),
            *("LocalResponseNorm(2, 0.5)", "LocalResponseNorm(3, 1.0, 0.5, 2)", "PixelShuffle(1)"),
            *("Upsample(9, mode='linear')", "Upsample(scale_factor=2)", "PixelUnshuffle(2)"),
            *("Fold((3, 4), 2)", "DataParallel(nn.Linear(6, 2))", "InstanceNorm2d(2, affine=True)"),
            "Sequential(nn.Linear(6, 2), nn.Sequential(nn.BatchNorm1d(4), nn.ReLU()))",
            "SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm1d(4, 0.1, None)))",
            *(
                f"utils.{call}"
                for where in ("", "parametrizations.")
                for call in [
                    f"{where}weight_norm(nn.Conv1d(4, 3, 2))",
                    f"{where}weight_norm(nn.Linear(6, 3), dim=None)",
                    f"{where}weight_norm(nn.Linear(6, 3), dim=1)",
                    f"{where}spectral_norm(nn.Linear(6, 3))",
                    f"{where}spectral_norm(nn.ConvTranspose1d(4, 3, 2), n_power_iterations=2)",
                ]
            ),
            "utils.remove_weight_norm(nn.utils.weight_norm(nn.Linear(6, 3)))",
            "utils.parametrize.register_parametrization(nn.Linear(6, 3), 'bias', nn.Tanh())",
            "utils.parametrizations.orthogonal(nn.Linear(6, 3), 'weight', 'cayley')",
            "utils.parametrizations.orthogonal(nn.Linear(6, 6))",
            "utils.parametrizations.orthogonal(nn.Linear(6, 8))",
        ],
        "x(2, 4, 6)",
    ),
    **{
        layer.replace("#", f"{n}d"): f"x(2, 4, {space})"
        for n, space in SPACE.items()
        for layer in [
            *(f"Conv{kind}#(4, {rest})" for kind in ("", "Transpose") for rest in CONVOLUTIONS),
            *(f"LazyConv{kind}#({CONVOLUTIONS[1]})" for kind in ("", "Transpose")),
            *("Conv#(4, 2, 2, padding='same', padding_mode='circular')", "Dropout#(0.3)"),
            *("BatchNorm#(4)", "BatchNorm#(4, 0.1, None, False)", "LazyBatchNorm#(bias=False)"),
            *("BatchNorm#(4, track_running_stats=False)", "InstanceNorm#(4)"),
            *("InstanceNorm#(4, 0.1, 0.3, True, True)", "LazyInstanceNorm#()"),
            *("MaxPool#(2)", "MaxPool#(3, 2, 1, 1, True, True)", "AvgPool#(3, 2, 1, True, False)"),
            *("AdaptiveAvgPool#(3)", "AdaptiveMaxPool#(3, True)", "LPPool#(2, 2)"),
            *("ZeroPad#(1)", "ConstantPad#(2, 1.5)", f"ReflectionPad#({(1, 2) * n})"),
            *(f"ReplicationPad#({(-1, 2) * n})", "CircularPad#(2)"),
        ]
    },
    **{
        f"MaxUnpool{n}d(2)": f"*nn.MaxPool{n}d(2, return_indices=True)(x(2, 3{', 4' * n}))"
        for n in SPACE
    },
    **dict.fromkeys(
        [
            *("UpsamplingNearest2d((3, 7))", "UpsamplingBilinear2d(scale_factor=1.5)"),
            *("Unfold(2, 1, 1, (1, 2))", "PixelShuffle(2)", "AdaptiveAvgPool2d((None, 2))"),
            "AvgPool2d(2, divisor_override=3)",
        ],
        "x(2, 4, 5, 6)",
    ),
    "Bilinear(4, 2, 3)": "x(2, 3, 4), x(2, 3, 2)",
    "Embedding(5, 3, -1, scale_grad_by_freq=True)": "labels(5, 2, 4)",
    "EmbeddingBag(5, 3)": "labels(5, 2, 4)",
    "EmbeddingBag(5, 3, mode='sum', padding_idx=1)": "labels(5, 6), fw.tensor([0, 2]), x(6)",
    **dict.fromkeys(
        [
            *("CosineSimilarity(0)", "PairwiseDistance(3, keepdim=True)", "L1Loss()"),
            *("MSELoss(size_average=False)", "SmoothL1Loss(beta=0.5)", "HuberLoss('none', 0.5)"),
            "KLDivLoss(reduction='batchmean', log_target=True)",
        ],
        PAIR,
    ),
    "BCELoss(unit(4))": "x(3, 4).sigmoid(), unit(3, 4)",
    "BCEWithLogitsLoss(unit(4), pos_weight=unit(4))": "x(3, 4), unit(3, 4)",
    "MultiLabelSoftMarginLoss(unit(4))": "x(3, 4), unit(3, 4).round()",
    "PoissonNLLLoss(full=True)": "x(3, 4), 4 * unit(3, 4)",
    "GaussianNLLLoss(full=True)": f"{PAIR}, unit(3, 4)",
    "NLLLoss(unit(4), ignore_index=1)": "x(6, 4), labels(4, 6)",
    "CrossEntropyLoss(unit(4), label_smoothing=0.1)": "x(6, 4), labels(4, 6)",
    "MultiMarginLoss(2, 0.5, unit(4))": "x(6, 4), labels(4, 6)",
    "MultiLabelMarginLoss()": "x(2, 4), fw.tensor([[3, 0, -1, 1], [2, -1, 0, 0]])",
    "CTCLoss(reduction='sum')": "x(6, 2, 4).log_softmax(2), 1 + labels(3, 2, 2), (6, 5), (2, 1)",
    "SoftMarginLoss()": "x(3, 4), signs(3, 4)",
    "HingeEmbeddingLoss(0.5)": "x(3, 4), signs(3, 4)",
    "MarginRankingLoss(0.5)": f"{PAIR}, signs(3, 4)",
    "CosineEmbeddingLoss(-0.5)": f"{PAIR}, signs(3)",
    "TripletMarginLoss(2.0, 1, swap=True)": ROWS,
    "TripletMarginWithDistanceLoss(distance_function=nn.CosineSimilarity())": ROWS,
}


def observe(fw, layer, arguments):
    """The layer's repr, layout of state, and summaries of its results in both modes."""
    rng, leaves = np.random.default_rng(zlib.crc32(layer.encode())), []

    def x(*shape):
        leaves.append(fw.tensor(rng.standard_normal(shape), requires_grad=True))
        return leaves[-1] * 1

    def summary(tensor):
        values = np.array(tensor.tolist(), dtype=float)
        weights = np.cos(np.arange(values.size)).reshape(values.shape)
        return float(f"{(values * weights).sum():.9g}")

    scope = {
        "fw": fw,
        "nn": fw.nn,
        "x": x,
        "unit": lambda *shape: fw.tensor(rng.uniform(0.1, 0.9, shape)),
        "signs": lambda *shape: fw.tensor(rng.choice([-1.0, 1.0], shape)),
        "labels": lambda count, *shape: fw.tensor(rng.integers(0, count, shape)),
    }
    module = eval(f"nn.{layer}", scope).double()
    texts, numbers = [repr(module)], []
    if "Lazy" in layer:
        module(*eval(f"[{arguments}]", scope))
        texts.append(repr(module))
    state = module.state_dict()
    texts.append(" ".join(f"{key}{list(value.shape)}" for key, value in state.items()))
    texts.append(json.dumps(state._metadata))
    for key, value in state.items():
        if value.is_floating_point():
            low = 0.5 if "var" in key else -1.5
            state[key] = fw.tensor(rng.uniform(low, 1.5, tuple(value.shape)))
    module.load_state_dict(state)
    for training in [False] if "Dropout" in layer or "RReLU" in layer else [True, False]:
        leaves.clear()
        result = module.train(training)(*eval(f"[{arguments}]", scope))
        outputs = result if isinstance(result, tuple) else (result,)
        texts.append(str([list(output.shape) for output in outputs]))
        gradients = fw.autograd.grad(outputs[0].sin().sum(), [*leaves, *module.parameters()])
        numbers += map(summary, (*outputs, *gradients, *module.buffers()))
    return [texts, numbers]


if __name__ == "__main__":
    import torch

    warnings.simplefilter("ignore")
    lines = (f"{json.dumps(k)}: {json.dumps(observe(torch, k, v))}" for k, v in TABLE.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
