"""Recurrent layers and cells, and packed sequences."""

import copy
import pickle
import re

import numpy as np
import pytest

import surefoot as sf
from harness import check_gradients, noise, read
from surefoot import nn, ones, tensor
from surefoot.nn.utils import rnn


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def reference_step(mode, weights, x, h, c):
    x = weights["weight_ih"] @ x + weights.get("bias_ih", 0)
    from_state = weights["weight_hh"] @ h + weights.get("bias_hh", 0)
    if mode == "LSTM":
        i, f, g, o = np.split(x + from_state, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return weights.get("weight_hr", np.eye(len(c))) @ (sigmoid(o) * np.tanh(c)), c
    if mode == "GRU":
        r, z, _ = np.split(sigmoid(x + from_state), 3)
        return (1 - z) * np.tanh(x[-len(h) :] + r * from_state[-len(h) :]) + z * h, c
    return np.tanh(x + from_state) if mode == "RNN_TANH" else np.maximum(x + from_state, 0), c


def reference(layer, sequence, h, c):
    """For one sequence, with states of shape (layers * directions, size)."""
    h, c, directions = h.copy(), c.copy(), 1 + layer.bidirectional
    for depth in range(layer.num_layers):
        outputs = [[None] * directions for _ in sequence]
        for back in range(directions):
            suffix, i = f"_l{depth}" + "_reverse" * back, depth * directions + back
            weights = {
                name.removesuffix(suffix): read(value)
                for name, value in layer.named_parameters()
                if name.endswith(suffix)
            }
            for t in range(len(sequence))[:: -1 if back else 1]:
                h[i], c[i] = reference_step(layer.mode, weights, sequence[t], h[i], c[i])
                outputs[t][back] = h[i].copy()
        sequence = np.array([np.concatenate(row) for row in outputs])
    return sequence, h, c


LAYERS = [
    lambda: nn.LSTM(3, 5, 2, bidirectional=True),
    lambda: nn.LSTM(3, 5, 2, bias=False, batch_first=True, bidirectional=True, proj_size=2),
    lambda: nn.GRU(3, 5, 2, batch_first=True, bidirectional=True),
    lambda: nn.RNN(3, 5),
    lambda: nn.RNN(3, 5, 2, "relu", bias=False),
]


def run(layer, input, h, c):
    """Returns the output and a list of states, whatever the kind of layer."""
    output, state = layer(input, (h, c) if layer.mode == "LSTM" else h)
    return output, list(state) if layer.mode == "LSTM" else [state]


def arrays_for(layer):
    rng, count = np.random.default_rng(0), len(layer.all_weights)
    return [
        noise(rng, shape) for shape in [(4, 3, 3), (count, 3, layer.proj_size or 5), (count, 3, 5)]
    ]


@pytest.mark.parametrize("dtype", [sf.float32, sf.float64])
@pytest.mark.parametrize("form", ["padded", "packed", "unbatched"])
@pytest.mark.parametrize("make", LAYERS)
def test_each_sequence_gets_its_own_outputs_and_states(make, form, dtype):
    sf.manual_seed(0)
    layer = make().to(dtype)
    arrays = arrays_for(layer)
    x, h, c = (tensor(array, dtype=dtype) for array in arrays)
    lengths = [2, 4, 3] if form == "packed" else [4] * 3
    if form == "packed":
        packed, states = run(layer, rnn.pack_padded_sequence(x, lengths, False, False), h, c)
        output = rnn.pad_packed_sequence(packed)[0]
    elif form == "padded":
        output, states = run(layer, x.transpose(0, int(layer.batch_first)), h, c)
        output = output.transpose(0, int(layer.batch_first))
    for b, length in enumerate(lengths):
        if form == "unbatched":
            steps, last = run(layer, x[:, b], h[:, b], c[:, b])
        else:
            steps, last = output[:length, b], [state[:, b] for state in states]
        expected = reference(layer, arrays[0][:length, b], arrays[1][:, b], arrays[2][:, b])
        for found, wanted in zip([steps, *last], expected, strict=False):
            np.testing.assert_allclose(read(found), wanted, atol=1e-6)


@pytest.mark.parametrize("make", LAYERS[1:4])
def test_first_and_second_derivatives(make):
    sf.manual_seed(0)
    layer = make().double()
    arrays = [*arrays_for(layer), read(layer.weight_hh_l0)]
    del layer.weight_hh_l0

    def function(x, h, c, weight):
        layer.weight_hh_l0 = weight  # as weight dropout does
        packed, states = run(layer, rnn.pack_padded_sequence(x, [2, 4, 3], False, False), h, c)
        return rnn.pad_packed_sequence(packed)[0], *states

    check_gradients(function, arrays)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])
def test_a_cell_takes_the_steps_of_its_layer(kind, batch):
    sf.manual_seed(0)
    layer, cell = getattr(nn, kind)(3, 4), getattr(nn, f"{kind}Cell")(3, 4)
    cell.load_state_dict({name[:-3]: value for name, value in layer.state_dict().items()})
    x, state = sf.randn(3, *batch, 3), None
    for step, expected in zip(x, layer(x)[0], strict=True):
        state = cell(step, state)
        assert sf.allclose(state[0] if kind == "LSTM" else state, expected, atol=1e-6)


