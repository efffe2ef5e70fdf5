#pragma once

#include "surefoot/tensor/tensor.h"

/// Differences and integrals of sampled functions.
namespace surefoot {

/// Each element less the one before it, `n` times over; for bool, whether they differ.
Tensor diff(const Tensor& input, int64_t n = 1, int64_t dim = -1,
            const OptionalTensor& prepend = {}, const OptionalTensor& append = {});

/// The samples are at `x`, or else `dx` apart, which is 1 by default.
Tensor trapezoid(const Tensor& y, const OptionalTensor& x = {}, std::optional<double> dx = {},
                 int64_t dim = -1);

}  // namespace surefoot
