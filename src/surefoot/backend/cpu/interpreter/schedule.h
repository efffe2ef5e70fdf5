#pragma once

#include <vector>

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/backend/cpu/interpreter/narrowing.h"
#include "surefoot/backend/cpu/jit/partition.h"

namespace surefoot::cpu {

/// The steps that one loop call covers, or a few times as many if it has few registers. They then
/// stay in the L1 cache, and the cost of the call is small beside its work.
inline constexpr int kBlock = 512;

/// A program with its loops chosen and its registers allocated.
struct Schedule {
  enum class Action : uint8_t {
    Compute,
    Load,
    Positions,
    Gather,
    GatherRuns,
    Fold,
    Spread,
    Uniform,
    Native,
  };

  struct Step {
    Action action;
    DType dtype;
    int width;  ///< of an element of its register
    bool per_row;
    bool is_single;  ///< of the prologue: only its first element is ever read
    ir::Id id;
    std::array<ir::Id, 3> args;  ///< unused ones repeat `id`, so that all can be looked up
    int64_t immediate;
    Loop loop = nullptr;
    MemoryLoops memory{};
    CombineLoops combine{};
    const jit::Segment* segment = nullptr;
    jit::Function function = nullptr;
  };

  /// Of a value. Times are places in `body`.
  struct Life {
    DType held{};       ///< the type of its register
    int place = 0;      ///< of its register, in bytes for each lane of a block
    int made = -1;      ///< -1 in the prologue
    int last_use = -1;  ///< beyond the body for a result
  };

  struct Options {
    const jit::Partition* partition = nullptr;
    const jit::Function* functions = nullptr;
    const Narrowing* narrowing = nullptr;
    bool gathers_in_runs = false;
    bool scatters_in_runs = false;  ///< so the last result is not computed
  };

  Schedule(const ir::Program& program, const Options& options);

  /// The type of the register that holds a result.
  DType result_type(int number) const { return lives[results[number]].held; }

  std::vector<Step> prologue;  ///< the same at every step, so run once per task
  std::vector<Step> body;
  std::vector<Life> lives;
  SmallVector<ir::Id, 2> results;  ///< the values whose registers hold them
  SmallVector<MemoryLoops, 2> result_loops;
  int register_bytes = 0;  ///< for each lane of a block
  int block = kBlock;
  bool scatters_in_runs;
};

/// The precompiled loop for an instruction that has arguments and reads no memory.
Loop find_loop(const ir::Program& program, const ir::Instruction& instruction);

/// Fills a register with the value of a constant or a scalar input.
void load_uniform(const ir::Kernel& kernel, const ir::Instruction& instruction,
                  const MemoryLoops& loops, void* out, int count);

}  // namespace surefoot::cpu
