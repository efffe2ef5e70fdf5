#pragma once

#include "surefoot/ops/loss.h"

/// Losses with a margin between classes, and the likelihoods of two distributions.
namespace surefoot {

/// `target` holds 1 or -1.
Tensor soft_margin_loss(const Tensor& input, const Tensor& target,
                        Reduction reduction = Reduction::Mean);
/// `target` holds 1 or 0 for each class, in the last dimension.
Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                   const OptionalTensor& weight = {},
                                   Reduction reduction = Reduction::Mean);
/// `input` is (classes) or (batch, classes), and `target` holds a class for each row.
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, int64_t p = 1,
                         double margin = 1, const OptionalTensor& weight = {},
                         Reduction reduction = Reduction::Mean);
/// Each row of `target`, which is like `input`, lists classes up to its first -1.
Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target,
                              Reduction reduction = Reduction::Mean);

/// With `full`, these include the terms that do not depend on `input`.
Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input = true,
                        bool full = false, double eps = 1e-8,
                        Reduction reduction = Reduction::Mean);
/// `var` is like `input`, or has size 1 in some dimension, or lacks the last.
Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var,
                         bool full = false, double eps = 1e-6,
                         Reduction reduction = Reduction::Mean);

}  // namespace surefoot
