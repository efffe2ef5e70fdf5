// Where a step's outputs and new state go, such that a step that raises has changed nothing.

#include <algorithm>
#include <climits>

#include "surefoot/graph/schedule.h"

namespace surefoot::graph {
namespace {

using ir::Layout;

ir::Argument memory(int64_t size, Layout layout) { return {nullptr, size, std::move(layout), {}}; }

class Placer {
 public:
  explicit Placer(Schedule& schedule) : schedule_(schedule), slots_(schedule.slots) {
    for (int at = 0; at < std::ssize(schedule.steps); ++at) {
      if (schedule.steps[at].launch() == nullptr) commit_ = at + 1;
    }
  }

  void place(const Tape& tape, std::vector<int>& results) {
    for (int place = 0; place < std::ssize(tape.outputs); ++place) {
      schedule_.outputs.push_back(tape.buffers[tape.outputs[place]]);
      if (results[place] == kNoSlot) continue;
      Slot& slot = slots_[claimable(results[place])];
      slot.kind = Slot::Kind::Output;
      slot.place = place;
    }
    std::vector<int> homes(tape.inputs.size(), kNoSlot);
    for (int slot = 0; slot < std::ssize(slots_); ++slot) {
      if (slots_[slot].kind == Slot::Kind::Input) homes[slots_[slot].place] = slot;
    }
    std::vector<std::pair<int, int>> moves;
    for (const Update& update : tape.updates) {
      const int slot = results[tape.outputs.size() + schedule_.updated.size()];
      schedule_.updated.push_back(update.input);
      if (slot == homes[update.input]) continue;
      // Another input may itself be overwritten first, as in a swap.
      const bool is_input = slots_[slot].kind == Slot::Kind::Input;
      moves.emplace_back(is_input ? claimable(slot) : slot, homes[update.input]);
    }
    note_lives();
    for (const auto& [slot, home] : moves) {
      if (!can_be_made_in(slot, home)) {
        schedule_.steps.push_back(whole_copy(slot, home));
        continue;
      }
      slots_[slot].kind = Slot::Kind::Input;
      slots_[slot].place = slots_[home].place;
    }
    add_undos();
  }

 private:
  Step copy(int from, Layout read, int to, Layout written, DType dtype, int64_t steps) const {
    const auto launch =
        std::make_shared<Launch>(ir::Function::cast(dtype, dtype)->lowered(), steps);
    launch->kernel.inputs = {memory(slots_[from].bytes / itemsize(dtype), std::move(read))};
    launch->kernel.stores = {memory(slots_[to].bytes / itemsize(dtype), std::move(written))};
    return {launch, slots_[to].device, {{from}}, {{to}}, {"copy"}};
  }

  Step whole_copy(int from, int to) const {
    const DType unit = slots_[to].bytes % 4 == 0 ? DType::Float32 : DType::UInt8;
    const int64_t count = slots_[to].bytes / itemsize(unit);
    return copy(from, Layout::dense(count), to, Layout::dense(count), unit, count);
  }

  /// A temporary with the contents of `slot`.
  int claimable(int slot) {
    if (slots_[slot].kind == Slot::Kind::Temporary) return slot;
    const int own = schedule_.add_slot(slots_[slot].bytes, slots_[slot].device);
    schedule_.steps.push_back(whole_copy(slot, own));
    return own;
  }

  void note_lives() {
    first_write_.assign(slots_.size(), INT_MAX);
    last_touch_.assign(slots_.size(), -1);
    for (int at = 0; at < std::ssize(schedule_.steps); ++at) {
      for (const Access& read : schedule_.steps[at].reads) {
        if (read.slot != kNoSlot) last_touch_[read.slot] = at;
      }
      for (const Access& write : schedule_.steps[at].writes) {
        if (write.slot == kNoSlot) continue;
        last_touch_[write.slot] = at;
        first_write_[write.slot] = std::min(first_write_[write.slot], at);
      }
    }
  }

  /// Whether the steps that fill `slot` may write straight over the input `home`.
  bool can_be_made_in(int slot, int home) const {
    const int at = first_write_[slot];
    if (slots_[slot].kind != Slot::Kind::Temporary || at < commit_ || at < last_touch_[home] ||
        at == INT_MAX) {
      return false;
    }
    const Step& step = schedule_.steps[at];
    const ir::Kernel& kernel = step.launch()->kernel;
    const ir::Program& program = kernel.program;
    if (std::ranges::count(step.writes, home, &Access::slot) > 0) return false;
    for (int i = 0; i < kernel.inputs.size(); ++i) {
      if (step.reads[i].slot != home) continue;
      for (int j = 0; j < std::ssize(step.writes); ++j) {
        if (step.writes[j].slot != slot) continue;
        const ir::Input& input = program.inputs[i];
        const DType stored = program.code[program.results[j]].dtype;
        if (j == kernel.stores.size() || input.kind != ir::InputKind::Tensor ||
            itemsize(input.dtype) != itemsize(stored) ||
            input.per_row != kernel.stores[j].per_row ||
            kernel.inputs[i].layout != kernel.stores[j].layout) {
          return false;
        }
      }
    }
    return true;
  }

