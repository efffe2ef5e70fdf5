#pragma once

#include "surefoot/backend/cpu/interpreter/runs.h"
#include "surefoot/backend/cpu/interpreter/schedule.h"

namespace surefoot::cpu {

/// Runs a kernel's program and its stores, block by block, for one task on one thread.
class Evaluator {
 public:
  /// No block will be longer than `longest` steps.
  Evaluator(const ir::Kernel& kernel, const Schedule& schedule, int longest);

  /// Runs steps `[start, start + count)`, which are whole rows if the kernel has rows.
  void run(int64_t start, int count);
  /// From now on, where `staged[id]` is not null, it holds the block's values of that load.
  void read_staged(const void* const* staged) { staged_ = staged; }
  /// Whether one loop goes straight from memory to memory, so that a block may be of any length.
  bool needs_no_registers() const;
  /// The last block's values of a result, counted from the end: 1 is the last.
  const void* result(int from_end) const {
    return values_[schedule_.results[schedule_.results.size() - from_end]];
  }

 private:
  /// Consecutive steps, or rows.
  struct Span {
    int64_t start;
    int count;
  };
  /// Where a value is in memory, if a block of it can be read or written there without a copy.
  struct Direct {
    char* memory = nullptr;
    int32_t itemsize = 0;
    bool is_input = false;
    bool by_row = false;  ///< an input that is not dense, but whose rows can be read where they lie
  };

  void plan_direct_access();
  void plan_prefetching();
  void prefetch(Span next, int share) const;
  char* destination(ir::Id id, int64_t start);
  void execute(const Schedule::Step& step, Span span);
  void gather_runs(const Schedule::Step& step, Span span, char* out);
  void fold(const Schedule::Step& step, int rows, char* out) const;
  void call(const Schedule::Step& step, Span span);

  const ir::Kernel& kernel_;
  const Schedule& schedule_;
  int64_t lanes_;  ///< of a register, with a gap so that registers fall in different cache sets
  char* registers_;
  const void* const* staged_ = nullptr;
  SmallVector<const void*, 32> values_;
  SmallVector<Direct, 32> direct_;
  SmallVector<Direct, 4> streams_;
  int busy_steps_ = 0;
  std::vector<std::pair<ir::Id, Runs>> runs_;
};

}  // namespace surefoot::cpu
