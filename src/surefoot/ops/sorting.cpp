#include "surefoot/ops/sorting.h"

#include "surefoot/backend/along_lanes.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/ops/recurrence.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/splice.h"
#include "surefoot/ops/take.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using LaneWork = FunctionRef<void(const engine::Call&, const Lanes&)>;

/// Runs a primitive along `dim` of `input`, which has a math dtype. `second`, which is like it, is
/// the second operand of the call.
Tensor along_lanes(const Tensor& input, int dim, DType dtype, LaneWork run,
                   const OptionalTensor& second = {}) {
  const Shape& shape = input.shape();
  if (shape.numel() == 0) return filled(shape, 0, dtype, input.device());
  const Tensor values = row_major(input.detach());
  const Tensor others = second ? row_major(second->detach()) : values;
  const int64_t length = shape.rank() == 0 ? 1 : shape[dim];
  const int64_t outer = shape.slice(0, dim).numel();
  const auto results = engine::solve(
      {&values.view(), &others.view()}, {{dtype, shape.numel()}},
      8.0 * static_cast<double>(shape.numel()), [&](const engine::Call& call) {
        run(call,
            {values.dtype(), outer, length, shape.numel() / outer / length, call.operands[0]});
      });
  return Tensor(View(results[0], dtype, shape));
}

/// The first `count` places of the order along `dim`, of an input that is not empty.
Tensor leading_places(const Tensor& input, int dim, int64_t count, bool descending) {
  const Tensor values = row_major(cast(input.detach(), math_dtype(input.dtype())));
  const Shape shape = input.shape().with(dim, count);
  const int64_t outer = shape.slice(0, dim).numel();
  const Lanes lanes{values.dtype(), outer, input.size(dim), shape.numel() / outer / count, nullptr};
  const auto run = [lanes, descending, count](const engine::Call& call) {
    SortProblem problem{lanes, descending, static_cast<int64_t*>(call.results[0])};
    problem.lanes.input = call.operands[0];
    run_partial_sort(problem, count);
  };
  const auto results = engine::replayable_call({&values.view()}, {{DType::Int64, shape.numel()}},
                                               8.0 * static_cast<double>(input.numel()), run);
  return Tensor(View(results[0], DType::Int64, shape));
}

/// `nonzero` of a bool tensor that has dimensions and elements.
Tensor true_places(const Tensor& hits) {
  const double work = 8.0 * static_cast<double>(hits.numel());
  std::optional<TrueElements> found;
  engine::call({&hits.view()}, {}, work,
               [&](const engine::Call& call) { found.emplace(call.operands[0], hits.shape()); });
  const Shape shape{found->count(), hits.rank()};
  const auto results = engine::call(
      {&hits.view()}, {{DType::Int64, shape.numel()}}, work, [&](const engine::Call& call) {
        found->list(call.operands[0], static_cast<int64_t*>(call.results[0]));
      });
  return Tensor(View(results[0], DType::Int64, shape));
}

/// With no history, of an input that is not empty.
Tensor tuned_scan(const Tensor& input, int dim, void (*scan)(const ScanProblem&)) {
  const Tensor values = row_major(input.detach());
  const int64_t outer = input.shape().slice(0, dim).numel();
  const Lanes lanes{input.dtype(), outer, input.size(dim), input.numel() / outer / input.size(dim),
                    nullptr};
  const auto run = [lanes, scan](const engine::Call& call) {
    ScanProblem problem{lanes, call.results[0]};
    problem.lanes.input = call.operands[0];
    scan(problem);
  };
  const auto results = engine::replayable_call({&values.view()}, {{input.dtype(), input.numel()}},
                                               8.0 * static_cast<double>(input.numel()), run);
  return {results[0], input.dtype(), input.shape()};
}

Tensor running_sum(const Tensor& input, int dim);

/// The adjoint of `running_sum`, which sums from the end.
Tensor remaining_sum(const Tensor& input, int dim) {
  if (!can_select(input.device())) return flip(running_sum(flip(input, {dim}), dim), {dim});
  return record(
      tuned_scan(input, dim, run_scan_backwards), {input}, {},
      [dim](const Backward& context) { return Gradients{running_sum(context.grad(), dim)}; });
}

Tensor running_sum(const Tensor& input, int dim) {
  const Tensor result =
      along_lanes(input, dim, input.dtype(), [](const engine::Call& call, const Lanes& lanes) {
        call.backend.run(ScanProblem{lanes, call.results[0]});
      });
  return record(result, {input}, {}, [dim](const Backward& context) {
    return Gradients{remaining_sum(context.grad(), dim)};
  });
}

