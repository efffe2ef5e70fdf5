"""Turns a user's inline code into a C++ source, in which each line keeps its number."""

import functools
import re
from typing import NamedTuple

from surefoot import errors

C_TYPES = {
    "bool": "bool",
    "uint8": "std::uint8_t",
    "uint16": "std::uint16_t",
    "int8": "std::int8_t",
    "int16": "std::int16_t",
    "int32": "std::int32_t",
    "int64": "std::int64_t",
    "float16": "_Float16",
    "float32": "float",
    "float64": "double",
    "complex64": "std::complex<float>",
    "complex128": "std::complex<double>",
}

# The entry point's contract is in ops/inline_code.h. `@name` becomes `$name`, which no C++ of the
# user's can collide with.
_PRELUDE = r"""
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>

using float32 = float; using float64 = double; using uint = unsigned;
using int8 = std::int8_t; using int16 = std::int16_t; using int32 = std::int32_t;
using int64 = std::int64_t; using uint8 = std::uint8_t; using uint16 = std::uint16_t;
using uint32 = std::uint32_t; using uint64 = std::uint64_t;

namespace surefoot_inline {

template <class E, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* format, Values... values) {
  char message[256];
  std::snprintf(message, sizeof message, format, values...);
  throw E(message);
}

template <class T, int Rank>
struct Array {
  Array(const char* name, void* data, int64* sizes)
      : name(name), p(static_cast<T*>(data)), reported(sizes) {
    for (int dim = Rank - 1; dim >= 0; --dim) {
      shape[dim] = static_cast<index_t>(sizes[dim]);
      stride[dim] = static_cast<index_t>(num);
      num *= sizes[dim];
    }
    size = num * sizeof(T);
  }

  int64 step(int dim, int64 i, int slack) const {
    if (kCheckBounds && uint64(i) >= uint64(shape[dim]) + slack) {
      fail<std::out_of_range>("index %d of @%s must be in [0, %lld), got %lld", dim, name,
                              (long long)shape[dim], (long long)i);
    }
    return i * stride[dim];
  }
  template <class... I>
  T* locate(int slack, I... i) const {
    static_assert(sizeof...(I) == Rank, "an accessor takes one index for each dimension");
    static_assert((!std::is_floating_point_v<I> && ...), "an accessor takes integers");
    int64 at = 0;
    [[maybe_unused]] int dim = 0;
    ((at += step(dim++, i, slack)), ...);
    return p + at;
  }
  template <class... I>
  T& operator()(I... i) const { return *locate(0, i...); }
  // What `&@name(...)` means: the end of a range may lie one past the last element.
  template <class... I>
  T* address(I... i) const { return locate(1, i...); }

  void set_shape(std::initializer_list<long double> sizes) const {
    static_assert(!std::is_const_v<T> && Rank > 0, "only an output with a dimension can shrink");
    bool fits = sizes.size() == Rank && *sizes.begin() >= 0 && *sizes.begin() <= shape[0];
    for (int dim = 1; fits && dim < Rank; ++dim) fits = sizes.begin()[dim] == shape[dim];
    if (!fits) {
      fail<std::invalid_argument>("set_shape must keep the shape of %s, but for a first size in "
                                  "[0, %lld]", name, (long long)shape[0]);
    }
    *reported = static_cast<int64>(*sizes.begin());
  }

  const char* name;
  T* p;
  int64* reported;
  index_t shape[Rank + 1], stride[Rank + 1];
  int64 num = 1, size;
};

struct Data {
  double operator[](const char* key) const {
    for (int i = 0; kDataKeys[i] != nullptr; ++i) {
      if (std::strcmp(kDataKeys[i], key) == 0) return values[i];
    }
    fail<std::invalid_argument>("data must have the key '%s'", key);
  }
  const double* values;
};

}  // namespace surefoot_inline
"""

_ENTRY = r"""
extern "C" __attribute__((visibility("default"))) int surefoot_entry(
    void* const* tensors, int64* sizes, const double* numbers, char* message, int capacity) {
  const auto report = [&](int kind, const char* what) {
    std::snprintf(message, capacity, "%s", what);
    return kind;
  };
  enum { kValue = 1, kIndex = 2, kOverflow = 4, kOutOfMemory = 6 };
  try {
    surefoot_body(tensors, sizes, numbers);
    return 0;
  } catch (const std::out_of_range& error) {
    return report(kIndex, error.what());
  } catch (const std::overflow_error& error) {
    return report(kOverflow, error.what());
  } catch (const std::bad_alloc&) {
    return report(kOutOfMemory, "out of memory");
  } catch (const std::exception& error) {
    return report(kValue, error.what());
  } catch (const char* what) {
    return report(kValue, what ? what : "");
  } catch (...) {
    return report(kValue, "the code threw something that is no std::exception");
  }
}
"""

SKIPPED = r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
ALIAS = r"@alias\s*\(\s*(?P<alias>[A-Za-z_]\w*)\s*,\s*(?P<target>\w+)\s*\)"
# An ampersand takes an address if it follows an operator, an opening bracket or a pointer cast.
_ADDRESS = r"(?P<before>(?:[(,=?:;{+\-<>*]|\*\s*\)|\breturn|\A)\s*)&(?P<gap>\s*)"
_SYNTAX = rf"{SKIPPED}|{ALIAS}|(?:{_ADDRESS})?@(?P<name>\w*)"


