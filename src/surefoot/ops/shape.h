#pragma once

#include <functional>

#include "surefoot/ops/checks.h"

/// The ops that give views. `reshape` and `flatten` copy where the strides allow no view.
namespace surefoot {

/// One size may be -1, for whatever is left.
Tensor view(const Tensor& input, const Ints& size);
Tensor reshape(const Tensor& input, const Ints& shape);
Tensor flatten(const Tensor& input, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Tensor& input, int64_t dim, const Ints& sizes);
Tensor squeeze(const Tensor& input, const Dims& dim = {});
Tensor unsqueeze(const Tensor& input, int64_t dim);
/// A contiguous vector.
Tensor ravel(const Tensor& input);
/// With dimensions of size 1 added, where NumPy adds them, until there are `rank`, which is 1 to 3.
Tensor at_least(const Tensor& input, int rank);

/// A size of -1 keeps the dimension as it is.
Tensor expand(const Tensor& input, const Ints& size);
TensorList broadcast_tensors(const TensorList& tensors);
/// A copy with the shape of `like_tensor`. `input` has size 1 at `broadcast_axes`, or lacks them.
Tensor broadcast_like(const Tensor& input, const Tensor& like_tensor,
                      const Dims& broadcast_axes = {});

Tensor permute(const Tensor& input, const Ints& dims);
Tensor transpose(const Tensor& input, int64_t dim0, int64_t dim1);
Tensor t(const Tensor& input);
Tensor movedim(const Tensor& input, const Ints& source, const Ints& destination);

Tensor select(const Tensor& input, int64_t dim, int64_t index);
Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length);
Tensor diagonal(const Tensor& input, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1);
/// `Tensor.unfold`: the windows of `size` elements along `dimension`, as a new last dimension.
Tensor sliding_windows(const Tensor& input, int64_t dimension, int64_t size, int64_t step);
Tensor as_strided(const Tensor& input, const Ints& size, const Ints& stride,
                  std::optional<int64_t> storage_offset = {});

/// Picks some elements of a view, each at most once.
using Selection = std::function<View(View)>;
/// The view that `selection` picks. Its gradient is written to the same place in a tensor of zeros.
Tensor subview(const Tensor& input, const Selection& selection);
/// Elements `start, start + step, ...` of `dim`, which must all exist.
View sliced(View view, int dim, int64_t start, int64_t length, int64_t step = 1);
/// Element `index` of `dim`, which must exist, without that dimension.
View selected(View view, int dim, int64_t index);

}  // namespace surefoot
