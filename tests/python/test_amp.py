import re
import threading

import pytest

import surefoot as sf
import surefoot.nn.functional as F
from surefoot import nn

LOW, FULL = sf.bfloat16, sf.float32


def r(*shape):
    return sf.rand(*shape)


# The dtype of the result when `x` makes float32, and when it makes bfloat16.
CASTS = [
    (lambda x: x(2, 2) @ r(2, 2), LOW, LOW),
    (lambda x: x(2, 2).mm(r(2, 2)), LOW, LOW),
    (lambda x: sf.baddbmm(r(1), x(1, 2, 2), r(1, 2, 2)), LOW, LOW),
    (lambda x: nn.Linear(2, 2)(x(2)), LOW, LOW),
    (lambda x: nn.Conv2d(1, 1, 1)(x(1, 1, 2, 2)), LOW, LOW),
    (lambda x: F.scaled_dot_product_attention(x(1, 2, 2), r(1, 2, 2), r(1, 2, 2)), LOW, LOW),
    (lambda x: sf.einsum("ij,jk->ik", x(2, 2), r(2, 2)), LOW, LOW),
    (lambda x: sf.einsum("ij,jk", [x(2, 2), r(2, 2)]), LOW, LOW),
    (lambda x: sf.einsum("ij,ij->ij", x(2, 2), r(2, 2)), FULL, FULL),
    (lambda x: sf.einsum("ij->i", x(2, 2)), FULL, LOW),
    (lambda x: F.cross_entropy(x(2, 3), sf.tensor([0, 1]), r(3)), FULL, FULL),
    (lambda x: F.mse_loss(x(2), x(2)), FULL, FULL),
    (lambda x: nn.TransformerEncoderLayer(2, 1, 2)(x(2, 1, 2)), FULL, LOW),
    (lambda x: x(2).prod(), FULL, FULL),
    (lambda x: F.pad(x(2, 3), (1, 1), "reflect"), FULL, FULL),
    (lambda x: F.pad(x(2, 3), (1, 1)), FULL, LOW),
    (lambda x: sf.linalg.inv(x(1, 1) + 1), FULL, FULL),
    (lambda x: sf.fft.rfft(x(2)).real, FULL, FULL),
    (lambda x: sf.cat([x(2), r(2)]), FULL, FULL),
    (lambda x: r(2).index_copy(0, sf.tensor([0]), x(1)), FULL, FULL),
    (lambda x: x(2).softmax(0), FULL, LOW),
    (lambda x: nn.LayerNorm(2)(x(2, 2)), FULL, LOW),
    (lambda x: nn.BatchNorm1d(2)(x(2, 2)), FULL, LOW),
    (lambda x: x(2, 2).double() @ r(2, 2).double(), sf.float64, sf.float64),
    (lambda x: x(2, 2).long() @ r(2, 2).long(), sf.int64, sf.int64),
    (lambda x: sf.mm(x(2, 2), x(2, 2), out=x(2, 2)), FULL, LOW),
    (lambda x: x(2, 2).addmm_(x(2, 2), x(2, 2)), FULL, LOW),
]


@pytest.mark.parametrize(("call", "of_full", "of_low"), CASTS)
def test_autocast_chooses_dtypes(call, of_full, of_low):
    with sf.autocast("cpu"):
        assert call(r).dtype is of_full
        assert call(lambda *shape: r(*shape).to(LOW)).dtype is of_low


def test_autocast_gives_what_casts_by_hand_give():
    sf.manual_seed(0)
    layer, x = nn.Linear(8, 4), r(3, 8)
    with sf.autocast("cpu", sf.float16):
        loss = F.mse_loss(layer(x), x[:, :4])
    by_hand = F.linear(x.half(), layer.weight.half(), layer.bias.half())
    expected = F.mse_loss(by_hand.float(), x[:, :4])
    (grad,), (wanted,) = (sf.autograd.grad(y, layer.weight) for y in (loss, expected))
    assert grad.dtype is FULL
    assert (loss.item(), grad.tolist()) == (expected.item(), wanted.tolist())


