// Issues a tape to the engine on a device without memory, and notes the kernels that come out.

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "surefoot/backend/stand_in.h"
#include "surefoot/engine/fusion.h"
#include "surefoot/engine/lock.h"
#include "surefoot/graph/schedule.h"

namespace surefoot::graph {
namespace {

using engine::ValuePtr;

/// The engine hands an operand's scalar on untouched. So a variable travels as a complex number
/// whose real part is a NaN with these upper bits, and with its own number in the lower ones.
constexpr uint64_t kTag = 0x7ffd'5e7a'0000'0000;

void* new_address(int64_t /*bytes*/) {
  static constinit thread_local uintptr_t count = 0;
  return reinterpret_cast<void*>(++count * 64);  // NOLINT(performance-no-int-to-ptr): never read
}

class Fuser final : Listener, engine::Planner {
 public:
  explicit Fuser(const Tape& tape)
      : tape_(tape), last_(last_uses(tape)), storages_(tape.buffers.size()) {
    Planner::current = this;
    backend_stand_in = [](Device device) -> Backend* {
      if (device.type != engine::kPlanning) return nullptr;
      auto* self = static_cast<Fuser*>(Planner::current);
      self->device_ = self->devices_[device.index];
      return self;
    };
  }
  ~Fuser() override {
    Planner::current = nullptr;
    backend_stand_in = nullptr;
  }
  Fuser(const Fuser&) = delete;
  Fuser& operator=(const Fuser&) = delete;

  Schedule fuse(std::vector<int>& results) {
    bind_inputs();
    // An input's memory is never freed, so the engine must not hurry pending work for its sake.
    std::vector<bool> is_input(tape_.buffers.size());
    for (const int buffer : tape_.inputs) is_input[buffer] = true;
    for (int at = 0; at < std::ssize(tape_.nodes); ++at) {
      const Node& node = tape_.nodes[at];
      const Op op{node.op.c_str()};
      issue(node, at);
      for (const int buffer : node.inputs) {
        if (buffer != kNoBuffer && last_[buffer] == at && !is_input[buffer])
          storages_[buffer] = nullptr;
      }
    }
    // Newest first, so that a parameter's kernel also makes the state that it is updated from.
    results = tape_.results();
    std::vector<int> order = results;
    std::ranges::sort(order, std::greater());
    for (const int buffer : order) realized(buffer);
    for (int& result : results) result = realized(result);
    return std::move(schedule_);
  }

 private:
  struct Variable {
    Role role;
    int stream;
    int64_t counter;
    int slot;
  };

  Device planning(Device device) {
    if (std::ranges::find(devices_, device) == devices_.end()) devices_.push_back(device);
    return {engine::kPlanning,
            static_cast<int8_t>(std::ranges::find(devices_, device) - devices_.begin())};
  }

  int slot_at(const void* address, int64_t bytes, Device device) {
    if (address == nullptr) return kNoSlot;
    const auto [found, is_new] = slots_.try_emplace(address, kNoSlot);
    if (is_new) found->second = schedule_.add_slot(bytes, device);
    return found->second;
  }

  int realized(int buffer) {
    const ValuePtr value = storages_[buffer]->value();
    engine::realize(value);
    return slot_at(value->data, value->bytes, tape_.buffers[buffer].device);
  }

  int allocate(int buffer) {
    const auto [bytes, device] = tape_.buffers[buffer];
    storages_[buffer] = engine::allocate(DType::UInt8, bytes, planning(device));
    return realized(buffer);
  }

  void bind_inputs() {
    std::vector<bool> updated(tape_.inputs.size());
    for (const Update& update : tape_.updates) updated[update.input] = true;
    for (int place = 0; place < std::ssize(tape_.inputs); ++place) {
      const int buffer = tape_.inputs[place];
      if (last_[buffer] < 0 && !updated[place]) continue;
      if (const int slot = allocate(buffer); slot != kNoSlot) {
        schedule_.slots[slot].kind = Slot::Kind::Input;
        schedule_.slots[slot].place = place;
      }
      if (!updated[place]) unchanging_.push_back(storages_[buffer]->value());
    }
  }

  View view(const Node& node, int input) const {
    View result = node.views[input];
    result.storage = storages_[node.inputs[input]];
    return result;
  }

  /// The first input, in a storage that the node may change.
  View target(const Node& node, int at) {
    const int buffer = node.inputs[0];
    View result = view(node, 0);
    if (last_[buffer] > at) {
      result.storage = engine::copy(View(result.storage, DType::UInt8, {result.storage->bytes()}));
    }
    storages_[node.outputs[0]] = result.storage;
    return result;
  }

  void issue_map(const Node& node, const Map& map) {
    engine::Operands operands;
    for (const Map::Operand& operand : map.operands) {
      const int buffer = node.inputs[operands.size()];
      if (operand.role == Role::Fixed) {
        operands.push_back(
            {buffer != kNoBuffer ? &storages_[buffer] : nullptr, operand.layout, operand.scalar});
        continue;
      }
      Variable variable{operand.role, operand.stream, 0, kNoSlot};
      if (operand.role == Role::Counter) variable.counter = operand.scalar.integer();
      if (operand.role == Role::Number) {
        variable.slot = realized(buffer);
        unchanging_.push_back(storages_[buffer]->value());
      }
      const auto tag = std::bit_cast<double>(kTag + variables_.size());
      variables_.push_back(variable);
      operands.push_back({nullptr, operand.layout, Scalar::complex(tag, 0)});
    }
    const int output = node.outputs[0];
    storages_[output] = engine::map(map.function, map.steps, planning(tape_.buffers[output].device),
                                    std::move(operands));
  }

