#include "surefoot/backend/cpu/interpreter/evaluator.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "surefoot/backend/cpu/interpreter/patches.h"

namespace surefoot::cpu {
namespace {

using Action = Schedule::Action;

/// One evaluator at a time runs on a thread, so they can all use the same warm memory.
char* thread_registers(int64_t bytes) {
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };
  thread_local std::vector<Line> lines;
  const size_t needed = bytes / sizeof(Line);
  if (lines.size() < needed) lines.resize(needed);
  return reinterpret_cast<char*>(lines.data());
}

/// From here on a kernel's operands are unlikely to be in a core's own cache.
constexpr int64_t kStreaming = int64_t{1} << 17;
constexpr int64_t kLine = 64;

bool is_busy(const Schedule::Step& step) {
  return step.action == Action::Fold || (!step.per_row && step.action != Action::Load);
}

}  // namespace

Evaluator::Evaluator(const ir::Kernel& kernel, const Schedule& schedule, int longest)
    : kernel_(kernel),
      schedule_(schedule),
      lanes_((longest + 127) / 64 * 64),
      registers_(thread_registers(schedule.register_bytes * lanes_)),
      values_(static_cast<int>(kernel.program.code.size()), nullptr),
      direct_(values_.size()) {
  plan_direct_access();
  if (kernel.steps >= kStreaming) plan_prefetching();
  for (const Schedule::Step& step : schedule.prologue)
    execute(step, {0, step.is_single ? 1 : longest});
}

void Evaluator::plan_direct_access() {
  const auto direct = [](const ir::Argument& argument, DType dtype, bool is_input) {
    const auto size = static_cast<int32_t>(itemsize(dtype));
    return Direct{static_cast<char*>(argument.data) + (argument.layout.offset() * size), size,
                  is_input};
  };
  // A result may overwrite an input. It goes straight to memory only once that input has been read
  // for the last time, and otherwise when the block is done.
  const auto& stores = kernel_.stores;
  SmallVector<int, 4> last_read(stores.size(), 0);
  for (const Schedule::Step& step : schedule_.body) {
    if (step.action == Action::GatherRuns) {
      runs_.emplace_back(step.id, Runs(kernel_, kernel_.program.code[step.id].args[0],
                                       kernel_.inputs[step.immediate].size));
    }
    if (step.action != Action::Load) continue;
    const ir::Argument& input = kernel_.inputs[step.immediate];
    const Schedule::Life& life = schedule_.lives[step.id];
    bool in_place =
        kernel_.program.inputs[step.immediate].dtype == life.held && step.dtype != DType::Bool;
    for (int i = 0; i < stores.size(); ++i) {
      if (stores[i].data != input.data) continue;
      in_place = in_place && life.last_use < std::ssize(schedule_.body);
      last_read[i] = std::max(last_read[i], in_place ? life.last_use : life.made + 1);
    }
    if (!in_place) continue;
    if (input.layout.is_dense()) {
      direct_[step.id] = direct(input, step.dtype, true);
    } else {
      direct_[step.id].by_row = input.layout.axes().back().stride == 1;
    }
  }
  for (int i = 0; i < stores.size(); ++i) {
    const ir::Id id = schedule_.results[i];
    const DType dtype = kernel_.program.code[kernel_.program.results[i]].dtype;
    if (schedule_.lives[id].made >= last_read[i] && dtype == schedule_.result_type(i) &&
        stores[i].layout.is_dense() && direct_[id].memory == nullptr) {
      direct_[id] = direct(stores[i], dtype, false);
    }
  }
}

bool Evaluator::needs_no_registers() const {
  const auto is_read_in_place = [&](const Schedule::Step& step) {
    return direct_[step.id].is_input;
  };
  const auto& body = schedule_.body;
  if (body.empty() || !std::all_of(body.begin(), body.end() - 1, is_read_in_place)) return false;
  const Schedule::Step& last = body.back();
  if (is_read_in_place(last)) return kernel_.stores.empty() && schedule_.results.size() == 1;
  const auto is_written_in_place = [&](ir::Id id) {
    return direct_[id].memory != nullptr &&
           (last.action == Action::Native ? std::ranges::count(last.segment->writes, id) == 1
                                          : id == last.id);
  };
  // The prologue fills its registers for one block only, and compiled loops read just one element.
  return (last.action == Action::Native || (schedule_.prologue.empty() && !last.per_row)) &&
         kernel_.stores.size() == schedule_.results.size() &&
         std::ranges::all_of(schedule_.results, is_written_in_place);
}

/// One step reads a block from memory while the rest work in the cache, and the hardware then stops
/// fetching ahead. So each of those asks for a share of the next block.
void Evaluator::plan_prefetching() {
  for (const Schedule::Step& step : schedule_.body) busy_steps_ += is_busy(step) ? 1 : 0;
  if (busy_steps_ < 3) return;
  for (const Schedule::Step& step : schedule_.body) {
    if (!step.per_row && direct_[step.id].is_input) streams_.push_back(direct_[step.id]);
  }
  for (int i = 0; i < kernel_.stores.size(); ++i) {
    const Direct& direct = direct_[schedule_.results[i]];
    const auto is_same = [&](const Direct& other) { return other.memory == direct.memory; };
    if (direct.memory != nullptr && !kernel_.stores[i].per_row &&
        std::ranges::none_of(streams_, is_same)) {
      streams_.push_back(direct);
    }
  }
}

