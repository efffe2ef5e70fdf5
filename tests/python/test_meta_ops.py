"""`reindex` and `reindex_reduce`, against loops and an independent evaluator of C."""

import math
import random
import re

import numpy as np
import pytest

import surefoot as sf
from harness import check_gradients, engine, read, room_for


class Undefined(Exception):
    """C gives the expression no value."""


def wrap(n):
    return (n + 2**63) % 2**64 - 2**63


def quotient(a, b):
    if b == 0:
        raise Undefined
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Each operator's precedence and meaning.
BINARY = {
    "*": (10, lambda a, b: a * b),
    "/": (10, quotient),
    "%": (10, lambda a, b: a - quotient(a, b) * b),
    "+": (9, lambda a, b: a + b),
    "-": (9, lambda a, b: a - b),
    "<<": (8, lambda a, b: a << b if 0 <= b < 64 else 0),
    ">>": (8, lambda a, b: a >> (b if 0 <= b < 64 else 63)),
    "<": (7, lambda a, b: a < b),
    "<=": (7, lambda a, b: a <= b),
    ">": (7, lambda a, b: a > b),
    ">=": (7, lambda a, b: a >= b),
    "==": (6, lambda a, b: a == b),
    "!=": (6, lambda a, b: a != b),
    "&": (5, lambda a, b: a & b),
    "^": (4, lambda a, b: a ^ b),
    "|": (3, lambda a, b: a | b),
    "&&": (2, None),
    "||": (1, None),
}
UNARY = {"-": lambda a: -a, "+": lambda a: a, "!": lambda a: not a, "~": lambda a: ~a}
EXTRAS = [np.array([[2, -1, 0], [5, 1, 3]], np.int32), np.array([True, False, True, True])]


def element(array, index):
    if not all(0 <= i < size for i, size in zip(index, array.shape, strict=True)):
        raise Undefined
    return array[tuple(index)].item()


def expression(rng, depth, x, y):
    """A random expression: its text with no needless brackets, its precedence, and its meaning."""

    def part(lowest=0):
        text, precedence, value = expression(rng, depth - 1 - rng.randrange(2), x, y)
        return (f"({text})" if precedence < lowest else text), value

    kind = rng.random()
    if depth <= 0:
        numbers = {"0": 0, "1": 1, "2": 2, "3": 3, "010": 8, "0xB": 11, "true": 1}
        numbers |= {str(2**63 - 1): 2**63 - 1, "xshape0": x[0], "yshape1": y[1]}
        numbers |= {"ystride0": math.prod(y[1:]), "extras0shape1": 3}
        dim, name = rng.randrange(len(y)), rng.choice(list(numbers))
        if kind < 0.6:
            return f"i{dim}", 12, lambda i: i[dim]
        return name, 12, lambda i: numbers[name]
    if kind < 0.1:
        sign, (a, f) = rng.choice(list(UNARY)), part(11)
        return sign + a, 11, lambda i: wrap(int(UNARY[sign](f(i))))
    if kind < 0.18:
        (c, h), (a, f), (b, g) = part(1), part(), part()
        return f"{c} ? {a} : {b}", 0, lambda i: f(i) if h(i) else g(i)
    if kind < 0.28:
        number = rng.randrange(len(EXTRAS))
        texts, values = zip(*(part() for _ in EXTRAS[number].shape), strict=True)
        text = f"@e{number}({', '.join(texts)})"
        return text, 12, lambda i: int(element(EXTRAS[number], [f(i) for f in values]))
    if kind < 0.34:
        (a, f), (b, g) = part(), part()
        return rng.choice(
            [
                (f"std::min({a},{b})", 12, lambda i: min(f(i), g(i))),
                (f"max( {a}, {b} )", 12, lambda i: max(f(i), g(i))),
                (f"::abs({a})", 12, lambda i: wrap(abs(f(i)))),
            ]
        )
    name = rng.choice([*BINARY, *"++--**/%"])
    precedence, apply = BINARY[name]
    (a, f), (b, g) = part(precedence), part(precedence + 1)
    text = rng.choice(["", " "]).join([a, name, b])
    if name in ("&&", "||"):
        return text, precedence, lambda i: int(bool(g(i) if bool(f(i)) == (name == "&&") else f(i)))
    return text, precedence, lambda i: wrap(int(apply(f(i), g(i))))


