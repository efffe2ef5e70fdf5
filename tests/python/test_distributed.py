"""The collectives and the messages between two ranks, on real MPI ranks."""

# ruff: noqa: E501, PT018, RUF043  (a row of a table is one line)
import datetime
import os
import re
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import ranks
import surefoot as sf
from harness import read
from surefoot import distributed as dist
from surefoot import errors
from surefoot.distributed import ReduceOp, _blocks, _engine, _folding, _wire
from surefoot.distributed.nn import functional

world = ranks.World(__file__, 1, 2, 3)
several = ranks.World(__file__, 3)

DTYPES = [
    *("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32"),
    *("float64", "complex64", "complex128"),
]
LARGE = 70_001  # beyond the sizes that travel in a header or in one round


def here():
    return dist.get_rank(), dist.get_world_size()


def values(rank, shape, dtype="float32"):
    rng = np.random.default_rng(rank)
    numbers = rng.standard_normal(shape) * 3
    if dtype.startswith("complex"):
        numbers = numbers + 1j * rng.standard_normal(shape)
    elif "float" not in dtype:
        numbers = (
            np.rint(numbers).astype("int64") % (2 if dtype == "bool" else 256)
            - (dtype[0] == "i") * 100
        )
    if dtype == "bfloat16":
        import ml_dtypes  # noqa: F401  (which teaches NumPy the name, and is slow)
    return np.asarray(numbers).astype(dtype)


def mine(shape, dtype="float32"):
    return sf.tensor(values(dist.get_rank(), shape, dtype))


def everyone(shape, dtype="float32"):
    return [values(rank, shape, dtype) for rank in range(dist.get_world_size())]


def same(tensor, expected):
    found, expected = read(tensor), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes(), (found, expected)


def combined(arrays, function=np.add):
    total = arrays[0].astype("float32" if "float16" in arrays[0].dtype.name else arrays[0].dtype)
    for array in arrays[1:]:
        total = function(total, array.astype(total.dtype))
    return np.asarray(total).astype(arrays[0].dtype)


@world.cases(DTYPES)
def test_every_dtype_and_size_sums_to_the_same_bits(dtype):
    for shape in (), (0, 3), (2, 3), (1500,), (2 * LARGE,):
        tensor = mine(shape, dtype)
        assert dist.all_reduce(tensor) is None
        same(tensor, combined(everyone(shape, dtype)))


@world.cases(
    [
        (ReduceOp.PRODUCT, np.multiply, ["bool", "int32", "float16", "float64"]),
        (ReduceOp.MIN, np.minimum, ["bool", "int8", "bfloat16", "float32"]),
        (ReduceOp.MAX, np.maximum, ["bool", "uint8", "float16", "float64"]),
        (ReduceOp.BAND, np.bitwise_and, ["bool", "int16"]),
        (ReduceOp.BOR, np.bitwise_or, ["bool", "int64"]),
        (ReduceOp.BXOR, np.bitwise_xor, ["bool", "uint8"]),
    ]
)
def test_ops(op, function, dtypes):
    for dtype in dtypes:
        tensor = mine(40, dtype)
        dist.all_reduce(tensor, op)
        same(tensor, combined(everyone(40, dtype), function))


@world.case
def test_averages_and_numbers_that_are_not_finite():
    rank, size = here()
    for dtype in "int8", "int64", "float32", "complex64", "bfloat16":
        tensor = mine(LARGE, dtype)
        dist.all_reduce(tensor, ReduceOp.AVG)
        mean = np.mean([each.astype("complex128") for each in everyone(LARGE, dtype)], 0)
        expected = np.trunc(mean.real) if "int" in dtype else mean
        tolerance = 2**-8 if dtype == "bfloat16" else 1e-6
        np.testing.assert_allclose(read(tensor).astype("complex128"), expected, tolerance, 2e-6)
    largest = sf.tensor([60000.0], dtype=sf.float16)
    dist.all_reduce(largest, ReduceOp.AVG)
    assert largest.item() == 60000
    odd = sf.tensor([sf.nan if rank == size - 1 else 1.0, sf.inf])
    dist.all_reduce(odd, ReduceOp.MAX)
    assert str(odd.tolist()) == "[nan, inf]"


