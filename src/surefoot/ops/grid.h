#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Every way to pick elements from some vectors, in lexicographic order.
namespace surefoot {

/// Views, one for each vector. `indexing` is "ij", or "xy" to exchange the first two dimensions.
TensorList meshgrid(const TensorList& tensors, std::string_view indexing = "ij");
/// One row for each pick of an element from every vector; of a single vector, that vector.
Tensor cartesian_prod(const TensorList& tensors);
/// One row for each pick of `r` elements of a vector.
Tensor combinations(const Tensor& input, int64_t r = 2, bool with_replacement = false);

}  // namespace surefoot
