"""Learning-rate schedules, against their formulas."""

import copy
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import nn, optim
from surefoot.optim import lr_scheduler as S
from surefoot.optim import swa_utils

T = np.arange(8)


def cosine(done):
    return (1 + np.cos(np.pi * done)) / 2


class Inverse(S._LRScheduler):
    def get_lr(self):
        return [rate / (1 + self.last_epoch) for rate in self.base_lrs]


def sgd(lr=1.0):
    return optim.SGD([nn.Parameter(sf.ones(1))], lr)


@pytest.mark.parametrize("mode", ["plain", "resumed", "tensor"])
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (Inverse, 1 / (1 + T)),
        (lambda o: S.LambdaLR(o, lambda step: step / 8), T / 8),
        (lambda o: S.MultiplicativeLR(o, [lambda step: 0.5]), 0.5**T),
        (lambda o: S.StepLR(o, 3), 0.1 ** (T // 3)),
        (lambda o: S.MultiStepLR(o, [5, 2, 2], 0.5), 0.5 ** (2 * (T >= 2) + (T >= 5))),
        (lambda o: S.ConstantLR(o, 0.0, 2), T >= 2),
        (lambda o: S.LinearLR(o, 0.3, 0, 6), np.maximum(0.3 - 0.05 * T, 0)),
        (lambda o: S.ExponentialLR(o, 0.9), 0.9**T),
        (lambda o: S.PolynomialLR(o, 5, 2), np.maximum(1 - T / 5, 0) ** 2),
        (lambda o: S.CosineAnnealingLR(o, 4, 0.2), 0.2 + 0.8 * cosine(T / 4)),
        (
            lambda o: S.CosineAnnealingWarmRestarts(o, 2, 2),
            cosine(np.r_[0, 4, 0, 2, 4, 6, 0, 1] / 8),
        ),
        (lambda o: S.CyclicLR(o, 0, 1, 2, mode="triangular2"), np.r_[0, 2, 4, 2, 0, 1, 2, 1] / 4),
        (
            lambda o: S.OneCycleLR(
                o,
                1,
                8,
                pct_start=0.5,
                anneal_strategy="linear",
                div_factor=4,
                final_div_factor=1.25,
            ),
            [0.25, 0.5, 0.75, 1, 0.8, 0.6, 0.4, 0.2],
        ),
        (
            lambda o: S.SequentialLR(o, [S.LinearLR(o, 0.5, 1, 2), S.StepLR(o, 3)], [2]),
            [0.5, 0.75, 1, 1, 1, 0.1, 0.1, 0.1],
        ),
        (lambda o: S.SequentialLR(o, [S.LinearLR(o, total_iters=0), Inverse(o)], [0]), 1 / (1 + T)),
        (
            lambda o: S.ChainedScheduler([S.StepLR(o, 3), S.ExponentialLR(o, 0.9)]),
            0.1 ** (T // 3) * 0.9**T,
        ),
        (
            lambda o: S.ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=0.05),
            [1, 1, 1, 0.1, 0.1, 0.1, 0.05, 0.05],
        ),
        (lambda o: swa_utils.SWALR(o, 0.2, 4), 0.2 + 0.8 * cosine(np.minimum(T / 4, 1))),
    ],
)
def test_rates(make, expected, mode):
    optimizer = sgd(sf.tensor(1.0, dtype=sf.float64) if mode == "tensor" else 1.0)
    scheduler, rates = make(optimizer), []
    for _ in T:
        rates.append(scheduler.get_last_lr()[0])
        assert optimizer.param_groups[0]["lr"] == rates[-1]
        optimizer.step()
        scheduler.step(*[sf.ones(1)] if isinstance(scheduler, S.ReduceLROnPlateau) else [])
        if mode == "resumed":
            saved = copy.deepcopy((optimizer.state_dict(), scheduler.state_dict()))
            scheduler = make(optimizer := sgd())
            optimizer.load_state_dict(saved[0])
            scheduler.load_state_dict(saved[1])
    assert all(sf.is_tensor(rate) == (mode == "tensor") for rate in rates)
    np.testing.assert_allclose(list(map(float, rates)), expected, atol=1e-12)


def test_jumps_momentum_and_the_order_of_steps():
    optimizer = optim.Adam([nn.Parameter(sf.ones(1))], 1.0)
    with pytest.warns(UserWarning, match="before `optimizer.step"):
        S.StepLR(optimizer, 2).step(5)
    assert optimizer.param_groups[0]["lr"] == pytest.approx(0.01)
    S.CosineAnnealingWarmRestarts(optimizer, 1, 2).step(1.5)
    assert optimizer.param_groups[0]["lr"] == pytest.approx(cosine(0.25))
    optimizer.step()
    cycle = S.OneCycleLR(optimizer, 1, 4, pct_start=0.5)
    cycle.step()
    assert optimizer.param_groups[0]["betas"] == (0.85, 0.999)
    for _ in range(3):
        cycle.step()
    with pytest.raises(ValueError, match="at most total_steps=4 times, got 5"):
        cycle.step()
    assert cycle.last_epoch == 4


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({}, 3),
        ({"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.5)}, 3.75),
        ({"avg_fn": swa_utils.get_ema_avg_fn(0.5), "use_buffers": True}, 3.75),
    ],
)
def test_averaged_model(options, weight):
    model = nn.BatchNorm1d(1)
    averaged = swa_utils.AveragedModel(model, **options).eval()
    for value in (1, 2, 6):
        model.weight.data.fill_(value)
        averaged.update_parameters(model)
    swa_utils.update_bn([(sf.tensor([[0.0], [2.0 * i]]), "label") for i in (1, 3)], averaged)
    norm = averaged.module
    assert (norm.weight.item(), norm.running_mean.item(), norm.momentum) == (weight, 2, 0.1)
    assert (averaged.n_averaged.item(), norm.training) == (3, False)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda o: S.StepLR(None, 1), TypeError, "StepLR: optimizer must be an Optimizer"),
        (lambda o: S.StepLR(o, 0), ValueError, "step_size must be above 0, got 0"),
        (lambda o: S.StepLR(o, 1, last_epoch=3), KeyError, "must have an 'initial_lr'"),
        (lambda o: S.LambdaLR(o, [abs, abs]), ValueError, "each of the 1 parameter groups, got 2"),
        (lambda o: S.LambdaLR(o, lambda _: None), TypeError, "lr_lambda must be a number"),
        (lambda o: S.OneCycleLR(o, 1), ValueError, "give total_steps"),
        (lambda o: S.CyclicLR(o, 0, 1, mode="up"), ValueError, "mode must be one of"),
        (
            lambda o: S.ReduceLROnPlateau(o).step(sf.ones(2)),
            TypeError,
            "metrics must be one number",
        ),
        (lambda o: S.SequentialLR(o, [S.StepLR(o, 1)], [1]), ValueError, "milestones must be 0"),
        (lambda o: S.ChainedScheduler([Inverse(o), Inverse(sgd())]), ValueError, "same optimizer"),
        (lambda o: Inverse(o).load_state_dict(o.state_dict()), ValueError, "got an optimizer's"),
    ],
)
def test_rejects(call, kind, message):
    optimizer = sgd()
    with pytest.raises(kind, match=re.escape(message)):
        call(optimizer)
    assert optimizer.param_groups[0]["lr"] == 1
