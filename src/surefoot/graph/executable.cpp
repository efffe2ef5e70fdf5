#include "surefoot/graph/executable.h"

#include <algorithm>
#include <cstring>

#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/engine/fusion.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/trace.h"
#include "surefoot/graph/gpu_stretches.h"
#include "surefoot/graph/kept_weight.h"

namespace surefoot::graph {
namespace {

/// From here on a replay lets other threads run, and can be interrupted.
constexpr double kLongWork = 1e6;

double work_of(const Step& step) {
  if (const Launch* launch = step.launch())
    return static_cast<double>(launch->kernel.steps) *
           static_cast<double>(launch->program.code.size());
  if (const auto* solve = std::get_if<Solve>(&step.work)) return solve->work;
  const auto* tuned = std::get_if<Tuned>(&step.work);
  return tuned != nullptr ? tuned->work : 0;
}

[[noreturn]] void raise(ErrorKind kind, const std::string& message) {
  if (kind == ErrorKind::Index) throw IndexError(message);
  if (kind == ErrorKind::ZeroDivision) throw ZeroDivisionError(message);
  if (kind == ErrorKind::Overflow) throw OverflowError(message);
  throw ValueError(message);
}

/// `values` is the address of the first element, and `flat` counts in row-major order.
[[noreturn]] void complain(const Inspection& inspection, Backend& device, const char* values,
                           int64_t flat) {
  const View& view = inspection.values;
  std::string place;
  for (int dim = view.shape.rank() - 1; dim >= 0; --dim) {
    const int64_t at = flat % view.shape[dim];
    flat /= view.shape[dim];
    values += at * view.strides[dim] * itemsize(view.dtype);
    place = text(dim == 0 ? "[" : ", ", at, place.empty() ? "]" : place);
  }
  alignas(8) std::array<char, 16> element{};
  device.download(element.data(), values, itemsize(view.dtype));
  std::string message;
  for (const char letter : inspection.check.message) {
    if (letter == engine::Recorder::kPlaceMark) {
      message += place;
    } else if (letter == engine::Recorder::kValueMark) {
      message += text(Scalar::load(element.data(), view.dtype));
    } else {
      message += letter;
    }
  }
  raise(inspection.check.kind, message);
}

}  // namespace

/// What one replay changes as it goes: the addresses and the variables of each kernel.
class Executable::Runner {
 public:
  explicit Runner(const Schedule& schedule)
      : schedule_(schedule), addresses_(schedule.slots.size()), gpu_(schedule) {
    for (const Step& step : schedule.steps) tasks_.push_back(task_for(step));
    for (int slot = 0; slot < std::ssize(schedule.slots); ++slot) {
      if (schedule.slots[slot].kind == Slot::Kind::Input) input_slots_.push_back(slot);
    }
    for (int at = 0; at < std::ssize(schedule.steps); ++at) {
      if (!schedule.steps[at].keeps_weight) continue;
      const auto slot = std::ranges::lower_bound(input_slots_, schedule.steps[at].reads[1].slot);
      weighted_.emplace_back(at, slot - input_slots_.begin());
    }
  }

  std::vector<StoragePtr> run(std::span<const Binding> inputs,
                              std::span<const engine::Stream> streams, bool is_long) {
    const engine::Lock lock;
    const Scope scope(*this, streams);
    bind(inputs);
    refresh_weights();
    std::vector<StoragePtr> outputs;
    outputs.reserve(schedule_.outputs.size());
    for (const auto& [bytes, device] : schedule_.outputs)
      outputs.push_back(engine::allocate(DType::UInt8, bytes, device));
    SmallVector<Block, 2> arenas;
    for (const auto& [bytes, device] : schedule_.arenas)
      arenas.push_back(backend(device).allocator().allocate(bytes));
    for (size_t i = 0; i < addresses_.size(); ++i) {
      const Slot& slot = schedule_.slots[i];
      if (slot.kind == Slot::Kind::Output) {
        addresses_[i] = static_cast<char*>(outputs[slot.place]->value()->data);
      } else if (slot.kind == Slot::Kind::Temporary && !arenas.empty()) {
        addresses_[i] = arenas[slot.arena].data<char>() + slot.place;
      }
    }

    const auto compute = [&] {
      if (int at = 0; !gpu_.empty()) return run_on_gpu(at, schedule_.first_update);
      for (int at = 0; at < schedule_.first_update; ++at) {
        if (is_long) poll_interrupt();
        execute(tasks_[at]);
      }
    };
    is_long ? engine::run_unlocked(compute) : compute();
    if (!schedule_.updated.empty()) update(inputs);
    return outputs;
  }