@world.cases([0, 5, 1500, LARGE])
def test_collectives_with_a_root(length):
    rank, size = here()
    arrays = everyone(length)
    for root in range(size):
        dist.broadcast(tensor := mine(length), root)
        same(tensor, arrays[root])
        dist.reduce(tensor := mine(length), root)
        same(tensor, combined(arrays) if rank == root else arrays[rank])
        gathered = [sf.empty(length) for _ in arrays] if rank == root else None
        dist.gather(mine(length), gathered, root)
        for found, expected in zip(gathered or [], arrays, strict=rank == root):
            same(found, expected)
        dist.scatter(tensor := sf.empty(length), gathered, root)
        same(tensor, arrays[rank])


@world.cases([0, 2, LARGE])
def test_gathering_and_scattering_on_all_ranks(length):
    rank, size = here()
    dist.all_gather_into_tensor(stacked := sf.empty(size, length), mine(length))
    same(stacked, np.stack(everyone(length)))
    dist.reduce_scatter_tensor(part := sf.empty(length), mine(size * length))
    same(part, combined(everyone((size, length)))[rank])
    dist.all_to_all_single(swapped := sf.empty(size, length), mine((size, length)))
    same(swapped, np.stack(everyone((size, length)))[:, rank])

    shapes = [(peer * length, 2) for peer in range(size)]
    dist.all_gather(pieces := [sf.empty(shape) for shape in shapes], mine(shapes[rank]))
    for peer, piece in enumerate(pieces):
        same(piece, values(peer, shapes[peer]))
    dist.reduce_scatter(part := sf.empty(shapes[rank]), [mine(shape) for shape in shapes])
    same(part, combined(everyone(shapes[rank])))
    dist.all_to_all(pieces := [sf.empty(shapes[rank]) for _ in shapes], list(map(mine, shapes)))
    for peer, piece in enumerate(pieces):
        same(piece, values(peer, shapes[rank]))


@world.case
def test_all_to_all_single_with_uneven_splits():
    rank, size = here()
    sent = [(rank + 2 * peer) % 3 for peer in range(size)]
    expected = [(peer + 2 * rank) % 3 for peer in range(size)]
    rows = [[rank, peer] for peer, count in enumerate(sent) for _ in range(count)]
    output = sf.empty(sum(expected), 2, dtype=sf.int64)
    dist.all_to_all_single(output, sf.tensor(rows, dtype=sf.int64).view(-1, 2), expected, sent)
    assert output.tolist() == [[peer, rank] for peer, n in enumerate(expected) for _ in range(n)]


@world.case
def test_views_overlaps_and_arrays():
    rank, size = here()
    base = mine((6, 4))
    dist.all_reduce(base.t()[1:, ::2])
    expected = values(rank, (6, 4))
    expected[::2, 1:] = combined(everyone((6, 4)))[::2, 1:]
    same(base, expected)
    whole = mine((size, 3))
    dist.all_gather_into_tensor(whole, whole[rank])
    same(whole, np.stack([array[peer] for peer, array in enumerate(everyone((size, 3)))]))
    dist.all_gather(list(whole.unbind()), sf.tensor(float(rank)).expand(3))
    assert whole.tolist() == [[peer] * 3 for peer in range(size)]
    array = values(rank, LARGE)
    dist.all_reduce(sf.from_numpy(array))
    assert np.array_equal(array, combined(everyone(LARGE)))


@world.case
def test_a_write_counts_but_is_no_part_of_history():
    weight = sf.ones(3, requires_grad=True)
    loss = (weight * weight).sum()
    dist.all_reduce(weight)
    assert weight.is_leaf and weight.tolist() == [dist.get_world_size()] * 3
    with pytest.raises(errors.AutogradError):
        loss.backward()
    loss = (weight * 2).sum()
    dist.all_reduce(loss)
    loss.backward()
    assert weight.grad.tolist() == [2, 2, 2]


