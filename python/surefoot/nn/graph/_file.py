"""A saved graph is a safetensors file whose last tensor is the program. The core reads it."""

import io
import json
import zlib
from typing import Any

from surefoot import _C, _checks, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.nn.graph._recording import Call, Recorder
from surefoot.nn.graph._saved import SavedGraph
from surefoot.nn.graph._structure import count_tensors, flatten, from_plain_form, in_plain_form
from surefoot.serialization import _files, _safetensors

_PROGRAM = "__program__"
# From the end of the file.
_CHECKSUM = slice(-12, -8)


def save(f: Any, recorder: Recorder, call: Call, named: dict[str, Tensor]) -> None:
    _files.name_of("save", "f", f, "write")
    # Keywords are put in order, so that a caller may give them in any.
    args, kwargs = call.arguments(call.tensors)
    tensors: list[Tensor] = []
    structure = flatten((args, dict(sorted(kwargs.items()))), tensors, "the arguments")
    arguments = in_plain_form("save", structure)
    results, weights, program = recorder.encode(Call(tensors, structure), list(named.values()))

    names = list(named)
    contents = {
        names[candidate] if candidate >= 0 else f"__constant_{number}__": values
        for number, (candidate, values) in enumerate(weights)
    }
    contents[_PROGRAM] = functions.frombuffer(bytearray(program), dtype=_types.uint8)
    metadata = {
        "format": "surefoot.graph",
        "arguments": json.dumps(arguments),
        "results": json.dumps(in_plain_form("save", results)),
    }
    memory = io.BytesIO()
    _safetensors.write(
        _files.Output(memory), *_safetensors.lay_out("save", "weights", contents, metadata)
    )
    with memory.getbuffer() as whole, _files.writing("save", f) as output:
        whole[_CHECKSUM] = zlib.crc32(whole[: _CHECKSUM.start]).to_bytes(4, "little")
        output.write(whole)  # type: ignore[arg-type]
        output.flush()


def load(f: Any, device: Any) -> SavedGraph:
    _files.name_of("load", "f", f, "read")
    with _checks.speaking_as("load"):
        device = _types.device(device)
    with _files.reading("load", f) as source:
        whole = source.read()
    graph = object.__new__(SavedGraph)
    graph._core, inputs, result_count = _C._graph_decode(whole, device)
    graph._examples = [
        functions.empty(shape, dtype=dtype, device="meta") for shape, dtype in inputs
    ]
    try:
        metadata = json.loads(whole[8 : 8 + int.from_bytes(whole[:8], "little")])["__metadata__"]
        graph._arguments = json.loads(metadata["arguments"])
        graph._results = from_plain_form(json.loads(metadata["results"]))
        counts = count_tensors(from_plain_form(graph._arguments)), count_tensors(graph._results)
        match graph._arguments:
            case ["tuple", [["tuple", _], ["dict", _, _]]] if counts == (len(inputs), result_count):
                return graph
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise errors.ValueError("load: the file is damaged: expected that its header suits its program")
