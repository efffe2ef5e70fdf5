"""Compiling fused kernels, and seeing them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot import _C, _checks, errors

__all__ = ["compile", "explain", "jit_status", "wait_for_jit"]

_MODES = ("default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
_UNCOMPILED = ("eager", "aot_eager")


def _hot(function: Callable[..., Any], hot: bool) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        former = _C._set_hot(hot)
        try:
            return function(*args, **kwargs)
        finally:
            _C._set_hot(former)

    return call


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Wrap a function or module so that its kernels start compiling when they first run.

    It still runs eagerly, and gives the same bits. As nothing is traced, `fullgraph`, `dynamic`,
    `mode` and `options` are hints with nothing to act on. A module's `state_dict` keys gain the
    prefix `_orig_mod.`, as in PyTorch.
    """
    if not isinstance(backend, str) or backend not in ("inductor", "cudagraphs", *_UNCOMPILED):
        raise errors.NotImplementedError(
            f"compile: backend must be 'inductor', 'cudagraphs', 'eager' or 'aot_eager', as "
            f"there is no traced graph to hand to another, got {backend!r}"
        )
    if mode is not None and (not isinstance(mode, str) or mode not in _MODES):
        raise errors.ValueError(f"compile: mode must be one of {_MODES}, got {mode!r}")
    for name, flag in ("fullgraph", fullgraph), ("dynamic", dynamic), ("disable", disable):
        if flag is not None and not isinstance(flag, int):
            raise _checks.wrong_type("compile", name, "a bool", flag)
    if options is not None and not isinstance(options, dict):
        raise _checks.wrong_type("compile", "options", "a dict", options)
    if model is None:
        return functools.partial(compile, backend=backend, disable=disable)
    if not callable(model):
        raise _checks.wrong_type("compile", "model", "callable", model)
    if disable:
        return model
    from surefoot.nn._compiled import Module, OptimizedModule

    hot = backend not in _UNCOMPILED
    if isinstance(model, Module):
        return OptimizedModule(model, hot)
    return functools.wraps(model, updated=())(_hot(model, hot))


class JitStatus(NamedTuple):
    """The JIT's state. The counts are of this process."""

    mode: str
    compiler: str  # empty if there is none
    cache: str
    cache_problem: str  # why the cache is not used, if it is not
    last_failure: str
    compiled: int
    cached: int  # loaded from disk
    failed: int
    unfinished: int
    runs: int  # of kernels, as compiled code


def jit_status() -> JitStatus:
    """The JIT's `mode`, `compiler`, `cache`, `cache_problem` and `last_failure`; the kernels that
    it has `compiled`, found `cached`, `failed` on and left `unfinished`; and their `runs`."""
    return JitStatus(_C.functions.get_jit(), **_C._jit_status())


def wait_for_jit() -> None:
    """Return when nothing is being compiled in the background. Only timings need it."""
    _C._wait_for_jit()


class Kernel(NamedTuple):
    """One pass over memory. `source` is empty for a precompiled one, such as a matrix product."""

    ops: tuple[str, ...]
    elements: int
    row_length: int  # 0 unless it works row by row
    bytes: int
    source: str

    def __str__(self) -> str:
        size = f"{self.elements:,} elements" if self.source else "precompiled"
        rows = f" in rows of {self.row_length:,}" if self.row_length else ""
        return f"{', '.join(self.ops)} ({size}{rows}, {self.bytes:,} bytes moved)"


class Explanation(NamedTuple):
    """What `explain` found. It prints as a report."""

    result: Any
    kernels: list[Kernel]

    def __repr__(self) -> str:
        lines = [f"{len(self.kernels)} kernel{'' if len(self.kernels) == 1 else 's'}"]
        lines += [f"{number:4}: {kernel}" for number, kernel in enumerate(self.kernels, 1)]
        if any(kernel.source and kernel.elements <= 4096 for kernel in self.kernels):
            lines.append("An op on at most 4,096 elements runs at once, without being fused.")
        shown = {""}
        for number, kernel in enumerate(self.kernels, 1):
            if kernel.source not in shown:
                shown.add(kernel.source)
                lines += ["", f"// kernel {number}: {', '.join(kernel.ops)}", kernel.source.strip()]
        return "\n".join(lines)


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Call `f`, and report which ops fused into which kernels, with their source.

    Print the report, or read its `result` and its `kernels`, each with `ops`, `elements`,
    `row_length`, `bytes` and `source`.
    """
    if not callable(f):
        raise _checks.wrong_type("explain", "f", "callable", f)
    _C.functions.synchronize()
    _C._begin_trace(True)
    try:
        result = f(*args, **kwargs)
        _C.functions.synchronize()
    finally:
        events = _C._end_trace()
    kernels = [
        Kernel(ops, steps, row_length, size, source)
        for kind, ops, _, _, _, size, steps, row_length, source in events
        if kind != "op"
    ]
    return Explanation(result, kernels)
