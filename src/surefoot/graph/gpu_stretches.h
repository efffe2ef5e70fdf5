#pragma once

#include "surefoot/backend/cuda/replay.h"
#include "surefoot/graph/schedule.h"

namespace surefoot::graph {

/// The parts of a schedule in which the host only feeds one GPU, each of which is a CUDA graph.
class GpuStretches {
 public:
  explicit GpuStretches(const Schedule& schedule);

  bool empty() const { return stretches_.empty(); }
  /// Runs the steps from `at` to `end`: those before the first update, or the rest. If it throws,
  /// `at` is the first that has not run.
  void run(int& at, int end, FunctionRef<void(int)> perform);

 private:
  struct Stretch {
    int begin;
    int end;
    std::unique_ptr<cuda::Replay> replay;
  };

  void find(const Schedule& schedule, int at, int end);

  std::vector<Stretch> stretches_;
};

}  // namespace surefoot::graph
