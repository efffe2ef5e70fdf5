"""Damaged, hostile and mistaken files are refused by name, and nothing in them runs."""

import io
import json
import os
import pickle
import random
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from harness import room_for
from surefoot.serialization import CheckpointError, _unpickler

FOLDER = Path(__file__).parents[1] / "checkpoints"
ROUNDS = 300 * int(os.environ.get("SUREFOOT_TEST_SCALE", "1"))


def archive(pickled, members=(), compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as file:
        for name, data in {"data.pkl": pickled, **dict(members)}.items():
            file.writestr(f"a/{name}", data)
    return buffer.getvalue()


def ops(value):
    return pickle.dumps(value, 2)[2:-1]


def tensor(count=4, offset=0, size=(4,), stride=(1,), key="0", kind="Float", grad=False):
    storage = b"(%bctorch\n%bStorage\n%b%b%btQ" % (
        ops("storage"), kind.encode(), ops(key), ops("cpu"), ops(count)
    )  # fmt: skip
    fields = b"".join(map(ops, (offset, size, stride, grad, None)))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + fields + b"tR."


def holding(pickled):
    return archive(pickled, {"data/0": bytes(16)})


def claiming(size):
    """An archive whose compressed storage claims `size` bytes."""
    data = archive(tensor(size // 4), {"data/0": bytes(16)}, zipfile.ZIP_DEFLATED)
    field = data.rindex(b"PK\1\2") + 24
    return data[:field] + struct.pack("<I", size) + data[field + 4 :]


def legacy(pickled):
    return b"".join(pickle.dumps(x, 2) for x in (0x1950A86A20F9469CFC6C, 1001, {})) + pickled


def safe(header, size=8):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(size)


def entry(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


DOUBLING = b")" + b"q\0h\0\x86" * 60
COLLIDING = b"}(" + b"".join(ops(n * (2**61 - 1)) + b"N" for n in range(1, 100)) + b"u."
COPYING = b"c_codecs\nencode\nq\7%bq\6]" % ops(("x" * 10**5, "latin1")) + b"h\7h\6Ra" * 999 + b"."
BAD_FILES = [
    (b"", "is empty"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
    (b"\xef\xbb\xbf\n<!DOCTYPE html><title>404</title>", "HTML"),
    (b'{"error": "not found"}', "JSON"),
    (b"\x1f\x8b\x08", "gzip"),
    (pickle.dumps({}), "plain pickle"),
    (b"Entry not found", "starts with b'Entry not found'"),
    (holding(tensor())[:-30], "truncated"),
    (holding(tensor()).replace(bytes(16) + b"PK", b"\1" * 16 + b"PK", 1), "fails its checksum"),
    (holding(tensor()).replace(b"data.pkl", b"arr0.npy"), "zip archive of 2 files"),
    (archive(b"N.", {"constants.pkl": b""}), "TorchScript"),
    (holding(tensor(key="1")), "lacks the member 'data/1'"),
    (holding(tensor(count=2**40)), "needs 4398046511104 bytes"),
    (holding(tensor(count=-1)), "storage's size must be an integer in"),
    (holding(tensor(offset=1)), "must stay within a storage of 4"),
    (holding(tensor(size=(5,))), "must stay within a storage of 4"),
    (holding(tensor(stride=(-1,))), "tensor's stride must be an integer in"),
    (holding(tensor(stride=())), "one entry for each"),
    (holding(tensor(size=(2**40, 2**40), stride=(0, 0))), "in one of its tensors"),
    (holding(tensor(kind="Int", grad=True)), "int32 cannot require grad"),
    (holding(tensor(kind="QInt8")), "Surefoot lacks"),
    (claiming(2**31), "compressed too far"),
    (claiming(2**16), "shorter than it claims"),
    (archive(b"]" * 2**22, (), zipfile.ZIP_DEFLATED), "pickle would expand"),
    (archive(b"cbuiltins\nprint\n)R."), "'builtins.print', which could run code"),
    (archive(b"(ibuiltins\nprint\n."), "opcode INST"),
    (archive(b"ctorch\nTensor\nJ\xff\xff\xff\x7f\x85R."), "calls or alters"),
    (archive(b"ctorch\nfloat32\n" + ops({"itemsize": 1}) + b"b."), "calls or alters"),
    (archive(b"ccollections\nOrderedDict\n)R" + ops({"items": 1}) + b"b."), "attribute 'items'"),
    (archive(b"cbuiltins\nbytearray\nJ\xff\xff\xff\x7f\x85R."), "must be a bytes, got int"),
    (archive(pickle.dumps(np.array([None]), 2)), "NumPy data of dtype 'O"),
    (archive(b"\x8e" + struct.pack("<Q", 2**60)), "truncated"),
    (archive(b")" + b"\x85" * 20_000 + b"."), "nested more than 200"),
    (archive(b"(" * 20_000), "nested more than 200"),
    (archive(b"})" + b"\x85" * 20_000 + b"Ns."), "key of more than"),
    (archive(DOUBLING + b"."), "expand to more than"),
    (archive(b"}" + DOUBLING + b"Ns."), "key of more than"),
    (archive(COLLIDING), "same hash"),
    (archive(COPYING), "over and over"),
    (archive(ops(2**40_000) + b"."), "integer of more than"),
    (legacy(tensor(count=2**40)), "needs 4398046511104 bytes"),
    (legacy(tensor() + pickle.dumps([], 2) + bytes(24)), "list of storages differs"),
    (legacy(tensor() + pickle.dumps(["0"], 2) + bytes(24)), "needs 4 elements, but has 0"),
    (safe({"a": entry()})[:20], "its header needs"),
    (safe({"a": entry()}, 7), "needs 8 bytes, but 7 remain"),
    (safe({"a": entry()}, 9), "1 bytes follow"),
    (safe({"a": entry(), "b": entry()}), "'b' must start at 8, got 0"),
    (safe({"a": entry((3,))}), "needs 12 bytes"),
    (safe({"a": entry((-2, -1))}), "shape of tensor 'a' must be an integer"),
    (safe({"a": entry((2**40,), (0, 2**42))}), "needs 4398046511104 bytes"),
    (safe({"a": entry(dtype="F8_E4M3")}), "'F8_E4M3', which Surefoot lacks"),
    (safe(b'{"a":1,"a":2}'), "repeats a name"),
    (safe(b'{"a":' + b"[" * 100_000), "nested too deeply"),
]


@pytest.mark.parametrize(("data", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_bad_files_are_named(tmp_path, data, cause):
    (path := tmp_path / "model.pt").write_bytes(data)
    with room_for(1 << 20), pytest.raises(CheckpointError) as caught:
        sf.load(path)
    assert str(caught.value).startswith(f"load: '{path}' ")
    assert cause in str(caught.value).removeprefix(f"load: '{path}' ")


def test_the_files_above_are_sound_but_for_their_fault():
    assert sf.load(io.BytesIO(holding(tensor()))).tolist() == [0] * 4
    assert sf.load(io.BytesIO(safe({"a": entry()})))["a"].tolist() == [0] * 2


def test_cycles_and_huge_memo_indices_cost_nothing():
    cycle = sf.load(io.BytesIO(archive(b"]r\xff\xff\xff\xffj\xff\xff\xff\xffa.")))
    assert cycle[0] is cycle


def test_containers_are_counted(monkeypatch):
    monkeypatch.setattr(_unpickler, "MAX_CONTAINERS", 100)
    with pytest.raises(CheckpointError, match="more than 100 containers"):
        sf.load(io.BytesIO(archive(b"\x8f" * 101)))


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        edits = [rng.randbytes(1), b"\xff" * 4, b"\0", b"", b"9", data[other : other + 8]]
        edit = rng.choice(edits)
        data[at : at + rng.choice([len(edit), len(edit), 1])] = edit
    return bytes(data)


def touch(value):
    """Read every tensor, as a program would."""
    if isinstance(value, sf.Tensor) and not value.is_meta and value.numel() < 10_000:
        value.clone()
    elif isinstance(value, dict):
        for item in value.values():
            touch(item)


@pytest.mark.parametrize("name", ["torch.pt", "torch_legacy.pt", "reference.safetensors", "pickle"])
def test_fuzzing_gives_a_result_or_a_refusal(name):
    rng, refused = random.Random(0), 0
    with zipfile.ZipFile(FOLDER / "torch.pt") as file:
        members = {each.partition("/")[2]: file.read(each) for each in file.namelist()}
    original = members.pop("data.pkl") if name == "pickle" else (FOLDER / name).read_bytes()
    for _ in range(ROUNDS):
        data = mutated(rng, original)
        try:
            with room_for(1 << 22):
                touch(sf.load(io.BytesIO(archive(data, members) if name == "pickle" else data)))
        except CheckpointError:
            refused += 1
    assert refused > ROUNDS // 4


@pytest.mark.parametrize("name", ["torch.pt", "torch_legacy.pt", "reference.safetensors"])
def test_every_truncation_is_refused(name):
    data = (FOLDER / name).read_bytes()
    for size in [*range(40), *range(40, len(data), 61), len(data) - 1]:
        with pytest.raises(CheckpointError):
            sf.load(io.BytesIO(data[:size]))
