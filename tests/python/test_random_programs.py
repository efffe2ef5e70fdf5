"""Random programs against NumPy, and against themselves under each setting of the engine.

A program is written line by line while it runs, with fusion off and beside a NumPy model that
checks each line. Its text is then replayed with nothing watching, so that work piles up and is
fused. A failure prints that text.
"""

import contextlib
import math
import random

import numpy as np
from hypothesis import given, note
from hypothesis import strategies as st

import surefoot as sf
from harness import engine, examples, read, room_for

# Results of more than 4096 elements are deferred, and those of more than 16384 use threads.
SHAPES = [
    (131, 131),
    (105, 165),
    (7, 15, 165),
    (3, 5, 7, 165),
    (17325,),
    (211, 173),
    (67, 67),
    (9,),
]
LARGEST = 120_000
DTYPES = ["float32"] * 5 + ["float64", "float16", "int64", "int32", "uint8", "bool", "complex64"]
SETTINGS = [(True, 1), (True, 3), (False, 3)]
KINDS = "buifc"


def data(seed, shape, dtype):
    rng = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    if kind in "bui":
        return rng.integers(-9 if kind == "i" else 0, 2 if kind == "b" else 10, shape).astype(dtype)
    values = 4 * rng.random(shape) - 2
    return np.asarray(values + 1j * rng.random(shape) if kind == "c" else values).astype(dtype)


def places(seed, size, count, repeat):
    rng = np.random.default_rng(seed)
    return rng.choice(size, count, replace=repeat) - size * rng.integers(0, 2, count)


def mask(seed, shape):
    return data(seed, shape, "uint8") > 1


def promote(a, b):
    """PyTorch's rule, which differs from NumPy's in that integers never widen a float."""
    inexact = [dtype for dtype in (a, b) if dtype.kind in "fc"]
    return inexact[0] if len(inexact) == 1 else np.promote_types(a, b)


def binary(function, a, b):
    """Halves are computed as float32, and rounded once."""
    dtype = promote(a.dtype, b.dtype) if isinstance(b, np.ndarray) else a.dtype
    wide = np.dtype("float32") if dtype == "float16" else dtype
    result = function(a.astype(wide), np.asarray(b).astype(wide))
    return np.asarray(result if result.dtype == bool else result.astype(dtype))


def convert(array, dtype):
    """A copy. As in PyTorch, the way to a half is through float32, which rounds twice."""
    return (array.astype("float32") if dtype == "float16" else array).astype(dtype)


def broadcasts(shape, target):
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(a in (1, b) for a, b in pairs)


def namespace(make):
    def tensor(seed, shape, dtype):
        return sf.tensor(data(seed, shape, dtype))

    scope = {"sf": sf, "np": np, "read": read, "seen": [], "make": make or tensor}
    scope["places"] = lambda *spec: sf.tensor(places(*spec))
    scope["mask"] = lambda *spec: sf.tensor(mask(*spec))
    return scope


def replay(lines, make=None):
    scope = namespace(make)
    exec("\n".join(lines), scope)
    return scope


