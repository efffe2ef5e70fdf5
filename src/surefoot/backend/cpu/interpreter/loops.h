#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/ir/kernel.h"

/// The interpreter's precompiled loops. They work on registers: arrays of a math dtype, in which
/// a bool is a byte that holds 0 or 1. A narrower dtype is held widened, except under a
/// `Narrowing`.
namespace surefoot::cpu {

/// `out[i] = f(a[i], b[i], c[i])`. `out` may be one of the arguments if the types are as wide.
using Loop = void (*)(void* out, const void* a, const void* b, const void* c, int count);

/// A rectangle of memory, in elements, that corresponds to consecutive elements of a register.
struct Patch {
  int64_t start;
  int64_t row_stride;
  int64_t column_stride;
  int rows;
  int columns;
};

/// The loops for one dtype of memory.
struct MemoryLoops {
  void (*load)(void* out, const void* memory, const Patch& patch);
  void (*store)(void* memory, const void* values, const Patch& patch);
  void (*gather)(void* out, const void* table, int64_t size, const int64_t* positions,
                 const void* fill, int count);
  void (*assign)(void* table, int64_t size, const int64_t* positions, const void* values,
                 int count);
  /// Loads a patch whose `row_stride` is 1 into rows that are `pitch` elements apart.
  void (*load_across)(void* out, int64_t pitch, const void* memory, const Patch& patch);
};

/// The loops for one way to combine values of one math dtype, or for an extreme of narrow integers.
struct CombineLoops {
  /// Combines each of `rows` rows of `length` values into one.
  void (*fold)(void* out, const void* values, int rows, int length);
  /// Combines each of `values` into the same element of `out`.
  void (*accumulate)(void* out, const void* values, int count);
  void (*scatter)(void* table, int64_t size, const int64_t* positions, const void* values,
                  int count);
};

struct LoopTable {
  /// The loop for an instruction whose last argument has the dtype `argument`, or null.
  Loop (*find)(ir::Opcode opcode, DType result, DType argument);
  /// A float32 `Max` or `Min` that reads only the first element of its first argument.
  Loop (*find_bounded)(ir::Opcode opcode);
  /// The loop for an instruction that involves `narrow`, given the types of its registers.
  Loop (*find_narrow)(ir::Opcode opcode, DType narrow, DType result, DType first, DType second);
  MemoryLoops (*memory)(DType dtype);
  /// Loads and stores for registers that hold a narrow dtype as it is.
  MemoryLoops (*copying)(DType dtype);
  /// Loads that turn an integer dtype of up to 32 bits straight into float32.
  MemoryLoops (*floats_from)(DType dtype);
  CombineLoops (*combine)(ir::Combine combine, DType dtype);
  /// Loads the positions of a patch themselves.
  void (*positions)(void* out, const void* unused, const Patch& patch);
};

SUREFOOT_DECLARE_PER_ISA(extern const LoopTable kLoops)

inline const LoopTable& loop_table() { return SUREFOOT_FOR_ACTIVE_ISA(kLoops); }

/// For the opcodes that call the C library, and so gain nothing from an instruction set.
Loop find_library_loop(ir::Opcode opcode, DType dtype);

}  // namespace surefoot::cpu
