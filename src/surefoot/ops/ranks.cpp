#include "surefoot/ops/ranks.h"

#include "surefoot/backend/along_lanes.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

bool has_lanes(const Tensor& input) {
  return can_select(input.device()) && input.rank() > 0 && input.numel() > 0 &&
         !is_complex(input.dtype());
}

/// Has `find(problem, second operand)` write one place for each lane.
template <class Find>
Tensor place_in_each_lane(const Tensor& input, int dim, bool descending, const Tensor& second,
                          const Find& find) {
  const Tensor values = row_major(cast(input.detach(), math_dtype(input.dtype())));
  const Shape shape = input.shape().with(dim, 1);
  const int64_t outer = shape.slice(0, dim).numel();
  const Lanes lanes{values.dtype(), outer, input.size(dim), shape.numel() / outer, nullptr};
  const auto run = [=](const engine::Call& call) {
    SortProblem problem{lanes, descending, static_cast<int64_t*>(call.results[0])};
    problem.lanes.input = call.operands[0];
    find(problem, static_cast<const int64_t*>(call.operands[1]));
  };
  const auto results = engine::replayable_call(
      {&values.view(), &(second.defined() ? second : values).view()},
      {{DType::Int64, shape.numel()}}, 8.0 * static_cast<double>(input.numel()), run);
  return {results[0], DType::Int64, shape};
}

}  // namespace

Tensor places_of_ranks(const Tensor& input, int dim, const Tensor& ranks) {
  if (!has_lanes(input)) return take_along(argsort(input, dim), dim, ranks);
  invariant(ranks.dtype() == DType::Int64 && ranks.shape() == input.shape().with(dim, 1),
            "there is one rank for each lane");
  return place_in_each_lane(input, dim, false, row_major(ranks), &run_rank);
}

Tensor places_of_few_extremes(const Tensor& input, int dim, Combine combine) {
  constexpr int64_t kMostElements = 4096;
  if (!has_lanes(input) || input.numel() > kMostElements) return {};
  return place_in_each_lane(
      input, dim, combine == Combine::Maximum, {},
      [](const SortProblem& problem, const int64_t*) { run_extreme_place(problem); });
}

}  // namespace surefoot
