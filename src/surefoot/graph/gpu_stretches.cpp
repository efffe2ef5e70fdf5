#include "surefoot/graph/gpu_stretches.h"

#include <algorithm>

#include "surefoot/core/host.h"

namespace surefoot::graph {
namespace {

/// A graph's launch costs about as much as a kernel's.
constexpr int kFewestSteps = 3;

/// Whether it is one call of its back end, which the host does not wait for.
bool is_queued(const Step& step) {
  return step.device.type == DeviceType::Cuda &&
         (step.launch() != nullptr || std::holds_alternative<Solve>(step.work));
}

/// Such as counting an optimizer's steps. Longer work would keep the GPU waiting.
bool is_brief_on_host(const Step& step) {
  constexpr int64_t kMostSteps = 512;
  return step.device.is_cpu() && step.launch() != nullptr &&
         step.launch()->kernel.steps <= kMostSteps;
}

}  // namespace

GpuStretches::GpuStretches(const Schedule& schedule) {
  find(schedule, 0, schedule.first_update);
  find(schedule, schedule.first_update, static_cast<int>(schedule.steps.size()));
}

void GpuStretches::find(const Schedule& schedule, int at, int end) {
  while (at < end) {
    const int begin = at++;
    if (!is_queued(schedule.steps[begin])) continue;
    const Device device = schedule.steps[begin].device;
    int queued = 1;
    for (; at < end; ++at) {
      const Step& step = schedule.steps[at];
      if (is_brief_on_host(step)) continue;
      if (step.device != device || !is_queued(step)) break;
      ++queued;
    }
    if (queued < kFewestSteps) continue;
    if (auto replay = cuda::make_replay(device.index))
      stretches_.push_back({begin, at, std::move(replay)});
  }
}

void GpuStretches::run(int& at, int end, FunctionRef<void(int)> perform) {
  auto next = std::ranges::lower_bound(stretches_, at, {}, &Stretch::begin);
  while (at < end) {
    if (next != stretches_.end() && next->begin == at) {
      next->replay->run(at, next->end, perform);
      ++next;
    } else {
      poll_interrupt();
      perform(at);
      ++at;
    }
  }
}

}  // namespace surefoot::graph
