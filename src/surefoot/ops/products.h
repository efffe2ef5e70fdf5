#pragma once

#include "surefoot/tensor/tensor.h"

/// Products and distances that are built on those of `matmul.h` and `vectors.h`.
namespace surefoot {

Tensor kron(const Tensor& input, const Tensor& other);
/// Sums over the last dimension of each.
Tensor inner(const Tensor& input, const Tensor& other);
/// These conjugate their first operand.
Tensor vdot(const Tensor& input, const Tensor& other);
Tensor vecdot(const Tensor& x, const Tensor& y, int64_t dim = -1);

/// `beta * input + alpha * product`. If `beta` is 0, NaN in `input` is ignored.
Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, const Scalar& beta = 1,
             const Scalar& alpha = 1);
Tensor addr(const Tensor& input, const Tensor& vec1, const Tensor& vec2, const Scalar& beta = 1,
            const Scalar& alpha = 1);
Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2,
              const Scalar& beta = 1, const Scalar& alpha = 1);

/// The first `N` powers of each element, along a new last dimension.
Tensor vander(const Tensor& x, std::optional<int64_t> N = {}, bool increasing = false);
/// Scales down the slices along `dim` whose `p`-norm is above `maxnorm`.
Tensor renorm(const Tensor& input, double p, int64_t dim, double maxnorm);
/// The distance of each row from each later one.
Tensor pdist(const Tensor& input, double p = 2);
Tensor corrcoef(const Tensor& input);

}  // namespace surefoot
