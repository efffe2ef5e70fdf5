#include "surefoot/backend/cpu/interpreter/evaluator.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "surefoot/core/checked.h"

namespace surefoot::cpu {
namespace {

using Action = Schedule::Action;

/// One evaluator at a time runs on a thread, so they can all use the same warm memory.
char* thread_registers(int bytes) {
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };
  thread_local std::vector<Line> lines;
  const size_t needed = bytes / sizeof(Line);
  if (lines.size() < needed) lines.resize(needed);
  return reinterpret_cast<char*>(lines.data());
}

/// Cuts steps `[start, start + count)` of a layout into patches, and calls `visit(patch, done)`
/// with the number of steps that came before each.
template <class Visit>
void for_each_patch(const ir::Layout& layout, int64_t start, int count, const Visit& visit) {
  const auto& axes = layout.axes();
  if (axes.size() <= 1) {
    const int64_t stride = axes.empty() ? 0 : axes[0].stride;
    return visit(Patch{wrapping_mul_add(start, stride, layout.offset()), 0, stride, 1, count}, 0);
  }
  const int last = axes.size() - 1;
  const ir::Layout::Axis columns = axes[last];
  const ir::Layout::Axis rows = axes[last - 1];
  std::array<int64_t, Shape::kMaxRank> at;
  for (int d = last; d > 0; --d) {
    at[d] = start % axes[d].size;
    start /= axes[d].size;
  }
  at[0] = start;
  for (int done = 0; done < count;) {
    Patch patch{layout.offset(), rows.stride, columns.stride, 1, 0};
    for (int d = 0; d <= last; ++d)
      patch.start = wrapping_mul_add(at[d], axes[d].stride, patch.start);
    const int left = count - done;
    patch.columns = static_cast<int>(std::min<int64_t>(columns.size - at[last], left));
    if (patch.columns == columns.size && left >= 2 * patch.columns) {
      patch.rows =
          static_cast<int>(std::min<int64_t>(rows.size - at[last - 1], left / patch.columns));
    }
    visit(patch, done);
    done += patch.rows * patch.columns;
    at[last] = 0;
    at[last - 1] += patch.rows;
    for (int d = last - 1; d > 0 && at[d] == axes[d].size; --d) {
      at[d] = 0;
      ++at[d - 1];
    }
  }
}

void broadcast(const Schedule::Step& step, const Scalar& value, void* out, int count) {
  alignas(8) std::array<char, 8> element{};
  value.store(element.data(), step.dtype);
  step.memory.load(out, element.data(), {0, 0, 0, 1, count});
}

}  // namespace

Evaluator::Evaluator(const ir::Kernel& kernel, const Schedule& schedule, int longest)
    : kernel_(kernel),
      schedule_(schedule),
      registers_(thread_registers(schedule.register_bytes)),
      values_(static_cast<int>(kernel.program.code.size()), nullptr),
      direct_(values_.size()) {
  plan_direct_access();
  for (const Schedule::Step& step : schedule.prologue) execute(step, 0, longest);
}

void Evaluator::plan_direct_access() {
  const auto direct = [](const ir::Argument& argument, DType dtype) {
    const int64_t size = itemsize(dtype);
    return Direct{static_cast<char*>(argument.data) + (argument.layout.offset() * size), size};
  };
  // A result may overwrite an input. With one result that is the last thing a block does. With
  // several, such an input is copied to a register, and must be before the result goes to memory.
  const auto& stores = kernel_.stores;
  const bool several = kernel_.program.results.size() > 1;
  SmallVector<ir::Id, 4> last_read(stores.size(), ir::kNone);
  for (const Schedule::Step& step : schedule_.body) {
    if (step.action != Action::Load) continue;
    const ir::Argument& input = kernel_.inputs[step.immediate];
    bool overwritten = false;
    for (int i = 0; several && i < stores.size(); ++i) {
      if (stores[i].data != input.data) continue;
      overwritten = true;
      last_read[i] = step.id;
    }
    if (!step.is_native || overwritten) continue;
    if (input.layout.is_dense()) {
      direct_[step.id] = direct(input, step.dtype);
    } else {
      direct_[step.id].by_row = input.layout.axes().back().stride == 1;
    }
  }
  for (int i = 0; i < stores.size(); ++i) {
    const ir::Id id = kernel_.program.results[i];
    if (id > last_read[i] && schedule_.result_is_computed[i] && stores[i].layout.is_dense()) {
      direct_[id] = direct(stores[i], kernel_.program.code[id].dtype);
    }
  }
}

[[gnu::always_inline]] inline void Evaluator::execute(const Schedule::Step& step, int64_t start,
                                                      int count) {
  const Direct& direct = direct_[step.id];
  char* out = direct.memory != nullptr ? direct.memory + (start * direct.itemsize)
                                       : registers_ + step.place;
  const auto arg = [&](int i) { return values_[step.args[i]]; };
  values_[step.id] = out;
  switch (step.action) {
    case Action::Compute:
      return step.loop(out, arg(0), arg(1), arg(2), count);
    case Action::Load:
      if (direct.memory != nullptr) return;
      [[fallthrough]];
    case Action::Positions: {
      const ir::Argument& input = kernel_.inputs[step.immediate];
      const int64_t width = itemsize(math_dtype(step.dtype));
      return for_each_patch(input.layout, start, count, [&](const Patch& patch, int done) {
        if (direct.by_row && patch.columns == count) {
          values_[step.id] = static_cast<char*>(input.data) + (patch.start * width);
        } else {
          step.memory.load(out + (done * width), input.data, patch);
        }
      });
    }
    case Action::Gather: {
      const ir::Argument& table = kernel_.inputs[step.immediate];
      return step.memory.gather(out, table.data, table.size, static_cast<const int64_t*>(arg(0)),
                                arg(1), count);
    }
    case Action::Alias:
      values_[step.id] = arg(0);
      return;
    case Action::Scalar:
      return broadcast(step, kernel_.inputs[step.immediate].scalar, out, count);
    case Action::Constant:
      return broadcast(step,
                       is_floating(step.dtype) ? Scalar(std::bit_cast<double>(step.immediate))
                                               : Scalar(step.immediate),
                       out, count);
  }
}

void Evaluator::run(int64_t start, int count) {
  for (const Schedule::Step& step : schedule_.body) execute(step, start, count);
  for (int i = 0; i < kernel_.stores.size(); ++i) {
    const ir::Argument& store = kernel_.stores[i];
    const ir::Id id = kernel_.program.results[i];
    const DType dtype = kernel_.program.code[id].dtype;
    const char* values = static_cast<const char*>(values_[id]);
    const int64_t width = itemsize(math_dtype(dtype));
    const bool written = store.layout.is_dense() &&
                         values == static_cast<char*>(store.data) +
                                       ((store.layout.offset() + start) * itemsize(dtype));
    if (written) continue;
    for_each_patch(store.layout, start, count, [&](const Patch& patch, int done) {
      schedule_.result_loops[i].store(store.data, values + (done * width), patch);
    });
  }
}

}  // namespace surefoot::cpu
