#include "surefoot/ops/calculus.h"

#include "surefoot/core/host.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Without as many of the first, or of the last, elements of `dim` as there are up to `count`.
Tensor drop_first(const Tensor& tensor, int64_t dim, int64_t count = 1) {
  const int64_t dropped = std::min(count, tensor.size(dim));
  return narrow(tensor, dim, dropped, tensor.size(dim) - dropped);
}
Tensor drop_last(const Tensor& tensor, int64_t dim) {
  return narrow(tensor, dim, 0, std::max<int64_t>(tensor.size(dim) - 1, 0));
}

Tensor checked_edge(const char* argument, const Tensor& edge, const Tensor& input, int dim) {
  require<ValueError>(
      edge.rank() == input.rank() && edge.shape().with(dim, 0) == input.shape().with(dim, 0),
      argument, " must have the shape of input, ", input.shape(), ", except in dimension ", dim,
      ", got ", edge.shape());
  return edge;
}

void require_samples(const char* argument, const Tensor& samples) {
  require_rank(argument, samples, 1, Shape::kMaxRank);
  require<TypeError>(samples.dtype() != DType::Bool, argument,
                     " must have a numeric dtype, got bool");
}

/// What `add` makes of the areas between samples, along the dimension that it is given.
Tensor integrate(const Tensor& y, const OptionalTensor& x, std::optional<double> dx, int64_t dim,
                 Tensor (*add)(const Tensor&, int)) {
  require<ValueError>(!x || !dx, "x and dx must not both be given");
  require_samples("y", y);
  // Counted from the end, it names the same dimension after broadcasting.
  const int along = wrap_dim(dim, y.rank()) - y.rank();
  if (x) require_samples("x", *x);
  const DType dtype = floating(x ? common_dtype(y, *x) : y.dtype());
  Operand widths = dx.value_or(1);
  if (x) {
    const Tensor points =
        x->rank() == 1 ? reshaped(*x, concat(x->shape(), Ints(-along - 1, 1))) : *x;
    require<ValueError>(points.rank() >= -along && points.size(along) == y.size(along),
                        "x must have a point for each of the ", y.size(along),
                        " samples along dim, got shape ", x->shape());
    const Tensor wide = cast(points, math_dtype(points.dtype()));
    widths = drop_first(wide, along) - drop_last(wide, along);
  }
  const Tensor areas = map(
      math_dtype(dtype), [](Expr a, Expr b, Expr width) { return (a + b) * width / 2; },
      drop_first(y, along), drop_last(y, along), widths);
  return cast(add(areas, along), dtype);
}

}  // namespace

Tensor diff(const Tensor& input, int64_t n, int64_t dim, const OptionalTensor& prepend,
            const OptionalTensor& append) {
  const Op op{"diff"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require<ValueError>(n >= 0, "n must be at least 0, got ", n);
  const int along = wrap_dim(dim, input.rank());
  TensorList parts;
  if (prepend) parts.push_back(checked_edge("prepend", *prepend, input, along));
  parts.push_back(input);
  if (append) parts.push_back(checked_edge("append", *append, input, along));
  if (n == 0) return copy(input);

  Tensor result = parts.size() == 1 ? input : cat(parts, along);
  // With nothing to compute, the number of rounds must not matter.
  if (n >= result.size(along) || result.numel() == 0 || result.device().is_meta())
    return copy(drop_first(result, along, n));
  for (int64_t round = 0; round < n; ++round) {
    const Tensor later = drop_first(result, along);
    const Tensor earlier = drop_last(result, along);
    result = result.dtype() == DType::Bool ? ne(later, earlier) : later - earlier;
    check_interrupt();
  }
  return result;
}

Tensor trapezoid(const Tensor& y, const OptionalTensor& x, std::optional<double> dx, int64_t dim) {
  const Op op{"trapezoid"};
  return integrate(y, x, dx, dim,
                   [](const Tensor& areas, int along) { return sum(areas, Ints{along}); });
}

Tensor cumulative_trapezoid(const Tensor& y, const OptionalTensor& x, std::optional<double> dx,
                            int64_t dim) {
  const Op op{"cumulative_trapezoid"};
  return integrate(y, x, dx, dim,
                   [](const Tensor& areas, int along) { return cumsum(areas, along); });
}

Tensor gradient(const Tensor& input, const Operand& spacing, int64_t dim, int64_t edge_order) {
  const Op op{"gradient"};
  require_samples("input", input);
  require<ValueError>(edge_order == 1 || edge_order == 2, "edge_order must be 1 or 2, got ",
                      edge_order);
  const int along = wrap_dim(dim, input.rank()) - input.rank();
  const int64_t steps = input.size(along) - 1;
  require<ValueError>(steps >= edge_order, "input must have at least ", edge_order + 1,
                      " samples along dim ", dim, ", got shape ", input.shape());
  const DType dtype = floating(common_dtype(input, spacing));
  const Shape column = concat({steps}, Ints(-along - 1, 1));
  Tensor gaps = spacing.is_tensor()
                    ? cast(spacing.tensor(), math_dtype(dtype))
                    : filled({}, spacing.scalar(), math_dtype(dtype), input.device());
  if (gaps.rank() > 0) require_shape("spacing", gaps, {steps + 1});
  gaps = gaps.rank() == 0 ? expanded(gaps, column) : reshaped(diff(gaps), column);
  const Tensor slopes = diff(cast(input, math_dtype(dtype)), 1, along) / gaps;
  // The slope of the parabola through three samples is linear, and is that of each chord midway.
  const auto parabola = [&](int64_t first, int64_t count, int sample) {
    const auto formula = [](Expr left, Expr right, Expr a, Expr b, Expr at_first, Expr at_last) {
      return left +
             ((right - left) * select(at_first, -a, select(at_last, a + (2 * b), a)) / (a + b));
    };
    return map(formula, narrow(slopes, along, first, count),
               narrow(slopes, along, first + 1, count), narrow(gaps, 0, first, count),
               narrow(gaps, 0, first + 1, count), exact(sample == 0), exact(sample == 2));
  };
  const Tensor start = edge_order == 1 ? narrow(slopes, along, 0, 1) : parabola(0, 1, 0);
  const Tensor end =
      edge_order == 1 ? narrow(slopes, along, steps - 1, 1) : parabola(steps - 2, 1, 2);
  return cast(cat({start, parabola(0, steps - 1, 1), end}, along), dtype);
}

}  // namespace surefoot