void Evaluator::prefetch(Span next, int share) const {
  if (next.start + next.count > kernel_.steps) return;
  for (const Direct& stream : streams_) {
    const int lines = static_cast<int>(int64_t{next.count} * stream.itemsize / kLine);
    const char* block = stream.memory + (next.start * stream.itemsize);
    const int end = lines * (share + 1) / busy_steps_;
    for (int line = lines * share / busy_steps_; line < end; ++line)
      __builtin_prefetch(block + (line * kLine), 0, 2);
  }
}

[[gnu::always_inline]] inline char* Evaluator::destination(ir::Id id, int64_t start) {
  const Direct& direct = direct_[id];
  char* out = direct.memory != nullptr ? direct.memory + (start * direct.itemsize)
                                       : registers_ + (schedule_.lives[id].place * lanes_);
  values_[id] = out;
  return out;
}

void Evaluator::gather_runs(const Schedule::Step& step, Span span, char* out) {
  Runs& runs = std::ranges::find(runs_, step.id, &std::pair<ir::Id, Runs>::first)->second;
  const int64_t width = step.width;
  const char* fill = static_cast<const char*>(values_[step.args[1]]);
  const auto fill_in = [&](int begin, int end) {
    if (begin < end)
      std::memcpy(out + (begin * width), fill + (begin * width), (end - begin) * width);
  };
  for (int done = 0; done < span.count;) {
    const Runs::Run run = runs.at(span.start + done, span.count - done);
    fill_in(done, done + run.first);
    if (run.first < run.last) {
      step.memory.load(out + ((done + run.first) * width), kernel_.inputs[step.immediate].data,
                       run.interior());
    }
    fill_in(done + run.last, done + run.length);
    done += run.length;
  }
}

/// As a `Reduction` does: each block of a row, and then those values.
void Evaluator::fold(const Schedule::Step& step, int rows, char* out) const {
  const auto length = static_cast<int>(kernel_.row_length);
  const char* row = static_cast<const char*>(values_[step.args[0]]);
  if (length <= kBlock) return step.combine.fold(out, row, rows, length);
  const int64_t width = itemsize(step.dtype);
  const int whole = length / kBlock;
  alignas(64) std::array<char, ir::kLongestRow / kBlock * 8> blocks;
  for (int i = 0; i < rows; ++i, row += length * width) {
    step.combine.fold(blocks.data(), row, whole, kBlock);
    if (length % kBlock != 0)
      step.combine.fold(&blocks[whole * width], row + (width * whole * kBlock), 1, length % kBlock);
    step.combine.fold(out + (i * width), blocks.data(), 1, (length + kBlock - 1) / kBlock);
  }
}

void Evaluator::call(const Schedule::Step& step, Span span) {
  SmallVector<const void*, 32> reads;
  SmallVector<void*, 16> writes;
  for (const ir::Id id : step.segment->reads) reads.push_back(values_[id]);
  for (const ir::Id id : step.segment->writes) writes.push_back(destination(id, span.start));
  const int length = kernel_.row_length != 0 ? static_cast<int>(kernel_.row_length) : span.count;
  step.function(reads.data(), writes.data(), span.count / length, length);
}

[[gnu::always_inline]] inline void Evaluator::execute(const Schedule::Step& step, Span span) {
  if (step.action == Action::Native) return call(step, span);
  const int count = span.count;
  char* out = destination(step.id, span.start);
  const auto arg = [&](int i) { return values_[step.args[i]]; };
  switch (step.action) {
    case Action::Compute:
      return step.loop(out, arg(0), arg(1), arg(2), count);
    case Action::Load:
      if (direct_[step.id].is_input) return;
      if (staged_ != nullptr && staged_[step.id] != nullptr) {
        values_[step.id] = staged_[step.id];
        return;
      }
      [[fallthrough]];
    case Action::Positions: {
      const ir::Argument& input = kernel_.inputs[step.immediate];
      const int64_t width = step.width;
      return for_each_patch(input.layout, span.start, count, [&](const Patch& patch, int done) {
        if (direct_[step.id].by_row && patch.columns == count) {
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
    case Action::GatherRuns:
      return gather_runs(step, span, out);
    case Action::Fold:
      return fold(step, count, out);
    case Action::Spread: {
      const auto length = static_cast<int>(kernel_.row_length);
      return step.memory.load(out, arg(0), {0, 1, 0, count / length, length});
    }
    default:
      return load_uniform(kernel_, kernel_.program.code[step.id], step.memory, out, count);
  }
}

void Evaluator::run(int64_t start, int count) {
  const int64_t length = kernel_.row_length;
  const Span steps{start, count};
  const Span rows = length != 0 ? Span{start / length, static_cast<int>(count / length)} : steps;
  int share = 0;
  for (const Schedule::Step& step : schedule_.body) {
    if (!streams_.empty() && is_busy(step)) prefetch({start + count, count}, share++);
    execute(step, step.per_row ? rows : steps);
  }
  for (int i = 0; i < kernel_.stores.size(); ++i) {
    const ir::Argument& store = kernel_.stores[i];
    const Span span = store.per_row ? rows : steps;
    const DType dtype = kernel_.program.code[kernel_.program.results[i]].dtype;
    const char* values = static_cast<const char*>(values_[schedule_.results[i]]);
    const int64_t width = itemsize(schedule_.result_type(i));
    const bool written = store.layout.is_dense() &&
                         values == static_cast<char*>(store.data) +
                                       ((store.layout.offset() + span.start) * itemsize(dtype));
    if (written) continue;
    for_each_patch(store.layout, span.start, span.count, [&](const Patch& patch, int done) {
      schedule_.result_loops[i].store(store.data, values + (done * width), patch);
    });
  }
}

}  // namespace surefoot::cpu
