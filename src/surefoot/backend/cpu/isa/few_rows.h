#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

/// A few rows times a large matrix is bound by reading that. Both kernels read it once, where it
/// lies, as four streams a quarter of it apart: long streams are what the hardware prefetches well.
namespace surefoot::cpu {

/// `c = a b`. The rows of `a` and `c` are contiguous.
struct FewRows {
  int64_t m;
  int64_t n;
  int64_t k;
  const float* a;
  int64_t a_pitch;
  const void* b;
  int64_t b_pitch;
  float* c;
  int64_t c_pitch;
};

/// The contiguous dimension of `b` has at least `kLeastSize` elements.
struct FewRowsKernels {
  static constexpr int64_t kLeastSize = 16;

  void (*by_columns)(const FewRows&);  ///< the columns of `b` are contiguous, and `b_pitch` apart
  void (*by_rows)(const FewRows&);     ///< its rows are
};

enum class Format : uint8_t { Float32, BFloat16, Float16 };

/// For a `b` in `format`.
SUREFOOT_DECLARE_PER_ISA(const FewRowsKernels& few_rows_kernels(Format format))

}  // namespace surefoot::cpu
