#include "surefoot/tensor/tensor.h"

#include <array>

#include "surefoot/core/host.h"
#include "surefoot/core/recycling.h"
#include "surefoot/engine/engine.h"
#include "surefoot/tensor/node.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {

Tensor::Tensor(const View& view) : state_(make_recycled<TensorState>(std::in_place, view)) {}

Tensor::Tensor(View&& view) : state_(make_recycled<TensorState>(std::in_place, std::move(view))) {}

Tensor::Tensor(engine::StoragePtr storage, DType dtype, const Shape& shape)
    : state_(make_recycled<TensorState>(std::in_place, std::move(storage), dtype, shape)) {}

/// Gradients can have gradients, to any depth, so that chain is freed by a loop.
TensorState::~TensorState() {
  while (grad.defined() && grad.shared_state().use_count() == 1) {
    grad = std::exchange(grad.shared_state()->grad, Tensor());
  }
}

Scalar Tensor::item() const {
  const Op op{"item"};
  require<ValueError>(numel() == 1, "the tensor must have exactly one element, got shape ",
                      shape());
  alignas(8) std::array<char, 16> element{};
  engine::to_host(view(), element.data());
  return Scalar::load(element.data(), dtype());
}

bool Tensor::is_leaf() const { return !requires_grad() || edge().node->is_accumulator(); }

const Tensor& Tensor::set_requires_grad(bool wanted) const {
  const Op op{"requires_grad_"};
  if (wanted == requires_grad()) return *this;
  require<AutogradError>(is_leaf(),
                         "only a leaf can stop requiring a gradient, but this tensor is the result "
                         "of an op; use detach()");
  require<TypeError>(is_inexact(dtype()),
                     "a tensor that requires a gradient must have a floating-point or complex "
                     "dtype, got ",
                     dtype());
  TensorState& own = state();
  own.base = {};
  if (wanted && !own.idle_accumulator) own.idle_accumulator = Node::accumulator(*this);
  own.edge = {std::exchange(own.idle_accumulator, own.edge.node)};
  if (wanted) own.edge.node->describe_output(0, *this);
  ++own.history;
  return *this;
}

Tensor Tensor::grad() const { return state().grad; }

void Tensor::set_grad(Tensor grad) const {
  const Op op{"grad"};
  if (grad.defined()) {
    require<ValueError>(!grad.is(*this), "a tensor cannot be its own gradient");
    require<ValueError>(grad.shape() == shape(), "the gradient must have shape ", shape(), ", got ",
                        grad.shape());
    require<TypeError>(grad.dtype() == dtype(), "the gradient must have dtype ", dtype(), ", got ",
                       grad.dtype());
    require<ValueError>(grad.device() == device(), "the gradient must be on '", device(),
                        "', got '", grad.device(), "'");
  }
  std::swap(state().grad, grad);
}

void Tensor::set_data(const Tensor& source) const {
  const Op op{"data"};
  wait_for_paused_ops();
  require<TypeError>(!requires_grad() || is_inexact(source.dtype()),
                     "a tensor that requires a gradient must have a floating-point or complex "
                     "dtype, got ",
                     source.dtype());
  require<AutogradError>(is_leaf() || (source.shape() == shape() && source.dtype() == dtype()),
                         "a tensor with a history must keep its shape ", shape(), " and dtype ",
                         dtype(), ", got ", source.shape(), " and ", source.dtype());
  TensorState& own = state();
  View previous = source.view();
  previous.counts_writes = own.view.counts_writes;
  std::swap(own.view, previous);
  const Tensor base = std::exchange(own.base, Tensor());
  if (!is_leaf() || !requires_grad()) return;
  if (previous.shape != shape()) {
    // Earlier graphs keep the old node, and so find out that the shape has changed.
    const auto earlier = std::exchange(own.edge.node, Node::accumulator(*this));
    own.edge.node->hooks = earlier->hooks;
  }
  own.edge.node->describe_output(0, *this);
}

void Tensor::follow_base() const {
  TensorState& own = state();
  const Tensor base = own.base;
  own.history = base.state().history;
  if (own.ignores_base_history || base.view().storage != own.view.storage) return;
  const EnableGrad recording{true};
  const Tensor fresh = restride(base, own.view);
  replace_history(*this, fresh.state().edge);
}

}  // namespace surefoot