def test_dropout_applies_between_layers_in_training():
    layer, x = nn.GRU(2, 3, 2, dropout=1.0), ones(4, 2)
    assert sf.equal(layer(x)[0], layer(2 * x)[0])
    assert not sf.equal(layer(x)[1][0], layer(2 * x)[1][0])
    assert not sf.equal(layer.eval()(x)[0], layer(2 * x)[0])
    with pytest.warns(UserWarning, match="no effect with num_layers=1"):
        nn.GRU(2, 3, dropout=0.5)


def test_names_text_and_copies():
    layer = nn.LSTM(3, 4, bidirectional=True, proj_size=2)
    kinds = ["weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"]
    assert list(layer.state_dict()) == [f"{k}_l0{d}" for d in ("", "_reverse") for k in kinds]
    assert repr(layer) == "LSTM(3, 4, proj_size=2, bidirectional=True)"
    assert repr(nn.RNNCell(3, 4, False, "relu")) == "RNNCell(3, 4, bias=False, nonlinearity=relu)"
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        twin.flatten_parameters()
        assert sf.equal(twin(ones(2, 3))[0], layer(ones(2, 3))[0])


def test_autocast_and_the_meta_device():
    layer = nn.Sequential(nn.Linear(2, 3), nn.LSTM(3, 4))
    with sf.autocast("cpu"):
        output, (h, _) = layer(ones(5, 1, 2))
    output.sum().backward()
    assert (output.dtype, h.dtype) == (sf.bfloat16, sf.bfloat16)
    assert layer[1].weight_hh_l0.grad.dtype == sf.float32
    assert layer.to("meta")(ones(5, 1, 2, device="meta"))[0].shape == (5, 1, 4)


def test_packing_and_padding():
    sequences = [tensor([1]), tensor([2, 3, 4]), tensor([5, 6])]
    packed = rnn.pack_sequence(sequences, enforce_sorted=False)
    assert [field.tolist() for field in packed] == [
        [2, 5, 1, 3, 6, 4],
        [3, 2, 1],
        [1, 2, 0],
        [2, 0, 1],
    ]
    padded, lengths = rnn.pad_packed_sequence(packed.float(), True, -1, total_length=4)
    assert padded.tolist() == [[1, -1, -1, -1], [2, 3, 4, -1], [5, 6, -1, -1]]
    assert lengths.tolist() == [1, 3, 2]
    assert rnn.pad_sequence(sequences, padding_side="left").tolist() == [
        [0, 2, 0],
        [0, 3, 5],
        [1, 4, 6],
    ]
    for restored in rnn.unpack_sequence(packed), rnn.unpad_sequence(padded, lengths, True):
        assert [item.tolist() for item in restored] == [[1], [2, 3, 4], [5, 6]]


def packing(sizes, order=None):
    return rnn.PackedSequence(ones(3, 2), tensor(sizes), order and tensor(order))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.LSTM(2, 0), "LSTM: hidden_size must be at least 1, got 0"),
        (lambda: nn.LSTM(2, 3, proj_size=3), "LSTM: proj_size must be less than hidden_size, 3"),
        (lambda: nn.GRU(2, 3, 2**40), "GRU: num_layers must be at most 10000"),
        (lambda: nn.RNN(2, 3, nonlinearity="elu"), "RNN: nonlinearity must be one of 'tanh', "),
        (lambda: nn.GRU(2, 3)(ones(4, 1, 5)), "GRU: input must have shape (length, batch, 2) or "),
        (lambda: nn.GRU(2, 3)(ones(0, 2)), "GRU: input must have from 1 to 16777216 steps"),
        (lambda: nn.GRU(2, 3)(ones(1, 2).long()), "GRU: input must have the dtype of the weights"),
        (lambda: nn.GRU(2, 3)(ones(4, 5, 2), ones(1, 4, 3)), "GRU: hx must have shape (1, 5, 3)"),
        (lambda: nn.LSTM(2, 3)(ones(4, 2), ones(1, 3)), "LSTM: hx must be a pair of tensors"),
        (lambda: nn.GRUCell(2, 6)(ones(4, 2), ones(3, 6)), "GRUCell: hx must have shape (4, 6)"),
        (lambda: nn.RNN(2, 3)(packing([1, 2])), "RNN: batch_sizes must be in decreasing order"),
        (lambda: nn.RNN(2, 3)(packing([2, 2])), "RNN: batch_sizes must be positive and add up"),
        (
            lambda: nn.RNN(2, 3)(packing([2, 1], [0, 0])),
            "RNN: sorted_indices must be a permutation",
        ),
        (
            lambda: rnn.pack_padded_sequence(ones(4, 2), [1, 4]),
            "pack_padded_sequence: lengths must be in decreasing order unless enforce_sorted",
        ),
        (
            lambda: rnn.pack_padded_sequence(ones(4, 2), [5, 1]),
            "pack_padded_sequence: lengths[0] must be in [1, 4], got 5",
        ),
        (
            lambda: rnn.pad_packed_sequence(packing([2, 1]), total_length=1),
            "pad_packed_sequence: total_length must be at least 2, got 1",
        ),
        (
            lambda: rnn.pad_sequence([ones(1, 2), ones(1, 3)]),
            "pad_sequence: sequences[1] must have shape (length, 2), got (1, 3)",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sf.errors.Error, match=f"^{re.escape(message)}"):
        call()