 private:
  struct Task {
    const Step& step;
    Backend& device;
    std::variant<std::monostate, ir::Kernel, Problem> work;
    KeptWeight weight;
  };

  /// Lets go of the inputs while the lock is still held.
  class Scope {
   public:
    Scope(Runner& runner, std::span<const engine::Stream> streams)
        : runner_(runner), outer_(engine::set_replayed(streams)) {
      runner.streams_ = streams;
    }
    ~Scope() {
      engine::set_replayed(outer_);
      runner_.held_.clear();
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Runner& runner_;
    std::span<const engine::Stream> outer_;
  };

  static Task task_for(const Step& step) {
    Backend& device = backend(step.device);
    if (const Launch* launch = step.launch()) return {step, device, launch->kernel};
    if (const auto* solve = std::get_if<Solve>(&step.work)) return {step, device, solve->problem};
    return {step, device, {}};
  }

  /// Holding a Value also tells other threads not to overwrite it.
  void bind(std::span<const Binding> inputs) {
    for (const int slot : input_slots_) {
      const Binding& input = inputs[schedule_.slots[slot].place];
      const engine::ValuePtr& value = held_.emplace_back(engine::contents(*input.storage));
      if (value->pending) engine::realize(value);
      addresses_[slot] = static_cast<char*>(value->data) + input.offset;
    }
  }

  void refresh_weights() {
    for (const auto& [at, held] : weighted_) {
      const Step& step = schedule_.steps[at];
      tasks_[at].weight.refresh(step, held_[held], address(step.reads[1]));
    }
  }

  void update(std::span<const Binding> inputs) {
    const engine::Lock uninterrupted;
    held_.clear();
    for (const int input : schedule_.updated) engine::make_writable(*inputs[input].storage);
    bind(inputs);
    int at = schedule_.first_update;
    try {
      if (!gpu_.empty()) run_on_gpu(at, static_cast<int>(tasks_.size()));
      for (; at < std::ssize(tasks_); ++at) execute(tasks_[at]);
    } catch (...) {
      for (auto undo = schedule_.undos.rbegin(); undo != schedule_.undos.rend(); ++undo) {
        Task task = task_for(undo->step);
        if (undo->before <= at) execute(task);
      }
      throw;
    }
    for (const int input : schedule_.updated) inputs[input].storage->bump_version();
  }

  void run_on_gpu(int& at, int end) {
    gpu_.run(at, end, [&](int step) { execute(tasks_[step]); });
  }

  char* address(const Access& access) const {
    return access.slot == kNoSlot ? nullptr : addresses_[access.slot] + access.offset;
  }

  void set_variable(const Launch& launch, const Launch::Variable& variable,
                    ir::Argument& argument) const {
    if (variable.role == Role::Number) {
      argument.scalar = *static_cast<const double*>(std::exchange(argument.data, nullptr));
      return;
    }
    const engine::Stream& stream = streams_[variable.stream];
    if (variable.role == Role::Key) {
      argument.scalar = stream.key;
    } else if (launch.program.inputs[variable.input].kind == ir::InputKind::Index) {
      argument.layout = launch.kernel.inputs[variable.input].layout.scaled(1, stream.first);
    } else {
      argument.scalar = wrapping_mul_add(stream.first, 1, variable.counter);
    }
  }

