#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// What becomes of the losses of the single elements.
enum class Reduction : uint8_t { None, Mean, Sum };
Reduction parse_reduction(std::string_view reduction);
Tensor reduced(const Tensor& losses, Reduction reduction);

/// `input` is (classes), (batch, classes) or (batch, classes, more...), and `target` holds a class
/// for each place but the classes'. A mean divides by the total weight of the targets not ignored.
Tensor nll_loss(const Tensor& input, const Tensor& target, const OptionalTensor& weight = {},
                int64_t ignore_index = -100, Reduction reduction = Reduction::Mean);

/// `target` may also hold probabilities, in the shape of `input`.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const OptionalTensor& weight = {},
                     int64_t ignore_index = -100, Reduction reduction = Reduction::Mean,
                     double label_smoothing = 0);

/// With a `weight`, in the shape of `input`, a mean divides by the total weight.
Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean,
                const OptionalTensor& weight = {});
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean,
               const OptionalTensor& weight = {});
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      Reduction reduction = Reduction::Mean, double beta = 1);
/// As in PyTorch, its mean divides by the number of elements even with a `weight`.
Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean,
                  double delta = 1, const OptionalTensor& weight = {});

/// `input` holds log-probabilities. With `per_sample`, the reduced loss is divided by the batch
/// size.
Tensor kl_div(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean,
              bool log_target = false, bool per_sample = false);
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const OptionalTensor& weight = {},
                            Reduction reduction = Reduction::Mean);
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const OptionalTensor& weight = {},
                                        Reduction reduction = Reduction::Mean,
                                        const OptionalTensor& pos_weight = {});

}  // namespace surefoot
