#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

namespace surefoot {

using Doubles = SmallVector<double, 3>;

/// Resizes the spatial dimensions of a (batch, channels, spatial...) input, by `size` or by
/// `scale_factor`. `mode` is "nearest", "nearest-exact", "linear", "bilinear", "trilinear",
/// "bicubic" or "area".
Tensor interpolate(const Tensor& input, const std::optional<Ints>& size,
                   const std::optional<Doubles>& scale_factor = {},
                   std::string_view mode = "nearest", std::optional<bool> align_corners = {},
                   std::optional<bool> recompute_scale_factor = {}, bool antialias = false);

}  // namespace surefoot
