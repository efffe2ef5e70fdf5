#pragma once

#include "surefoot/tensor/tensor.h"

/// Joining and splitting. Each is the other's gradient, in one step however many pieces there are.
namespace surefoot {

Tensor cat(const TensorList& tensors, int64_t dim = 0);
Tensor stack(const TensorList& tensors, int64_t dim = 0);
/// `cat` of tensors that are first given enough dimensions, as in NumPy.
Tensor hstack(const TensorList& tensors);
Tensor vstack(const TensorList& tensors);
Tensor dstack(const TensorList& tensors);
Tensor column_stack(const TensorList& tensors);

/// The pieces are views.
TensorList split_with_sizes(const Tensor& input, const Ints& split_sizes, int64_t dim = 0);
TensorList split(const Tensor& input, int64_t split_size, int64_t dim = 0);
TensorList chunk(const Tensor& input, int64_t chunks, int64_t dim = 0);
TensorList unbind(const Tensor& input, int64_t dim = 0);
/// Exactly `sections` pieces, the longer ones first.
TensorList tensor_split(const Tensor& input, int64_t sections, int64_t dim = 0);
/// The slices before, between and after `indices`, which count as the bounds of Python's slices do.
TensorList split_at(const Tensor& input, const Ints& indices, int64_t dim = 0);
/// `tensor_split` for a 0-d tensor, and `split_at` for a vector.
TensorList split_by(const Tensor& input, const Tensor& indices_or_sections, int64_t dim = 0);

}  // namespace surefoot