def destinations(x, y, indexes, conditions):
    """Each point of `y` that is sent to an element of `x`, and that element."""
    for point in np.ndindex(*y):
        try:
            index = tuple(f(point) for f in indexes)
            if not any(f(point) for f in conditions):
                element(np.empty(x), index)
                yield point, index
        except Undefined:
            continue


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_mean_what_they_do_in_c(seed):
    rng, y = random.Random(seed), (3, 4, 2)
    table, extras = sf.arange(-100, 101), [sf.tensor(extra) for extra in EXTRAS]
    for _ in range(250):
        text, _, value = expression(rng, rng.randrange(1, 7), (201,), y)
        # Brings every value into the table, so that no mistake hides behind an overflow.
        index = lambda i, value=value: value(i) - quotient(value(i), 101) * 101 + 100  # noqa: E731
        expected = np.full(y, 999)
        for point, (place,) in destinations((201,), y, [index], []):
            expected[point] = place - 100
        found = table.reindex(y, [f"({text}) % 101 + 100"], 999, extras=extras)
        assert found.tolist() == expected.tolist(), text


COMBINE = {
    "add": (0, np.add),
    "multiply": (1, np.multiply),
    "maximum": (-np.inf, np.maximum),
    "minimum": (np.inf, np.minimum),
}


