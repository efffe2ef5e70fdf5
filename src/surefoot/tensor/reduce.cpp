#include "surefoot/tensor/reduce.h"

#include <limits>
#include <optional>

#include "surefoot/engine/engine.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The innermost of `dims` in memory, if they make long rows and a kept dimension lies between them
/// and the others, as in a sum over all but the channels of an image.
std::optional<DimSet> separate_rows(const View& input, DimSet dims) {
  constexpr int64_t kShortestRow = 64;
  const Ints memory = input.memory_order();
  DimSet rows = DimSet::all(0);
  for (int i = memory.size() - 1; i >= 0; --i) {
    if (dims.contains(memory[i])) {
      rows = rows.with(DimSet::only(static_cast<int>(memory[i])));
    } else if (input.shape[memory[i]] > 1) {
      break;
    }
  }
  const int64_t length = rows.count(input.shape);
  if (length < kShortestRow || length == dims.count(input.shape)) return std::nullopt;
  return rows;
}

/// Walks memory in order as far as it can: kept dimensions that lie inside all reduced ones stay
/// innermost, and the other kept ones go outermost. This rests on strides alone, never on what is
/// pending, so the bits of the result do not depend on fusion.
View reduce_view(const View& input, Combine combine, DimSet dims) {
  if (const std::optional<DimSet> rows = separate_rows(input, dims))
    return reduce_view(reduce_view(input, combine, *rows), combine, dims);
  const Shape kept = dims.reduced(input.shape, true);
  const Ints memory = input.memory_order();
  int inner_from = 0;
  for (int i = 0; i < memory.size(); ++i) {
    if (dims.contains(memory[i]) && input.shape[memory[i]] > 1) inner_from = i + 1;
  }
  Ints order;
  int64_t outer = 1;
  for (int i = 0; i < inner_from; ++i) {
    if (dims.contains(memory[i])) continue;
    order.push_back(memory[i]);
    outer *= input.shape[memory[i]];
  }
  for (int i = 0; i < memory.size(); ++i) {
    if (i >= inner_from || dims.contains(memory[i])) order.push_back(memory[i]);
  }
  View result(engine::reduce(input.permuted(order), combine, outer, dims.count(input.shape),
                             kept.numel() / outer),
              math_dtype(input.dtype), kept);
  result.strides = strides_in_order(kept, order);
  return result;
}

/// What `reduce_view` comes to for a contiguous input whose reduced dimensions are neighbours, and
/// null for any other.
engine::StoragePtr reduce_neighbours(const View& input, Combine combine, DimSet dims) {
  if (!input.is_contiguous()) return nullptr;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  for (int dim = input.shape.rank() - 1; dim >= 0; --dim) {
    const int64_t size = input.shape[dim];
    if (!dims.contains(dim)) {
      (length == 1 ? inner : outer) *= size;
    } else if (outer == 1) {
      length *= size;
    } else if (size > 1) {
      return nullptr;
    }
  }
  return engine::reduce(input, combine, outer, length, inner);
}

Tensor reduce_values(const View& input, Combine combine, DimSet dims, const Shape& shape) {
  const DType dtype = math_dtype(input.dtype);
  if (input.shape.numel() == 0) {
    return filled(shape, identity_of(combine, dtype), dtype, input.storage->device());
  }
  if (is_complex(dtype)) {
    invariant(combine == Combine::Add, "complex numbers are only added");
    return map(
        dtype, [](Expr re, Expr im) { return complex(re, im); },
        exact(reduce_values(part_of(input, 0), combine, dims, shape)),
        exact(reduce_values(part_of(input, 1), combine, dims, shape)));
  }
  if (engine::StoragePtr storage = reduce_neighbours(input, combine, dims))
    return {std::move(storage), dtype, shape};
  const View result = reduce_view(input, combine, dims);
  return {result.is_contiguous() ? result.storage : engine::copy(result), dtype, shape};
}

}  // namespace

