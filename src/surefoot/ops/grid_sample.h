#pragma once

#include <string_view>
#include "surefoot/tensor/tensor.h"

/// Sampling at the points of a grid, whose coordinates run from -1 to 1, the last dimension's
/// first. With `align_corners` those are the centres of the outer elements, and otherwise their
/// edges.
namespace surefoot {

/// The points of an image of `size`, (batch, channels, spatial...), moved by the matrices `theta`.
Tensor affine_grid(const Tensor& theta, const Ints& size, bool align_corners = false);

/// `mode` is "bilinear", "nearest" or "bicubic", and `padding_mode` "zeros", "border" or
/// "reflection". A point that is NaN gives NaN.
Tensor grid_sample(const Tensor& input, const Tensor& grid, std::string_view mode = "bilinear",
                   std::string_view padding_mode = "zeros", bool align_corners = false);

}  // namespace surefoot
