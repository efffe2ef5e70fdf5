#pragma once

#include "surefoot/backend/splicing.h"
#include "surefoot/tensor/tensor.h"

/// Padding, cropping and rolling as one tuned copy.
namespace surefoot {

/// The stretches of each dimension.
using Splices = SmallVector<Stretches, 4>;

bool can_splice(const Tensor& input);

/// Those that copy all of a tensor as it is.
Splices unchanged(const Shape& shape);
/// Places `[first, first + length)` of a dimension of `size`, with the fill value outside it.
Stretches window_of(int64_t size, int64_t first, int64_t length);

/// A result with no history, of a `shape` that is not empty. It is laid out in `order`, or
/// row-major if that is empty.
Tensor spliced(const Tensor& input, const Splices& splices, const Shape& shape,
               const Scalar& fill = 0, const Ints& order = {});

}  // namespace surefoot
