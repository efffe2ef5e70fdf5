#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

/// A few rows times a large matrix is bound by reading that. Both kernels read it once, where it
/// lies, as four streams a quarter of it apart: long streams are what the hardware prefetches well.
namespace surefoot::cpu {

/// `c = a b + bias`. The rows of `a` and `c` are contiguous.
template <class T>
struct FewRows {
  int64_t m;
  int64_t n;
  int64_t k;
  const T* a;
  int64_t a_pitch;
  const void* b;
  int64_t b_pitch;
  const T* bias;  ///< a row, or null
  T* c;
  int64_t c_pitch;
};

/// The contiguous dimension of `b` has at least this many elements.
inline constexpr int64_t kLeastStream = 16;

template <class T>
struct FewRowsKernels {
  void (*by_columns)(const FewRows<T>&);  ///< the columns of `b` are contiguous, `b_pitch` apart
  void (*by_rows)(const FewRows<T>&);     ///< its rows are
};

/// How the elements of `b` are stored: as the others are, or, beside floats, in half precision.
enum class Format : uint8_t { Plain, BFloat16, Float16 };

/// For `float` and `double`.
SUREFOOT_DECLARE_PER_ISA(template <class T> const FewRowsKernels<T>& few_rows_kernels(Format))

}  // namespace surefoot::cpu