@world.case
def test_communication_leaves_a_tensor_unexposed():
    tensor = mine(LARGE)
    dist.all_reduce(tensor)
    dist.broadcast(tensor, 0)
    sf.synchronize()
    before = sf.memory.stats()["allocated_bytes"]
    copy, pending = tensor.clone(), tensor + 1  # each of which is free unless it is exposed
    assert sf.memory.stats()["allocated_bytes"] <= before
    assert (pending - 1 - copy).abs().max() < 1e-5


@world.case
def test_asynchronous_calls_keep_their_order_and_their_inputs():
    rank, size = here()
    tensors = [sf.full((length,), float(rank + 1)) for length in (3, LARGE, 1, LARGE)]
    source, gathered = sf.full((LARGE,), float(rank)), sf.empty(size, LARGE)
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors]
    works.append(dist.all_gather_into_tensor(gathered, source, async_op=True))
    source[::2] = -1
    assert all(work.wait() and work.is_completed() and work.is_success() for work in works[::-1])
    assert all((tensor == size * (size + 1) / 2).all() for tensor in tensors)
    assert (gathered == sf.arange(size)[:, None]).all()
    future = dist.all_reduce(sf.ones(2), async_op=True).get_future()
    assert future.then(lambda done: done.value()[0] * 2).wait().tolist() == [2 * size] * 2


@several.case
def test_a_call_returns_before_the_others_come_and_progresses_unattended():
    rank, size = here()
    side, tensor = dist.new_group(), sf.ones(1_000_000)
    if rank != 0:
        dist.barrier(side)
    work = dist.all_reduce(tensor, async_op=True)
    if rank == 0:
        assert not work.is_completed()
        with pytest.raises(dist.DistBackendError, match="0.01 s waiting for ranks 1 and 2"):
            work.wait(datetime.timedelta(seconds=0.01))
        dist.barrier(side)
    deadline = time.monotonic() + 60
    while tensor[-1] != size:  # no call to distributed
        assert time.monotonic() < deadline
        time.sleep(0.01)


@several.case
def test_a_waiting_rank_sleeps():
    dist.barrier()
    started = time.process_time()
    if dist.get_rank() == 0:
        time.sleep(1.2)  # long enough for the others to look for a deadlock
    dist.barrier()
    assert time.process_time() - started < 0.25


@pytest.mark.parametrize("op", [ReduceOp.SUM, ReduceOp.AVG, ReduceOp.PRODUCT])
def test_bfloat16_is_rounded_as_a_cast_rounds_it(op):
    every = sf.arange(-(2**15), 2**15, dtype=sf.int16).view(sf.bfloat16)
    terms, result = (every, every.roll(900)), sf.empty_like(every)
    block = _blocks.like(result)
    _folding.fold(op, sf.bfloat16, [_blocks.snapshot(term) for term in terms], block)
    _blocks.deliver(result, block)
    a, b = (term.float() for term in terms)
    wanted = {ReduceOp.SUM: a + b, ReduceOp.AVG: (a + b) / 2, ReduceOp.PRODUCT: a * b}[op]
    sf.testing.assert_close(result, wanted.bfloat16(), rtol=0, atol=0, equal_nan=True)


@world.case
def test_messages_beyond_what_mpi_can_count_go_in_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_wire, "PIECE", 10_001)
        dist.all_reduce(tensor := mine(LARGE))
    same(tensor, combined(everyone(LARGE)))


@world.case
def test_objects():
    rank, size = here()
    items = [{"rank": peer, "text": "x" * 5000 * peer} for peer in range(size)]
    dist.all_gather_object(found := [None] * size, items[rank])
    assert found == items
    dist.gather_object(items[rank], found := [None] * size if rank == size - 1 else None, size - 1)
    assert found == (items if rank == size - 1 else None)
    dist.scatter_object_list(found := [None], items if rank == 0 else None)
    assert found == [items[rank]]
    dist.broadcast_object_list(found := [rank, mine(3)], src=size - 1)
    assert found[0] == size - 1
    same(found[1], values(size - 1, 3))


@world.cases([0, 3, LARGE])
def test_a_ring_of_messages(length):
    rank, size = here()
    before, after, room = (rank - 1) % size, (rank + 1) % size, sf.empty(length)
    batch = [dist.P2POp(dist.isend, mine(length), after), dist.P2POp(dist.irecv, room, before)]
    assert [work.wait() for work in dist.batch_isend_irecv(batch)] == [True, True]
    same(room, values(before, length))


