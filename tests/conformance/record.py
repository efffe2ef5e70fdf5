"""Records PyTorch's operator test database (OpInfo) in a framework-neutral form."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import functools
import json
import pickle
import random
import sys
import unittest
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType
from typing import Any

import codec
import numpy as np
import torch
from codec import Match, Sample, Symbol, Tensor
from verdict import compare, judge

DTYPES = (torch.float32, torch.float64, torch.int64, torch.bool)
MAX_SAMPLES = 25  # per OpInfo and dtype
MAX_ELEMENTS = 100_000  # per input tensor
MAX_DIMS = 64  # NumPy's limit

SKIPPED = ("_[!_]*", "*._*", "torch.*", "*sparse*", "masked.*", "jiterator*", "signal.*")
# OpInfos that stand for the in-place method `Tensor.<name>_`.
IN_PLACE = {"cauchy", "exponential", "geometric", "log_normal", "normal.in_place", "uniform"}
# OpInfos whose samples hold the function's first two arguments in reverse order.
SWAPPED = ("einsum", "nn.functional.embedding", "normal.number_mean", "*polygamma*", "where")
# Operators that are not named after their function.
OPERATORS = {
    "bitwise_and": "and",
    "bitwise_left_shift": "lshift",
    "bitwise_not": "invert",
    "bitwise_or": "or",
    "bitwise_right_shift": "rshift",
    "bitwise_xor": "xor",
    "div": "truediv",
    "floor_divide": "floordiv",
    "positive": "pos",
    "remainder": "mod",
}
# How each output is compared, where "value" would be too strict or too lax.
MATCHES: dict[str, tuple[Match, ...]] = {
    "linalg.eig": ("unordered", "shape"),
    "linalg.eigh": ("value", "magnitude"),
    "linalg.eigvals": ("unordered",),
    "linalg.qr": ("shape", "magnitude"),
    "linalg.svd": ("shape", "value", "shape"),
    "nextafter": ("exact",),
    "qr": ("shape", "magnitude"),
    "resize_as_": ("shape",),
    "svd": ("shape", "value", "shape"),
    "Tensor.resize_": ("shape",),
}
# Ops whose indices and gradients may pick any one of several equal elements.
TIES = {"argsort", "kthvalue", "median", "mode", "msort", "nanmedian", "sort", "topk"}


class Dropped(Exception):
    """The sample has no neutral form, or the public call does not reproduce it."""


@dataclass
class Source:
    """An OpInfo, and the public name its samples are recorded under."""

    info: Any
    name: str
    swapped: bool = False


def load_op_db() -> list[Any]:
    try:
        import expecttest  # noqa: F401
    except ImportError:  # op_db needs only this base class from it
        stand_in = sys.modules["expecttest"] = ModuleType("expecttest")
        vars(stand_in)["TestCase"] = unittest.TestCase
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def exists(name: str) -> bool:
    try:
        codec.resolve(torch, name)
    except AttributeError:
        return False
    return True


def find_ops() -> dict[str, list[Source]]:
    """Group the public OpInfos by main name, which joins the variants of an op."""
    ops = defaultdict(list)
    for info in load_op_db():
        method = f"Tensor.{info.name}"
        choices = [f"{method}_"] if info.full_name in IN_PLACE else [info.name, method]
        name = next(filter(exists, choices), None)
        if name is None or matches(info.name, SKIPPED):
            continue
        swapped = matches(info.full_name, SWAPPED)
        ops[name].append(Source(info, name, swapped))
        if swapped and exists(method):
            ops[method].append(Source(info, method))
    return dict(ops)


def find_names(ops: dict[str, list[Source]]) -> dict[str, str]:
    """Map each name that may stand for an op (alias, method, operator) to that op."""
    owners = {name: name for name in ops}
    guesses: tuple[Callable[[Any], list[str]], ...] = (  # the surest first
        lambda info: [info.name, f"__{OPERATORS.get(info.name, info.name)}__"],
        lambda info: [alias.name.removeprefix("torch.") for alias in info.aliases],
        lambda info: [info.name.removeprefix("nn.functional.")],
    )
    for guess in guesses:
        for op, sources in ops.items():
            for name in (name for source in sources for name in guess(source.info)):
                for spelling in filter(exists, (name, f"Tensor.{name}")):
                    if not spelling.startswith("__"):
                        owners.setdefault(spelling, op)
    return owners


def encode(source: Source, given: Any) -> Sample:
    """Encode a SampleInput's arguments, keeping strides, identity and shared storage."""
    storages: dict[tuple[int, torch.dtype], np.ndarray] = {}

    @functools.cache
    def tensor(value: torch.Tensor) -> Tensor:
        if not value.is_cpu or value.layout != torch.strided:
            raise Dropped
        stored = value.untyped_storage().nbytes() // value.element_size()
        if max(stored, value.numel()) > MAX_ELEMENTS or value.ndim > MAX_DIMS:
            raise Dropped
        spec = codec.snapshot(torch, value)
        spec.requires_grad = value.requires_grad
        if not value.numel():
            return spec
        key = value.untyped_storage().data_ptr(), value.dtype
        if key not in storages and value.is_contiguous() and stored == value.numel():
            storages[key] = spec.data
            return spec
        if key not in storages:
            storages[key] = codec.snapshot(torch, value.detach().as_strided([stored], [1], 0)).data
        spec.data, spec.strides, spec.offset = storages[key], value.stride(), value.storage_offset()
        return spec

    def leaf(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return tensor(value)
        if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
            return Symbol(str(value).removeprefix("torch."))
        if isinstance(value, torch.Size):
            return Symbol("Size", (list(value),))
        if isinstance(value, torch.device):
            return Symbol("device", (str(value),))
        if value is None or value is ... or type(value) in (bool, int, float, complex, str):
            return value
        if isinstance(value, (np.ndarray, np.generic)):
            return value.copy()
        raise Dropped

    args = [given.input, *given.args]
    if source.swapped:
        args[:2] = reversed(args[:2])
    return Sample(*codec.transform((tuple(args), dict(given.kwargs)), leaf))


def has_ties(source: Source, given: Any) -> bool:
    if source.name not in TIES or given.kwargs.get("stable"):
        return False
    values = given.input.detach().numpy()
    return np.unique(values).size < values.size


def add_gradients(name: str, sample: Sample) -> None:
    """Record the pullback of a random cotangent on the outputs that are compared by value."""
    results = codec.tensors(codec.call(torch, name, sample, requires_grad=True), torch.Tensor)
    cotangents = tuple(
        codec.snapshot(torch, torch.randn(result.shape, dtype=result.dtype))
        if result.requires_grad and spec.match in ("value", "exact")
        else None
        for result, spec in zip(results, codec.tensors(sample.output), strict=True)
    )
    if any(cotangents):
        pulled = Sample(sample.args, sample.kwargs, cotangents=cotangents)
        sample.gradients, sample.cotangents = codec.gradients(torch, name, pulled), cotangents


def record_output(source: Source, given: Any) -> Sample:
    sample = encode(source, given)
    tied = has_ties(source, given)
    state = torch.get_rng_state()
    try:
        sample.output = codec.snapshot(torch, codec.call(torch, source.name, sample))
        is_random = not torch.equal(state, torch.get_rng_state())
        with torch.no_grad():
            reference = source.info(given.input, *given.args, **given.kwargs)
    except Exception as error:
        raise Dropped from error

    outputs = list(codec.tensors(sample.output))
    chosen = MATCHES.get(source.name, ())
    if source.name == "topk" and not given.kwargs.get("sorted", (*given.args[3:], True)[0]):
        chosen = ("unordered", "shape")
    elif tied and (source.name == "argsort" or len(outputs) == 2):
        chosen = ("value", "shape")[-len(outputs) :]
    if is_random or source.info.has_nondeterministic_output:
        chosen = ("shape",) * len(outputs)
    for spec, match in zip(outputs, chosen, strict=False):
        spec.match = match
        if match == "shape":
            spec.data = np.zeros_like(spec.data)
    if not compare(codec.snapshot(torch, reference), sample.output).passed:
        raise Dropped

    if not tied and any(spec.requires_grad for spec in codec.tensors((sample.args, sample.kwargs))):
        with contextlib.suppress(RuntimeError):  # PyTorch cannot differentiate this call
            add_gradients(source.name, sample)
    return sample


def record_error(source: Source, given: Any) -> Sample:
    sample = encode(source, given.sample_input)
    args, kwargs = codec.decode_args(torch, sample)
    try:
        codec.resolve(torch, source.name)(*args, **kwargs)
    except Exception as error:
        # A bare Exception would accept any failure; require what PyTorch in fact raises.
        kind = type(error) if given.error_type is Exception else given.error_type
        sample.error = next(k.__name__ for k in kind.__mro__ if hasattr(builtins, k.__name__))
        return sample
    raise Dropped


def seed(*key: object) -> None:
    value = zlib.crc32(repr(key).encode())
    random.seed(value)
    np.random.seed(value)
    torch.manual_seed(value)


def record_source(source: Source, tally: Counter[str]) -> Iterator[Sample]:
    """Yield the samples that replay on PyTorch under the op's main name."""

    def kept(record: Callable[[Source, Any], Sample], given: Any) -> Sample | None:
        with contextlib.suppress(Dropped):
            sample = record(source, given)
            if judge(torch, source.name, sample).passed:
                return sample
        tally["dropped"] += 1
        return None

    info = source.info
    for dtype in (dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")):
        seed(info.full_name, dtype)
        grad = dtype.is_floating_point and dtype in info.supported_backward_dtypes("cpu")
        inputs = list(info.sample_inputs("cpu", dtype, requires_grad=grad, set_seed=False))
        found: dict[int, Sample] = {}
        for number in random.sample(range(len(inputs)), len(inputs)):
            if len(found) < MAX_SAMPLES and (sample := kept(record_output, inputs[number])):
                found[number] = sample
        yield from (found[number] for number in sorted(found))
    if info.error_inputs_func is not None:
        seed(info.full_name)
        for given in info.error_inputs("cpu", set_seed=False):
            if sample := kept(record_error, given):
                yield sample


def add_name(op: str, name: str, samples: list[Sample]) -> bool:
    """Tag the samples that replay under `name`, unless it proves to be another function."""
    method = name != op and name.startswith("Tensor.")
    fitting = [
        sample
        for sample in samples
        if (not method or isinstance(sample.args[0], Tensor))
        and (name == op or judge(torch, name, sample).passed)
    ]
    if 4 * sum(s.error is None for s in fitting) < max(1, sum(s.error is None for s in samples)):
        return False
    for sample in fitting:
        sample.names += (name,)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="OUT_DIR")
    parser.add_argument("--ops", nargs="+", default=["*"], metavar="GLOB", help="update only these")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    directory: Path = options.directory
    directory.mkdir(parents=True, exist_ok=True)
    previous = codec.index(directory) if (directory / codec.INDEX).exists() else {}
    index = {name: op for name, op in previous.items() if not matches(op, options.ops)}
    ops = find_ops()
    owners = find_names(ops)
    tally: Counter[str] = Counter()
    for op in sorted(op for op in ops if matches(op, options.ops)):
        samples = [sample for source in ops[op] for sample in record_source(source, tally)]
        names = [name for name in owners if owners[name] == op and add_name(op, name, samples)]
        if not names:
            print(f"no samples: {op}")
            continue
        (directory / f"{op}.pkl").write_bytes(pickle.dumps(samples, protocol=4))
        index |= dict.fromkeys(names, op)
        tally.update(ops=1, names=len(names), samples=len(samples))
        tally["with gradients"] += sum(bool(sample.gradients) for sample in samples)
        tally["errors"] += sum(sample.error is not None for sample in samples)
    (directory / codec.INDEX).write_text(json.dumps(index, indent=0, sort_keys=True) + "\n")
    print(", ".join(f"{key} {count}" for key, count in tally.items()))


if __name__ == "__main__":
    main()