int64_t DimSet::count(const Shape& shape) const {
  int64_t count = 1;
  for (int dim = 0; dim < shape.rank(); ++dim) count *= contains(dim) ? shape[dim] : 1;
  return count;
}

Shape DimSet::reduced(const Shape& shape, bool keepdim) const {
  Ints sizes;
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (keepdim || !contains(dim)) sizes.push_back(contains(dim) ? 1 : shape[dim]);
  }
  return sizes;
}

Scalar identity_of(Combine combine, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combine) {
    case Combine::Multiply:
      return 1;
    case Combine::Maximum:
      return is_inexact(dtype) ? Scalar(-kInfinity) : Scalar(integer_range(dtype).min);
    case Combine::Minimum:
      return is_inexact(dtype) ? Scalar(kInfinity) : Scalar(integer_range(dtype).max);
    default:
      return 0;
  }
}

Tensor reduce(const Tensor& input, Combine combine, DimSet dims, bool keepdim) {
  Tensor result = reduce_values(input.view(), combine, dims, dims.reduced(input.shape(), keepdim));
  if (!needs_history({input})) return result;
  const TensorRefs saved = combine == Combine::Add ? TensorRefs() : TensorRefs{input, result};
  return record(result, {input}, saved, [=, shape = input.shape()](const Backward& context) {
    const auto spread = [&](const Tensor& reduced) {
      return reshaped(reduced, dims.reduced(shape, true));
    };
    if (combine == Combine::Add) return Gradients{expanded(spread(context.grad()), shape)};
    const auto collect = [&](const Tensor& full, Combine how) { return reduce(full, how, dims); };
    return Gradients{combine_gradient(combine, context.saved(0), context.saved(1), context.grad(),
                                      collect, spread)};
  });
}

Tensor sum_to(Tensor tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  const int lead = tensor.rank() - shape.rank();
  DimSet dims = DimSet::all(lead);
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (shape[dim] == 1) dims = dims.with(DimSet::only(lead + dim));
  }
  return reshaped(tensor.numel() == shape.numel() && shape.numel() > 0
                      ? tensor
                      : reduce(tensor, Combine::Add, dims),
                  shape);
}

Tensor combine_gradient(Combine combine, const Tensor& input, const Tensor& result,
                        const Tensor& grad, FunctionRef<Tensor(const Tensor&, Combine)> collect,
                        FunctionRef<Tensor(const Tensor&)> spread) {
  const DType dtype = math_dtype(input.dtype());
  const auto total = [&](const Tensor& terms) {
    return spread(collect(cast(terms, dtype), Combine::Add));
  };
  if (combine != Combine::Multiply) {
    // Ties share the gradient equally.
    const Tensor wins =
        map(dtype, [](Expr x, Expr y) { return (x == y) | is_nan(x); }, input, spread(result));
    return map(
        dtype, [](Expr won, Expr g, Expr ties) { return select(won, g / maximum(ties, 1), 0); },
        exact(wins), spread(grad), total(wins));
  }
  // The product of the other elements, without dividing by zero. A lone zero among them enters as
  // a factor, which keeps the second derivative right too.
  const Tensor factors = map(dtype, [](Expr x) { return select(x == 0, 1, x); }, input);
  const Tensor zeros = map(dtype, [](Expr x) { return select(x == 0, x, 0); }, input);
  return map(
      dtype,
      [](Expr g, Expr x, Expr product, Expr zero_count, Expr zero_sum) {
        const Expr other_zeros = zero_count - (x == 0);
        const Expr others = select(x == 0, product, product / x);
        const Expr lone_zero = select(x == 0, zero_sum - x, zero_sum);
        return g *
               select(other_zeros == 0, others, select(other_zeros == 1, others * lone_zero, 0));
      },
      spread(grad), input, spread(collect(factors, Combine::Multiply)),
      total(map([](Expr x) { return x == 0; }, input)), total(zeros));
}

}  // namespace surefoot
