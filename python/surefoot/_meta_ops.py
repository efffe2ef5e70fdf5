"""Ops that users write as inline code."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from surefoot import _C, _checks, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function

__all__ = ["code"]

_LONGEST_SOURCE = 1 << 20
_MOST_TENSORS = 256
_COMPILE_ERROR = "code: the source cannot be compiled:\n"


class _Program(NamedTuple):
    argument: str
    source: str
    header: str
    grad_sources: tuple[str, ...]
    data: dict[str, float]
    check_bounds: bool
    like: tuple[Tensor, ...]  # the outputs' shapes and dtypes, on the meta device
    # More names for inputs, by their place.
    aliases: tuple[tuple[int, str], ...] = ()

    @property
    def device(self) -> str:
        return self.argument.partition("_")[0]

    def _run_on_host(self, source: str, sizes: Mapping[str, float], like: Tensor) -> Tensor:
        """Run the statements of a `cuda_src` that lie outside its kernels."""
        return _Program(self.argument, source, "", (), {**self.data, **sizes}, True, (like,)).run(
            (), on_gpu=False
        )[0]

    def run(self, inputs: Sequence[Tensor], on_gpu: bool) -> tuple[Tensor, ...]:
        from surefoot import _inline_cuda
        from surefoot import _inline_source as inline

        names = [[f"in{i}"] for i in range(len(inputs))]
        names += [[f"out{i}"] for i in range(len(self.like))]
        for place, name in (*self.aliases, (len(inputs), "out")):
            names[place].append(name)
        tensors = (*inputs, *self.like)
        operands = []
        for place, (own, tensor) in enumerate(zip(names, tensors, strict=True)):
            dtype = tensor.dtype._name
            if dtype not in (_inline_cuda.DTYPES if on_gpu else inline.C_TYPES):
                raise errors.TypeError(
                    f"code: {own[0]} must have a dtype that {'CUDA ' * on_gpu}C++ has, got {dtype}"
                )
            operands.append(inline.Operand(tuple(own), dtype, tensor.ndim, place >= len(inputs)))
        texts = (
            inline.Text(self.argument, self.source),
            inline.Text(f"{self.device}_header", self.header),
        )
        is_large = any(math.prod(filter(None, tensor.shape)) >= 2**31 for tensor in tensors)
        try:
            if on_gpu:
                return _inline_cuda.run(
                    texts, tuple(operands), tensors, self.check_bounds, is_large, self._run_on_host
                )
            unit = inline.translation_unit(
                *texts, tuple(operands), tuple(self.data), self.check_bounds, is_large
            )
            with _checks.speaking_as("code"):
                outputs: tuple[Tensor, ...] = _C._run_code(
                    unit, inputs, self.like, list(self.data.values())
                )
        except errors.ValueError as error:
            if not str(error).startswith(_COMPILE_ERROR):
                raise
            reason = inline.explain(str(error).removeprefix(_COMPILE_ERROR), *texts)
            raise errors.ValueError(f"code: {self.argument} cannot be compiled: {reason}") from None
        return outputs


class Code(Function):
    @staticmethod
    def forward(ctx: Any, program: _Program, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = program.run(inputs, program.device == "cuda")
        ctx.program = program
        ctx.set_materialize_grads(False)
        if any(program.grad_sources):
            ctx.save_for_backward(*inputs, *outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[1:]
        return None, *(
            _gradient(ctx.program, place, ctx.saved_tensors, grads) if need else None
            for place, need in enumerate(needed)
        )


def _gradient(
    program: _Program, place: int, saved: Sequence[Tensor], grads: Sequence[Tensor | None]
) -> Tensor | None:
    """Run an input's gradient code for each output that has a gradient, and add the results."""
    if program.argument != f"{program.device}_src":
        raise errors.AutogradError(f"code: {program.argument} has no derivative of its own")
    if place >= len(program.grad_sources):
        raise errors.AutogradError(
            f"code: {program.device}_grad_src must have an entry for inputs[{place}], which needs "
            f"a gradient, got {len(program.grad_sources)} entries; an empty string gives it none"
        )
    if not program.grad_sources[place]:
        return None
    count = len(saved) - len(grads)
    outputs = [(count + 1 + i, f"pout{i}") for i in range(len(grads))]
    total = None
    for (output, _), grad in zip(outputs, grads, strict=True):
        if grad is None:
            continue
        backward = program._replace(
            argument=f"{program.device}_grad_src[{place}]",
            source=program.grad_sources[place],
            grad_sources=(),
            like=(functions.empty_like(saved[place], device="meta"),),
            aliases=((count, "dout"), (output, "pout"), *outputs),
        )
        (part,) = Code.apply(backward, *saved[:count], grad, *saved[count:])
        total = part if total is None else total + part
    return total


