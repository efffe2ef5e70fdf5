"""Runs a user's `cuda_src`: its kernels through NVRTC, and the statements round them on the host.

The host's part is ordinary inline code, whose output is the list of the launches that it made.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence

from surefoot import _C, _checks, _types, errors
from surefoot import _inline_source as inline
from surefoot._C import functions
from surefoot._inline_source import Operand, Text
from surefoot._tensor import Tensor

MOST_LAUNCHES = 1024
DTYPES = ("bool", "uint8", "uint16", "int8", "int16", "int32", "int64", "float32", "float64")

_DEVICE_PRELUDE = r"""
using float32 = float; using float64 = double; using uint = unsigned;
using int8 = signed char; using int16 = short; using int32 = int; using int64 = long long;
using uint8 = unsigned char; using uint16 = unsigned short; using uint32 = unsigned;
using uint64 = unsigned long long;

namespace surefoot_inline {

// The first bad index is recorded in `fault`, and every such access goes to a spare element.
template <class T, int Rank>
struct Array {
  __device__ Array(int place, int64 data, const int64* sizes, int64* fault)
      : place(place), p((T*)data), fault(fault) {
    for (int dim = Rank - 1; dim >= 0; --dim) {
      shape[dim] = (index_t)sizes[dim];
      stride[dim] = (index_t)num;
      num *= sizes[dim];
    }
  }
  template <class... I>
  __device__ T* locate(int slack, I... i) const {
    static_assert(sizeof...(I) == Rank, "an accessor takes one index for each dimension");
    const int64 indices[Rank + 1] = {int64(i | 0)...};
    int64 at = 0;
    for (int dim = 0; dim < Rank; ++dim) {
      if (kCheckBounds && uint64(indices[dim]) >= uint64(shape[dim]) + slack) {
        if (atomicCAS((uint64*)fault, 0ULL, uint64(1 + place)) == 0) {
          fault[1] = dim;
          fault[2] = indices[dim];
        }
        return (T*)(fault + 3);
      }
      at += indices[dim] * stride[dim];
    }
    return p + at;
  }
  template <class... I>
  __device__ T& operator()(I... i) const { return *locate(0, i...); }
  template <class... I>
  __device__ T* address(I... i) const { return locate(1, i...); }

  int place;
  T* p;
  int64* fault;
  index_t shape[Rank + 1], stride[Rank + 1];
  int64 num = 1;
};

}  // namespace surefoot_inline
"""

_HOST_PRELUDE = """
struct dim3 { dim3(int64 x = 1, int64 y = 1, int64 z = 1) : x(x), y(y), z(z) {} int64 x, y, z; };
struct surefoot_sizes { index_t shape[65]; int64 num; };
int64 surefoot_count = 0;
@out0.set_shape({0, 8});
const auto surefoot_launch = [&](int kernel, dim3 b, dim3 t, int64 shared_bytes = 0) {
  if (surefoot_count == out0_shape0) throw "there must be at most 1024 launches";
  int column = 0;
  for (const int64 x : {int64(kernel), b.x, b.y, b.z, t.x, t.y, t.z, shared_bytes})
    @out0(surefoot_count, column++) = x;
  @out0.set_shape({(long double)++surefoot_count, 8});
};
""".replace("\n", " ")

_KERNEL = r"(?:static\s+)?__global__\b[^(]*?(?P<kernel>\w+)\s*\((?P<parameters>[^)]*)\)\s*\{"
_LAUNCH = r"(?P<kernel>\w+)\s*<<<(?P<grid>.*?)>>>\s*\((?P<arguments>[^)]*)\)"


def _lines_of(code: str) -> str:
    return "\n" * code.count("\n")


def _split(body: Text) -> tuple[dict[str, Text], str]:
    """Each kernel's statements by its name, and the rest. Both keep their line numbers."""
    kernels: dict[str, Text] = {}
    rest, done, depth, opening = "", 0, 0, None
    for match in re.finditer(rf"{inline.SKIPPED}|{_KERNEL}|[{{}}]", body.code, re.DOTALL):
        if match["kernel"] and opening is None:
            if match["parameters"].strip() != "@ARGS_DEF" or match["kernel"] in kernels:
                allowed = "give each kernel a name of its own and the parameters (@ARGS_DEF)"
                raise inline.refuse(body, match, allowed)
            opening, depth = match, 1
        elif opening is not None and match[0] in ("{", "}"):
            depth += 1 if match[0] == "{" else -1
            if depth == 0:
                code = (
                    _lines_of(body.code[: opening.end()]) + body.code[opening.end() : match.end()]
                )
                kernels[opening["kernel"]] = Text(body.argument, code)
                rest += body.code[done : opening.start()]
                rest += _lines_of(body.code[opening.start() : match.end()])
                done, opening = match.end(), None
    if opening is not None:
        raise inline.refuse(body, opening, "close the brace of each kernel")
    return kernels, rest + body.code[done:]


def _sizes(name: str, rank: int, spelling: Callable[[int], str]) -> str:
    return "".join(f"const index_t {name}_shape{d} = {spelling(d)}; " for d in range(rank))


