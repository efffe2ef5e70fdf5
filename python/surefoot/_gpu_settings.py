"""The switches that reach the CUDA back end. Programs set them as attributes."""

import sys
import types
from typing import Any

from surefoot import _C, _checks

values = {
    "matmul_tf32": False,
    "convolution_tf32": True,
    "cudnn": True,
    "cudnn_attention": True,
    "deterministic_cudnn": False,
    "deterministic": False,
}


def change(name: str, value: bool) -> None:
    values[name] = value
    _C._cuda_configure(**values)


def switch(name: str, attribute: str) -> Any:
    """A property for the setting `name`."""

    def put(_: object, value: object) -> None:
        change(name, _checks.flag(attribute, "the value", value))

    return property(lambda _: values[name], put)


def precision(name: str) -> Any:
    """The same property as `switch`, in the words of `fp32_precision`."""
    default = values[name]

    def put(_: object, value: str) -> None:
        _checks.choice("fp32_precision", "the value", value, ("ieee", "tf32", "none"))
        change(name, default if value == "none" else value == "tf32")

    return property(lambda _: "tf32" if values[name] else "ieee", put)


def add_to_module(module: str, **properties: Any) -> None:
    sys.modules[module].__class__ = type("module", (types.ModuleType,), properties)
