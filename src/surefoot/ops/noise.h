#pragma once

#include "surefoot/tensor/tensor.h"

/// Layers that draw from the default generator.
namespace surefoot {

/// `channel_dropout(2, ...)` is `dropout2d`, which zeroes whole channels. As in PyTorch, that one
/// always takes the first dimension for the batch; the others do so only if the rank is `rank + 2`.
Tensor channel_dropout(int rank, const Tensor& input, double p = 0.5, bool training = true);

/// `eps` keeps the logarithms that make the noise finite.
Tensor gumbel_softmax(const Tensor& logits, double tau = 1, bool hard = false, double eps = 1e-10,
                      int64_t dim = -1);

}  // namespace surefoot
