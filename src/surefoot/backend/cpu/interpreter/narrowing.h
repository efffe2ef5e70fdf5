#pragma once

#include <optional>
#include <vector>

#include "surefoot/ir/kernel.h"

namespace surefoot::cpu {

/// A way to run a program with its values of one narrow dtype left as they are in memory, and not
/// widened, so that a vector holds up to eight times as many. It changes no bit of any result.
class Narrowing {
 public:
  /// Empty unless every instruction allows it.
  static std::optional<Narrowing> of(const ir::Program& program);

  bool suits(const ir::Kernel& kernel) const;

  DType dtype;
  /// The values whose registers hold `dtype`. A cast between two of them does nothing.
  std::vector<bool> holds;

 private:
  Narrowing(DType dtype, size_t values) : dtype(dtype), holds(values) {}
  bool take_integers(const ir::Program& program);
  bool take_halves(const ir::Program& program);

  bool has_wide_result_ = false;  ///< the last is int64, so only an extreme may be taken of it
};

}  // namespace surefoot::cpu
