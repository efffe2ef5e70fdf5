#pragma once

#include <cstdint>

#include "surefoot/ir/kernel.h"

namespace surefoot::cpu {

/// The tensors that a kernel reads and that are the same along each row of its steps, or at all of
/// them. Read once and not at each step, they need no register, and compiled loops keep them as
/// numbers. The masks have a bit for each of the first 64 inputs.
struct Broadcasts {
  uint64_t over_rows = 0;
  uint64_t over_all = 0;
  int64_t row_length = 0;

  /// A kernel that has no rows may be given some.
  static Broadcasts in(const ir::Kernel& kernel);

  bool any() const { return (over_rows | over_all) != 0; }
  /// `program` with those inputs as inputs of rows, and as scalars. It depends on the masks alone.
  ir::Program rewrite(const ir::Program& program) const;
  /// `kernel` for the `rewritten` program.
  ir::Kernel rewrite(const ir::Kernel& kernel, const ir::Program& rewritten) const;
};

}  // namespace surefoot::cpu