@several.case
def test_messages_match_by_tag_and_in_order():
    rank, room = dist.get_rank(), sf.zeros(1)
    if rank == 0:
        found = [(dist.recv(room, 1, tag=tag), room.item()) for tag in (7, 0, 7, 0)]
        assert found == [(1, 1), (1, 0), (1, 3), (1, 2)]
        assert {(dist.recv(room, tag=9), room.item()) for _ in range(2)} == {(1, 1), (2, 2)}
        assert dist.recv_object_list(objects := [None, None]) == 2 and objects == ["a", 1]
        return
    if rank == 1:
        works = [dist.isend(sf.tensor([float(i)]), 0, tag=i % 2 * 7) for i in range(4)]
        assert all(work.wait() for work in works)
    dist.send(sf.tensor(float(rank)), 0, tag=9)
    if rank == 2:
        dist.send_object_list(["a", 1], 0)


@several.case
def test_groups():
    rank = dist.get_rank()
    ends, backwards = dist.new_group([2, 0]), dist.new_group([2, 1, 0], sort_ranks=False)
    tensor = sf.tensor([rank + 1.0])
    dist.all_reduce(tensor, group=ends)
    assert (dist.get_rank(ends), dist.get_world_size(ends), tensor.item()) == [
        (0, 2, 4), (-1, -1, 2), (1, 2, 4)
    ][rank]  # fmt: skip
    if rank == 1:
        assert ends == dist.GroupMember.NON_GROUP_MEMBER
    else:
        assert dist.get_process_group_ranks(ends) == [0, 2]
        assert (dist.get_global_rank(ends, 1), dist.get_group_rank(ends, 2)) == (2, 1)
        local = dist.new_group([0, 2], use_local_synchronization=True)
        for group, root in (ends, {"src": 2}), (local, {"group_src": 1}):
            dist.broadcast(tensor := sf.tensor([rank]), group=group, **root)
            assert tensor.item() == 2
        dist.destroy_process_group(local)
        with pytest.raises(
            ValueError, match="barrier: group must exist, but it has been destroyed"
        ):
            dist.barrier(local)
    dist.all_gather_object(order := [None] * 3, rank, backwards)
    assert order == [2, 1, 0]
    own, groups = dist.new_subgroups(1)
    assert (dist.get_process_group_ranks(own), len(groups)) == ([rank], 3)
    own, groups = dist.new_subgroups_by_enumeration([[1, 2]])
    assert own is None if rank == 0 else own is groups[0]
    dist.monitored_barrier(dist.group.WORLD, datetime.timedelta(minutes=1))


@world.cases(["gloo", "mpi", "nccl", "cpu:gloo,cuda:nccl", None])
def test_a_world_begins_again_under_any_backend(backend):
    rank, size = here()
    assert [os.environ[name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")] == [
        str(rank), str(rank), str(size)
    ]  # fmt: skip
    dist.destroy_process_group()
    assert not dist.is_initialized() and dist.group.WORLD is None
    dist.init_process_group(backend, "tcp://127.0.0.1:1", ranks.TIMEOUT, size, rank)
    assert dist.get_backend() == (backend or "undefined")
    dist.all_reduce(tensor := sf.ones(1))
    assert tensor.item() == size


@world.case
def test_the_example_in_the_docs():
    page = Path(__file__).parents[2] / "docs" / "distributed.md"
    size, scope = dist.get_world_size(), {}
    dist.destroy_process_group()
    exec(re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1], scope)
    assert scope["total"].item() == size * (size + 1) / 2


def blanks(count):
    return [sf.empty(2, dtype=sf.float64) for _ in range(count)]


