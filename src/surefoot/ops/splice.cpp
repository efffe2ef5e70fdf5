#include "surefoot/ops/splice.h"

#include "surefoot/engine/recording.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {

bool can_splice(const Tensor& input) { return can_select(input.device()) && input.numel() > 0; }

Splices unchanged(const Shape& shape) {
  Splices splices;
  for (const int64_t size : shape) splices.push_back({{size, 0}});
  return splices;
}

Stretches window_of(int64_t size, int64_t first, int64_t length) {
  if (first >= size || first <= -length) return {{length, Stretch::kFill}};
  const int64_t before = std::max<int64_t>(-first, 0);
  const int64_t kept = std::min(first + length, size) - first - before;
  Stretches stretches;
  if (before > 0) stretches.push_back({before, Stretch::kFill});
  stretches.push_back({kept, first + before});
  if (before + kept < length) stretches.push_back({length - before - kept, Stretch::kFill});
  return stretches;
}

Tensor spliced(const Tensor& input, const Splices& splices, const Shape& shape, const Scalar& fill,
               const Ints& order) {
  SpliceProblem problem{input.dtype(), fill};
  for (int i = 0; i < shape.rank(); ++i) {
    const int64_t dim = order.empty() ? i : order[i];
    problem.append(splices[dim], input.size(dim) == 1 ? 1 : input.strides()[dim]);
  }
  // A transposition is quicker by itself, in tiles.
  constexpr int64_t kFewestTransposed = 1 << 14;
  if (input.numel() >= kFewestTransposed && shape.numel() >= input.numel() / 2 &&
      !problem.axes.empty() && problem.axes.back().stride > 2) {
    const Tensor dense = copy(input.detach(), order);
    if (dense.strides() != input.strides()) return spliced(dense, splices, shape, fill, order);
  }
  const auto results = engine::replayable_call(
      {&input.view()}, {{input.dtype(), shape.numel()}}, 8.0 * static_cast<double>(shape.numel()),
      [problem = std::move(problem)](const engine::Call& call) {
        run_splice(problem, call.operands[0], call.results[0]);
      });
  View result(results[0], input.dtype(), shape);
  if (!order.empty()) result.strides = strides_in_order(shape, order);
  return Tensor(std::move(result));
}

}  // namespace surefoot
