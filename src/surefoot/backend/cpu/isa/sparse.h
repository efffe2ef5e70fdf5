#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

/// A float32 product that skips the zeros of `a`, such as ReLU leaves in half of an activation and
/// of its gradient. Each sum has the order that the panel kernels give it, and so the same bits.
namespace surefoot::cpu {

/// A matrix whose `outer` dimension is the one that is not summed over. One of its strides is 1.
struct ProductOperand {
  const float* data;
  int64_t outer_stride;
  int64_t depth_stride;
};

/// `c = a b`, plus `c` itself or a row `bias`.
struct SparseProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  ProductOperand a;
  ProductOperand b;
  float* c;
  int64_t c_pitch;
  bool accumulate;
  const float* bias;  ///< may be null
  float* scratch;     ///< of `sparse_scratch` floats
};

SUREFOOT_DECLARE_PER_ISA(int64_t sparse_scratch(int64_t rows, int64_t depth))
/// Returns how many columns it has done: a multiple of two vectors, and short of any that hold an
/// infinity or a NaN, whose product with zero is not zero.
SUREFOOT_DECLARE_PER_ISA(int64_t multiply_sparse(const SparseProduct& product))

}  // namespace surefoot::cpu
