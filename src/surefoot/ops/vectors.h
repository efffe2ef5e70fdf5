#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Products of vectors, and distances between them.
namespace surefoot {

Tensor outer(const Tensor& input, const Tensor& vec2);

/// Without `dim`, along the first dimension of size 3.
Tensor cross(const Tensor& input, const Tensor& other, std::optional<int64_t> dim = {});

/// The `p`-norm of the difference between each row of `x1` and each row of `x2`.
Tensor cdist(const Tensor& x1, const Tensor& x2, double p = 2,
             std::string_view compute_mode = "use_mm_for_euclid_dist_if_necessary");

}  // namespace surefoot
