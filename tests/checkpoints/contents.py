"""What the checkpoints in this folder hold. Run it with `surefoot` or `torch` to write theirs.

Files that an earlier version wrote must stay readable, so add new ones and keep the old.
"""

import importlib
import sys
from collections import Counter
from pathlib import Path

import numpy as np

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"


def tensors(lib):
    values = lib.tensor([[0, 1, 2], [3, 100, 127]])
    return {name: values.to(getattr(lib, name)) for name in DTYPES.split()}


def model(lib):
    nn = lib.nn
    net = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten())
    net.append(nn.Linear(8, 2))
    with lib.no_grad():
        for parameter in net.parameters():
            parameter.copy_(lib.arange(parameter.numel()).view_as(parameter) / 8 + 0.5)
    return net.eval()


def contents(lib):
    base = lib.arange(12.0)
    tagged = lib.ones(2)
    tagged.note = "kept"
    net = model(lib)
    optimizer = lib.optim.SGD(net.parameters(), lr=0.0, momentum=0.5)
    for parameter in net.parameters():
        parameter.grad = lib.ones_like(parameter)
    optimizer.step()
    return {
        "dtypes": tensors(lib),
        "views": [base, base[2:8:2], base.view(3, 4).t(), base[5].expand(2, 2)],
        "edges": (lib.tensor(1.5), lib.zeros(0, 3), lib.empty(2, 3, device="meta"), tagged),
        "leaf": lib.ones(2, requires_grad=True),
        "parameters": [lib.nn.Parameter(lib.ones(2), flag) for flag in (True, False)],
        "model": net.state_dict(),
        "momentum": optimizer.state_dict()["state"],
        "types": [lib.Size([2, 3]), lib.float16, lib.device("cpu"), lib.strided],
        "python": [None, True, 2**70, -1.5, 2j, "é", b"\xff", {1, 2}, Counter("aab"), {(1, 2): ()}],
        "numpy": [np.float32(0.5), np.arange(6, dtype=">i2").reshape(2, 3).T],
    }


if __name__ == "__main__":
    name = sys.argv[1]
    lib, folder = importlib.import_module(name), Path(__file__).parent
    lib.save(contents(lib), folder / f"{name}.pt")
    if name == "torch":
        lib.save(contents(lib), folder / "torch_legacy.pt", _use_new_zipfile_serialization=False)
        lib.save(model(lib), folder / "torch_module.pt")
    else:
        import safetensors.numpy

        arrays = {key: value.numpy() for key, value in tensors(lib).items() if "128" not in key}
        safetensors.numpy.save_file(arrays, folder / "reference.safetensors", {"note": "kept"})
