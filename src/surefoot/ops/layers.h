#pragma once

#include "surefoot/tensor/tensor.h"

/// Layers that are a few other ops each.
namespace surefoot {

/// `result[..., o] = input1[...] @ weight[o] @ input2[...] + bias[o]`
Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                const OptionalTensor& bias = {});
Tensor local_response_norm(const Tensor& input, int64_t size, double alpha = 1e-4,
                           double beta = 0.75, double k = 1);
/// The `norm_type`-th root of the sum of each window's powers.
Tensor lp_pool(int rank, const Tensor& input, double norm_type, const Ints& kernel_size,
               const Ints& stride = {}, bool ceil_mode = false);
Tensor channel_shuffle(const Tensor& input, int64_t groups);

Tensor tanhshrink(const Tensor& input);
/// In training each negative element gets a slope of its own from `[lower, upper)`; else the
/// middle.
Tensor rrelu(const Tensor& input, double lower = 1.0 / 8, double upper = 1.0 / 3,
             bool training = false);
/// Dropout that keeps a mean of 0 and a variance of 1: of each element, or of each channel.
Tensor alpha_dropout(const Tensor& input, double p = 0.5, bool training = false);
Tensor feature_alpha_dropout(const Tensor& input, double p = 0.5, bool training = false);

}  // namespace surefoot
