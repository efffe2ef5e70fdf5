#include "surefoot/tensor/assign.h"

#include "surefoot/engine/engine.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

bool is_expanded(const View& view) {
  for (int dim = 0; dim < view.shape.rank(); ++dim) {
    if (view.strides[dim] == 0 && view.shape[dim] > 1) return view.shape.numel() > 0;
  }
  return false;
}

/// An expanded target can take a source that is constant wherever the target repeats.
void write_broadcast(const Tensor& target, const Tensor& source) {
  if (source.shape() == target.shape() && !is_expanded(target.view())) {
    return engine::write(target.view(), source.view());
  }
  View to = target.view();
  View from = source.view();
  from.strides = from.broadcast_strides(to.shape);
  for (int dim = 0; dim < to.shape.rank(); ++dim) {
    if (to.strides[dim] != 0 || to.shape[dim] <= 1) continue;
    if (from.strides[dim] != 0 || needs_history({target, source}))
      require_distinct_elements(target);
    to.shape = to.shape.with(dim, 1);
  }
  from.shape = to.shape;
  engine::write(to, from);
}

Tensor converted_for(const Tensor& target, const Tensor& source) {
  return transfer(cast(source, target.dtype()), target.device());
}

void require_fit_for_out(const Tensor& out, const Tensor& result) {
  require<AutogradError>(
      !needs_history({out, result}),
      "out= does not support automatic differentiation, but an argument requires grad");
  require<TypeError>(can_cast(result.dtype(), out.dtype()), "the result type ", result.dtype(),
                     " can't be cast to the dtype of out, ", out.dtype());
  require_same_device(out, result);
  require<ValueError>(out.numel() == 0 || out.shape() == result.shape(),
                      "out must be empty or have shape ", result.shape(), ", got ", out.shape());
  require_distinct_elements(out);
  require<ValueError>(is_writable(out),
                      "out must be writable, but its memory is borrowed from a read-only array");
}

}  // namespace

bool is_writable(const Tensor& tensor) {
  return !is_expanded(tensor.view()) && !engine::is_read_only(*tensor.view().storage);
}

void require_distinct_elements(const Tensor& target) {
  require<ValueError>(!is_expanded(target.view()),
                      "more than one element of the tensor written to refers to a single memory "
                      "location (shape ",
                      target.shape(), ", stride ", target.strides(), "); clone() it first");
}

void require_history_can_change(const Tensor& target, bool source_requires_grad) {
  if (!EnableGrad::is_on()) return;
  const TensorState& own = target.state();
  const auto is_trained = [](const Tensor& tensor) {
    return tensor.requires_grad() && tensor.is_leaf();
  };
  require<AutogradError>(
      !is_trained(target),
      "a leaf tensor that requires grad cannot be used in an in-place operation; "
      "do it under no_grad()");
  if (!own.base.defined() || own.base.view().storage != own.view.storage) return;
  if (own.ignores_base_history) {
    require<AutogradError>(
        !source_requires_grad && !own.base.requires_grad(),
        "a view that was taken under no_grad() must be modified under no_grad() too");
  }
  require<AutogradError>(!is_trained(own.base),
                         "a view of a leaf tensor that requires grad cannot be used in an in-place "
                         "operation; do it under no_grad()");
  if (source_requires_grad || target.requires_grad()) require_distinct_elements(own.base);
}

void assign(const Tensor& target, const Operand& source) {
  if (!source.is_tensor()) {
    source.scalar().require_fits(target.dtype(), "value");
    const Shape shape =
        is_expanded(target.view()) || !target.is_contiguous() ? Shape() : target.shape();
    return assign(target, filled(shape, source.scalar(), target.dtype(), target.device()));
  }
  require<ValueError>(broadcasts_to(source.tensor().shape(), target.shape()),
                      "the source must broadcast to shape ", target.shape(), ", got shape ",
                      source.tensor().shape());
  const Tensor value = converted_for(target, source.tensor());
  require_history_can_change(target, value.requires_grad());
  Tensor result;
  if (needs_history({target, value})) {
    result = record(target.detach(), {target, value}, {}, [](const Backward& context) {
      return Gradients{context.needs(0) ? filled_like(context.grad(), 0) : Tensor(),
                       context.grad()};
    });
  }
  write_broadcast(target, value);
  if (result.defined()) take_history(target, result);
}

void update(const Tensor& target, FunctionRef<Tensor()> op) {
  Tensor result;
  {
    const AboutToOverwrite scope{target.view().storage.get()};
    result = op();
  }
  require<ValueError>(result.shape() == target.shape(), "the result must keep the shape ",
                      target.shape(), " of the tensor written to, got ", result.shape());
  require<TypeError>(can_cast(result.dtype(), target.dtype()), "the result type ", result.dtype(),
                     " can't be cast to the dtype of the tensor written to, ", target.dtype());
  if (result.is(target)) return;
  require_distinct_elements(target);
  if (!needs_history({target, result}) && result.dtype() == target.dtype() &&
      result.device() == target.device()) {
    require_history_can_change(target, result.requires_grad());
    return engine::write(target.view(), result.view());
  }
  if (!needs_history({result})) return assign(target, result);
  result = converted_for(target, result);
  require_history_can_change(target, true);
  engine::write(target.view(), result.view());
  take_history(target, result);
}

void write_out(const Tensor& out, const Tensor& result) {
  require_fit_for_out(out, result);
  if (out.shape() == result.shape()) return assign(out, result);
  out.set_data(copy(cast(result, out.dtype())));
}

void write_out(const TensorList& outs, const TensorList& results) {
  require<ValueError>(outs.size() == results.size(), "out must hold ", results.size(),
                      " tensors, got ", outs.size());
  for (size_t i = 0; i < outs.size(); ++i) require_fit_for_out(outs[i], results[i]);
  for (size_t i = 0; i < outs.size(); ++i) write_out(outs[i], results[i]);
}

}  // namespace surefoot
