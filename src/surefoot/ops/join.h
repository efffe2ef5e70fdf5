#pragma once

#include "surefoot/tensor/tensor.h"

/// Joining and splitting. Each is the other's gradient, in one step however many pieces there are.
namespace surefoot {

Tensor cat(const TensorList& tensors, int64_t dim = 0);
Tensor stack(const TensorList& tensors, int64_t dim = 0);

/// The pieces are views.
TensorList split_with_sizes(const Tensor& input, const Ints& split_sizes, int64_t dim = 0);
TensorList split(const Tensor& input, int64_t split_size, int64_t dim = 0);
TensorList chunk(const Tensor& input, int64_t chunks, int64_t dim = 0);
TensorList unbind(const Tensor& input, int64_t dim = 0);

}  // namespace surefoot