@pytest.mark.parametrize("seed", range(4))
def test_random_maps_move_elements_as_the_loops_do(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    extras = [sf.tensor(extra) for extra in EXTRAS]
    for _ in range(100):
        x = tuple(rng.choice([0, 1, 2, 3, 5, 5, 8, 8]) for _ in range(2))
        y = tuple(rng.choice([0, 1, 2, 3, 3, 4, 4, 6]) for _ in range(3))
        parts = [expression(rng, rng.randrange(3), x, y) for _ in range(rng.choice([2, 2, 3]))]
        texts, _, values = zip(*parts, strict=True)
        source, terms = (numbers.integers(-2, 3, shape[::-1]).T.astype(float) for shape in (x, y))
        op = rng.choice(list(COMBINE))
        gathered, combined = np.full(y, 7.0), np.full(x, COMBINE[op][0], float)
        for point, index in destinations(x, y, values[:2], values[2:]):
            gathered[point] = source[index]
            combined[index] = COMBINE[op][1](combined[index], terms[point])
        found = sf.reindex(sf.from_numpy(source), y, texts[:2], 7, texts[2:], extras)
        np.testing.assert_array_equal(read(found), gathered, str(texts), strict=True)
        found = sf.reindex_reduce(sf.from_numpy(terms), op, x, texts[:2], texts[2:], extras)
        np.testing.assert_array_equal(read(found), combined, f"{op} {texts}", strict=True)


def test_any_text_is_evaluated_or_refused_with_a_caret():
    rng, x = random.Random(0), sf.arange(4.0)
    pieces = [*BINARY, *'()()?:,!~@.;"\\{\n\0é ', "i0", "i7", "1", "09", "0x", "@e0", "min", "::"]
    pieces += ["xshape", "extras", "9" * 20, "std::", "i0", "2", "@e0(i0)", "e"]
    refusals = []
    for _ in range(10000):
        text = "".join(rng.choices(pieces, k=rng.randrange(6)))
        try:
            assert set(x.reindex([3], [text], extras=[x.long()]).tolist()) <= {0, 1, 2, 3}
        except ValueError as error:
            refusals.append(str(error))
    form = re.compile(r"reindex: indexes\[0\] must .*:\n    .*\n +\^")
    assert [message for message in refusals if not form.fullmatch(message)] == []
    assert 5000 < len(refusals) < 9900


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("i0*1--1+0", [11, 12, 13, -1]),
        ("(i0 - 2) / 2", [-1, 10, 10, 10]),
        ("(i0 - 3) % 2 + 1", [10, 11, 10, 11]),
        ("3 / i0", [-1, 13, 11, 11]),
        ("i0 ? 3 / i0 : 0", [10, 13, 11, 11]),
        ("i0 % 0", [-1, -1, -1, -1]),
        ("@e0(i0 - 1)", [-1, 13, -1, -1]),
        ("i0 > 0 && @e0(i0 - 1) > 0", [10, 11, 11, -1]),
        ("(-9223372036854775807 - 1) / (i0 - 1)", [-1, -1, -1, -1]),
        ("i0 * 4611686018427387904", [10, -1, -1, -1]),
        ("+".join(["i0/2"] + ["0"] * 2000), [10, 10, 11, 11]),
        ("^".join(["i0"] * 1001), [10, 11, 12, 13]),
        ("(" * 64 + "i0" + ")" * 64, [10, 11, 12, 13]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_edges(index, expected):
    extras = [sf.tensor([3, 2**40])]
    assert sf.arange(10, 14).reindex([4], [index], -1, extras=extras).tolist() == expected


@pytest.mark.parametrize(
    ("index", "column", "allowed"),
    [
        ("", 0, "have a number, a name or '(' here"),
        ("i0 + * 2", 5, "have a number, a name or '(' here"),
        ("(i0", 3, "have ')' here"),
        ("i0 ? 1", 6, "have ':' here"),
        ("i0; abort()", 2, "have an operator here"),
        ("i0 // 2", 3, "divide with '/'"),
        ("i0 * 1.5", 5, "hold integers only"),
        ("08", 0, "have a C integer here"),
        ("9223372036854775808", 0, "hold numbers below 2**63"),
        ("1 + width", 4, "use names like i0"),
        ("1 + i1", 4, "use only the 1 coordinates of shape (3,)"),
        ("xshape1", 0, "name one of the 1 dimensions of shape (4,)"),
        ("@e1(0)", 0, "use only the 1 extras that were given"),
        ("@e0(0, 0)", 0, "give one index for each dimension of this extra, of shape (2,)"),
        ("min(i0)", 0, "give min two arguments"),
    ],
)
def test_a_mistake_gets_a_caret(index, column, allowed):
    with pytest.raises(ValueError, match=re.escape(f"reindex: indexes[0] must {allowed}")) as error:
        sf.ones(4).reindex([3], [index], extras=[sf.tensor([0, 1])])
    assert str(error.value).split("\n")[1:] == [f"    {index}", " " * (4 + column) + "^"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: x.reindex([2], ["(" * 65 + "0" + ")" * 65]), ValueError, "nest at most 64"),
        (lambda x: x.reindex([2], ["-" * 4000 + "0"]), ValueError, "nest at most 64"),
        (lambda x: x.reindex([2], ["0?0:" * 1000 + "0"]), ValueError, "nest at most 64"),
        (lambda x: x.reindex([2], ["0+" * 10**6]), ValueError, "at most 4096 characters"),
        (lambda x: x.reindex([2], ["0"], 0, ["0"] * 65), ValueError, "at most 64 strings"),
        (lambda x: x.reindex([2], ["0"], 0, ["0", "$"]), ValueError, "overflow_conditions[1] must"),
        (lambda x: x.reindex([2], ["0", "0"]), ValueError, "each dimension of shape (4,), got 2"),
        (lambda x: x.reindex([2], "i0"), TypeError, "indexes must be a list or tuple of strings"),
        (lambda x: x.reindex([-2], ["0"]), ValueError, "shape must have no negative size"),
        (lambda x: x.reindex([2**50], ["i0 / 2"]), MemoryError, "reindex: "),
        (lambda x: x.reindex([2], ["0"], extras=[x]), TypeError, "extras[0] must have an integer"),
        (lambda x: x.byte().reindex([2], ["0"], 300), OverflowError, "overflow_value must"),
        (lambda x: x.reindex_reduce("mean", [2], ["0"]), ValueError, "op must be one of 'add'"),
        (lambda x: x.reindex_reduce("add", [2, 2], ["0"]), ValueError, "shape (2, 2), got 1"),
        (lambda x: x.cfloat().reindex_reduce("maximum", [], []), TypeError, "a real dtype"),
    ],
)
def test_bad_calls_are_refused(call, kind, message):
    x = sf.arange(4.0)
    with pytest.raises(kind, match=re.escape(message)):
        call(x)
    assert x.reindex([2], ["3 - i0"]).tolist() == [3, 2]


