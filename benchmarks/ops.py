"""The cases of the per-op benchmark. Each runs unchanged on either framework.

An op is a function of `Data`, which makes its operands at the size and in the layout being timed.
It returns the call to time and the tensors to call it with.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Call = tuple[Callable[..., Any], list[Any]]


class Data:
    """Seeded operands. If `transposed`, the first is stored with two dimensions swapped."""

    def __init__(self, fw: Any, large: bool, transposed: bool, seed: int = 0) -> None:
        self.fw, self.large, self.transposed = fw, large, transposed
        self.rows, self.columns = (1000, 1024) if large else (16, 32)
        self._seed = seed

    def pick(self, small: Any, large: Any) -> Any:
        return large if self.large else small

    def normal(self, *shape: int, dtype: str = "float32") -> Any:
        return self._tensor(_noise(self._seed, shape or (self.rows, self.columns)), dtype)

    def positive(self, *shape: int) -> Any:
        return self._tensor(abs(_noise(self._seed, shape or (self.rows, self.columns))) + 0.1)

    def integers(self, end: int, *shape: int, dtype: str = "int64") -> Any:
        noise = _noise(self._seed, shape or (self.rows, self.columns))
        return self._tensor(noise.view(np.uint32) // 7 % end, dtype)

    def mask(self) -> Any:
        return self._tensor(_noise(self._seed, (self.rows, self.columns)) > 0, "bool")

    def image(self, channels: int = 32) -> Any:
        return self.normal(*self.pick((2, channels, 8, 8), (16, channels, 40, 40)))

    def _tensor(self, values: Any, dtype: str = "float32") -> Any:
        tensor = self.fw.tensor(values.astype(np.int64) if values.dtype == np.uint32 else values)
        tensor = tensor.to(getattr(self.fw, dtype))
        self._seed += 1
        if not self.transposed or self._seed > 1 or tensor.ndim < 2:
            return tensor
        if tensor.ndim == 4:  # channels last
            return tensor.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
        return tensor.mT.contiguous().mT


_POOL = np.random.default_rng(0).standard_normal(5_000_000, dtype=np.float32)


def _noise(seed: int, shape: tuple[int, ...]) -> Any:
    start = seed * 100_003
    return _POOL[start : start + int(np.prod(shape))].reshape(shape)


@dataclass(frozen=True)
class Op:
    make: Callable[[Data], Call]
    backward: bool = True
    transposed: bool = True
    random: bool = False  # the frameworks can then agree only on the distribution
    tolerance: float = 1e-3


OPS: dict[str, Op] = {}


def op(name: str, call: Callable[..., Any], *operands: Callable[[Data], Any], **flags: Any) -> None:
    """Add `call(framework, *operands)`. Without operands, it gets one normal matrix."""

    def make(data: Data) -> Call:
        return lambda *given: call(data.fw, *given), [each(data) for each in operands or [X]]

    OPS[name] = Op(make, **flags)


def method(name: str, *arguments: Any, on: Any = None, title: str = "", **flags: Any) -> None:
    op(title or name, lambda _, x: getattr(x, name)(*arguments), on or X, **flags)


def functional(name: str, *operands: Any, title: str = "", **keywords: Any) -> None:
    def call(fw: Any, *given: Any) -> Any:
        return getattr(fw.nn.functional, name)(*given, **keywords)

    op(title or name, call, *operands)


def factory(name: str, call: Callable[..., Any], random: bool = False) -> None:
    op(name, call, lambda d: (d.rows, d.columns), backward=False, transposed=False, random=random)


def typed(dtype: str) -> Callable[[Data], Any]:
    if "int" in dtype:
        return lambda d: d.integers(100, dtype=dtype)
    return lambda d: d.normal(dtype=dtype)


def _row(data: Data) -> Any:
    return data.normal(data.columns)


def _short(data: Data) -> Any:
    return data.normal(data.rows * data.columns // 10, 10)


def _flat(data: Data) -> Any:
    return data.normal(data.rows * data.columns)


def _labels(data: Data) -> Any:
    return data.integers(data.columns, data.rows)


def _picks(data: Data) -> Any:
    return data.integers(data.rows, data.rows)


def _places(data: Data) -> Any:
    return data.integers(data.rows)


X, POSITIVE, MASK, IMAGE = Data.normal, Data.positive, Data.mask, Data.image
LANES: list[tuple[str, int, Any]] = [("rows", 1, X), ("columns", 0, X), ("short rows", 1, _short)]
FORWARD: dict[str, Any] = {"backward": False}
NOISY: dict[str, Any] = {"backward": False, "random": True}
ROUGH: dict[str, Any] = {"tolerance": 5e-2}


def _pointwise() -> None:
    for name in ["abs", "cos", "exp", "floor", "relu", "sigmoid", "sin", "tanh"]:
        method(name)
    for name in ["atan", "sinh", "asinh"]:
        method(name, transposed=False)
    op("atan2", lambda _, x, y: x.atan2(y), X, X, transposed=False)
    op("remainder", lambda _, x: x % 0.25, transposed=False)
    for name in ["log", "log2", "sqrt", "rsqrt"]:
        method(name, on=POSITIVE)
    for name in ["elu", "gelu", "leaky_relu", "silu"]:
        functional(name)
    method("clamp", -0.5, 0.5)
    for exponent in [2, 3, 0.5, 1.7]:
        method("pow", exponent, on=POSITIVE, title=f"pow({exponent})")
    op("pow(tensor)", lambda _, x, y: x**y, POSITIVE, X)
    op("pow(base)", lambda _, x: 10**x)
    op("add", lambda _, x, y: x + y, X, X)
    op("add(row)", lambda _, x, y: x + y, X, _row)
    op("add(column)", lambda _, x, y: x + y, X, lambda d: d.normal(d.rows, 1))
    op("add(short row)", lambda _, x, y: x + y, _short, lambda d: d.normal(10))
    op("mul", lambda _, x, y: x * y, X, X)
    op("mul(number)", lambda _, x: x * 3)
    op("div", lambda _, x, y: x / y, X, POSITIVE)
    op("eq", lambda _, x, y: x == y, X, X, **FORWARD)
    OPS["equal"] = Op(_equal, backward=False)
    op("where", lambda fw, x, y, m: fw.where(m, x, y), X, X, MASK)
    op("masked_fill", lambda _, x, m: x.masked_fill(m, 2), X, MASK)
    op("add_", lambda _, x, y: x.add_(y).sub_(y), X, X, **FORWARD)
    op("addcmul_", lambda _, x, y: x.addcmul_(y, y, value=1e-9), X, X, **FORWARD)
    op("masked_fill_", lambda _, x, m: x.masked_fill_(m, 2), X, MASK, **FORWARD)
    method("clamp_", -1, 1, **FORWARD)
    method("fill_", 2, **FORWARD)
    op("copy_", lambda _, x, y: x.copy_(y), X, X, **FORWARD)
    for name in ["bool", "int", "long", "half", "bfloat16", "double"]:
        method(name, **FORWARD)
    for dtype in ["float16", "bfloat16", "float64", "uint8", "int32", "int64"]:
        flags = {"backward": False, "transposed": False, **ROUGH}
        op(f"add[{dtype}]", lambda _, x, y: x + y, typed(dtype), typed(dtype), **flags)
        op(f"mul_add[{dtype}]", lambda _, x, y: x * y + 1, typed(dtype), typed(dtype), **flags)
        op(f"less[{dtype}]", lambda _, x: x < 1, typed(dtype), **flags)
        method("float", on=typed(dtype), title=f"float[{dtype}]", **flags)
        method("sum", on=typed(dtype), title=f"sum[{dtype}]", **flags)
        method("max", on=typed(dtype), title=f"max[{dtype}]", **flags)
        if "float" in dtype:
            for name in ["exp", "tanh", "sin"]:
                method(name, on=typed(dtype), title=f"{name}[{dtype}]", **flags)
    op("floor_divide[int64]", lambda _, x: x // 7, typed("int64"), **FORWARD)
    op("remainder[int64]", lambda _, x: x % 7, typed("int64"), **FORWARD)
    op("and[bool]", lambda _, x, y: x & ~y, MASK, MASK, **FORWARD)


def _equal(data: Data) -> Call:
    x = data.normal()
    return lambda a, b: data.fw.tensor(a.equal(b)), [x, (x * 2).contiguous() / 2]


def _along(name: str, dim: int) -> Callable[..., Any]:
    return lambda _, x: getattr(x, name)(dim=dim)


def _reductions() -> None:
    for name in ["sum", "mean", "max", "norm", "var", "std", "argmax"]:
        flags: dict[str, Any] = FORWARD if name == "argmax" else {}
        method(name, **flags)
        for title, dim, on in LANES:
            if name not in ("mean", "std"):
                op(f"{name}({title})", _along(name, dim), on, **flags)
    op("mean(channels)", lambda _, x: x.mean((0, 2, 3)), IMAGE)
    for name in ["any", "all", "sum"]:
        method(name, on=MASK, title=f"{name}[bool]", **FORWARD)
        method(name, 1, on=MASK, title=f"{name}(rows)[bool]", **FORWARD)
    for name in ["cumsum", "softmax", "log_softmax"]:
        for title, dim, on in LANES:
            method(name, dim, on=on, title=f"{name}({title})")
    method("cumsum", 0, on=_flat, title="cumsum(flat)", transposed=False)
    method("cumsum", 1, on=MASK, title="cumsum[bool]", **FORWARD)
    op("cumprod", lambda _, x: x.cumprod(1), lambda d: d.normal() / 64 + 1)
    op("cummax", lambda _, x: x.cummax(1), **FORWARD)
    op("median(rows)", lambda _, x: x.median(1).values, **FORWARD)
    op("bincount", lambda _, x: x.flatten().bincount(), _places, transposed=False, **FORWARD)
    op("sort(columns)", lambda _, x: x.sort(dim=0, stable=True), transposed=False, **FORWARD)
    op("topk(columns)", lambda _, x: x.topk(5, 0).values, transposed=False, **FORWARD)
    op("sort(rows)", lambda _, x: x.sort(stable=True))
    op("sort(short rows)", lambda _, x: x.sort(stable=True), _short, **FORWARD)
    op("sort(flat)", lambda _, x: x[::4].sort(stable=True), _flat, transposed=False, **FORWARD)
    for k in [1, 5, 30]:
        op(f"topk({k})", lambda _, x, k=k: x.topk(k).values)
    op("topk(short rows)", lambda _, x: x.topk(2).values, _short, **FORWARD)
    op("topk(flat)", lambda _, x: x.topk(50).values, _flat, transposed=False, **FORWARD)
    op("unique", lambda _, x: x[::4].unique(), _places, transposed=False, **FORWARD)
    op(
        "unique(dim)",
        lambda _, x: x.unique(dim=0),
        lambda d: d.integers(9, d.rows * 8, 4),
        **FORWARD,
    )


def _movement() -> None:
    method("clone")
    op("transpose", lambda _, x: x.T.contiguous(), transposed=False)
    op(
        "permute(channels)",
        lambda _, x: x.permute(0, 2, 3, 1).contiguous(),
        IMAGE,
        transposed=False,
    )
    op("permute(heads)", lambda _, x: x.transpose(1, 2).contiguous(), IMAGE)
    op("permute(rgb)", lambda _, x: x.permute(2, 0, 1).contiguous(), _rgb, transposed=False)
    for dim in [0, 1]:
        op(f"cat({dim})", lambda fw, x, y, d=dim: fw.cat([x, y], d), X, X)
        op(f"flip({dim})", lambda _, x, d=dim: x.flip(d))
        op(f"roll({dim})", lambda _, x, d=dim: x.roll(3, d))
        op(f"index_add({dim})", _index_add(dim), X, _picks, X)
        op(f"repeat_interleave({dim})", lambda _, x, d=dim: x.repeat_interleave(2, d))
        op(f"gather({dim})", lambda _, x, i, d=dim: x.gather(d, i), X, _places)
        op(f"index_select({dim})", lambda _, x, i, d=dim: x.index_select(d, i), X, _picks)
        op(f"scatter_add({dim})", lambda _, x, i, y, d=dim: x.scatter_add(d, i, y), X, _places, X)
    for dim in [0, -1]:
        op(f"stack({dim})", lambda fw, x, y, d=dim: fw.stack([x, y], d), X, X)
    op("stack(unbind)", lambda fw, x: fw.stack(x.unbind(0)))
    op("chunk", lambda _, x: x.chunk(2, 1)[0] * 2)
    op("strided slice", lambda _, x: x[:, ::2] * 2)
    method("repeat", 2, 2)
    method("tril")
    method("triu")
    op("scatter_", lambda _, x, i: x.scatter_(1, i, 1.0), X, _places, **FORWARD)
    op("index(rows)", lambda _, x, i: x[i], X, _picks)
    op("index(columns)", lambda _, x, i: x[:, i], X, _picks)
    op("index(pairs)", lambda _, x, i, j: x[i, j], X, _places, _places)
    op("index(mask)", lambda _, x, m: x[m], X, MASK)
    op("index_put(rows)", lambda _, x, i, y: x.index_put_((i,), y), X, _picks, _row, **FORWARD)
    op("index_put(mask)", lambda fw, x, m: x.index_put_((m,), fw.ones(())), X, MASK, **FORWARD)
    method("nonzero", on=MASK, **FORWARD)
    op("embedding", lambda fw, w, i: fw.nn.functional.embedding(i, w), X, _picks)
    op("embedding(narrow)", _narrow_embedding, lambda d: d.normal(d.rows, 16), _places)
    op("embedding_bag", _bags, lambda d: d.normal(d.rows, 64), _places, transposed=False)
    op("scatter_add(edges)", _messages, lambda d: d.normal(d.rows * 16, 16), _picks)
    op("one_hot", lambda fw, i: fw.nn.functional.one_hot(i, 1024), _labels, **FORWARD)
    for mode in ["constant", "reflect", "replicate"]:
        functional("pad", IMAGE, title=f"pad({mode})", pad=(1, 1, 1, 1), mode=mode)
    functional("pad", IMAGE, title="pad(crop)", pad=(2, -2, 2, -2))
    op("fold", _fold, lambda d: d.normal(2, d.pick(9, 288), 24 * 24))


def _index_add(dim: int) -> Callable[..., Any]:
    return lambda _, x, index, y: x.index_add(dim, index, y.narrow(dim, 0, len(index)))


def _bags(fw: Any, weight: Any, places: Any) -> Any:
    return fw.nn.functional.embedding_bag(places[:, :20], weight)


def _messages(fw: Any, values: Any, nodes: Any) -> Any:
    """As a graph network sums along its edges: the index is one column, expanded."""
    index = nodes.repeat(16)[:, None].expand_as(values)
    return fw.zeros(len(nodes), 16).scatter_add(0, index, values)


def _fold(fw: Any, patches: Any) -> Any:
    return fw.nn.functional.fold(patches, 24, 3, padding=1)


def _rgb(data: Data) -> Any:
    return data.normal(data.rows // 2, data.columns // 2, 3)


def _narrow_embedding(fw: Any, weight: Any, places: Any) -> Any:
    return fw.nn.functional.embedding(places[:, ::16], weight)


def _creation() -> None:
    for name in ["zeros", "ones"]:
        factory(name, lambda fw, shape, n=name: getattr(fw, n)(shape))
    factory("eye", lambda fw, shape: fw.eye(*shape))
    factory("arange", lambda fw, shape: fw.arange(shape[0] * shape[1]))
    factory("linspace", lambda fw, shape: fw.linspace(0, 1, shape[0] * shape[1]))
    for name in ["rand", "randn"]:
        factory(name, lambda fw, shape, n=name: getattr(fw, n)(shape), True)
    factory("randint", lambda fw, shape: fw.randint(1000, shape), True)
    factory("randperm", lambda fw, shape: fw.randperm(shape[0] * shape[1] // 4), True)
    method("normal_", **NOISY)
    method("uniform_", **NOISY)
    method("multinomial", 1, on=POSITIVE, **NOISY)
    method("multinomial", 8, on=POSITIVE, title="multinomial(8)", **NOISY)
    method("multinomial", 100, True, on=POSITIVE, title="multinomial(replacement)", **NOISY)
    op("dropout", lambda fw, x: fw.nn.functional.dropout(x, 0.1), random=True)


def _convolution(title: str, outputs: int, size: int, **keywords: int) -> None:
    def weight(data: Data) -> Any:
        return data.normal(outputs, 32 // keywords.get("groups", 1), size, size)

    functional("conv2d", IMAGE, weight, title=f"conv2d({title})", padding=size // 2, **keywords)


def _layers() -> None:
    def square(dtype: str) -> Callable[[Data], Any]:
        return lambda d: d.normal(*d.pick((32, 32), (384, 384)), dtype=dtype)

    def batch(data: Data) -> Any:
        return data.normal(*data.pick((4, 8, 8), (64, 64, 64)))

    def volume(data: Data) -> Any:
        return data.normal(2, 4, *data.pick((4, 4, 4), (16, 24, 24)))

    def grid(data: Data) -> Any:
        return data.normal(*data.pick((2, 8, 8, 2), (16, 20, 20, 2))) / 2

    def heads(data: Data) -> Any:
        return data.normal(*data.pick((2, 2, 8, 16), (4, 4, 128, 64)))

    for dtype in ["float32", "float64", "bfloat16"]:
        flags = ROUGH if dtype == "bfloat16" else {}
        op(f"matmul[{dtype}]", lambda _, x, y: x @ y, square(dtype), square(dtype), **flags)
    op("matmul(vector)", lambda _, x, y: x @ y, X, _row)
    op("bmm", lambda fw, x, y: fw.bmm(x, y), batch, batch)
    op("einsum", lambda fw, x, y: fw.einsum("bik,bjk->bij", x, y), batch, batch)
    functional("linear", X, lambda d: d.normal(64, d.columns), lambda d: d.normal(64))
    functional("scaled_dot_product_attention", heads, heads, heads, is_causal=True)
    _convolution("3x3", 32, 3)
    _convolution("1x1", 64, 1)
    _convolution("strided", 32, 3, stride=2)
    _convolution("grouped", 32, 3, groups=4)
    _convolution("depthwise", 32, 3, groups=32)
    functional("conv_transpose2d", IMAGE, lambda d: d.normal(32, 8, 4, 4), stride=2, padding=1)
    functional("conv1d", lambda d: d.normal(8, 32, d.columns), lambda d: d.normal(32, 32, 3))
    functional("conv3d", volume, lambda d: d.normal(8, 4, 3, 3, 3), padding=1)
    functional("max_pool3d", volume, kernel_size=2)
    functional("grid_sample", IMAGE, grid, align_corners=False)
    functional("max_pool2d", IMAGE, kernel_size=3, stride=2, padding=1)
    functional("avg_pool2d", IMAGE, kernel_size=2)
    functional("adaptive_avg_pool2d", IMAGE, output_size=1)
    for mode in ["nearest", "bilinear"]:
        functional("interpolate", IMAGE, title=f"interpolate({mode})", scale_factor=2, mode=mode)
    functional("batch_norm", IMAGE, running_mean=None, running_var=None, training=True)
    functional("group_norm", IMAGE, num_groups=4)
    functional("instance_norm", IMAGE)
    functional("normalize")
    op(
        "layer_norm",
        lambda fw, x, w, b: fw.nn.functional.layer_norm(x, w.shape, w, b),
        X,
        _row,
        _row,
    )
    functional("cross_entropy", X, _labels)
    functional("nll_loss", X, _labels)
    functional("mse_loss", X, X)


for _add in [_pointwise, _reductions, _movement, _creation, _layers]:
    _add()
