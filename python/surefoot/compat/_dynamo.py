"""`torch._dynamo`: hints for PyTorch's tracer, none of which can change a result."""

from surefoot.compat._hints import Hints
from surefoot.compiler import allow_in_graph, assume_constant_result, disable, is_compiling, reset

__all__ = [
    "allow_in_graph",
    "assume_constant_result",
    "config",
    "disable",
    "graph_break",
    "is_compiling",
    "mark_dynamic",
    "mark_static",
    "mark_static_address",
    "maybe_mark_dynamic",
    "reset",
]

config = Hints()


def graph_break(msg: str = "") -> None:
    """Do nothing, as no graph is being traced."""


def mark_dynamic(t: object, index: object = None, **bounds: object) -> None:
    """Do nothing, as no kernel is specialised to a size."""


def mark_static_address(t: object, guard: bool = False) -> None:
    """Do nothing, as no kernel is specialised to an address."""


mark_static = maybe_mark_dynamic = mark_dynamic