MAPS = [
    (["i0 - 1 + i2", "i1"], []),
    (["i0", "i1 - 1"], []),
    (["i0 / 2", "(i1 + i2) % 3"], ["i0 == i1"]),
    (["@e0(i0 % 2, i1)", "i1"], []),
]


@pytest.mark.parametrize(("indexes", "conditions"), MAPS)
@pytest.mark.parametrize("op", [None, *COMBINE])
def test_gradients_of_two_orders(op, indexes, conditions):
    rng, extras = np.random.default_rng(0), [sf.tensor(EXTRAS[0])]
    if op is None:
        source = rng.random((3, 3)) + 1j * rng.random((3, 3))
        check_gradients(lambda x: x.reindex([4, 3, 5], indexes, 2, conditions, extras), [source])
    else:
        check_gradients(
            lambda y: y.reindex_reduce(op, [3, 3], indexes, conditions, extras).clamp(-9, 9),
            [rng.random((4, 3, 2)) + 0.5],
        )


@pytest.mark.parametrize("op", COMBINE)
def test_a_dropped_element_gets_a_gradient_of_zero(op):
    y = sf.tensor([2.0, math.nan], requires_grad=True)
    y.reindex_reduce(op, [1], ["i0"]).backward()
    assert y.grad.tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [sf.bool, sf.uint8, sf.int32, sf.half, sf.bfloat16, sf.cfloat])
def test_dtypes_are_kept(dtype):
    spread = sf.tensor([1, 0]).to(dtype).reindex([2, 3], ["i0"])
    total = spread.reindex_reduce("add", [3], ["i0 + 1"])
    assert (spread.dtype, total.dtype) == (dtype, dtype)
    assert total.tolist() == sf.tensor([0, 3, 0]).to(dtype).tolist()


def test_the_result_is_a_tensor_of_its_own_and_the_extras_are_read_at_the_call():
    x, extra = sf.arange(3.0, requires_grad=True), sf.tensor([2, 2])
    y = x.reindex([2, 5000], ["@e0(i0)"], extras=[extra])
    extra.zero_()
    y.view(-1)[0] = 9
    y.sum().backward()
    assert (y[:, :2].tolist(), x.grad.tolist()) == ([[9, 2], [2, 2]], [0, 0, 9999])


def test_meta_tensors_get_shapes():
    x, extra = sf.empty(4, device="meta"), sf.empty(2, dtype=sf.int32, device="meta")
    y = x.reindex([2, 3], ["@e0(i0) + xshape0 / 2"], extras=[extra])
    assert (y.shape, y.reindex_reduce("add", [5], ["i1 % 2"]).device.type) == ((2, 3), "meta")


def convolve(x, w, padding):
    (n, c, height, width), (o, _, k, _) = x.shape, w.shape
    shape = [n, o, c, height + 2 * padding - k + 1, width + 2 * padding - k + 1, k, k]
    windows = x.reindex(shape, ["i0", "i2", f"i3-{padding}+i5", f"i4-{padding}+i6"])
    return (windows * w[:, :, None, None]).sum([2, 5, 6])


@pytest.mark.parametrize("padding", [0, 1])
def test_a_convolution_never_stores_its_windows(padding):
    sf.manual_seed(0)
    x, w = (sf.randn(shape, requires_grad=True) for shape in ([2, 8, 24, 24], [16, 8, 3, 3]))
    expected = sf.nn.functional.conv2d(x, w, padding=padding)
    grad = sf.randn_like(expected)
    before = sf.memory.stats()["allocated_bytes"]
    # The windows would take 5 MB, which the limit must allow though they are never written.
    with engine(fusion=True), room_for(6 << 20):
        ballast = sf.empty(9 << 19, dtype=sf.uint8).numpy()
        assert sf.memory.stats()["allocated_bytes"] - before >= ballast.size
        found = convolve(x, w, padding)
        grads = [read(each) for each in sf.autograd.grad(found, [x, w], grad)]
    np.testing.assert_allclose(read(found), read(expected), atol=1e-4)
    for ours, theirs in zip(grads, sf.autograd.grad(expected, [x, w], grad), strict=True):
        np.testing.assert_allclose(ours, read(theirs), atol=1e-3)
