"""These tests need a GPU, or the emulator that `emulation.py` puts in its place."""

import ctypes
import os
import sys
from pathlib import Path

import pytest

import surefoot as sf

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("python", "sweep")]


@pytest.fixture(autouse=True)
def _gpu():
    try:
        sf.cuda.init()
    except NotImplementedError as error:
        pytest.skip(str(error))
    sf.manual_seed(0)
    sf.set_jit("off")  # the interpreter is the reference
    with sf.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


class Emulator:
    def __init__(self, folder):
        self.library = ctypes.CDLL(f"{folder}/libcuda.so.1")

    def calls(self, name):
        return self.library.emulator_calls(name.encode())

    def fail(self, name, status, times=1):
        self.library.emulator_fail(name.encode(), status, times)


@pytest.fixture
def emulator():
    """Counts the calls of NVIDIA's interfaces, and makes them fail."""
    if "EMULATOR_FOLDER" not in os.environ:
        pytest.skip("only the emulator can count calls and inject faults")
    return Emulator(os.environ["EMULATOR_FOLDER"])