def _listed(name: str, value: Any, allowed: str) -> tuple[Any, ...]:
    if not isinstance(value, (list, tuple)):
        raise _checks.wrong_type("code", name, f"a list or tuple of {allowed}", value)
    if len(value) > _MOST_TENSORS:
        raise errors.ValueError(
            f"code: {name} must have at most {_MOST_TENSORS} items, got {len(value)}"
        )
    return tuple(value)


def _source(name: str, value: Any) -> str:
    source = _checks.instance("code", name, value, str)
    if len(source) > _LONGEST_SOURCE:
        raise errors.ValueError(
            f"code: {name} must have at most {_LONGEST_SOURCE} characters, got {len(source)}"
        )
    return source


def _like(shape: Any, dtype: Any) -> Tensor:
    sizes = [_checks.integer("code", "shape", size) for size in _listed("shape", shape, "sizes")]
    if min(sizes[1:], default=0) < 0:
        raise errors.ValueError(
            f"code: shape must have no negative size but the first, got {shape}"
        )
    if isinstance(dtype, str):  # as Jittor programs spell it
        dtype = _types.DTYPES[_checks.choice("code", "dtype", dtype, _types.DTYPES)]
    _checks.instance("code", "dtype", dtype, _types.dtype)
    with _checks.speaking_as("code"):
        return functions.empty([abs(size) for size in sizes], dtype=dtype, device="meta")


def code(
    shape: Sequence[int] | Sequence[Sequence[int]],
    dtype: _types.dtype | str | Sequence[_types.dtype | str],
    inputs: Sequence[Tensor] = (),
    cpu_src: str = "",
    cpu_grad_src: Sequence[str] = (),
    cpu_header: str = "",
    cuda_src: str = "",
    cuda_grad_src: Sequence[str] = (),
    cuda_header: str = "",
    data: Mapping[str, float] | None = None,
    *,
    check_bounds: bool = True,
) -> Any:
    """Run the C++ statements `cpu_src`, which read `@in0(i, j)` and write the zeroed `@out(i, j)`.

    Lists of shapes and dtypes give a list of outputs. `cpu_grad_src[k]` writes the gradient of
    `inputs[k]` to `@out`, from `@dout` and `@pout`. The `cuda_` sources serve inputs on a GPU:
    they define kernels of `(@ARGS_DEF)`, and launch them as `kernel<<<blocks, threads>>>(@ARGS)`.
    `check_bounds=False` drops the accessors' checks.
    """
    tensors = _listed("inputs", inputs, "tensors")
    for place, tensor in enumerate(tensors):
        _checks.instance("code", f"inputs[{place}]", tensor, Tensor)
    sources = {
        device: (
            _source(f"{device}_src", source),
            _source(f"{device}_header", header),
            tuple(_source(name, each) for each in _listed(name, gradients, "strings")),
        )
        for device, name, source, header, gradients in (
            ("cpu", "cpu_grad_src", cpu_src, cpu_header, cpu_grad_src),
            ("cuda", "cuda_grad_src", cuda_src, cuda_header, cuda_grad_src),
        )
    }
    on_gpu = tensors[0].is_cuda if tensors else bool(cuda_src) and not cpu_src
    device = "cuda" if on_gpu else "cpu"
    source, header, grad_sources = sources[device]
    if not source and (cpu_src or cuda_src):
        other = "cpu" if on_gpu else "cuda"
        raise errors.NotImplementedError(
            f"code: {device}_src must be given beside {other}_src for inputs on '{device}'"
        )
    if not source:
        raise errors.ValueError(f"code: {device}_src must not be empty")
    if len(grad_sources) > len(tensors):
        raise errors.ValueError(
            f"code: {device}_grad_src must have at most one entry for each of {len(tensors)} "
            f"inputs, got {len(grad_sources)}"
        )
    if data is not None and not isinstance(data, Mapping):
        raise _checks.wrong_type("code", "data", "a dict of numbers", data)
    numbers = {
        _checks.instance("code", "each key of data", key, str): (
            value if type(value) is float else _checks.number("code", key, value, -math.inf)
        )
        for key, value in (data or {}).items()
    }
    is_several = isinstance(dtype, (list, tuple))
    shapes = _listed("shape", shape, "shapes") if is_several else (shape,)
    dtypes = _listed("dtype", dtype, "dtypes") if is_several else (dtype,)
    if not shapes or len(shapes) != len(dtypes):
        raise errors.ValueError(
            "code: shape and dtype must list the same outputs, at least one, "
            f"got {len(shapes)} shapes and {len(dtypes)} dtypes"
        )
    program = _Program(
        f"{device}_src",
        source,
        header,
        grad_sources,
        numbers,
        _checks.flag("code", "check_bounds", check_bounds),
        tuple(map(_like, shapes, dtypes)),
    )
    outputs = Code.apply(program, *tensors)
    return list(outputs) if is_several else outputs[0]
