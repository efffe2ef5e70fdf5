#pragma once

#include "surefoot/engine/engine.h"
#include "surefoot/ops/loss.h"

/// The tuned forms of softmax, cross-entropy and GELU, for arguments that have been checked.
namespace surefoot {

bool can_tune_softmax(const Tensor& input, int dim);
/// These two give no history. `result` is that of the first.
Tensor tuned_softmax(const Tensor& input, int dim, bool logarithm);
Tensor tuned_softmax_gradient(const Tensor& result, const Tensor& grad, int dim, bool logarithm);

/// What a tuned op falls back on for its gradients of higher order.
using ComposedLoss = Tensor (*)(const Tensor& input, const Tensor& target,
                                const OptionalTensor& weight, int64_t ignore_index, Reduction);
/// Stores nothing of the input's size. `target` holds integers, whose range it checks; `weight` is
/// float32 and needs no gradient.
Tensor tuned_cross_entropy(const Tensor& input, int dim, const Tensor& target,
                           const OptionalTensor& weight, int64_t ignore_index, Reduction reduction,
                           ComposedLoss composed);

/// One pass of the tuned GELU. It has a name so that a graph can tell it from other kernels.
struct GeluCall {
  void operator()(const engine::Call& call) const;

  int64_t count;
  bool by_tanh;
  bool backward;
};

bool can_tune_gelu(const Tensor& input);
Tensor tuned_gelu(const Tensor& input, bool by_tanh, Tensor (*composed)(const Tensor&, bool));

}  // namespace surefoot
