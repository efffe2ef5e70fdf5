#include "surefoot/ops/recomposed.h"

#include "surefoot/tensor/backward.h"

namespace surefoot {

Gradients recomposed_gradients(const Backward& context,
                               FunctionRef<TensorList(const TensorList& inputs)> definition) {
  TensorList inputs;
  TensorList wanted;
  for (int i = 0; i < context.needed.size(); ++i) {
    const Tensor input = context.saved(i);
    // Each gets a node of its own, since one input may be another, or come from it.
    inputs.push_back(input.defined() ? record(input.detach(), {input}, {}, pass_through) : input);
    if (context.needs(i)) wanted.push_back(inputs.back());
  }
  const TensorList all = definition(inputs);
  TensorList outputs;
  BackwardOptions options{.retain_graph = true, .create_graph = true};
  for (int i = 0; i < context.grads.size(); ++i) {
    if (!context.grads[i].defined() || !all[i].requires_grad()) continue;
    outputs.push_back(all[i]);
    options.gradients.push_back(context.grads[i]);
  }
  const TensorList found = grad(outputs, wanted, options, true);
  Gradients grads;
  auto next = found.begin();
  for (const bool needed : context.needed) grads.push_back(needed ? *next++ : Tensor());
  return grads;
}

}  // namespace surefoot
