#pragma once

#include "surefoot/tensor/tensor.h"

/// Matrices built from their diagonals, and the way back. The view `diagonal` is in shape.h.
namespace surefoot {

/// The last dimension of `input` as a diagonal of dimensions `dim1` and `dim2` of the result.
Tensor diag_embed(const Tensor& input, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);
/// The matrix of a vector, or a copy of the diagonal of a matrix.
Tensor diag(const Tensor& input, int64_t offset = 0);
Tensor trace(const Tensor& input);
/// A vector or a number counts as one row.
Tensor block_diag(const TensorList& tensors);

/// With `wrap`, the diagonal of a tall matrix starts again after skipping one row.
void fill_diagonal_(const Tensor& input, const Scalar& fill_value, bool wrap = false);

}  // namespace surefoot
