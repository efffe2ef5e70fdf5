#pragma once

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/backend/cpu/isa/simd.h"

// An output may be an input, but element i depends on elements i alone.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"  // a few loops have no vector form
#define SUREFOOT_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SUREFOOT_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

/// What the files that make up a `LoopTable` have in common.
namespace surefoot::cpu::SUREFOOT_ISA {

using Bool = uint8_t;

MemoryLoops memory_loops(DType dtype);
MemoryLoops copying_loops(DType dtype);
MemoryLoops floats_from(DType dtype);
/// Does to a register what a store to `dtype` and a load would.
Loop narrowing_loop(DType dtype);
void load_positions(void* out, const void* unused, const Patch& patch);
CombineLoops combine_loops(ir::Combine how, DType dtype);
/// Null unless the instruction is one that is quicker in vectors of doubles.
Loop find_double_loop(ir::Opcode opcode, DType result, DType argument);
Loop find_narrow_loop(ir::Opcode opcode, DType narrow, DType result, DType first, DType second);

SUREFOOT_INLINE bool holds(int64_t size, int64_t position) {
  return static_cast<uint64_t>(position) < static_cast<uint64_t>(size);
}

/// Whether any lane of a comparison's result is set.
template <class M>
SUREFOOT_INLINE bool any_lane(M mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#elif defined(__FMA__)
  return _mm256_movemask_epi8(__m256i(mask)) != 0;
#else
  const auto words = Mask<double>(mask);
  return (words[0] | words[1]) != 0;
#endif
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