def _host_part(text: Text, kernels: list[str], ranks: dict[str, tuple[int, int]]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match["kernel"] in kernels and match["arguments"].strip() == "@ARGS":
            call = f"surefoot_launch({kernels.index(match['kernel'])}, {match['grid']})"
            return call + "\n" * (match[0].count("\n") - call.count("\n"))
        if match["kernel"]:
            raise inline.refuse(text, match, "launch only its own kernels, and with (@ARGS)")
        if match[0] == "@":
            raise inline.refuse(text, match, "read and write tensors only inside kernels")
        return _lines_of(match[0]) if match["alias"] else match[0]

    variables = ""
    for name, (place, rank) in ranks.items():
        variables += _sizes(name, rank, lambda d, p=place: f'(index_t)data["${p} {d}"]')  # type: ignore[misc]
        shape = [f"{name}_shape{d}" for d in range(rank)]
        count = " * ".join(["int64(1)", *shape])
        variables += f"const surefoot_sizes {name}_sizes{{{{{', '.join(shape)}}}, {count}}}; "
        variables += f"const auto* const {name} = &{name}_sizes; "
    pattern = f"{inline.SKIPPED}|{inline.ALIAS}|{_LAUNCH}|@"
    return (
        f"{_HOST_PRELUDE}{{ {variables}{re.sub(pattern, replace, text.code, flags=re.DOTALL)}\n}}"
    )


@functools.lru_cache(maxsize=256)
def _translate(
    body: Text, header: Text, operands: tuple[Operand, ...], check_bounds: bool, is_large: bool
) -> tuple[str, list[str], str]:
    """The source for NVRTC, the names of its kernels, and the host's statements."""
    places = inline.places_of(body, header, operands)
    kernels, rest = _split(body)
    count = len(operands) + 1  # the fault comes last
    types, variables = [], []
    for name, place in places.items():
        _, dtype, rank, is_output = operands[place]
        start = count + sum(each.rank for each in operands[:place])
        element = f"{name}_type" if is_output else f"const {name}_type"
        types.append(f"using {name}_type = {dtype}; constexpr int {name}_dim = {rank};")
        variables += [
            f"const surefoot_inline::Array<{element}, {rank}> ${name}"
            f"({place}, $a.w[{place}], $a.w + {start}, (int64*)$a.w[{count - 1}]);",
            f"const auto* const {name} = &${name}; auto* const {name}_p = ${name}.p;",
            _sizes(name, rank, f"${name}.shape[{{}}]".format),
            *(f"const index_t {name}_stride{d} = ${name}.stride[{d}];" for d in range(rank)),
        ]
    parts = [
        f"using index_t = {'long long' if is_large else 'int'};",
        f"namespace surefoot_inline {{ constexpr bool kCheckBounds = {int(check_bounds)}; }}",
        _DEVICE_PRELUDE,
        f"struct surefoot_arguments {{ int64 w[{count + sum(o.rank for o in operands)}]; }};",
        *types,
        inline.translate(header, places),
    ]
    for name, statements in kernels.items():
        parts.append(f'extern "C" __global__ void {name}(const surefoot_arguments $a) {{')
        parts += [*variables, "{", inline.translate(statements, places) + "}"]
    ranks = {name: (place, operands[place].rank) for name, place in places.items()}
    host = _host_part(Text(body.argument, rest), list(kernels), ranks)
    # NVRTC takes no dollar sign in a name.
    source = re.sub(
        rf"{inline.SKIPPED}|\$",
        lambda match: "surefoot_at_" if match[0] == "$" else match[0],
        "\n".join(parts),
        flags=re.DOTALL,
    )
    return source, list(kernels), host


def run(
    texts: tuple[Text, Text],
    operands: tuple[Operand, ...],
    tensors: Sequence[Tensor],
    check_bounds: bool,
    is_large: bool,
    run_on_host: Callable[[str, Mapping[str, float], Tensor], Tensor],
) -> tuple[Tensor, ...]:
    """`tensors` are the inputs, and then models of the outputs."""
    source, kernels, host = _translate(*texts, operands, check_bounds, is_large)
    sizes = {f"${p} {d}": float(n) for p, t in enumerate(tensors) for d, n in enumerate(t.shape)}
    table, fault = (
        functions.empty(shape, dtype=_types.int64, device="meta")
        for shape in ((MOST_LAUNCHES, 8), (4,))
    )
    count = sum(not operand.is_output for operand in operands)
    launches = run_on_host(host, sizes, table).tolist()
    with _checks.speaking_as("code"):
        *outputs, fault = _C._run_cuda_code(
            source,
            [(kernels[kernel], grid) for kernel, *grid in launches],
            tensors[:count],
            (*tensors[count:], fault),
        )
        place, dim, index, _ = fault.tolist() if check_bounds else (0, 0, 0, 0)
    if place:
        raise errors.IndexError(
            f"code: index {dim} of @{operands[place - 1].names[0]} must be in "
            f"[0, {tensors[place - 1].shape[dim]}), got {index}"
        )
    return tuple(outputs)
