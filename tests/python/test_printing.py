"""How tensors print. The expected text is PyTorch's, with its name replaced."""

import pytest

import surefoot as sf

SESSION = """
>>> T(3)
tensor(3)
>>> T(0.5)
tensor(0.5000)
>>> T([True, False])
tensor([ True, False])
>>> T([[1, -20], [300, 4]])
tensor([[  1, -20],
        [300,   4]])
>>> T([1.0, -2.0])
tensor([ 1., -2.])
>>> T([0.12345, 100.0])
tensor([  0.1235, 100.0000])
>>> T([1e-5, 1.0])
tensor([1.0000e-05, 1.0000e+00])
>>> T([1e9, 2e9])
tensor([1.0000e+09, 2.0000e+09])
>>> T([1.0, 2000.0])
tensor([1.0000e+00, 2.0000e+03])
>>> T([sf.nan, sf.inf, -sf.inf, 1.5])
tensor([   nan,    inf,   -inf, 1.5000])
>>> T([sf.nan, 1.0])
tensor([nan, 1.])
>>> T([0.0, -0.0])
tensor([0., -0.])
>>> T([1 + 2j, -0.5 - 1j])
tensor([ 1.0000+2.j, -0.5000-1.j])
>>> T([1j, 10], dtype=sf.complex128)
tensor([ 0.+1.j, 10.+0.j], dtype=surefoot.complex128)
>>> T([1, 2], dtype=sf.uint8)
tensor([1, 2], dtype=surefoot.uint8)
>>> T([0.1], dtype=sf.bfloat16)
tensor([0.1001], dtype=surefoot.bfloat16)
>>> T([0.1], dtype=sf.float64)
tensor([0.1000], dtype=surefoot.float64)
>>> T([])
tensor([])
>>> sf.zeros(0, 3, dtype=sf.int64)
tensor([], size=(0, 3), dtype=surefoot.int64)
>>> sf.zeros(2, device='meta')
tensor(..., device='meta', size=(2,))
>>> sf.ones(2, requires_grad=True)
tensor([1., 1.], requires_grad=True)
>>> sf.arange(8).view(2, 2, 2)
tensor([[[0, 1],
         [2, 3]],

        [[4, 5],
         [6, 7]]])
>>> sf.arange(25)
tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,
        18, 19, 20, 21, 22, 23, 24])
>>> sf.arange(17, dtype=sf.int32)
tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16],
       dtype=surefoot.int32)
>>> sf.arange(11.0) / 4
tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000, 1.2500, 1.5000, 1.7500, 2.0000,
        2.2500, 2.5000])
>>> sf.arange(2000)
tensor([   0,    1,    2,  ..., 1997, 1998, 1999])
>>> sf.arange(2000.0).view(2, 1000)
tensor([[0.0000e+00, 1.0000e+00, 2.0000e+00,  ..., 9.9700e+02, 9.9800e+02,
         9.9900e+02],
        [1.0000e+03, 1.0010e+03, 1.0020e+03,  ..., 1.9970e+03, 1.9980e+03,
         1.9990e+03]])
>>> sf.arange(1100).view(100, 11)
tensor([[   0,    1,    2,  ...,    8,    9,   10],
        [  11,   12,   13,  ...,   19,   20,   21],
        [  22,   23,   24,  ...,   30,   31,   32],
        ...,
        [1067, 1068, 1069,  ..., 1075, 1076, 1077],
        [1078, 1079, 1080,  ..., 1086, 1087, 1088],
        [1089, 1090, 1091,  ..., 1097, 1098, 1099]])
>>> sf.ones(1).expand(10**12)
tensor([1., 1., 1.,  ..., 1., 1., 1.])
"""


@pytest.mark.parametrize("entry", SESSION.split(">>> ")[1:], ids=lambda text: text.split("\n")[0])
def test_repr(entry):
    code, expected = entry.rstrip().split("\n", 1)
    assert repr(eval(code, {"sf": sf, "T": sf.tensor})) == expected


def test_history_and_format():
    x = sf.ones((), requires_grad=True) * 2
    assert (str(x), f"{x:.2f}") == ("tensor(2., grad_fn=<MulBackward>)", "2.00")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"precision": 1}, "tensor([0.5, 1.5, 2.5])"),
        ({"precision": 1, "sci_mode": True}, "tensor([5.0e-01, 1.5e+00, 2.5e+00])"),
        ({"threshold": 2, "edgeitems": 1}, "tensor([0.5000,  ..., 2.5000])"),
        ({"linewidth": 24}, "tensor([0.5000, 1.5000,\n        2.5000])"),
        ({"profile": "short"}, "tensor([0.50, 1.50, 2.50])"),
    ],
)
def test_options(options, expected):
    sf.set_printoptions(**options)
    try:
        assert repr(sf.arange(3) + 0.5) == expected
    finally:
        sf.set_printoptions(profile="default")


@pytest.mark.parametrize("options", [{"precision": -1}, {"edgeitems": -1}, {"profile": "long"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=f"set_printoptions: {next(iter(options))}"):
        sf.set_printoptions(**options)
    assert repr(sf.tensor(0.5)) == "tensor(0.5000)"
