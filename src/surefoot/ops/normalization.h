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

/// Normalises each group of channels of each sample.
Tensor group_norm(const Tensor& input, int64_t num_groups, const OptionalTensor& weight = {},
                  const OptionalTensor& bias = {}, double eps = 1e-5);

/// Normalises each channel of each sample. The running statistics move towards the batch's average.
Tensor instance_norm(const Tensor& input, const OptionalTensor& running_mean = {},
                     const OptionalTensor& running_var = {}, const OptionalTensor& weight = {},
                     const OptionalTensor& bias = {}, bool use_input_stats = true,
                     double momentum = 0.1, double eps = 1e-5);

/// Without `eps`, the machine epsilon of the dtype that it computes in.
Tensor rms_norm(const Tensor& input, const Ints& normalized_shape,
                const OptionalTensor& weight = {}, std::optional<double> eps = {});

}  // namespace surefoot
