#pragma once

#include <vector>

#include "surefoot/ir/program.h"

namespace surefoot::cpu::jit {

/// One compiled loop over `rows` rows of `length` steps. `reads` and `writes` are the registers of
/// a `Segment`.
using Function = void (*)(const void* const* reads, void* const* writes, int64_t rows,
                          int64_t length);

/// Instructions that become one loop, whose intermediates never leave the CPU's registers.
struct Segment {
  std::vector<ir::Id> code;
  std::vector<ir::Id> reads;  ///< values from outside, each as long as its extent asks
  std::vector<ir::Id> writes;
  bool finds_positions = false;  ///< it works on int64, which would halve a float loop's width
};

/// Which instructions are worth compiling, and an order to run everything in. Accesses to memory,
/// folds and calls to the C library stay with the interpreter's loops: so compiled code depends on
/// no shape or stride, and nothing in it stops its vectorisation.
struct Partition {
  /// Leaves out segments of fewer than `smallest` instructions, which would gain nothing.
  explicit Partition(const ir::Program& program, int smallest = 2);

  std::vector<Segment> segments;
  std::vector<int> segment_of;  ///< each instruction's, or -1
  std::vector<ir::Id> order;    ///< of all instructions, with those of a segment together
};

/// Whether it is a float32 maximum or minimum whose first argument is the same at every step. That
/// is then tested for NaN only once.
bool is_bound(const ir::Instruction& instruction, const std::vector<ir::Extent>& extent);

/// For each instruction, the one whose register holds its value: a widening cast has none.
std::vector<ir::Id> owners(const ir::Program& program);

}  // namespace surefoot::cpu::jit
