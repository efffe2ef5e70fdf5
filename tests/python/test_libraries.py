"""What libraries built on PyTorch need from it, and the runner of the conformance programs."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import surefoot as sf
from harness import python
from surefoot import errors, nn, vision
from surefoot.utils import data

RUNNER = runpy.run_path(str(Path(__file__).parents[1] / "conformance" / "compare_programs.py"))


def test_values_print_with_the_name_that_was_imported():
    code = """
        import surefoot as sf, surefoot.mock_torch
        x = sf.ones(1, dtype=sf.int8)
        for switch in sf.mock_torch.enable, sf.mock_torch.disable:
            switch()
            print(x, x.shape, x.type())
    """
    line = "tensor([1], dtype={0}.int8) {0}.Size([1]) {0}.CharTensor"
    assert python(code).splitlines() == [line.format("torch"), line.format("surefoot")]


def test_placeholders_can_be_named_but_not_used():
    code = """
        import surefoot.mock_torch
        surefoot.mock_torch.enable()
        import torch, torchvision
        from torch.hub import HASH_REGEX, urlparse
        from torch.nn.attention.flex_attention import BlockMask, flex_attention
        from torch.utils.model_zoo import load_url
        from torchvision.datasets import CIFAR100
        from torchvision.ops.misc import FrozenBatchNorm2d
        assert not isinstance(torch.ones(1), torch.fx.Proxy | BlockMask)
        assert torch.uint32 is torch.uint32 and not hasattr(torch.ops, "aten")
        print(torch.finfo(torch.float8_e4m3fn).max, torch.finfo(torch.float8_e5m2).max)
        for use in flex_attention, lambda: torch.ones(1, dtype=torch.uint64):
            try:
                use()
            except RuntimeError as error:
                print(error)
    """
    limits, attention, dtype = python(code).splitlines()
    assert limits == "448.0 57344.0"
    assert attention.startswith("flex_attention: Surefoot lacks torch.nn.attention.")
    assert re.match("ones: dtype .* got unsupported_dtype", dtype)


def test_a_custom_op_has_only_the_gradient_that_it_is_given():
    code = """
        import surefoot.mock_torch
        surefoot.mock_torch.enable()
        import torch

        @torch.library.custom_op("mine::scale", mutates_args=())
        def scale(x, factor=3.0):
            return torch.from_numpy(x.numpy() * factor)

        def remember(ctx, inputs, output):
            ctx.factor = inputs[1]

        x = torch.ones(1, requires_grad=True)
        try:
            scale(x).backward()
        except RuntimeError as error:
            print(error)
        rule = lambda ctx, grad: (grad * ctx.factor * ctx.needs_input_grad[0], None)
        torch.library.register_autograd("mine::scale", rule, setup_context=remember)
        (torch.ops.mine.scale(x) + scale(x, factor=4.0)).backward()
        print(x.grad.item())
    """
    assert python(code).splitlines() == ["mine::scale: a gradient needs register_autograd", "7.0"]


def test_the_safetensors_package_reads_what_it_wrote(tmp_path):
    code = f"""
        import surefoot.mock_torch
        surefoot.mock_torch.enable()
        import torch
        from safetensors.torch import load_file, save_file
        path = {str(tmp_path / "x.safetensors")!r}
        save_file({{"a": torch.arange(3).byte(), "b": torch.ones(1, 2).bfloat16()}}, path)
        print([tensor.tolist() for _, tensor in sorted(load_file(path).items())])
    """
    assert python(code) == "[[0, 1, 2], [[1.0, 1.0]]]"


@pytest.mark.parametrize(("shared", "afterwards"), [(False, b"abc"), (True, b"xbc")])
def test_a_mapped_storage(tmp_path, shared, afterwards):
    (path := tmp_path / "bytes").write_bytes(b"abc")
    with pytest.raises(ValueError, match="nbytes must be at most 3, got 4"):
        sf.UntypedStorage.from_file(path, shared, 4)
    storage = sf.UntypedStorage.from_file(path, shared, 3)
    storage[0] = ord("x")
    assert (bytes(storage[:2].tolist()), path.read_bytes()) == (b"xb", afterwards)


def test_jvp_agrees_with_the_formula_and_nests():
    x, y, step = sf.tensor([1.0, 2.0]), sf.tensor([3.0, 5.0]), sf.tensor([1.0, -1.0])
    _, slopes = sf.func.jvp(lambda a, b: (a * a * b, b.argmax(), step), (x, y), (step, step))
    assert [slope.tolist() for slope in slopes] == [[7, -24], 0, [0, 0]]
    assert not slopes[0].requires_grad
    curvature = sf.func.grad(lambda a: sf.func.jvp(lambda b: b**3, (a,), (step,))[1].sum())
    assert curvature(x).tolist() == [6, -12]
    assert sf.func.jacfwd(sf.square)(x).tolist() == [[2, 0], [0, 4]]


def test_the_adaptive_softmax_is_a_distribution_and_scores_its_targets():
    layer = nn.AdaptiveLogSoftmaxWithLoss(16, 10, [3, 6], div_value=2.0)
    x, target = sf.randn(5, 16), sf.tensor([0, 9, 3, 6, 2])
    everything, (output, loss) = layer.log_prob(x), layer(x, target)
    sf.testing.assert_close(everything.exp().sum(1), sf.ones(5))
    sf.testing.assert_close(output, everything[range(5), target])
    sf.testing.assert_close(loss, nn.functional.nll_loss(everything, target))
    assert [tuple(p.shape) for p in layer.parameters()] == [
        (5, 16),
        (8, 16),
        (3, 8),
        (4, 16),
        (4, 4),
    ]
    with pytest.raises(IndexError, match=re.escape("target must be in [0, 10), got 10")):
        layer(x, target + 1)


def test_a_frozen_batch_norm_is_one_in_evaluation():
    plain, frozen, x = nn.BatchNorm2d(2), vision.ops.FrozenBatchNorm2d(2), sf.randn(3, 2, 2, 2)
    plain(x)
    frozen.load_state_dict(plain.state_dict())
    assert sf.equal(frozen(x), plain.eval()(x))
    assert not list(frozen.parameters())


def test_stochastic_depth_drops_whole_rows():
    layer, x = vision.ops.StochasticDepth(0.5, "row"), sf.ones(64, 2)
    assert layer(x).unique(dim=0).tolist() == [[0, 0], [2, 2]]
    assert layer.eval()(x) is x


def test_reading_an_image(tmp_path):
    Image.fromarray(np.uint8([[1, 2]])).save(path := tmp_path / "grey.png")
    assert vision.io.read_image(path).tolist() == [[[1, 2]]]
    encoded = sf.tensor(list(path.read_bytes()), dtype=sf.uint8)
    assert vision.io.decode_image(encoded, "rgb").tolist() == [[[1, 2]]] * 3
    with pytest.raises(errors.ValueError, match="decode_image: input must be a whole image"):
        vision.io.decode_image(encoded[:20])


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: data.default_collate(LOOP), "default_collate: a sample must not contain itself"),
        (lambda: data.ConcatDataset(range(2**40)), "ConcatDataset: each data set must be"),
        (lambda: data.RandomSampler(sf.ones(())), "RandomSampler: data_source must be"),
        (lambda: list(data.DataLoader([1], batch_sampler=[0])), "each batch of batch_sampler"),
        (lambda: nn.AdaptiveLogSoftmaxWithLoss(4, 5, [2, 2]), "cutoffs must be one or more rising"),
        (lambda: sf.func.jvp(sf.sin, (sf.ones(2),), ()), "jvp: tangents must have shapes"),
        (lambda: sf._assert_async(sf.zeros(1), "too low"), "_assert_async: too low"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(errors.Error, match=message):
        call()


@pytest.mark.parametrize(
    ("expected", "actual", "agree"),
    [
        ("1 loss 0.5000", "1 loss 0.5009", True),
        ("loss 200.0", "loss 200.1", True),
        ("1 loss 0.5000", "1 loss 0.5011", False),
        ("1000 loss 0.5", "1001 loss 0.5", False),
        ("loss 0.5", "loss -0.5", False),
        ("0.5 nan", "0.5 nan", False),
        ("0.5\n0.4", "0.5", False),
        ("", "", False),
    ],
)
def test_the_runner_tells_outputs_apart(expected, actual, agree):
    assert RUNNER["compare"](expected, actual)[0] == agree