def test_autocast_nests_decorates_and_belongs_to_the_thread():
    def product():
        return (r(1, 1) @ r(1, 1)).dtype

    seen = []
    with sf.cpu.amp.autocast():
        thread = threading.Thread(target=lambda: seen.append(product()))
        thread.start()
        thread.join()
        seen += [product(), sf.autocast("cpu", enabled=False)(product)(), product()]
        assert (sf.is_autocast_enabled("cpu"), sf.is_autocast_enabled()) == (True, False)
    assert [*seen, product()] == [FULL, LOW, FULL, LOW, FULL]


@pytest.mark.parametrize("arguments", [("cuda",), ("mps",), ("cpu", sf.float32)])
def test_autocast_turns_itself_off(arguments):
    with pytest.warns(UserWarning, match="Disabling autocast"):
        mode = sf.autocast(*arguments)
    with mode:
        assert (r(1, 1) @ r(1, 1)).dtype is FULL
        assert not sf.is_autocast_enabled(arguments[0])


@pytest.mark.parametrize(("cast_inputs", "expected"), [(None, LOW), (FULL, FULL)])
def test_custom_functions_share_the_state_of_forward(cast_inputs, expected):
    seen = []

    class Square(sf.autograd.Function):
        @staticmethod
        @sf.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            seen.append((x @ x).dtype)
            return x @ x

        @staticmethod
        @sf.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append((grad.float() @ grad.float()).dtype)
            return grad

    with sf.autocast("cpu"):
        y = Square.apply(r(1, 1).to(LOW).requires_grad_())
    y.sum().backward()
    assert seen == [expected, expected]


def test_scaler_skips_overflows_and_resumes():
    weight = sf.ones(2, requires_grad=True)
    optimizer = sf.optim.SGD([weight], lr=0.5)
    scaler, history = sf.GradScaler("cpu", 8, growth_interval=2), []
    for slope in 1, 1, sf.inf, 1, sf.nan, 1, 1:
        optimizer.zero_grad()
        scaler.scale((weight * slope).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        history.append((weight[0].item(), scaler.get_scale()))
        state, scaler = scaler.state_dict(), sf.cpu.amp.GradScaler()
        scaler.load_state_dict(state)
    assert history == [(0.5, 8), (0, 16), (0, 8), (-0.5, 8), (-0.5, 4), (-1, 4), (-1.5, 8)]


def test_scaler_unscales_once():
    weight = sf.ones(1, requires_grad=True)
    optimizer, scaler = sf.optim.SGD([weight], lr=1), sf.GradScaler("cpu")
    scaler.scale([weight.sum()])[0].backward()
    assert weight.grad.item() == 65536
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="already been called"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="already been called"):
        scaler.step(optimizer)
    assert (weight.item(), weight.grad.item()) == (0, 1)


def test_scaler_for_a_gpu_passes_calls_through():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler = sf.GradScaler()
    x = r(1)
    assert (scaler.scale(x) is x, scaler.get_scale(), scaler.state_dict()) == (True, 1, {})


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: sf.autocast(sf.device("cpu")), TypeError, "autocast: device_type must be a str"),
        (lambda: sf.autocast("meta"), ValueError, "autocast: device_type must be one of"),
        (lambda: sf.autocast("cpu", sf.int8), TypeError, "dtype must be a floating-point dtype"),
        (lambda: sf.GradScaler("cpu", growth_factor=1), ValueError, "must be greater than 1"),
        (lambda: sf.GradScaler("cpu", backoff_factor=1), ValueError, "must be in (0, 1)"),
        (lambda: sf.GradScaler("cpu").update(), RuntimeError, "must be called first"),
        (lambda: sf.GradScaler("cpu").scale(1), TypeError, "scale: outputs must be a tensor"),
        (lambda: sf.GradScaler("cpu").load_state_dict({}), ValueError, "an enabled GradScaler"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