class Operand(NamedTuple):
    """What the source knows of a tensor. Its sizes are arguments, so new ones compile nothing."""

    names: tuple[str, ...]
    dtype: str
    rank: int
    is_output: bool


class Text(NamedTuple):
    """Some of the user's code, and the argument that it came in."""

    argument: str
    code: str

    def quote(self, line: int) -> str:
        lines = self.code.split("\n")
        shown = lines[min(max(line, 1), len(lines)) - 1].strip()
        return f"line {line} of {self.argument}:\n    {shown[:200]}"


def refuse(text: Text, match: re.Match[str], allowed: str) -> Exception:
    line = text.code.count("\n", 0, match.end()) + 1
    return errors.ValueError(f"code: {text.argument} must {allowed}, in {text.quote(line)}")


def _add_aliases(text: Text, places: dict[str, int], lenient: bool) -> None:
    for match in re.finditer(_SYNTAX, text.code, re.DOTALL):
        if match["alias"] and match["target"] in places:
            places[match["alias"]] = places[match["target"]]
        elif match["alias"] and not lenient:
            raise refuse(text, match, f"alias one of {', '.join(places)}, got {match['target']}")


def places_of(body: Text, header: Text, operands: tuple[Operand, ...]) -> dict[str, int]:
    """Return the operand that each name or alias stands for."""
    places = {name: place for place, each in enumerate(operands) for name in each.names}
    # The gradients share the header, though they have fewer outputs.
    _add_aliases(header, places, lenient="dout" in places)
    _add_aliases(body, places, lenient=False)
    return places


def translate(text: Text, places: dict[str, int]) -> str:
    def replace(match: re.Match[str]) -> str:
        name = match["name"]
        if match["alias"] or name == "PRECALC":
            return (match["before"] or "") + "\n" * match[0].count("\n", len(match["before"] or ""))
        if name is None:
            return match[0]
        if name in places and match["before"] is not None:
            return f"{match['before']}{match['gap']}${name}.address"
        if name in places:
            return f"${name}"
        if name.rpartition("_")[0] in places:  # as in @in0_type
            return match[0].replace("@", "")
        known = ", ".join(f"@{each}" for each in places)
        raise refuse(text, match, f"use only @alias, {known}, got @{name}")

    code = re.sub(_SYNTAX, replace, text.code, flags=re.DOTALL)
    return f'#line 1 "<{text.argument}>"\n{code}\n\n'


@functools.lru_cache(maxsize=256)
def translation_unit(
    body: Text,
    header: Text,
    operands: tuple[Operand, ...],
    data_keys: tuple[str, ...],
    check_bounds: bool,
    is_large: bool,
) -> str:
    """Return the source of `surefoot_entry`, which runs `body`."""
    places = places_of(body, header, operands)
    types, variables = [], []
    for name, place in places.items():
        _, dtype, rank, is_output = operands[place]
        start = sum(each.rank for each in operands[:place])
        element = f"{name}_type" if is_output else f"const {name}_type"
        types.append(f"using {name}_type = {C_TYPES[dtype]}; constexpr int {name}_dim = {rank};")
        variables += [
            f"const surefoot_inline::Array<{element}, {rank}> "
            f'${name}("{name}", $tensors[{place}], $sizes + {start});',
            f"const auto* const {name} = &${name}; auto* const {name}_p = ${name}.p;",
            *(
                f"const index_t {name}_{part}{dim} = ${name}.{part}[{dim}];"
                for dim in range(rank)
                for part in ("shape", "stride")
            ),
        ]
    keys = "".join('"' + "".join(f"\\{b:03o}" for b in key.encode()) + '", ' for key in data_keys)
    has_complex = any(each.dtype.startswith("complex") for each in operands)
    return "\n".join(
        [
            "#include <complex>" * has_complex,
            # `int` where it is enough, so that `std::min(i + 2, in0_shape0)` compiles.
            f"using index_t = {'long long' if is_large else 'int'};",
            "namespace surefoot_inline {",
            f"constexpr bool kCheckBounds = {str(check_bounds).lower()};",
            f"constexpr const char* kDataKeys[] = {{{keys}nullptr}};",
            "}",
            _PRELUDE,
            *types,
            translate(header, places),
            '#line 1 "<surefoot>"',
            "static void surefoot_body(void* const* $tensors, int64* $sizes, const double* $d) {",
            "using std::max; using std::min;",
            *variables,
            "" if "data" in places else "const surefoot_inline::Data data{$d};",
            "{",
            translate(body, places) + "}}",
            '#line 1 "<surefoot>"',
            _ENTRY,
        ]
    )


def explain(output: str, *texts: Text) -> str:
    """Return a message for the compiler's `output` that leads with the user's own line."""
    output = output.replace("$", "@")
    lines = output.split("\n")
    first = next((i for i, line in enumerate(lines) if re.search(r"\berror\b", line)), None)
    if first is None:
        return output
    said = lines[first].partition("error: ")[2] or lines[first]
    # For an error inside a template, GCC gives the user's line before it, and Clang after.
    before = [line for line in lines[:first] if "required from" in line]
    for line in [lines[first], *reversed(before), *lines[first:]]:
        for text in texts:
            if found := re.match(rf"<{re.escape(text.argument)}>[:(](\d+)", line):
                where = text.quote(int(found[1]))
                return f"{said}\nin {where}\n\nThe compiler said:\n" + "\n".join(lines[:40])
    return output
