#pragma once

#include "surefoot/backend/cpu/interpreter/schedule.h"

namespace surefoot::cpu {

/// Runs a kernel's program and its stores, block by block, for one task on one thread.
class Evaluator {
 public:
  /// No block will be longer than `longest` steps.
  Evaluator(const ir::Kernel& kernel, const Schedule& schedule, int longest);

  /// Runs steps `[start, start + count)`.
  void run(int64_t start, int count);
  /// The last block's values of a result, counted from the end: 1 is the last.
  const void* result(int from_end) const {
    const auto& results = kernel_.program.results;
    return values_[results[results.size() - from_end]];
  }

 private:
  /// Where a value is in memory, if a block of it can be read or written there without a copy.
  struct Direct {
    char* memory = nullptr;
    int64_t itemsize = 0;
    bool by_row = false;  ///< an input that is not dense, but whose rows can be read where they lie
  };

  void execute(const Schedule::Step& step, int64_t start, int count);
  void plan_direct_access();

  const ir::Kernel& kernel_;
  const Schedule& schedule_;
  char* registers_;
  SmallVector<const void*, 32> values_;
  SmallVector<Direct, 32> direct_;
};

}  // namespace surefoot::cpu
