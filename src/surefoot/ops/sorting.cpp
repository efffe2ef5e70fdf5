#include "surefoot/ops/sorting.h"

#include "surefoot/engine/engine.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/memory.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Runs a primitive along `dim` of `input`, which has a real math dtype.
Tensor along_lanes(const Tensor& input, int dim, DType dtype,
                   FunctionRef<void(Backend&, const Lanes&, void*)> run) {
  const Shape shape = input.shape();
  if (shape.numel() == 0) return filled(shape, 0, dtype, input.device());
  const Tensor values = row_major(input.detach());
  const int64_t length = shape.rank() == 0 ? 1 : shape[dim];
  const int64_t outer = shape.slice(0, dim).numel();
  const auto results = engine::call(
      {&values.view()}, {{dtype, shape.numel()}}, 8.0 * static_cast<double>(shape.numel()),
      [&](const engine::Call& call) {
        run(call.backend,
            {values.dtype(), outer, length, shape.numel() / outer / length, call.operands[0]},
            call.results[0]);
      });
  return Tensor(View(results[0], dtype, shape));
}

Tensor running_sum(const Tensor& input, int dim) {
  if (is_complex(input.dtype())) {
    return view_as_complex(
        running_sum(view_as_real(input.rank() == 0 ? reshaped(input, {1}) : input), dim));
  }
  const Tensor result =
      along_lanes(input, dim, input.dtype(), [](Backend& backend, const Lanes& lanes, void* sums) {
        backend.run(ScanProblem{lanes, sums});
      });
  return record(result, {input}, {}, [dim](const Backward& context) {
    return Gradients{flip(running_sum(flip(context.grad(), {dim}), dim), {dim})};
  });
}

}  // namespace

Tensor argsort(const Tensor& input, int64_t dim, bool descending) {
  const Op op{"argsort"};
  require_real("input", input.dtype());
  return along_lanes(cast(input.detach(), math_dtype(input.dtype())), wrap_dim(dim, input.rank()),
                     DType::Int64, [&](Backend& backend, const Lanes& lanes, void* order) {
                       backend.run(SortProblem{lanes, descending, static_cast<int64_t*>(order)});
                     });
}

ValuesAndIndices sort(const Tensor& input, int64_t dim, bool descending) {
  const Op op{"sort"};
  const Tensor order = argsort(input, dim, descending);
  return {take_along(input, wrap_dim(dim, input.rank()), order), order};
}

ValuesAndIndices topk(const Tensor& input, int64_t k, int64_t dim, bool largest) {
  const Op op{"topk"};
  const int along = wrap_dim(dim, input.rank());
  const int64_t size = input.rank() == 0 ? 1 : input.size(along);
  require<ValueError>(k >= 0 && k <= size, "k must be in [0, ", size, "], got ", k);
  Tensor order = argsort(input, along, largest);
  if (input.rank() > 0) order = copy(narrow(order, along, 0, k));
  return {take_along(input, along, order), order};
}

Tensor cumsum(const Tensor& input, int64_t dim, OptionalDType dtype) {
  const Op op{"cumsum"};
  const DType result = dtype.value_or(is_inexact(input.dtype()) ? input.dtype() : DType::Int64);
  const Tensor terms = cast(cast(input, result), promote(math_dtype(result), DType::Int64));
  const Tensor sums = running_sum(terms, wrap_dim(dim, input.rank()));
  return cast(sums.shape() == input.shape() ? sums : reshaped(sums, input.shape()), result);
}

Tensor nonzero(const Tensor& input) {
  const Op op{"nonzero"};
  const Tensor hits = reshaped(cast(input, DType::Bool), {input.numel()});
  const Tensor ranks = cumsum(hits, 0);
  const int64_t count = input.numel() == 0 ? 0 : select(ranks, 0, -1).item().integer();
  const Tensor places = reindex_reduce(
      positions_along(input.numel(), 0, 1, input.device()), Combine::Assign, {count, 1},
      {{hits.shape(), {Index::extra(0) - 1, 0}, Index::extra(1)}, {ranks, hits}});
  const auto listed = [&](const Ints& numbers) {
    const std::vector<Scalar> values(numbers.begin(), numbers.end());
    return tensor(values, {input.rank()}, {DType::Int64, input.device()});
  };
  if (input.rank() == 1) return places;
  return map([](Expr place, Expr stride, Expr size) { return place / stride % size; }, places,
             listed(input.shape().contiguous_strides()), listed(input.shape().sizes()));
}

TensorList nonzero_columns(const Tensor& input) {
  return unbind(nonzero(input.rank() == 0 ? unsqueeze(input, 0) : input), 1);
}

}  // namespace surefoot
