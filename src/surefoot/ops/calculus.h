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

/// The running sums of the same areas.
Tensor cumulative_trapezoid(const Tensor& y, const OptionalTensor& x = {},
                            std::optional<double> dx = {}, int64_t dim = -1);

/// The slope along `dim` by central differences, and at the ends by one-sided ones of `edge_order`.
/// `spacing` is the distance between samples, or a vector of their coordinates.
Tensor gradient(const Tensor& input, const Operand& spacing, int64_t dim, int64_t edge_order = 1);

}  // namespace surefoot
