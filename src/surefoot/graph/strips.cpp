// Runs a convolution and what follows it on one strip of the data at a time. An activation then
// meets its pointwise ops and its pool while it is in the cache, and never exists as a whole.

#include <algorithm>
#include <unordered_map>

#include "surefoot/graph/schedule.h"

namespace surefoot::graph {
namespace {

/// A smaller strip does not repay the preparation of a convolution's weights.
constexpr int64_t kLeastStripBytes = int64_t{640} << 10;
constexpr int64_t kLeastChannels = 16;

enum class Along : uint8_t { Samples, Channels };

/// A step for the first strip, and by how many bytes each access moves on with each further one.
struct Strip {
  Step step;
  std::vector<int64_t> read_strides;
  std::vector<int64_t> write_strides;
};

int64_t volume(const Window& window, int64_t WindowAxis::* size) {
  return window[0].*size * window[1].*size * window[2].*size;
}

const ConvolutionProblem* forward_convolution(const Step& step) {
  const auto* solve = std::get_if<Solve>(&step.work);
  const auto* found = solve != nullptr ? std::get_if<ConvolutionProblem>(&solve->problem) : nullptr;
  return found != nullptr && found->pass == ConvolutionProblem::Pass::Forward ? found : nullptr;
}

bool narrow_kernel(Strip& strip, int64_t count) {
  const Launch& whole = *strip.step.launch();
  const int64_t steps = whole.kernel.steps / count;
  if (whole.kernel.sink.index() != 0 || whole.kernel.row_length != 0 || !whole.variables.empty() ||
      steps * count != whole.kernel.steps) {
    return false;
  }
  const auto launch = std::make_shared<Launch>(whole.program, steps);
  launch->kernel.inputs = whole.kernel.inputs;
  launch->kernel.stores = whole.kernel.stores;
  // The outermost axis of each layout is cut.
  const auto narrow = [&](ir::Argument& argument, DType dtype, int64_t& moves) {
    const ir::Layout::Axes axes = argument.layout.axes();
    if (axes.empty() || axes[0].size % count != 0 ||
        (axes[0].stride != 0 && !argument.layout.is_dense()))
      return false;
    argument.layout = ir::Layout(argument.layout.offset());
    argument.layout.append(axes[0].size / count, axes[0].stride);
    for (int i = 1; i < axes.size(); ++i) argument.layout.append(axes[i].size, axes[i].stride);
    if (axes[0].stride != 0) argument.size = argument.layout.offset() + steps;
    moves = axes[0].stride * steps * itemsize(dtype);
    return true;
  };
  for (int i = 0; i < whole.kernel.inputs.size(); ++i) {
    const ir::Input& input = whole.program.inputs[i];
    if (input.kind != ir::InputKind::Scalar &&
        (input.kind != ir::InputKind::Tensor ||
         !narrow(launch->kernel.inputs[i], input.dtype, strip.read_strides[i]))) {
      return false;
    }
  }
  for (int i = 0; i < whole.kernel.stores.size(); ++i) {
    const DType dtype = whole.program.code[whole.program.results[i]].dtype;
    if (!narrow(launch->kernel.stores[i], dtype, strip.write_strides[i])) return false;
  }
  strip.step.work = launch;
  return true;
}

bool narrow_problem(Strip& strip, Solve& solve, Along along, int64_t count) {
  solve.work /= static_cast<double>(count);
  if (auto* pool = std::get_if<MaxPoolProblem>(&solve.problem)) {
    if (pool->planes % count != 0 || pool->indices != nullptr) return false;
    pool->planes /= count;
    const int64_t size = pool->planes * itemsize(pool->dtype);
    strip.read_strides[0] = size * volume(pool->window, &WindowAxis::input);
    strip.write_strides[0] = size * volume(pool->window, &WindowAxis::output);
    return true;
  }
  if (forward_convolution(strip.step) == nullptr) return false;
  auto& p = std::get<ConvolutionProblem>(solve.problem);
  const int64_t size = itemsize(p.dtype);
  if (along == Along::Samples) {
    if (p.batch % count != 0) return false;
    p.batch /= count;
    strip.read_strides[0] = p.batch * p.in_channels * volume(p.window, &WindowAxis::input) * size;
  } else {
    if (p.batch != 1 || p.groups != 1 || p.out_channels % count != 0) return false;
    p.out_channels /= count;
    strip.read_strides[1] =
        p.out_channels * p.in_channels * volume(p.window, &WindowAxis::kernel) * size;
    if (p.bias != nullptr) strip.read_strides[2] = p.out_channels * size;
  }
  strip.write_strides[0] = p.batch * p.out_channels * volume(p.window, &WindowAxis::output) * size;
  if (solve.epilogue.operand != cpu::Epilogue::Operand::None)
    strip.read_strides.back() = strip.write_strides[0];
  return true;
}

class Cutter {
 public:
  Cutter(Schedule& schedule, const std::vector<int>& results, Along along)
      : schedule_(schedule), slots_(schedule.slots), along_(along), last_(slots_.size(), -1) {
    const auto end = static_cast<int>(schedule.steps.size());
    for (int at = 0; at < end; ++at) {
      for (const auto* accesses : {&schedule.steps[at].reads, &schedule.steps[at].writes}) {
        for (const Access& access : *accesses) {
          if (access.slot != kNoSlot) last_[access.slot] = at;
        }
      }
    }
    for (const int result : results) {
      if (result != kNoSlot) last_[result] = end;
    }
  }

