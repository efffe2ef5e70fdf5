#pragma once

#include "surefoot/backend/cpu/interpreter/loops.h"

namespace surefoot::cpu {

/// Range analysis of a position, as a kernel runs. Along the innermost axis most positions are
/// evenly spaced: those of a padded row, a window or an embedding. So the position and its bounds
/// checks are worked out once for such a run of steps, and its interior is a plain strided access.
class Runs {
 public:
  /// Of `length` steps, those in `[first, last)` are in bounds, and step `i` is at
  /// `position + i * stride`.
  struct Run {
    int length;
    int first;
    int last;
    int64_t position;
    int64_t stride;

    Patch interior() const { return {position + (first * stride), 0, stride, 1, last - first}; }
  };

  /// Whether `position` is evenly spaced along runs long enough to repay the analysis.
  static bool are_long(const ir::Kernel& kernel, ir::Id position);

  /// For a position whose runs are long, into memory of `size` elements.
  Runs(const ir::Kernel& kernel, ir::Id position, int64_t size);

  /// The run that begins at `step`, of at most `most` steps.
  Run at(int64_t step, int most);

 private:
  struct Term {
    const ir::Instruction* instruction;
    std::array<int, 3> args;  ///< other terms
    bool varies;              ///< along a run; if not, it is any value, and `base` is its register
    Loop loop;
    MemoryLoops memory;
    int64_t base = 0;
    int64_t stride = 0;
    int first = 0;  ///< outside these steps it is -1
    int last = 0;
  };

  Runs(const ir::Kernel& kernel, ir::Id position);
  bool classify(Term& term);
  void read_inputs(int64_t step, int& length);
  bool evaluate(Term& term, int length);

  const ir::Kernel& kernel_;
  SmallVector<Term, 16> terms_;  ///< all that the position is computed from, and then itself
  int64_t size_ = 0;
  int64_t shortest_ = 0;  ///< 0 if the position is not evenly spaced
};

}  // namespace surefoot::cpu