  void issue_call(const Node& node, decltype(Step::work) work) {
    Step step{std::move(work), tape_.buffers[node.inputs[0]].device, {}, {}, {node.op}};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const View& operand = node.views[i];
      step.reads.push_back({realized(node.inputs[i]), operand.offset * itemsize(operand.dtype)});
    }
    for (const int output : node.outputs) step.writes.push_back({allocate(output)});
    schedule_.steps.push_back(std::move(step));
  }

  void issue(const Node& node, int at) {
    if (const auto* map = std::get_if<Map>(&node.action)) {
      issue_map(node, *map);
    } else if (const auto* reduce = std::get_if<Reduce>(&node.action)) {
      const ir::Reduction& sizes = reduce->sizes;
      storages_[node.outputs[0]] =
          engine::reduce(view(node, 0), sizes.combine, sizes.outer, sizes.length, sizes.inner);
    } else if (node.is<Write>()) {
      engine::write(target(node, at), view(node, 1));
    } else if (const auto* scatter = std::get_if<Scatter>(&node.action)) {
      engine::scatter(target(node, at), scatter->combine, view(node, 1), view(node, 2),
                      scatter->groups, engine::Visibility::Public);
    } else if (const auto* solve = std::get_if<Solve>(&node.action)) {
      issue_call(node, *solve);
    } else if (const auto* tuned = std::get_if<Tuned>(&node.action)) {
      issue_call(node, *tuned);
    } else if (const auto* check = std::get_if<Check>(&node.action)) {
      issue_call(node, Inspection{*check, node.views[0]});
    } else {
      allocate(node.outputs[0]);
    }
  }

  /// Emptied each time, so that an address stands for one allocation.
  BinAllocator& allocator() override {
    addresses_.empty_cache();
    return addresses_;
  }

  void name(std::vector<const char*> ops) override {
    for (const char* op : ops) {
      if (op != nullptr) ops_.emplace_back(op);
    }
  }

  Access note_input(Launch& launch, int input) {
    ir::Argument& argument = launch.kernel.inputs[input];
    const auto bits = std::bit_cast<uint64_t>(argument.scalar.real());
    if (!is_complex(argument.scalar.dtype()) || bits - kTag >= variables_.size()) {
      const int64_t bytes = argument.size * itemsize(launch.program.inputs[input].dtype);
      return {slot_at(argument.data, bytes, device_)};
    }
    const Variable& variable = variables_[bits - kTag];
    launch.variables.push_back({input, variable.role, variable.stream, variable.counter});
    argument.scalar = {};
    return {variable.slot};
  }

  using Listener::run;
  void run(const ir::Kernel& kernel) override {
    const auto launch = std::make_shared<Launch>(kernel.program, kernel.steps);
    ir::Kernel& kept = launch->kernel;
    kept.inputs = kernel.inputs;
    kept.stores = kernel.stores;
    kept.sink = kernel.sink;
    kept.row_length = kernel.row_length;
    Step step{launch, device_, {}, {}, std::exchange(ops_, {})};
    if (step.ops.empty() && Op::current() != nullptr) step.ops.emplace_back(Op::current());
    for (int i = 0; i < kernel.inputs.size(); ++i) step.reads.push_back(note_input(*launch, i));

    const auto write = [&](const void* address, int64_t count) {
      const ir::Program& program = kernel.program;
      const int64_t bytes =
          count * itemsize(program.code[program.results[std::ssize(step.writes)]].dtype);
      // What overwrites an input is a new value, and may yet be given a place of its own.
      if (std::ranges::find(kernel.inputs, address, &ir::Argument::data) != kernel.inputs.end() &&
          address != nullptr) {
        const int former = std::exchange(slots_[address], schedule_.add_slot(bytes, device_));
        schedule_.slots.back().reuses = former;
      }
      step.writes.push_back({slot_at(address, bytes, device_)});
    };
    for (const ir::Argument& store : kernel.stores) write(store.data, store.size);
    if (const auto* reduction = std::get_if<ir::Reduction>(&kernel.sink))
      write(reduction->result, reduction->outer * reduction->inner);
    if (const auto* scatter = std::get_if<ir::Scatter>(&kernel.sink))
      write(scatter->target, scatter->size);
    schedule_.steps.push_back(std::move(step));
  }

  const Tape& tape_;
  std::vector<int> last_;
  BinAllocator addresses_{{new_address, [](void*, int64_t) {}}, int64_t{1} << 56};
  std::vector<StoragePtr> storages_;
  std::vector<ValuePtr> unchanging_;  ///< held, so that the engine copies before it writes
  std::vector<Device> devices_;
  Device device_;  ///< the one that the engine asked for last
  std::unordered_map<const void*, int> slots_;
  std::vector<Variable> variables_;
  std::vector<std::string> ops_;
  Schedule schedule_;
};

}  // namespace

Schedule fuse(const Tape& tape, std::vector<int>& results) {
  const engine::Lock lock;  // no other thread may meet these Values
  const Op::Suspend unnamed;
  return Fuser(tape).fuse(results);
}

}  // namespace surefoot::graph
