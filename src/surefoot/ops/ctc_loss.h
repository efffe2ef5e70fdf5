#pragma once

#include "surefoot/ops/loss.h"

namespace surefoot {

/// Connectionist temporal classification. `log_probs` is (time, batch, classes) or (time, classes).
/// `targets` is (batch, longest) with any padding, or all the targets end to end. A mean first
/// divides each loss by the length of its target.
///
/// As in PyTorch, the gradient is that of the logits under a `log_softmax`: it differs from the
/// plain one by `exp(log_probs)`, which that op's own gradient cancels.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, int64_t blank = 0,
                Reduction reduction = Reduction::Mean, bool zero_infinity = false);

}  // namespace surefoot
