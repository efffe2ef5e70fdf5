#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Sums of products over named dimensions, computed two operands at a time.
namespace surefoot {

/// The operands are promoted to one dtype. One operand with nothing to sum gives a view.
Tensor einsum(std::string_view equation, const TensorList& operands);

/// Sums over `dims_a` of `a` paired with `dims_b` of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, const Ints& dims_a, const Ints& dims_b);
/// Sums over the last `dims` dimensions of `a` paired with the first of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims = 2);

}  // namespace surefoot