@several.cases(
    [
        lambda x: functional.all_reduce(x),
        lambda x: functional.all_reduce(x, ReduceOp.AVG),
        lambda x: functional.all_reduce(x, ReduceOp.MAX),
        lambda x: functional.broadcast(x, 1),
        lambda x: functional.reduce(x, 2, ReduceOp.AVG),
        lambda x: sf.stack(functional.gather(x, 1)),
        lambda x: functional.scatter(x.unbind(), 2),
        lambda x: sf.stack(functional.all_gather(x)),
        lambda x: functional.reduce_scatter(*blanks(1), x.unbind(), ReduceOp.AVG),
        lambda x: sf.stack(functional.all_to_all(blanks(3), x.unbind())),
        lambda x: functional.all_to_all_single(
            x.new_empty([6, 3, 0][dist.get_rank()], 2), x, [2 - dist.get_rank()] * 3, [2, 1, 0]
        ),
    ]
)
def test_differentiable_collectives_against_finite_differences(function):
    def loss(x):
        result = function(x)
        return (result**3 * mine(result.shape, "float64")).sum()

    def slope(x):
        return (sf.autograd.grad(loss(x), x, create_graph=True)[0] ** 2).sum()

    def total(tensor):
        return functional.all_reduce(tensor.detach()).item()

    point = mine((3, 2), "float64").requires_grad_()
    step = sf.tensor(values(dist.get_rank() + 9, (3, 2), "float64")) * 1e-6
    for objective in loss, slope:
        found = total((sf.autograd.grad(objective(point), point)[0] * step).sum())
        expected = total(objective(point + step) - objective(point - step)) / 2
        assert found == pytest.approx(expected, rel=1e-5) and expected != 0


def pick(usual, odd):
    return odd if dist.get_rank() == 1 else usual


def three(*shape):
    return [sf.ones(*shape) for _ in range(3)]