class Program:
    """Each method named in `STEPS` adds a line or a few. Tensors are called `t0`, `t1`, ..."""

    dtypes = DTYPES
    scatters_twice = True
    STEPS = (
        *["view", "unary", "combine", "write"] * 4,
        *["update", "drop", "rebind"] * 3,
        *["clone", "reduce", "gather", "scatter", "tangle", "rows", "pad"] * 2,
        *["fresh", "cast", "choose", "expose", "look", "join", "reinterpret", "chain", "product"],
    )

    def __init__(self, seeds):
        self.lines, self.names, self.count = [], [], 0
        self.ours = namespace(None)
        self.model = {"np": np, "make": data, "places": places, "mask": mask}
        self.model |= {"binary": binary, "convert": convert}
        try:
            with engine(fusion=False, threads=1), np.errstate(all="ignore"):
                for seed in seeds:
                    self.rng = random.Random(seed)
                    getattr(self, self.rng.choice(self.STEPS) if self.names else "fresh")()
        finally:
            note("\n".join(self.lines))
        for name in self.names:
            self.check(name)

    def run(self, ours, theirs=None):
        self.lines.append(ours)
        exec(ours, self.ours)
        exec(ours if theirs is None else theirs, self.model)

    def check(self, name, error=None):
        got, expected = read(self.ours[name]), self.model[name]
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), name
        wrong = (got != expected) & ~((got != got) & (expected != expected))
        if error is not None:
            wrong &= np.isfinite(error) & ~(np.abs(got - expected) <= error)
        assert not wrong.any(), f"{name} holds {got[wrong][:5]}, not {expected[wrong][:5]}"
        return got

    def define(self, ours, theirs=None, view=False, error=None):
        """`error` bounds the rounding of an op that need not round as NumPy does."""
        name = f"t{self.count}"
        self.count += 1
        self.names.append(name)
        self.run(f"{name} = {ours}", f"{name} = np.asarray({theirs or ours})")
        got = self.check(name, error)
        if not view:
            # With the same strides, `reshape` copies in both or in neither.
            strides = [step * got.itemsize for step in self.ours[name].stride()]
            memory = np.empty(got.size, got.dtype)
            self.model[name] = np.ndarray(got.shape, got.dtype, memory, strides=strides)
            self.model[name][...] = got
        return name

    def change(self, name, ours, theirs=None):
        self.run(ours, theirs)
        self.model[name][...] = self.check(name)

    def pick(self, wanted=lambda array: True):
        """A tensor that is `wanted`; most often a recent and large one."""
        while not (fitting := [name for name in self.names if wanted(self.model[name])]):
            self.fresh()
        sizes = [self.model[name].size for name in fitting]
        weights = [(i + 1) * (5 if size > 4096 else 1) for i, size in enumerate(sizes)]
        name = self.rng.choices(fitting, weights)[0]
        return name, self.model[name]

    def pick_target(self, kinds=KINDS):
        return self.pick(lambda a: a.flags.writeable and a.ndim > 0 and a.dtype.kind in kinds)

    def seed(self):
        return self.rng.randrange(1000)

    def subscript(self, shape):
        def entry(size):
            start, roll = self.rng.randrange(min(size, 4)), self.rng.random()
            if roll < 0.1 and len(shape) > 1:
                return str(self.rng.randrange(-size, size))
            stop = max(size - self.rng.randrange(3), start + 1)
            return ":" if roll < 0.45 else f"{start}:{stop}:{self.rng.choice([1, 1, 1, 2, 3])}"

        return ", ".join([*map(entry, shape), "..."])

    def partner(self, shape, kinds=KINDS):
        """An expression that broadcasts to `shape`; often a shifted window on a live tensor."""
        size = math.prod(shape)
        usable = [name for name in self.names if self.model[name].dtype.kind in kinds]
        options = [
            n for n in usable if self.model[n].ndim and broadcasts(self.model[n].shape, shape)
        ]
        for name in usable:
            array = self.model[name]
            if array.ndim == 2 and array.T.shape == shape:
                options.append(f"{name}.T")
            if array.size >= size and shape:
                start = self.rng.randint(0, min(array.size - size, 200))
                options.append(f"{name}.reshape(-1)[{start}:{start + size}].reshape({shape})")
        if options and self.rng.random() < 0.85:
            return self.rng.choice(options)
        dtype = self.rng.choice([d for d in self.dtypes if np.dtype(d).kind in kinds])
        thin = tuple(self.rng.choice([1, n]) for n in shape)
        return f"make({self.seed()}, {thin}, '{dtype}')"

    def operand(self, array, kinds):
        if array.ndim == 0 or self.rng.random() < 0.3:
            return repr(self.rng.choice([2, 3] if array.dtype.kind in "ui" else [0.3, -1.5, 2]))
        return self.partner(array.shape, kinds)

    def fresh(self):
        shape, dtype = self.rng.choice(SHAPES), self.rng.choice(self.dtypes)
        roll = self.rng.random()
        if roll < 0.2:
            self.define(f"sf.ones({shape}, dtype=sf.{dtype})", f"np.ones({shape}, '{dtype}')")
        elif roll < 0.3:
            counted = f"arange({math.prod(shape)}).reshape({shape})"
            self.define(f"sf.{counted}", f"np.{counted}")
        else:
            self.define(f"make({self.seed()}, {shape}, '{dtype}')")

    def view(self):
        t, a = self.pick(lambda a: a.ndim > 0)
        order = tuple(self.rng.sample(range(a.ndim), a.ndim))
        factor = self.rng.choice([n for n in (1, 3, 5, 7, 11, 67, 131) if a.size % n == 0])
        sliced = f"{t}[{self.subscript(a.shape)}]"
        options = [
            (sliced, None),
            (sliced, None),
            (f"{t}.permute({order})", f"{t}.transpose({order})"),
            (f"{t}.reshape({factor}, -1)", None),
            (f"{t}.reshape(-1, {factor}).T", None),
            (f"{t}.split({len(a) // 2 + 1})[0]", f"{t}[:{len(a) // 2 + 1}]"),
        ]
        if 2 * a.size <= LARGEST:
            wide = (2, *a.shape)
            options.append((f"{t}.expand({wide})", f"np.broadcast_to({t}, {wide})"))
        if a.ndim == 2:
            square = f"{t}[:{min(a.shape)}, :{min(a.shape)}]"
            options.append((f"{t}.diagonal()", f"np.einsum('ii->i', {square})"))
        if a.dtype.kind == "c":
            options += [(f"{t}.real", None), (f"{t}.imag", None)] * 2
        self.define(*self.rng.choice(options), view=True)

    def reinterpret(self):
        t, a = self.pick(lambda a: a.dtype in ("float32", "int64") and a.ndim > 0)
        other = "int32" if a.dtype == "float32" else "float64"
        # NumPy may give a NaN other bits, and what follows must not depend on them.
        if np.isfinite(a).all():
            self.define(f"{t}.view(sf.{other}).clone()", f"{t}.view('{other}')")

    def clone(self):
        t, _ = self.pick()
        self.define(f"{t}.clone()", f"{t}.copy()")

    def cast(self):
        t, a = self.pick(lambda a: a.dtype.kind != "c")
        dtype = self.rng.choice(self.dtypes)
        in_range = a.dtype.kind != "f" or (dtype != "uint8" and (np.abs(a) < 1e4).all())
        if np.dtype(dtype).kind not in "ui" or in_range:
            self.define(f"{t}.to(sf.{dtype}, copy=True)", f"convert({t}, '{dtype}')")

    def unary(self):
        t, a = self.pick(lambda a: a.dtype.kind in "if")
        exact = [(f"-{t}", None), (f"abs({t})", None), (f"{t}.clamp(-1, 1)", f"{t}.clip(-1, 1)")]
        if a.dtype.kind == "i" or self.rng.random() < 0.5:
            self.define(*self.rng.choice(exact))
            return
        name = self.rng.choice(["exp", "tanh", "sin", "sqrt", "log1p", "floor"])
        wide = getattr(np, name)(a.astype("float64"))
        error = 4 * np.spacing(np.abs(wide).astype(a.dtype))
        theirs = f"np.{name}({t}.astype('float64')).astype('{a.dtype}')"
        self.define(f"{t}.{name}()", theirs, error=error)

    def operator(self, array):
        """A method, NumPy's function for it, and the kinds of dtype that its operand may have."""
        kind = array.dtype.kind
        upto = KINDS[: KINDS.index(kind) + 1].replace("b", "")
        options = [("add", "add", upto), ("sub", "subtract", upto)]
        if kind != "c":
            options += [("mul", "multiply", "b" + upto), ("clamp_min", "maximum", upto)]
        if kind == "f":
            options.append(("div", "divide", "f"))
        if kind in "ui":
            options.append(("bitwise_xor", "bitwise_xor", upto))
        return self.rng.choice(options)

    def combine(self):
        t, a = self.pick(lambda a: a.dtype.kind != "b")
        method, function, kinds = self.operator(a)
        if a.dtype.kind != "c" and self.rng.random() < 0.1:
            method, function, kinds = "lt", "less", "uif"
        other = self.operand(a, kinds)
        self.define(f"sf.{method}({t}, {other})", f"binary(np.{function}, {t}, {other})")

    def rebind(self):
        """`x = f(x)`, after which the engine may reuse the memory of the old `x`."""
        t, _ = self.pick(lambda a: a.dtype.kind != "b")
        self.define(f"{t} + {t}")
        self.forget(t)

    def tangle(self):
        """A graph of ops of one shape, of whose inputs and intermediates only some stay alive."""
        t, a = self.pick(lambda a: a.dtype in ("float32", "float64", "int64") and a.ndim > 0)
        made = [
            self.define(f"make({self.seed()}, {a.shape}, '{a.dtype}')")
            for _ in range(self.rng.randint(1, 3))
        ]
        for _ in range(self.rng.randint(2, 5)):
            other = self.rng.choice([t, *made])
            made.append(self.define(f"{made[-1]} {self.rng.choice('+-*')} {other}"))
        for name in self.rng.sample(made[:-1], len(made) * 2 // 3):
            self.forget(name)

    def chain(self):
        """More ops than fit in one kernel."""
        t, _ = self.pick_target("if")
        self.change(t, f"for _ in range({self.rng.choice([3, 20, 70])}): {t} += 1; {t} *= -1")

    def choose(self):
        t, a = self.pick(lambda a: a.ndim > 0)
        arguments = f"({self.partner(a.shape, 'b')}, {t}, {t}[:1])"
        self.define(f"sf.where{arguments}", f"np.where{arguments}")

    def update(self):
        t, a = self.pick_target("uifc")
        method, function, kinds = self.operator(a)
        other = self.operand(a, kinds)
        ours = self.rng.choice([f"{t}.{method}_({other})", f"sf.{method}({t}, {other}, out={t})"])
        self.change(t, ours, f"{t}[...] = convert(binary(np.{function}, {t}, {other}), {t}.dtype)")

    def write(self):
        t, a = self.pick_target()
        target = f"{t}[{'...' if self.rng.random() < 0.3 else self.subscript(a.shape)}]"
        if self.rng.random() < 0.25:
            self.change(t, f"{target} = {self.rng.randrange(2)}")
            return
        kinds = KINDS[: KINDS.index(a.dtype.kind) + 1]
        source = self.partner(eval(target, self.model).shape, kinds)
        self.change(t, f"{target} = {source}", f"{target} = convert({source}, {t}.dtype)")

    def index(self, name, array, repeat=True):
        """An advanced subscript."""
        dim = self.rng.randrange(array.ndim)
        size = array.shape[dim]
        if len(array) > 20 and self.rng.random() < 0.25:
            return f"{name}[mask({self.seed()}, {array.shape[: dim + 1]})]"
        count = self.rng.choice([size, size // 2 + 1])
        return f"{name}[{':, ' * dim}places({self.seed()}, {size}, {count}, {repeat})]"

    def gather(self):
        t, a = self.pick(lambda a: a.ndim > 0)
        dim = self.rng.randrange(a.ndim)
        flipped = f"{t}.flip({dim})", f"np.flip({t}, {dim})"
        self.define(*(flipped if self.rng.random() < 0.25 else [self.index(t, a)]))

    def scatter(self):
        t, a = self.pick_target()
        target = self.index(t, a, self.scatters_twice)
        source = self.partner(eval(target, self.model).shape, a.dtype.kind)
        self.change(t, f"{target} = {source}", f"{target} = convert({source}, {t}.dtype)")

    def join(self):
        t, a = self.pick(lambda a: a.ndim > 0 and 2 * a.size <= LARGEST)
        arguments = f"([{t}, {t}[{':, ' * (a.ndim - 1)}::2]], -1)"
        self.define(f"sf.cat{arguments}", f"np.concatenate{arguments}")

    def reduce(self):
        t, a = self.pick(lambda a: a.ndim > 0 and a.dtype.kind != "c")
        dims = tuple(self.rng.sample(range(a.ndim), self.rng.randint(1, a.ndim)))
        keep, name = self.rng.random() < 0.7, self.rng.choice(["sum", "sum", "amax", "amin"])
        ours = f"{t}.{name}({dims}, {keep})"
        if name != "sum":
            self.define(ours, f"np.{name}({t}, {dims}, keepdims={keep})")
        elif a.dtype.kind != "f":
            self.define(ours, f"{t}.sum({dims}, 'int64', keepdims={keep})")
        else:
            magnitude = np.abs(a).sum(dims, "float64", keepdims=keep).astype(a.dtype)
            theirs = f"{t}.sum({dims}, 'float64', keepdims={keep}).astype('{a.dtype}')"
            self.define(ours, theirs, error=self.sum_error(magnitude))

    def rows(self):
        """A reduction of each row, a map of its result, and a map of the rows with that."""
        t, _ = self.pick(lambda a: a.ndim > 1 and a.dtype.kind in "if")
        top, less = f"{t}.amax(-1, True)", f"{t}.max(-1, keepdims=True)"
        if self.rng.random() < 0.5:
            self.define(top, less)
            top = less = self.names[-1]
        self.define(f"({t} - {top} * 2) * {t}", f"({t} - {less} * 2) * {t}")

    def pad(self):
        t, a = self.pick(lambda a: a.ndim > 0 and a.size < LARGEST // 2 and a.shape[-1] > 8)
        widths = [(0, 0)] * (a.ndim - 1) + [(self.rng.randrange(4), self.rng.randrange(4))]
        self.define(f"sf.nn.functional.pad({t}, {widths[-1]})", f"np.pad({t}, {widths})")

    @staticmethod
    def sum_error(magnitude):
        return (2 if magnitude.dtype == "float16" else 64) * np.spacing(magnitude)

    def product(self):
        t, a = self.pick(
            lambda a: a.ndim == 2 and max(a.shape) < 300 and a.dtype in ("float32", "float64")
        )
        self.define(f"{t} @ {t}.T", error=self.sum_error(np.abs(a) @ np.abs(a).T))

    def expose(self):
        t, a = self.pick_target()
        roll = self.rng.random()
        if roll < 0.4:
            where = self.subscript(a.shape)
            self.change(t, f"{t}.numpy()[{where}] = 1", f"{t}[{where}] = 1")
        elif roll < 0.7:
            self.define(f"sf.from_numpy({t}.numpy())", t, view=True)
        else:
            self.run(f"seen.append({t}.numpy())", "")

    def look(self):
        t, a = self.pick()
        part = f"{t}[{self.subscript(a.shape)}]"
        first = f"np.array({t}[{'0, ' * a.ndim}...].item())"
        self.run(f"seen.append({self.rng.choice([f'read({t})', f'read({part})', first])})", "")

    def drop(self):
        self.forget(self.rng.choice(self.names))

    def forget(self, name):
        self.check(name)
        self.names.remove(name)
        self.run(f"del {name}")


def programs(longest):
    return st.lists(st.integers(0, 2**32), min_size=longest // 3, max_size=longest, unique=True)


def assert_same_bits(got, expected, what):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), what
    same = got.tobytes() == expected.tobytes()
    assert same, f"{what} differs in {np.count_nonzero(got != expected)} numbers"


@examples(100)
@given(programs(60), st.randoms(use_true_random=True))
def test_values_match_numpy_whatever_the_engine_does(seeds, rng):
    program = Program(seeds)
    expected = program.ours
    for fusion, threads in SETTINGS:
        setting = f"with fusion={fusion} and threads={threads}"
        with engine(fusion, threads):
            scope = replay(program.lines)
            for name in rng.sample(program.names, len(program.names)):
                assert_same_bits(read(scope.pop(name)), read(expected[name]), f"{name} {setting}")
        for i, arrays in enumerate(zip(scope["seen"], expected["seen"], strict=True)):
            assert_same_bits(*arrays, f"seen[{i}] {setting}")


@examples(6)
@given(programs(60))
def test_values_do_not_depend_on_the_jit(seeds):
    with engine(jit="off"):
        program = Program(seeds)

    def check():
        scope = replay(program.lines)
        for name in program.names:
            assert_same_bits(read(scope.pop(name)), read(program.ours[name]), name)

    with engine(jit="auto"):
        sf.compile(check)()  # while its kernels are compiled
    sf.wait_for_jit()
    with engine(jit="sync"):
        check()
    assert sf.jit_status().failed == 0


@examples(30)
@given(programs(60), st.randoms(use_true_random=True))
def test_a_line_that_runs_out_of_memory_can_be_run_again(seeds, rng):
    program, scope = Program(seeds), namespace(None)
    for line in program.lines:
        if not line.startswith("for "):
            with room_for(rng.choice([1, 80_000, 200_000])), contextlib.suppress(MemoryError):
                exec(line, scope)
                continue
        exec(line, scope)
    for name in program.names:
        assert_same_bits(read(scope[name]), read(program.ours[name]), name)


class SmoothProgram(Program):
    """Only differentiable lines. An op saves only temporaries, which no later line overwrites."""

    dtypes = ("float64",)
    scatters_twice = False  # as in PyTorch, a value that is overwritten still gets a gradient
    STEPS = (
        *["view", "write", "update"] * 4,
        *["combine", "scatter"] * 2,
        *["fresh", "clone", "gather", "join", "total", "drop"],
    )

    def fresh(self):
        shape = self.rng.choice([(67, 67), (3, 23, 67), (4623,), (131, 131), (5, 5)])
        made = f"make({self.seed()}, {shape}, 'float64')"
        constant = f"sf.ones({shape}, dtype=sf.float64)", f"np.ones({shape})"
        self.define(*(constant if self.rng.random() < 0.25 else [made]))

    def combine(self):
        t, a = self.pick(lambda a: a.ndim > 0)
        other = self.partner(a.shape, "f")
        self.define(f"({t} * 0.5) * ({other} * 0.5) - {t}")

    def update(self):
        t, a = self.pick_target()
        other = self.partner(a.shape, "f")
        ours, theirs = self.rng.choice(
            [
                (f"add_({other}, alpha=0.5)", f"{t} + 0.5 * {other}"),
                (f"mul_({other} * 0.25)", f"{t} * ({other} * 0.25)"),
                (f"mul_(0.5).mul_({t})", f"np.square({t} * 0.5)"),
            ]
        )
        self.change(t, f"{t}.{ours}", f"{t}[...] = {theirs}")

    def total(self):
        t, a = self.pick(lambda a: a.ndim > 0)
        dim = self.rng.randrange(a.ndim)
        error = self.sum_error(np.abs(a).mean(dim, keepdims=True))
        self.define(f"{t}.mean({dim}, True)", f"{t}.mean({dim}, keepdims=True)", error=error)


def differentiate(program, shift):
    """The loss with each input moved by `shift` times its direction, and two derivatives in it."""
    distance = sf.tensor(shift, dtype=sf.float64, requires_grad=True)
    inputs = []

    def make(seed, shape, dtype):
        made = sf.tensor(data(seed, shape, dtype))
        if dtype != "float64":
            return made
        inputs.append(made + distance * sf.tensor(data(seed + 1, shape, dtype)))
        return inputs[-1].clone()

    scope = replay(program.lines, make)
    loss = distance**3
    for i, name in enumerate(program.names):
        loss = loss + (scope[name] * sf.tensor(data(i, scope[name].shape, "float64"))).sum()
    found = sf.autograd.grad(loss, [distance, *inputs], create_graph=True, materialize_grads=True)
    (curvature,) = sf.autograd.grad(found[0], distance)
    return [read(tensor) for tensor in (loss, found[0], curvature, *found[1:])]


@examples(60)
@given(programs(30))
def test_gradients_match_finite_differences_whatever_the_engine_does(seeds):
    program, step = SmoothProgram(seeds), 1e-5
    with engine(fusion=False, threads=1):
        expected, ahead, behind = (differentiate(program, shift) for shift in (0, step, -step))
    for order in 1, 2:
        difference = (ahead[order - 1] - behind[order - 1]) / (2 * step)
        scale = 100 + abs(expected[order - 1]) + abs(expected[order])
        assert abs(expected[order] - difference) < 1e-6 * scale, f"derivative {order}"
    for fusion, threads in SETTINGS[:2]:
        with engine(fusion, threads):
            for i, arrays in enumerate(zip(differentiate(program, 0), expected, strict=True)):
                assert_same_bits(*arrays, f"result {i} with threads={threads}")


def test_a_kept_intermediate_does_not_overwrite_an_input_before_it_is_read():
    a, b, c = (sf.tensor([value] * 5000) for value in (1.0, 3.0, 5.0))
    kept = a + 1
    result = kept * b * c
    del b, c
    assert (read(result) == 30).all()
    assert (read(kept) == 2).all()