  void launch(const Step& step, Backend& device, ir::Kernel& kernel) const {
    for (int i = 0; i < kernel.inputs.size(); ++i) kernel.inputs[i].data = address(step.reads[i]);
    for (int i = 0; i < kernel.stores.size(); ++i) kernel.stores[i].data = address(step.writes[i]);
    if (auto* reduction = std::get_if<ir::Reduction>(&kernel.sink))
      reduction->result = address(step.writes.back());
    if (auto* scatter = std::get_if<ir::Scatter>(&kernel.sink))
      scatter->target = address(step.writes.back());
    for (const Launch::Variable& variable : step.launch()->variables)
      set_variable(*step.launch(), variable, kernel.inputs[variable.input]);
    engine::Span span(engine::Event::Kind::Kernel);
    if (span) {
      span.describe(kernel, step.device, {});
      span->ops = step.ops;
    }
    device.run(kernel);
  }

  void execute(Task& task) const {
    const Step& step = task.step;
    if (auto* kernel = std::get_if<ir::Kernel>(&task.work))
      return launch(step, task.device, *kernel);
    if (const auto* inspection = std::get_if<Inspection>(&step.work)) {
      int64_t flat = 0;
      task.device.download(&flat, address(step.reads[1]), sizeof flat);
      if (flat >= 0 && flat < inspection->values.shape.numel())
        complain(*inspection, task.device, address(step.reads[0]), flat);
      return;
    }
    const engine::Span span(engine::Event::Kind::Primitive);
    if (span) span->ops = step.ops;
    if (auto* problem = std::get_if<Problem>(&task.work)) {
      auto read = step.reads.begin();
      auto write = step.writes.begin();
      readdress(
          *problem, [&](const void*) -> const void* { return address(*read++); },
          [&](void*) -> void* { return address(*write++); });
      if (step.device.is_cpu()) {
        const void* operand = read != step.reads.end() ? address(*read) : nullptr;
        const cpu::Extras extras{std::get<Solve>(step.work).epilogue,
                                 static_cast<const float*>(operand), task.weight.get()};
        if (const auto* p = std::get_if<MatmulProblem>(problem)) return cpu::matmul(*p, extras);
        if (const auto* p = std::get_if<ConvolutionProblem>(problem))
          return cpu::convolution(*p, extras);
      }
      return std::visit([&](const auto& bound) { task.device.run(bound); }, *problem);
    }
    engine::Call call{task.device, {}, {}};
    for (const Access& read : step.reads) call.operands.push_back(address(read));
    for (const Access& write : step.writes) call.results.push_back(address(write));
    std::get<Tuned>(step.work).run(call);
  }

  const Schedule& schedule_;
  std::vector<Task> tasks_;
  /// Each task that keeps a weight, and the place of that in `held_`.
  std::vector<std::pair<int, int>> weighted_;
  std::vector<int> input_slots_;
  std::vector<char*> addresses_;
  GpuStretches gpu_;
  std::vector<engine::ValuePtr> held_;
  std::span<const engine::Stream> streams_;
};

Executable::Executable(const Tape& tape, int first_weight) {
  const RecorderScope unrecorded(nullptr);
  std::vector<int> results;
  schedule_ = fuse(tape, results);
  cut_into_strips(schedule_, results);
  place_results(schedule_, tape, std::move(results));
  plan_memory(schedule_);
  choose_kept_weights(schedule_, first_weight);
  double work = 0;
  for (int at = 0; at < schedule_.first_update; ++at) work += work_of(schedule_.steps[at]);
  is_long_ = work >= kLongWork;
}

Executable::~Executable() { delete idle_.load(); }

std::vector<StoragePtr> Executable::run(std::span<const Binding> inputs,
                                        std::span<const engine::Stream> streams) const {
  const auto put_back = [this](Runner* runner) { delete idle_.exchange(runner); };
  Runner* idle = idle_.exchange(nullptr);
  const std::unique_ptr<Runner, decltype(put_back)> runner(
      idle != nullptr ? idle : new Runner(schedule_), put_back);
  return runner->run(inputs, streams, is_long_);
}

}  // namespace surefoot::graph