SAME = "must be the same on every rank, but rank 1 has"
EXPECT = "each rank must expect what it is sent, but rank"
MISTAKES = [
    (lambda x: dist.all_reduce(pick(x, x[:3])), ValueError, f"all_reduce: shape {SAME} (3,) where ranks 0 and 2 have (6,)"),
    (lambda x: dist.all_reduce(pick(x, x.view(2, 3))), ValueError, f"shape {SAME} (2, 3)"),
    (lambda x: dist.all_reduce(pick(x, sf.ones(LARGE))), ValueError, f"shape {SAME} (70001,)"),
    (lambda x: dist.all_reduce(pick(x, x.int())), TypeError, f"dtype {SAME} int32 where"),
    (lambda x: dist.all_reduce(x, pick(ReduceOp.SUM, ReduceOp.MAX)), ValueError, f"op {SAME} MAX"),
    (lambda x: dist.all_reduce(pick(x, x[:3]), async_op=True).wait(), ValueError, f"shape {SAME}"),
    (lambda x: dist.broadcast(x, pick(0, 1)), ValueError, f"broadcast: src {SAME} 1 where"),
    (lambda x: dist.reduce(x, pick(2, 0)), ValueError, f"reduce: dst {SAME} 0 where"),
    (lambda x: pick(dist.all_reduce, lambda _: dist.barrier())(x), ValueError, f"the call {SAME} barrier where ranks 0 and 2 have all_reduce"),
    (lambda x: dist.all_gather(three(6), pick(x, x[:2])), ValueError, f"{EXPECT} 1 sends shape (2,) to rank 0, which expects shape (6,)"),
    (lambda x: dist.all_gather_into_tensor(pick(x, x[:3]), sf.ones(pick(2, 1))), ValueError, f"shape {SAME} (1,)"),
    (lambda x: dist.scatter(pick(x, x[:1]), three(6) if dist.get_rank() == 0 else None), ValueError, f"{EXPECT} 0 sends shape (6,) to rank 1"),
    (lambda x: dist.reduce_scatter(pick(x, x[:1]), three(6)), ValueError, "to rank 1, which expects shape (1,)"),
    (lambda x: dist.all_to_all_single(x, x + 1, None, pick(None, [1, 2, 3])), ValueError, f"{EXPECT} 1 sends 1 elements to rank 0, which expects 2"),
    (lambda x: dist.broadcast_object_list(pick([1], [1, 2])), ValueError, f"length {SAME} 2"),
    (lambda x: dist.new_group(pick([0, 1], [1, 2])), ValueError, f"new_group: ranks {SAME} [1, 2]"),
    # A mistake that one rank finds by itself.
    (lambda x: dist.all_reduce(pick(x, [1.0])), TypeError, "all_reduce: tensor must be a Tensor, got list"),
    (lambda x: dist.all_reduce(x, pick(ReduceOp.SUM, "sum")), TypeError, "op must be a ReduceOp, got str"),
    (lambda x: dist.all_reduce(x, ReduceOp.BOR), TypeError, "op BOR needs an integer or bool dtype, got float32"),
    (lambda x: dist.all_reduce(pick(x, x[:1].expand(6))), ValueError, "tensor must be writable"),
    (lambda x: dist.all_reduce(pick(x, x.to("meta"))), ValueError, "got a meta tensor"),
    (lambda x: dist.broadcast(x, pick(0, 3)), ValueError, "broadcast: src must be in [0, 3), got 3"),
    (lambda x: dist.all_gather(three(6)[: pick(3, 2)], x), ValueError, "tensor_list must have length 3, the size of the group, got 2"),
    (lambda x: dist.all_gather(three(6), pick(x, x.double())), TypeError, "tensor_list[0] must have the dtype of tensor, float64, got float32"),
    (lambda x: dist.gather(x, three(6), 1), ValueError, "gather_list must be None except on rank 1"),
    (lambda x: dist.all_gather_into_tensor(x, x[: pick(2, 3)]), ValueError, "output_tensor must have 3 times the elements of input_tensor"),
    (lambda x: dist.all_to_all_single(x, x, pick(None, [1, 1, 1])), ValueError, "output_split_sizes must add up to the 6 rows of output"),
    (lambda x: functional.scatter(three(6)[: pick(3, 2)]), ValueError, "scatter: tensors must have length 3"),
    (lambda x: functional.reduce(sf.ones(1, requires_grad=True), 0, pick(ReduceOp.SUM, ReduceOp.MIN)), NotImplementedError, "op must be SUM or AVG"),
    (lambda x: dist.all_gather_object([0] * 3, pick(1, lambda: 0)), TypeError, "obj must be picklable"),
    (lambda x: dist.new_group(pick([0], [0, 0])), ValueError, "ranks must be distinct and in [0, 3), got [0, 0]"),
    (lambda x: dist.all_gather_into_tensor(sf.empty(3, 2), x[:1].expand(pick(2, 2**40))), ValueError, "must have 3 times"),
    (lambda x: dist.gather(x[:1].expand(pick(1, 2**50)), three(1) if dist.get_rank() == 0 else None), MemoryError, "gather: "),
]  # fmt: skip


@several.cases(MISTAKES)
def test_a_mistake_raises_on_every_rank_and_changes_nothing(call, kind, message):
    tensor = mine(6)
    with pytest.raises(kind, match=re.escape(message)) as caught:
        call(tensor)
    assert isinstance(caught.value, errors.Error)
    same(tensor, values(dist.get_rank(), 6))
    assert tensor._version == 0
    dist.all_reduce(tensor)
    same(tensor, combined(everyone(6)))


@several.case
def test_the_others_learn_which_rank_had_a_bad_argument():
    blame = pick("all_reduce: rank 1 could not make its call: ", "")
    with pytest.raises(
        TypeError, match=f"^{blame}all_reduce: tensor must be a Tensor, got NoneType"
    ):
        dist.all_reduce(pick(sf.ones(1), None))


@several.cases(
    [
        (sf.ones(3), sf.zeros(2), ValueError, f"{EXPECT} 0 sends shape (3,) to rank 1, which expects (2,)"),
        (sf.ones(LARGE), sf.zeros(LARGE).int(), TypeError, "sends dtype float32 to rank 1, which expects int32"),
        (None, sf.zeros(2), TypeError, "send: tensor must be a Tensor, got NoneType"),
        (sf.ones(2), sf.zeros(1).expand(2), ValueError, "recv: tensor must be writable"),
    ]
)  # fmt: skip
def test_a_message_that_does_not_fit_raises_at_both_ends(sent, room, kind, message):
    if (rank := dist.get_rank()) < 2:
        with pytest.raises(kind, match=re.escape(message)):
            dist.send(sent, 1) if rank == 0 else dist.recv(room, 0)
        assert not room.any()
        (dist.send if rank == 0 else dist.recv)(tensor := mine(2), 1 - rank)
        same(tensor, values(0, 2))