/// `result[i] = factors[i] * result[i - 1] + terms[i]`. Its gradient is the same recurrence run
/// backwards, so no order of derivative divides by an element.
Tensor recurrence(const Tensor& factors, const Tensor& terms, int dim) {
  const auto run = [](const engine::Call& call, const Lanes& lanes) {
    call.backend.run(ScanProblem{lanes, call.results[0], call.operands[1]});
  };
  const Tensor result = along_lanes(terms, dim, terms.dtype(), run, factors);
  return record(result, {factors, terms}, {factors, result}, [dim](const Backward& context) {
    const Tensor later = shifted(flip(conj(context.saved(0)), {dim}), dim, 1);
    const Tensor reach = flip(recurrence(later, flip(context.grad(), {dim}), dim), {dim});
    // After a zero a factor changes nothing, even if the product of the later ones overflows.
    const auto formula = [](Expr g, Expr before) {
      return select((before == 0) & ~is_finite(g), 0, g * conj(before));
    };
    return Gradients{map(formula, reach, shifted(context.saved(1), dim, 1)), reach};
  });
}

/// Applies `scan` in a dtype that the primitive has.
Tensor accumulate(const Tensor& input, int64_t dim, OptionalDType dtype,
                  Tensor (*scan)(const Tensor&, int)) {
  const DType result = dtype.value_or(is_inexact(input.dtype()) ? input.dtype() : DType::Int64);
  const int along = wrap_dim(dim, input.rank());
  const Tensor terms =
      cast(cast(row_major(input), result), promote(math_dtype(result), DType::Int64));
  return cast(input.numel() > 1 ? scan(terms, along) : copy(terms), result);
}

Tensor running_product(const Tensor& input, int dim) {
  if (can_select(input.device()) && !needs_history({input}))
    return tuned_scan(input, dim, run_scan_of_products);
  // Adding -0 changes nothing, not even the sign of a zero.
  const Tensor seeds =
      map([](Expr x, Expr i) { return select(i == 0, x, -constant(x.program(), 0, x.dtype())); },
          input, exact(positions_along(input.size(dim), dim, input.rank(), input.device())));
  return recurrence(input, seeds, dim);
}

}  // namespace

Tensor argsort(const Tensor& input, int64_t dim, bool descending) {
  const Op op{"argsort"};
  require_real("input", input.dtype());
  return along_lanes(cast(input.detach(), math_dtype(input.dtype())), wrap_dim(dim, input.rank()),
                     DType::Int64, [&](const engine::Call& call, const Lanes& lanes) {
                       auto* order = static_cast<int64_t*>(call.results[0]);
                       call.backend.run(SortProblem{lanes, descending, order});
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
  require_real("input", input.dtype());
  const bool is_tuned = can_select(input.device()) && input.numel() > 1 && k > 0;
  Tensor order =
      is_tuned ? leading_places(input, along, k, largest) : argsort(input, along, largest);
  if (!is_tuned && input.rank() > 0) order = copy(narrow(order, along, 0, k));
  return {take_along(input, along, order), order};
}

Tensor cumsum(const Tensor& input, int64_t dim, OptionalDType dtype) {
  const Op op{"cumsum"};
  return accumulate(input, dim, dtype, running_sum);
}

Tensor cumprod(const Tensor& input, int64_t dim, OptionalDType dtype) {
  const Op op{"cumprod"};
  return accumulate(input, dim, dtype, running_product);
}

Tensor linear_recurrence(const Tensor& factors, const Tensor& terms, int dim) {
  return recurrence(factors, terms, dim);
}

Tensor shifted(const Tensor& input, int dim, int64_t distance) {
  if (can_splice(input) && !needs_history({input})) {
    Splices splices = unchanged(input.shape());
    splices[dim] = window_of(input.size(dim), -distance, input.size(dim));
    return spliced(input, splices, input.shape());
  }
  std::vector<Index> indices = coordinates(input.rank());
  indices[dim] = indices[dim] - distance;
  return reindex(input, {{input.shape(), indices}});
}

Tensor nonzero(const Tensor& input) {
  const Op op{"nonzero"};
  if (has_selection(input.device()) && engine::Recorder::current == nullptr && input.rank() > 0 &&
      input.numel() > 0)
    return true_places(row_major(cast(input, DType::Bool)));
  const Tensor hits = reshaped(cast(input, DType::Bool), {input.numel()});
  const Tensor ranks = cumsum(hits, 0);
  const int64_t count = input.numel() == 0 ? 0 : select(ranks, 0, -1).item().integer();
  Tensor places = reindex_reduce(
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
