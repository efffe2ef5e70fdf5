#pragma once

#include <vector>

#include "surefoot/backend/cpu/interpreter/loops.h"

namespace surefoot::cpu {

/// The steps that one loop call covers. A kernel's live registers then stay in the L1 cache, and
/// the cost of the call is small beside its work.
inline constexpr int kBlock = 512;

/// A program with its loops chosen and its registers allocated.
struct Schedule : ir::Compiled {
  enum class Action : uint8_t { Compute, Load, Positions, Gather, Alias, Constant, Scalar };

  struct Step {
    Action action;
    DType dtype;
    bool is_native;  ///< its dtype is the same in memory and in a register
    ir::Id id;
    std::array<ir::Id, 3> args;  ///< unused ones repeat `id`, so that all can be looked up
    int place;                   ///< of its register, in bytes
    int64_t immediate;
    Loop loop;
    MemoryLoops memory;
  };

  explicit Schedule(const ir::Program& program);
  /// The schedule that is kept with `program`.
  static const Schedule& of(const ir::Program& program);

  std::vector<Step> prologue;  ///< the same at every step, so run once per task
  std::vector<Step> body;
  SmallVector<MemoryLoops, 2> result_loops;
  /// Whether a loop of the body writes that result in the form that it has in memory.
  SmallVector<bool, 2> result_is_computed;
  int register_bytes = 0;
};

}  // namespace surefoot::cpu
