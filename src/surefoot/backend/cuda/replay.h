#pragma once

#include <memory>

#include "surefoot/core/function_ref.h"

namespace surefoot::cuda {

/// Steps that run again and again, and from the second time on as one CUDA graph.
///
/// A step works briefly on the host, or gives one kernel or problem to the GPU's back end. Only its
/// addresses, its scalars and the offsets of its indices may differ from one run to the next.
class Replay {
 public:
  virtual ~Replay() = default;

  /// Calls `perform` for each step in `[at, end)`, the same range in each run, and queues their
  /// work. Leaves `at` at the first step whose work is not queued, also if it throws.
  virtual void run(int& at, int end, FunctionRef<void(int)> perform) = 0;
};

/// Null if `SUREFOOT_CUDA_GRAPHS` is `off`.
std::unique_ptr<Replay> make_replay(int device);

}  // namespace surefoot::cuda