  /// A step that saves the elements which the scatter of `step` reaches, and one that restores
  /// them.
  std::pair<Step, Step> scatter_backup(const Step& step) {
    const ir::Kernel& kernel = step.launch()->kernel;
    const auto& scatter = std::get<ir::Scatter>(kernel.sink);
    const ir::Id position = kernel.program.results.back();
    const ir::Id value = kernel.program.results[kernel.program.results.size() - 2];
    const DType dtype = kernel.program.code[value].dtype;
    const int values = schedule_.add_slot(kernel.steps * itemsize(dtype), step.device);
    const int positions = schedule_.add_slot(kernel.steps * 8, step.device);
    const ir::Argument dense = memory(kernel.steps, Layout::dense(kernel.steps));

    const auto saving = std::make_shared<Launch>(kernel.program, kernel.steps);
    ir::Program& reader = saving->program;
    const int table = reader.add_input({ir::InputKind::Table, dtype});
    reader.results = {
        reader.append({ir::Opcode::Gather, dtype, {position, value, ir::kNone}, table}), position};
    saving->variables = step.launch()->variables;
    saving->kernel.inputs = kernel.inputs;
    saving->kernel.inputs.push_back(memory(scatter.size, {}));
    saving->kernel.stores = {dense, dense};
    Step save{saving, step.device, step.reads, {{values}, {positions}}, {"backup"}};
    save.reads.push_back(step.writes.back());

    const auto restoring = std::make_shared<Launch>(ir::Program(), kernel.steps);
    ir::Program& writer = restoring->program;
    for (const DType type : {dtype, DType::Int64}) {
      const int input = writer.add_input({ir::InputKind::Tensor, type});
      writer.results.push_back(
          writer.append({.opcode = ir::Opcode::Input, .dtype = type, .immediate = input}));
    }
    restoring->kernel.inputs = {dense, dense};
    restoring->kernel.sink = ir::Scatter{ir::Combine::Assign, nullptr, scatter.size, 1};
    return {save, {restoring, step.device, save.writes, {step.writes.back()}, {"undo"}}};
  }

  std::pair<Step, Step> backup(const Step& step, int write) {
    const ir::Kernel& kernel = step.launch()->kernel;
    if (write == kernel.stores.size()) return scatter_backup(step);
    const DType dtype = kernel.program.code[kernel.program.results[write]].dtype;
    const int kept = schedule_.add_slot(kernel.steps * itemsize(dtype), step.device);
    const int home = step.writes[write].slot;
    const Layout& layout = kernel.stores[write].layout;
    const Layout dense = Layout::dense(kernel.steps);
    return {copy(home, layout, kept, dense, dtype, kernel.steps),
            copy(kept, dense, home, layout, dtype, kernel.steps)};
  }

  /// A write to part of an input, such as a cache, is done in place even while steps can fail.
  void add_undos() {
    std::vector<Step> steps;
    int first_update = INT_MAX;
    for (int at = 0; at < std::ssize(schedule_.steps); ++at) {
      Step& step = schedule_.steps[at];
      for (int write = 0; write < std::ssize(step.writes); ++write) {
        const int slot = step.writes[write].slot;
        if (slot == kNoSlot || slots_[slot].kind != Slot::Kind::Input) continue;
        first_update = std::min(first_update, static_cast<int>(steps.size()));
        if (at >= commit_) continue;
        auto [save, restore] = backup(step, write);
        steps.push_back(std::move(save));
        schedule_.undos.push_back({static_cast<int>(steps.size()), std::move(restore)});
      }
      steps.push_back(std::move(step));
    }
    schedule_.first_update = std::min(first_update, static_cast<int>(steps.size()));
    schedule_.steps = std::move(steps);
  }

  Schedule& schedule_;
  std::vector<Slot>& slots_;
  int commit_ = 0;  ///< from here on all steps are kernels, which cannot fail
  std::vector<int> first_write_;
  std::vector<int> last_touch_;
};

}  // namespace

void place_results(Schedule& schedule, const Tape& tape, std::vector<int> results) {
  Placer(schedule).place(tape, results);
}

}  // namespace surefoot::graph
