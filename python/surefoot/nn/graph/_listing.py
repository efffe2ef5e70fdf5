"""A plan's kernels and memory, as text and as a picture."""

import itertools
from collections.abc import Sequence

from surefoot import _C
from surefoot._tensor import Tensor

_MOST_OPS = 8


def _size(count: float) -> str:
    for unit in "B", "KiB", "MiB":
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} GiB"


def _names(ops: list[str]) -> str:
    runs = [(op, len(list(same))) for op, same in itertools.groupby(filter(None, ops))]
    shown = [op if count == 1 else f"{op} x{count}" for op, count in runs[:_MOST_OPS]]
    return ", ".join(shown + ["..."] * (len(runs) > _MOST_OPS))


def lines(core: object, inputs: Sequence[Tensor]) -> list[str]:
    steps, slots, planned = _C._graph_listing(core, False)
    folded, _, _ = _C._graph_listing(core, True)
    shapes = (f"{str(x.dtype).rpartition('.')[2]}{list(x.shape)}" for x in inputs)
    unshared = sum(size for kind, _, size in slots if kind == "temporary")
    found = [
        f"  plan({', '.join(shapes)}): {len(steps)} kernels, and {len(folded)} that run once",
        f"    memory: {_size(planned)} planned for {_size(unshared)} of temporaries",
    ]
    for number, (work, ops, _, writes) in enumerate(steps):
        places = [
            f"{_size(size)} " + (f"at {place}" if kind == "temporary" else f"to {kind} {place}")
            for kind, place, size in map(slots.__getitem__, dict.fromkeys(writes))
        ]
        found.append(
            f"    {number:4} {work} [{_names(ops)}]{' -> ' * bool(places)}{', '.join(places)}"
        )
    return found


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def dot(name: str, core: object) -> str:
    steps, slots, _ = _C._graph_listing(core, False)
    found = [f"digraph {_quoted(name)} {{", "  node [shape=box, style=rounded];"]
    writers: dict[int, str] = {}
    for number, (work, ops, reads, writes) in enumerate(steps):
        label = "\n".join(filter(None, (work, _names(ops))))
        found.append(f"  k{number} [label={_quoted(label)}];")
        for slot in dict.fromkeys([*reads, *filter(writers.__contains__, writes)]):
            kind, place, size = slots[slot]
            if slot not in writers:
                writers[slot] = f"s{slot}"
                found.append(f'  s{slot} [label="{kind} {place}", shape=ellipse];')
            found.append(f'  {writers[slot]} -> k{number} [label="{_size(size)}"];')
        writers |= dict.fromkeys(writes, f"k{number}")
    written = {slot for step in steps for slot in step[3]}
    for slot in sorted(written):
        kind, place, _ = slots[slot]
        if kind != "temporary":
            label = f"output {place}" if kind == "output" else f"new input {place}"
            found.append(f'  r{slot} [label="{label}", shape=ellipse];')
            found.append(f"  {writers[slot]} -> r{slot};")
    return "\n".join([*found, "}", ""])