@several.case
def test_a_rank_that_destroys_the_group_ends_the_wait_for_it():
    first, second = dist.new_group(), dist.new_group()
    if dist.get_rank() == 1:
        dist.destroy_process_group(first)
        dist.destroy_process_group(second)
    else:
        with pytest.raises(dist.DistBackendError, match="rank 1 has destroyed the group without"):
            dist.all_reduce(sf.ones(1), group=first)
        with pytest.raises(dist.DistBackendError, match="recv: rank 1 has destroyed the group"):
            dist.recv(sf.ones(1), 1, second)
    dist.barrier()


@several.case
def test_a_time_out_names_the_late_rank_and_ends_only_its_group():
    brief, tensor = dist.new_group([0, 1], datetime.timedelta(seconds=0.05)), mine(LARGE)
    if dist.get_rank() == 0:
        with pytest.raises(
            dist.DistBackendError, match="timed out after 0.05 s waiting for rank 1"
        ):
            dist.all_reduce(tensor, group=brief)
        with pytest.raises(dist.DistBackendError, match="barrier: the group has failed earlier"):
            dist.barrier(brief)
    dist.barrier()
    if dist.get_rank() == 1:
        with pytest.raises(dist.DistBackendError, match="rank 0 has given up: timed out"):
            dist.all_reduce(tensor, group=brief)
    same(tensor, values(dist.get_rank(), LARGE))


@several.cases(
    [
        (lambda x, rank, a, b: dist.recv(x, (rank + 1) % 3, a), "rank 2 is in recv waiting for rank 0"),
        (lambda x, rank, a, b: dist.send(x, 0, a, tag=1) if rank else dist.recv(x, 1, a), "rank 1 is in send waiting for rank 0"),
        (lambda x, rank, a, b: dist.all_reduce(x, group=pick(a, b)), "is in all_reduce waiting for rank 1"),
    ]
)  # fmt: skip
def test_ranks_that_wait_for_each_other_raise(call, message):
    groups = dist.new_group(), dist.new_group()
    with (
        mock.patch.object(_engine, "_PROBE_SECONDS", 0.05),
        pytest.raises(dist.DistBackendError, match=f"so none can go on: .*{message}"),
    ):
        call(sf.ones(1), dist.get_rank(), *groups)
    # A wait without a limit would make a new ring with a rank that has yet to hear of the first.
    dist.barrier(async_op=True).wait(ranks.TIMEOUT)


@several.case
def test_a_rank_that_gives_up_ends_the_wait_of_those_that_have_heard_from_it():
    group = dist.new_group()
    dist.barrier(group)
    if dist.get_rank() != 1:
        limit = datetime.timedelta(seconds=0.05) if dist.get_rank() == 2 else ranks.TIMEOUT
        with pytest.raises(dist.DistBackendError, match="after 0.05 s waiting for .*1"):
            dist.monitored_barrier(group, limit)
    dist.barrier(async_op=True).wait(ranks.TIMEOUT)


@several.case
def test_a_graph_refuses_to_record_communication():
    class Summing(sf.nn.Graph):
        def build(self, x):
            dist.all_reduce(x)
            return x

    with pytest.raises(NotImplementedError, match="a graph cannot replay communication"):
        Summing()(sf.ones(2))
    dist.barrier()


class Squares(sf.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        with pytest.raises(dist.DistError, match="barrier: only a rank itself can communicate"):
            dist.barrier()
        return index * index + dist.get_rank()


@several.case
def test_forked_workers_load_data_while_their_rank_communicates():
    work, total = dist.all_reduce(sf.ones(LARGE), async_op=True), 0
    for batch in sf.utils.data.DataLoader(Squares(), batch_size=2, num_workers=1):
        dist.all_reduce(batch)
        total += batch.sum().item()
    assert work.wait() and total == 3 * 140 + 8 * 3
