#pragma once

#include <cstdint>
#include <variant>

#include "surefoot/core/scalar.h"
#include "surefoot/ir/layout.h"
#include "surefoot/ir/program.h"

namespace surefoot::ir {

/// What a kernel gives one input or result of its program. The kind of input says which fields
/// count.
struct Argument {
  void* data = nullptr;
  int64_t size = 0;  ///< elements at `data`; no access goes beyond them
  Layout layout;
  Scalar scalar;
  bool per_row = false;  ///< of a store: its layout counts rows, not steps
};

/// How values that meet at one position are combined. Under `Assign` the last one stays.
enum class Combine : uint8_t { Assign, Add, Multiply, Maximum, Minimum };

/// Sees the steps as (outer, length, inner) and combines the program's last result over `length`.
/// The order of combination depends on these three sizes alone.
struct Reduction {
  Combine combine;
  int64_t outer;
  int64_t length;
  int64_t inner;
  void* result;  ///< contiguous (outer, inner)
};

/// The program's last two results are a value and a position. In the order of the steps, combines
/// each value into that element of `target`, or drops it if there is none.
struct Scatter {
  Combine combine;
  void* target;
  int64_t size;
  int64_t groups;  ///< equal runs of steps that reach disjoint elements, and so may run in parallel
};

/// The longest row that a `Fold` may have: a few such rows stay in a core's own cache.
inline constexpr int64_t kLongestRow = 16384;

/// Runs a lowered program for steps `[0, steps)`, and writes its first results to `stores`.
/// A store may share memory with an input only if their layouts and element sizes are equal.
struct Kernel {
  Kernel(const Program& program, int64_t steps) : program(program), steps(steps) {}

  const Program& program;
  int64_t steps;
  SmallVector<Argument, 4> inputs;
  SmallVector<Argument, 1> stores;
  std::variant<std::monostate, Reduction, Scatter> sink;
  /// If not 0, the steps form rows of this length, and a `Fold` combines in the order of a
  /// `Reduction` of the same rows. There is then no sink, except that the CPU takes a `Reduction`.
  int64_t row_length = 0;
  bool hot = false;  ///< it will run often, so compile it without waiting to see that
};

}  // namespace surefoot::ir
