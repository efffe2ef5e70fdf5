#include "surefoot/tensor/strided.h"

#include <algorithm>

#include "surefoot/core/host.h"
#include "surefoot/engine/engine.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"

namespace surefoot {
namespace {

/// A view without its storage, which a gradient rule must not keep alive.
struct Geometry {
  explicit Geometry(const View& view)
      : shape(view.shape), strides(view.strides), offset(view.offset), dtype(view.dtype) {}

  /// One past its last element, in real numbers.
  int64_t end() const {
    int64_t last = offset;
    for (int dim = 0; dim < shape.rank(); ++dim) last += (shape[dim] - 1) * strides[dim];
    return shape.numel() == 0 ? 0 : (last + 1) * (is_complex(dtype) ? 2 : 1);
  }
  /// The same elements of `flat`, a whole storage of real numbers.
  Tensor within(const Tensor& flat) const {
    return restride(flat, View(flat.view().storage, dtype, shape, strides, offset));
  }
  bool repeats() const {
    return shape.numel() > 0 && !ir::Layout(shape, strides, 0).is_injective();
  }

  Shape shape;
  Ints strides;
  int64_t offset;
  DType dtype;
};

/// A storage of `size` real numbers in which each element of `values` has been added at its place.
Tensor lay_out(const Tensor& values, const Geometry& where, int64_t size) {
  Tensor reals = values;
  Ints strides = where.strides;
  int64_t offset = where.offset;
  if (is_complex(where.dtype)) {
    reals = restride(values, as_pairs(values.view()));
    for (int64_t& stride : strides) stride *= 2;
    strides.push_back(1);
    offset *= 2;
  }
  Index position = offset;
  for (int dim = 0; dim < strides.size(); ++dim)
    position = position + (coordinate(dim) * strides[dim]);
  return reindex_reduce(reals, Combine::Add, {size}, {{reals.shape(), {position}}});
}

}  // namespace

Tensor untracked_view(const Tensor& source, View view) {
  view.counts_writes = source.view().counts_writes;
  Tensor result(std::move(view));
  const TensorState& parent = source.state();
  TensorState& own = result.state();
  const bool nested = parent.base.defined() && parent.base.view().storage == parent.view.storage;
  own.base = nested ? parent.base : source;
  own.history = own.base.state().history;
  own.ignores_base_history =
      (nested && parent.ignores_base_history) || (!EnableGrad::is_on() && source.requires_grad());
  return result;
}

Tensor restride(const Tensor& source, View view) {
  if (!needs_history({source})) return untracked_view(source, std::move(view));
  const Geometry to(view);
  const Geometry from(source.view());
  return make_view(source, std::move(view), [from, to](const Backward& context) {
    const int64_t size = std::max(from.end(), to.end());
    const Tensor grad = from.within(lay_out(context.grad(), to, size));
    if (!from.repeats()) return Gradients{grad};
    // Elements of the source that share memory share its gradient.
    const Tensor ones = filled_like(grad, Scalar::complex(1, 1));
    const Tensor counts = from.within(lay_out(ones, from, size));
    return Gradients{map([](Expr g, Expr count) { return g / real(count); }, grad, counts)};
  });
}

std::optional<Ints> reshape_strides(const View& view, const Shape& shape) {
  if (view.is_contiguous()) return shape.contiguous_strides();
  // Each new dimension must lie within one run of evenly spaced elements.
  const ir::Layout layout = view.layout();
  int axis = layout.axes().size() - 1;
  ir::Layout::Axis run = layout.axes()[axis];
  Ints strides(shape.rank());
  for (int dim = shape.rank() - 1; dim >= 0; --dim) {
    if (run.size == 1 && shape[dim] != 1) run = layout.axes()[--axis];
    if (run.size % shape[dim] != 0) return std::nullopt;
    strides[dim] = run.stride;
    run = {run.size / shape[dim], run.stride * shape[dim]};
  }
  return strides;
}

Tensor reshaped(const Tensor& tensor, const Shape& shape) {
  invariant(tensor.numel() == shape.numel(), "a reshape keeps the number of elements");
  std::optional<Ints> strides = reshape_strides(tensor.view(), shape);
  if (!strides) return reshaped(copy(tensor), shape);
  View view = tensor.view();
  view.shape = shape;
  view.strides = std::move(*strides);
  return make_view(tensor, std::move(view), [original = tensor.shape()](const Backward& context) {
    return Gradients{reshaped(context.grad(), original)};
  });
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
  invariant(broadcasts_to(tensor.shape(), shape), "an expansion is a broadcast");
  View view = tensor.view();
  view.strides = view.broadcast_strides(shape);
  view.shape = shape;
  return make_view(tensor, std::move(view), pass_through);
}

Ints inverse_permutation(const Ints& order) {
  Ints inverse(order.size());
  for (int i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

Tensor permuted(const Tensor& tensor, const Ints& order) {
  return make_view(tensor, tensor.view().permuted(order), [order](const Backward& context) {
    return Gradients{permuted(context.grad(), inverse_permutation(order))};
  });
}

View part_of(const View& view, int part) {
  Ints strides = view.strides;
  for (int64_t& stride : strides) stride *= 2;
  return {view.storage, real_dtype(view.dtype), view.shape, std::move(strides),
          (2 * view.offset) + part};
}

View as_pairs(const View& view) {
  View pairs = part_of(view, 0);
  pairs.shape = concat(pairs.shape, {2});
  pairs.strides.push_back(1);
  return pairs;
}

Ints strides_in_order(const Shape& shape, const Ints& order) {
  Ints strides(shape.rank());
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

Tensor copy(const Tensor& tensor, const Ints& order) {
  const View& source = tensor.view();
  const bool reordered = !std::ranges::is_sorted(order);
  Tensor result(reordered ? engine::copy(source.permuted(order)) : engine::copy(source),
                source.dtype, source.shape);
  if (reordered) result.state().view.strides = strides_in_order(source.shape, order);
  return record(std::move(result), {tensor}, {}, pass_through);
}

void become_view(const Tensor& tensor, const Tensor& view) {
  require_history_can_change(tensor, false);
  wait_for_paused_ops();
  TensorState& own = tensor.state();
  if (!view.requires_grad()) {
    const Tensor base = own.base;
    tensor.set_data(view);
    own.base = base;
    return;
  }
  own.view = view.view();
  replace_history(tensor, view.edge());
  if (!own.base.defined()) ++own.history;
}

void take_history(const Tensor& tensor, const Tensor& result) {
  const Tensor base = tensor.state().base;
  if (!base.defined() || base.view().storage != tensor.view().storage) {
    tensor.state().base = {};
    replace_history(tensor, result.edge());
    ++tensor.state().history;
    return;
  }
  const Geometry whole(base.view());
  const Geometry part(tensor.view());
  const Tensor updated =
      record(base.detach(), {base, result}, {}, [whole, part](const Backward& context) {
        const Tensor& grad = context.grad();
        const Tensor flat =
            filled({std::max(whole.end(), part.end())}, 0, real_dtype(whole.dtype), grad.device());
        assign(whole.within(flat), grad);
        const Tensor written = copy(part.within(flat));
        if (!context.needs(0)) return Gradients{{}, written};
        assign(part.within(flat), 0);
        return Gradients{whole.within(flat), written};
      });
  take_history(base, updated);
}

}  // namespace surefoot
