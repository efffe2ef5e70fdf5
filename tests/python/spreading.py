"""What the tests of global tensors share. All of it runs on every rank."""

import itertools

import numpy as np

import surefoot as sf

B, P, S = sf.sbp.broadcast, sf.sbp.partial_sum, sf.sbp.split


def everyone():
    """All ranks: a 2x2 mesh if there are four, else a row."""
    size = sf.env.get_world_size()
    return sf.placement("cpu", [[0, 1], [2, 3]] if size == 4 else range(size))


def layouts(tensor, placement):
    along_one = [B, *map(S, range(tensor.ndim)), *[P] * tensor.is_floating_point()]
    return list(itertools.product(along_one, repeat=placement.ranks.ndim))


def part_of(value, placement, sbp):
    """This rank's part, worked out with NumPy. Partial terms differ, but add up exactly."""
    where = np.argwhere(placement.ranks == sf.env.get_rank())
    if not len(where):
        return None
    for index, count, each in zip(where[0], placement.ranks.shape, sbp, strict=True):
        if each == P:
            value = value - (count - 1) if index == 0 else np.ones_like(value)
        elif each != B:
            value = np.array_split(value, count, axis=each._code)[index]
    return value


def spread(tensor, placement, sbp):
    """A global leaf with the value of a local tensor that is the same on every rank.

    It skips `to_global`, whose exchanges would take most of the tests' time.
    """
    # Imported here, so that the process that runs the other tests has no global tensors.
    from surefoot._global._api import _tensor
    from surefoot._global._layout import Layout
    from surefoot._global._shard import Shard

    part = part_of(tensor.detach().numpy(), placement, sbp)
    local = tensor.detach().to("meta") if part is None else sf.tensor(part, dtype=tensor.dtype)
    layout = Layout(placement, tuple(each._code for each in sbp))
    made = _tensor.wrap(Shard.of(local, tuple(tensor.shape), layout))
    return made.requires_grad_(tensor.requires_grad)


def numbers(*shape, seed=0, requires_grad=True):
    values = np.random.default_rng([seed, *shape]).normal(size=shape)
    return sf.tensor(values, dtype=sf.float64, requires_grad=requires_grad)


def labels(classes, *shape):
    return sf.tensor(np.random.default_rng(shape).integers(classes, size=shape))


def assert_same(got, wanted, note="", tolerance=1e-9):
    """Each rank holds its part of the value that one process computes."""
    assert (got.is_global, got.shape, got.dtype) == (True, wanted.shape, wanted.dtype), note
    sbp = [B if each == P else each for each in got.sbp]
    own = got.detach().global_to_global(sbp=sbp).to_local()
    if (part := part_of(wanted.detach().numpy(), got.placement, sbp)) is not None:
        assert own.shape == part.shape, note
        np.testing.assert_allclose(own.numpy(), part, tolerance, tolerance, err_msg=note)


def bytes_sent(action):
    from surefoot._global import _transport

    before = _transport.Traffic.sent
    action()
    return _transport.Traffic.sent - before


def _listed(result):
    return list(result) if isinstance(result, (tuple, list)) else [result]


def _run(function, inputs):
    sf.manual_seed(0)
    outputs = _listed(function(*inputs))
    leaves = [tensor for tensor in inputs if tensor.requires_grad]
    total = sum((output * output).sum() for output in outputs if output.requires_grad)
    if isinstance(total, int):
        return outputs
    gradients = sf.autograd.grad(total, leaves, materialize_grads=True)
    return [*outputs, *gradients]


def check_op(function, inputs, placement, most):
    """Compare values and gradients with one process's, on at most `most` mixes of layouts."""
    wanted = _run(function, inputs)
    mixes = list(itertools.product(*(layouts(tensor, placement) for tensor in inputs)))
    for index in np.random.default_rng(0).permutation(len(mixes))[:most]:
        mix = mixes[index]
        given = [spread(tensor, placement, sbp) for tensor, sbp in zip(inputs, mix, strict=True)]
        for place, (a, b) in enumerate(zip(_run(function, given), wanted, strict=True)):
            assert_same(a, b, f"result {place} from {mix}")
