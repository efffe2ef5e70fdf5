"""A slice of the bad-argument sweep, and proof that the sweep notices each kind of fault."""

import subprocess
import sys
from pathlib import Path

import pytest

SWEEP = Path(__file__).parents[1] / "sweep"

PLANT_FAULTS = """
import os, signal
import surefoot as sf
import run, trial

def plant(function):
    function.__module__ = "surefoot"
    setattr(sf, function.__name__, function)

def refuse_negative(name, n, kind=sf.errors.ValueError):
    if type(n) is not int or n < 0:
        raise kind(f"{name}: n must not be negative")

def doubled(name, input):
    if not (isinstance(input, sf.Tensor) and input.numel() < 100 and input.is_floating_point()):
        raise sf.errors.TypeError(f"{name}: input must be a small tensor")
    return input * 2

@plant
def planted_crash(n: int):
    if type(n) is int and n == -(2**63):
        os.kill(os.getpid(), signal.SIGSEGV)

@plant
def planted_hang(n: int):
    if type(n) is int and n == 2**62:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPROF])
        while True:
            pass

@plant
def planted_long(n: int):
    while type(n) is int and n == 2**62:
        pass

@plant
def planted_internal(n: int):
    refuse_negative("planted_internal", n, sf.errors.InternalError)

@plant
def planted_foreign(n: int):
    refuse_negative("planted_foreign", n, ValueError)

@plant
def planted_name(n: int):
    refuse_negative("primitive", n)

@plant
def planted_refusal(n: int):
    refuse_negative("planted_refusal", -1)

@plant
def planted_write(input: sf.Tensor):
    return input.detach().copy_(doubled("planted_write", input).detach())

@plant
def planted_hasty_(input: sf.Tensor, n: int):
    input.detach().copy_(doubled("planted_hasty_", input).detach())
    refuse_negative("planted_hasty_", n)
    return input

@plant
def planted_slope(input: sf.Tensor):
    return doubled("planted_slope", input) * input.detach()

@plant
def planted_curve(input: sf.Tensor):
    slope = doubled("planted_curve", input).detach()
    return slope * input - slope * slope / 4

@plant
def planted_out(input: sf.Tensor, *, out: sf.Tensor | None = None):
    return doubled("planted_out", input)

trial.HANG = 0.5
run.main(["--ops", "planted_*", "--calls", "3000"])
"""


def sweep(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=SWEEP, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("part", "calls"), [("ops", 20000), ("nn", 3000), ("optim", 1000), ("utils", 500)]
)
def test_a_seeded_slice_finds_nothing(part, calls):
    result = sweep("run.py", "--part", part, "--calls", str(calls), "--seed", "0")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def planted():
    return sweep("-c", PLANT_FAULTS).stdout


@pytest.mark.parametrize(
    "heading",
    [
        "planted_crash: crash",
        "planted_hang: hang",
        "planted_internal: internal error",
        "planted_foreign: foreign error",
        "planted_name: wrong name",
        "planted_refusal: no valid call",
        "planted_write: changed an input",
        "planted_hasty_: changed though refused",
        "planted_slope: first derivative",
        "planted_curve: second derivative",
        "planted_out: out= form",
    ],
)
def test_a_planted_fault_is_found(planted, heading):
    assert heading in planted


def test_a_crash_comes_with_its_call(planted):
    assert "sf.planted_crash(-9223372036854775808)" in planted


def test_a_long_call_is_no_hang(planted):
    assert "planted_long" not in planted
    assert "interrupted" in planted