  void cut() {
    const std::vector<Step> steps = std::exchange(schedule_.steps, {});
    for (int at = 0; at < std::ssize(steps);) {
      const int64_t count = strips_for(steps[at]);
      std::vector<Strip> run;
      written_.clear();
      for (size_t next = at; count > 1 && next < steps.size() && extend(run, steps[next], count);)
        ++next;
      const int end = at + static_cast<int>(run.size());
      if (saves_memory(end)) {
        emit(run, count, end);
        at = end;
      } else {
        schedule_.steps.push_back(steps[at++]);
      }
    }
  }

 private:
  int64_t strips_for(const Step& step) const {
    const ConvolutionProblem* p = forward_convolution(step);
    if (p == nullptr || !step.device.is_cpu()) return 1;
    const int64_t whole = along_ == Along::Samples ? p->batch : p->out_channels / kLeastChannels;
    int64_t count =
        std::min({whole, slots_[step.writes[0].slot].bytes / kLeastStripBytes, int64_t{64}});
    while (count > 1 && whole % count != 0) --count;
    return count;
  }

  /// Adds `step` if it writes whole temporaries, and reads those of the run strip for strip.
  bool extend(std::vector<Strip>& run, const Step& step, int64_t count) {
    Strip strip{step, std::vector<int64_t>(step.reads.size()),
                std::vector<int64_t>(step.writes.size())};
    auto* solve = std::get_if<Solve>(&strip.step.work);
    if (solve != nullptr ? !narrow_problem(strip, *solve, along_, count)
                         : step.launch() == nullptr || !narrow_kernel(strip, count)) {
      return false;
    }
    const auto is_whole = [&](const Access& access, int64_t stride) {
      return access.offset == 0 && stride * count == slots_[access.slot].bytes;
    };
    for (size_t i = 0; i < step.reads.size(); ++i) {
      if (written_.contains(step.reads[i].slot) && !is_whole(step.reads[i], strip.read_strides[i]))
        return false;
    }
    for (size_t i = 0; i < step.writes.size(); ++i) {
      const Access& write = step.writes[i];
      const auto reads_it = [&](const Strip& earlier) {
        return std::ranges::count(earlier.step.reads, write.slot, &Access::slot) > 0;
      };
      if (slots_[write.slot].kind != Slot::Kind::Temporary || std::ranges::any_of(run, reads_it) ||
          !is_whole(write, strip.write_strides[i]) ||
          (forward_convolution(step) != nullptr && strip.write_strides[i] < kLeastStripBytes)) {
        return false;
      }
    }
    for (const Access& write : step.writes) written_[write.slot] = kNoSlot;
    run.push_back(std::move(strip));
    return true;
  }

  /// Whether far more of what the run writes dies within it than outlives it.
  bool saves_memory(int end) const {
    int64_t balance = 0;
    for (const auto& [slot, unused] : written_)
      balance += last_[slot] < end ? slots_[slot].bytes : -2 * slots_[slot].bytes;
    return balance > 0;
  }

  void emit(const std::vector<Strip>& run, int64_t count, int end) {
    for (int64_t number = 0; number < count; ++number) {
      const auto move = [&](Access& access, int64_t stride) {
        const auto own = written_.find(access.slot);
        access = own != written_.end() && own->second != kNoSlot
                     ? Access{own->second}
                     : Access{access.slot, access.offset + (number * stride)};
      };
      for (const Strip& strip : run) {
        Step step = strip.step;
        for (size_t i = 0; i < step.reads.size(); ++i) move(step.reads[i], strip.read_strides[i]);
        for (size_t i = 0; i < step.writes.size(); ++i) {
          const int slot = step.writes[i].slot;
          const auto former = written_.find(slots_[slot].reuses);
          if (last_[slot] < end) {
            written_[slot] = schedule_.add_slot(strip.write_strides[i], step.device);
            if (former != written_.end()) slots_.back().reuses = former->second;
          } else {
            slots_[slot].reuses = kNoSlot;
          }
          move(step.writes[i], strip.write_strides[i]);
        }
        schedule_.steps.push_back(std::move(step));
      }
    }
  }

  Schedule& schedule_;
  std::vector<Slot>& slots_;
  Along along_;
  std::vector<int> last_;
  /// Of each slot that the run writes, the one for the present strip, unless it outlives the run.
  std::unordered_map<int, int> written_;
};

}  // namespace

void cut_into_strips(Schedule& schedule, const std::vector<int>& results) {
  for (const Along along : {Along::Samples, Along::Channels})
    Cutter(schedule, results, along).cut();
}

}  // namespace surefoot::graph
