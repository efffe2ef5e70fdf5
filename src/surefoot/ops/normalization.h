#pragma once

#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// In training, normalises by the batch's own statistics and moves the running ones towards them.
Tensor batch_norm(const Tensor& input, const OptionalTensor& running_mean,
                  const OptionalTensor& running_var, const OptionalTensor& weight = {},
                  const OptionalTensor& bias = {}, bool training = false, double momentum = 0.1,
                  double eps = 1e-5);

Tensor layer_norm(const Tensor& input, const Ints& normalized_shape,
                  const OptionalTensor& weight = {}, const OptionalTensor& bias = {},
                  double eps = 1e-5);

}  // namespace surefoot
