#pragma once

#include <memory>

#include "surefoot/graph/tape.h"

/// A tape after fusion: the kernels in their order, and a place for all that they touch.
namespace surefoot::graph {

inline constexpr int kNoSlot = -1;

/// Memory that steps read and write.
struct Slot {
  enum class Kind : uint8_t { Temporary, Input, Output };

  int64_t bytes = 0;
  Device device;
  Kind kind = Kind::Temporary;
  int arena = 0;
  int64_t place = 0;     ///< its offset in the arena, or its number among the inputs or outputs
  int reuses = kNoSlot;  ///< one that the kernel which fills it may overwrite as it goes
};

struct Access {
  int slot = kNoSlot;
  int64_t offset = 0;  ///< in bytes
};

/// A kernel without its addresses. Its step has a read for each input, and a write for each store
/// and then for the sink.
struct Launch {
  /// An input that is not the same in each replay.
  struct Variable {
    int input;
    Role role;
    int stream;
    int64_t counter;
  };

  Launch(const ir::Program& program, int64_t steps)
      : program(program), kernel(this->program, steps) {}
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  ir::Program program;
  ir::Kernel kernel;
  std::vector<Variable> variables;
};
using LaunchPtr = std::shared_ptr<Launch>;

struct Inspection {
  Check check;
  View values;
};

struct Step {
  std::variant<LaunchPtr, Solve, Tuned, Inspection> work;
  Device device;
  std::vector<Access> reads;
  std::vector<Access> writes;
  std::vector<std::string> ops;
  bool keeps_weight = false;  ///< see `KeptWeight`

  const Launch* launch() const {
    const LaunchPtr* found = std::get_if<LaunchPtr>(&work);
    return found != nullptr ? found->get() : nullptr;
  }
};

struct Schedule {
  /// Puts back what the step numbered `before` overwrote.
  struct Undo {
    int before;
    Step step;
  };

  int add_slot(int64_t bytes, Device device) {
    slots.push_back({bytes, device});
    return static_cast<int>(slots.size()) - 1;
  }

  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Undo> undos;
  std::vector<Buffer> arenas;  ///< one for each device
  std::vector<Buffer> outputs;
  std::vector<int> updated;  ///< places among the inputs
  int first_update = 0;      ///< no earlier step writes to an input
};

/// Has the engine fuse the tape. Gives the slot of each of `tape.results()`; an empty one has none.
Schedule fuse(const Tape& tape, std::vector<int>& results);

/// Runs large convolutions, with the maps and pools that follow, on a few samples or channels at a
/// time.
void cut_into_strips(Schedule& schedule, const std::vector<int>& results);

/// Sends the results to their places. An input changes only once no step can fail, or with an undo.
void place_results(Schedule& schedule, const Tape& tape, std::vector<int> results);

/// Lays the temporaries out in the arenas, so that those whose lives do not meet share memory.
void plan_memory(Schedule& schedule);

}  // namespace surefoot::graph
