#pragma once

#include "surefoot/tensor/reduce.h"

/// Single places of the order along a dimension, found without sorting where a kernel can.
namespace surefoot {

/// Where the elements of `ranks` are, which has the shape of `input` but for size 1 in `dim`.
Tensor places_of_ranks(const Tensor& input, int dim, const Tensor& ranks);

/// What `argmax` or `argmin` gives with `keepdim`, for an input so small that composing it would
/// take longer than one scalar loop. Undefined for any other.
Tensor places_of_few_extremes(const Tensor& input, int dim, Combine combine);

}  // namespace surefoot
