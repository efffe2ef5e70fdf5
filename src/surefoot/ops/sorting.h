#pragma once

#include "surefoot/ops/reduction.h"

/// The ops that rest on the sort and scan primitives.
namespace surefoot {

/// Always stable. NaN ranks above every number.
Tensor argsort(const Tensor& input, int64_t dim = -1, bool descending = false);
ValuesAndIndices sort(const Tensor& input, int64_t dim = -1, bool descending = false);
ValuesAndIndices topk(const Tensor& input, int64_t k, int64_t dim = -1, bool largest = true);

Tensor cumsum(const Tensor& input, int64_t dim, OptionalDType dtype = {});
Tensor cumprod(const Tensor& input, int64_t dim, OptionalDType dtype = {});

/// Element `i` of `dim` is element `i - distance` of `input`, or 0 if there is none.
Tensor shifted(const Tensor& input, int dim, int64_t distance);

/// The coordinates of the elements that are not zero, one row each.
Tensor nonzero(const Tensor& input);
/// The same as one tensor for each dimension, where a 0-d input counts as a vector.
TensorList nonzero_columns(const Tensor& input);

}  // namespace surefoot
