#include "surefoot/ops/pooling_tuned.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/resample.h"
#include "surefoot/ops/tuned.h"
#include "surefoot/ops/window.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using Move = PlacementProblem::Move;

/// `shape` is that of the result. Picking and placing are each other's gradient.
Tensor moved(Move move, const Tensor& input, const Tensor& indices, const Shape& shape, int rank) {
  const Tensor values = row_major(input.detach());
  const Tensor places = row_major(indices);
  const Shape& whole = move == Move::Pick ? input.shape() : shape;
  const int64_t size = whole.slice(whole.rank() - rank, whole.rank()).numel();
  const int64_t planes = whole.numel() / size;
  tuned::RangeCheck check;
  const auto results = engine::replayable_call(
      {&values.view(), &places.view()}, {{DType::Float32, shape.numel()}},
      static_cast<double>(whole.numel()),
      [=, count = places.numel() / planes, dtype = places.dtype(),
       report = check.reporter()](const engine::Call& call) {
        report(run_placement({move, planes, count, size, dtype, call.operands[1],
                              tuned::operand(call, 0), tuned::result(call, 0)}));
      });
  if (move == Move::Assign && check.is_due()) require_in_range("indices", indices, 0, size);
  return record(Tensor(View(results[0], DType::Float32, shape)), {input}, {indices},
                [move, rank, before = input.shape()](const Backward& context) {
                  return Gradients{moved(move == Move::Pick ? Move::Add : Move::Pick,
                                         context.grad(), context.saved(0), before, rank)};
                });
}

}  // namespace

OptionalTensor tuned_avg_pool(const Tensor& input, const Window& window, int rank,
                              bool count_include_pad, std::optional<int64_t> divisor_override) {
  std::vector<AxisMatrix> matrices;
  for (int dim = 0; dim < rank; ++dim) {
    const WindowAxis& axis = axis_of(window, dim, rank);
    if (!can_resample(input, dim - rank, axis.output, std::min(axis.kernel, axis.input))) return {};
    AxisMatrix& matrix = matrices.emplace_back(axis.input);
    const int64_t margin = count_include_pad ? axis.padding : 0;
    for (int64_t o = 0; o < axis.output; ++o) {
      const int64_t start = (o * axis.stride) - axis.padding;
      const int64_t end = start + axis.kernel;
      const int64_t count = std::min(end, axis.input + margin) - std::max(start, -margin);
      matrix.add_mean(std::max<int64_t>(start, 0), std::min(end, axis.input),
                      divisor_override ? (dim == rank - 1 ? *divisor_override : 1) : count);
    }
  }
  return resample(input, std::move(matrices));
}

OptionalTensor tuned_adaptive_avg_pool(const Tensor& input, const Ints& sizes) {
  std::vector<AxisMatrix> matrices;
  for (int dim = -sizes.size(); dim < 0; ++dim) {
    const int64_t in = input.size(dim);
    const int64_t out = sizes[sizes.size() + dim];
    if (out == 0 || !can_resample(input, dim, out, std::min<int64_t>(in / out, INT32_MAX) + 2))
      return {};
    AxisMatrix& matrix = matrices.emplace_back(in);
    for (int64_t o = 0; o < out && in != out; ++o) {
      const int64_t first = o * in / out;
      const int64_t last = ceil_div((o + 1) * in, out);
      matrix.add_mean(first, last, last - first);
    }
  }
  return resample(input, std::move(matrices));
}

ValuesAndIndices tuned_max_pool(const Tensor& input, const Window& window, bool adaptive,
                                const Shape& shape, bool return_indices) {
  const Tensor planes = row_major(input.detach());
  const int64_t plane = window[0].input * window[1].input * window[2].input;
  const bool with_indices = return_indices || needs_history({input});
  const bool narrow =
      with_indices && !return_indices && can_tune_max_pool(input, true) && plane <= INT32_MAX;
  const DType index_dtype = narrow ? DType::Int32 : DType::Int64;
  double work = static_cast<double>(shape.numel());
  for (const WindowAxis& axis : window) work *= static_cast<double>(axis.kernel);
  const auto run = [=, count = planes.numel() / plane](const engine::Call& call) {
    auto* const wide = with_indices && !narrow ? static_cast<int64_t*>(call.results[1]) : nullptr;
    const MaxPoolProblem pool{DType::Float32,   count,           window,
                              call.operands[0], call.results[0], wide};
    if (!adaptive && !narrow) return call.backend.run(pool);
    run_maxima({pool, adaptive, narrow ? static_cast<int32_t*>(call.results[1]) : nullptr});
  };
  const std::initializer_list<engine::ResultType> types{
      {DType::Float32, shape.numel()}, {index_dtype, with_indices ? shape.numel() : 0}};
  const auto results = adaptive || narrow
                           ? engine::replayable_call({&planes.view()}, types, work, run)
                           : engine::solve({&planes.view()}, types, work, run);
  return {Tensor(View(results[0], input.dtype(), shape)),
          with_indices ? Tensor(View(results[1], index_dtype, shape)) : Tensor()};
}

bool can_tune_max_pool(const Tensor& input, bool adaptive) {
  if (input.device().is_meta()) return false;
  return adaptive
             ? engine::allows_tuned_kernels() && has_window_kernels(input.device(), input.dtype())
             : input.dtype() == DType::Float32 &&
                   backend(input.device()).has_max_pool(input.dtype());
}

bool can_place(const Tensor& values, const Tensor& indices) {
  return engine::allows_tuned_kernels() && has_window_kernels(values.device(), values.dtype()) &&
         values.numel() > 0 && indices.device() == values.device() &&
         (indices.dtype() == DType::Int32 || indices.dtype() == DType::Int64);
}

Tensor tuned_place(const Tensor& values, const Tensor& indices, Combine combine, const Shape& shape,
                   int rank) {
  return moved(combine == Combine::Add ? Move::Add : Move::Assign, values, indices, shape, rank);
}

}  // namespace surefoot
