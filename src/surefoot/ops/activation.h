#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

namespace surefoot {

Tensor relu(const Tensor& input);
Tensor relu6(const Tensor& input);
Tensor hardtanh(const Tensor& input, const Scalar& min_val = -1, const Scalar& max_val = 1);
Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
Tensor elu(const Tensor& input, double alpha = 1);
Tensor celu(const Tensor& input, double alpha = 1);
Tensor selu(const Tensor& input);
Tensor gelu(const Tensor& input, std::string_view approximate = "none");
Tensor silu(const Tensor& input);
Tensor mish(const Tensor& input);
Tensor softplus(const Tensor& input, double beta = 1, double threshold = 20);
Tensor logsigmoid(const Tensor& input);
Tensor hardsigmoid(const Tensor& input);
Tensor hardswish(const Tensor& input);
Tensor hardshrink(const Tensor& input, double lambd = 0.5);
Tensor softshrink(const Tensor& input, double lambd = 0.5);
Tensor softsign(const Tensor& input);
Tensor threshold(const Tensor& input, const Scalar& threshold, const Scalar& value);
/// `weight` holds one slope, or one for each channel.
Tensor prelu(const Tensor& input, const Tensor& weight);
Tensor glu(const Tensor& input, int64_t dim = -1);

/// Without `dim`, they use the one that PyTorch does: 0 for up to one or three dimensions, else 1.
Tensor softmax(const Tensor& input, std::optional<int64_t> dim,
               std::optional<DType> dtype = std::nullopt);
Tensor log_softmax(const Tensor& input, std::optional<int64_t> dim,
                   std::optional<DType> dtype = std::nullopt);

}  // namespace surefoot
