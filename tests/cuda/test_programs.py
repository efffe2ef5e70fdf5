"""Whole programs on a GPU: training, mixed precision, the host's ops and inline code."""

import copy
import re

import pytest
from comparing import agree, noise

import surefoot as sf
from surefoot import nn
from surefoot.nn import functional as F


def test_a_bad_label_is_an_index_error_and_training_goes_on():
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 3)
    images, labels, losses = noise(8, 1, 6, 6), sf.randint(0, 3, (8,)), {}
    for device in "cpu", "cuda":
        model = copy.deepcopy(nn.Sequential(*layers)).to(device)
        optimizer = sf.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
        for step in range(6):
            optimizer.zero_grad()
            scores, targets = model(images.to(device)), labels.to(device)
            if step == 2:
                with pytest.raises(IndexError, match=r"cross_entropy: target\[0\] .* got 3"):
                    F.cross_entropy(scores, sf.full_like(targets, 3))
            loss = F.cross_entropy(scores, targets)
            loss.backward()
            optimizer.step()
            losses.setdefault(device, []).append(loss.item())
    assert losses["cuda"] == pytest.approx(losses["cpu"], rel=1e-3)
    assert losses["cuda"][-1] < losses["cuda"][0] / 2


def test_mixed_precision():
    model, x = nn.Linear(8, 4).cuda(), noise(16, 8).cuda()
    optimizer, scaler = sf.optim.AdamW(model.parameters(), 0.01), sf.GradScaler(init_scale=2.0**24)
    losses = []
    for _ in range(12):
        optimizer.zero_grad()
        with sf.autocast("cuda"):
            y, on_cpu = model(x), sf.ones(2, 2) @ sf.ones(2, 2)
            loss = F.mse_loss(y, x[:, :4])
            assert [t.dtype for t in (y, y.sum(), loss, on_cpu)] == [sf.float16, *[sf.float32] * 3]
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert losses[0] == losses[1] > losses[-1]  # the first steps overflow, and are skipped
    assert scaler.get_scale() < 2**24


def test_ops_that_go_through_the_host():
    agree(lambda x: (sf.linalg.inv(x), sf.fft.rfft(x)), noise(4, 4) + 4 * sf.eye(4))


PRODUCT = """
    __global__ static void multiply(@ARGS_DEF) {
        @PRECALC
        for (int i = blockIdx.x; i < in0_shape0; i += gridDim.x)
            for (int j = threadIdx.x; j < in0_shape1; j += blockDim.x) { @out(i, j) = %s; }
    }
    const int threads = data["threads"];
    multiply<<<dim3((out->shape[0] + 1) / 2), threads>>>(@ARGS);
"""


def product(a, b, formula="@in0(i, j) * @in1(i, j)", threads=32):
    gradients = [PRODUCT % f"@dout(i, j) * @in{other}(i, j)" for other in (1, 0)]
    options = {"cuda_src": PRODUCT % formula, "cuda_grad_src": gradients}
    return sf.code(a.shape, a.dtype, [a, b], **options, data={"threads": threads})


def test_inline_code():
    a, b = (noise(5, 40).cuda().requires_grad_() for _ in range(2))
    result = product(a, b)
    assert sf.equal(result, a * b)
    assert sf.equal(sf.autograd.grad(result.sum(), a)[0], b)
    assert product(a[:0], b[:0]).shape == (0, 40)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"b": (5, 39)}, IndexError, "code: index 1 of @in1 must be in [0, 39), got 39"),
        ({"threads": 5000}, ValueError, "the launch of multiply must be within the GPU's limits"),
        ({"formula": "absent"}, ValueError, "in line 5 of cuda_src:\n    for (int j"),
        ({"formula": "0; } }"}, ValueError, "cuda_src cannot be compiled"),
    ],
)
def test_bad_inline_code(change, kind, message):
    change = dict(change)
    a, b = noise(5, 40).cuda(), noise(*change.pop("b", (5, 40))).cuda()
    with pytest.raises(kind, match=re.escape(message)):
        product(a, b, **change)
    assert sf.equal(product(a, a), a * a)
