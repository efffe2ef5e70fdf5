#include "surefoot/ops/calculus.h"

#include "surefoot/core/host.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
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
  return cast(sum(areas, Ints{along}), dtype);
}

}  // namespace surefoot
