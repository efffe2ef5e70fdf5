#include "surefoot/ops/normalization_tuned.h"

#include "surefoot/backend/normalization.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/recomposed.h"
#include "surefoot/ops/tuned.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using tuned::floats;
using tuned::operand;
using tuned::result;
using tuned::view_or;

constexpr DType kFloat = DType::Float32;

double work(const Tensor& input) { return 4 * static_cast<double>(input.numel()); }

/// How `input` lies in memory, if it is dense and the dimensions other than `dims` lie together and
/// in their order.
std::optional<Channels> channels_of(const Tensor& input, DimSet dims) {
  Channels sizes{1, 1, 1};
  int64_t stride = 1;
  int64_t last_kept = input.rank();
  const Ints order = input.view().memory_order();
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    const int64_t size = input.size(dim);
    if (size == 1) continue;
    if (input.strides()[static_cast<int>(dim)] != stride) return {};
    stride *= size;
    if (dims.contains(dim)) {
      (sizes.channels > 1 ? sizes.outer : sizes.inner) *= size;
      continue;
    }
    if (sizes.outer > 1 || dim > last_kept) return {};
    sizes.channels *= size;
    last_kept = dim;
  }
  return sizes;
}

Tensor per_cell(const Tensor& values, const Shape& shape) {
  return row_major(values.shape() == shape ? values : expanded(values, shape));
}

Tensor dense_or_none(const Tensor& tensor) { return tensor.defined() ? row_major(tensor) : tensor; }

bool is_float_or_none(const Tensor& tensor) {
  return !tensor.defined() || tensor.dtype() == kFloat;
}

/// What makes the problem for a call whose first operands are the input and the weight.
auto row_problem(const RowNorm& norm, const Tensor& input, const Tensor& weight) {
  const int64_t length = norm.dims.count(input.shape());
  return [=, rows = input.numel() / length, weighted = weight.defined()](const engine::Call& call) {
    return RowNormProblem{rows,
                          length,
                          norm.centred,
                          static_cast<float>(norm.eps),
                          operand(call, 0),
                          weighted ? operand(call, 1) : nullptr};
  };
}

Gradients row_gradients(const Backward& context, const RowNorm& norm) {
  const Tensor input = row_major(context.saved(0));
  const Tensor weight = dense_or_none(context.saved(1));
  const Tensor statistics = row_major(context.saved(3));
  const Tensor grad = row_major(context.grad());
  const int64_t length = norm.dims.count(input.shape());
  const int64_t parts =
      context.needs(1) || context.needs(2) ? row_norm_parts(input.numel() / length, length) : 0;
  const auto results = engine::replayable_call(
      {&input.view(), view_or(weight, input), &statistics.view(), &grad.view()},
      {{kFloat, input.numel()}, {kFloat, parts * 2 * length}}, work(input),
      [parts, make = row_problem(norm, input, weight)](const engine::Call& call) {
        RowNormProblem problem = make(call);
        problem.statistics = const_cast<float*>(operand(call, 2));
        run_row_norm_backward(
            problem, {operand(call, 3), result(call, 0), parts > 0 ? result(call, 1) : nullptr});
      });
  Gradients grads{floats(results[0], input.shape()), {}, {}};
  for (const int i : {1, 2}) {
    if (!context.needs(i)) continue;
    const Tensor terms(
        View(results[1], kFloat, {parts, length}, {2 * length, 1}, (i - 1) * length));
    const Edge& edge = context.node.inputs[i];
    grads[i] = reshaped(reduce(terms, Combine::Add, DimSet::only(0)),
                        edge.node->outputs[edge.output].shape);
  }
  return grads;
}

}  // namespace

bool can_tune_channels(const Tensor& input, DimSet dims) {
  return engine::allows_tuned_kernels() && has_norm_kernels(input.device(), input.dtype()) &&
         input.numel() > 0 && channels_of(input, dims);
}

std::pair<Tensor, Tensor> tuned_moments(const Tensor& input, DimSet dims) {
  const Channels sizes = *channels_of(input, dims);
  const auto results = engine::replayable_call(
      {&input.view()}, {{kFloat, sizes.channels}, {kFloat, sizes.channels}}, work(input),
      [=](const engine::Call& call) {
        run_moments({sizes, operand(call, 0), result(call, 0), result(call, 1)});
      });
  const Shape shape = dims.reduced(input.shape(), true);
  return {floats(results[0], shape), floats(results[1], shape)};
}

OptionalTensor tuned_scale_and_shift(const Tensor& input, DimSet cells, const Tensor& mean,
                                     const Tensor& factor, const Tensor& bias) {
  if (!can_tune_channels(input, cells) || needs_history({input, mean, factor, bias}) ||
      mean.dtype() != kFloat || factor.dtype() != kFloat || !is_float_or_none(bias)) {
    return {};
  }
  // A map fuses with the activation that follows. That pays once the input outgrows the cache, and
  // if the planes are long enough for it to run at full speed.
  const Channels sizes = *channels_of(input, cells);
  if (sizes.inner >= 512 && input.numel() >= 1 << 21) return {};
  const Shape shape = cells.reduced(input.shape(), true);
  const Tensor centre = per_cell(mean, shape);
  const Tensor slope = per_cell(factor, shape);
  const Tensor shift =
      bias.defined() ? per_cell(bias, shape) : filled(shape, 0, kFloat, input.device());
  const auto results = engine::replayable_call(
      {&input.view(), &centre.view(), &slope.view(), &shift.view()}, {{kFloat, input.numel()}},
      work(input), [sizes](const engine::Call& call) {
        run_channel_map({sizes, operand(call, 0), nullptr, operand(call, 1)},
                        {nullptr, operand(call, 2), operand(call, 3)}, result(call, 0));
      });
  return Tensor(View(results[0], kFloat, input.shape(), input.strides(), 0));
}

Gradients tuned_channel_gradients(const Standardized& forward, DimSet cells, const Tensor& grad,
                                  bool of_input) {
  const Tensor& input = forward.input;
  const Channels sizes = *channels_of(input, cells);
  const Shape shape = cells.reduced(input.shape(), true);
  const Tensor incoming =
      grad.strides() == input.strides() ? grad : copy(grad, input.view().memory_order());
  const Tensor mean = per_cell(forward.mean, shape);
  const auto problem = [=](const engine::Call& call) {
    return ChannelOperands{sizes, operand(call, 0), operand(call, 1), operand(call, 2)};
  };
  const auto sums =
      engine::replayable_call({&input.view(), &incoming.view(), &mean.view()},
                              {{kFloat, sizes.channels}, {kFloat, sizes.channels}}, work(input),
                              [=](const engine::Call& call) {
                                run_channel_sums(problem(call), result(call, 0), result(call, 1));
                              });
  const Tensor total = floats(sums[0], shape);
  const Tensor projection = floats(sums[1], shape) * forward.scale;
  if (!of_input) return {{}, projection, total};

  const Tensor gain = per_cell(
      forward.weight.defined() ? cast(forward.scale * forward.weight, kFloat) : forward.scale,
      shape);
  const int64_t count = forward.dims.count(input.shape());
  const auto averaged = [&](const Tensor& sum, const Operand& factor) {
    const Tensor terms = map(
        kFloat, [](Expr s, Expr g, Expr f, Expr n) { return -s / n * g * f; }, sum, gain, factor,
        count);
    if (shape == forward.mean.shape()) return row_major(terms);
    return per_cell(reduce(terms, Combine::Add, forward.dims, true), shape);
  };
  const Tensor slope = averaged(projection, forward.scale);
  const Tensor shift = averaged(total, 1);
  const auto results = engine::replayable_call(
      {&input.view(), &incoming.view(), &mean.view(), &gain.view(), &slope.view(), &shift.view()},
      {{kFloat, input.numel()}}, work(input), [=](const engine::Call& call) {
        run_channel_map(problem(call), {operand(call, 3), operand(call, 4), operand(call, 5)},
                        result(call, 0));
      });
  return {Tensor(View(results[0], kFloat, input.shape(), input.strides(), 0)), projection, total};
}

bool can_tune_rows(const RowNorm& norm, const Tensor& input, const Tensor& weight,
                   const Tensor& bias) {
  if (!engine::allows_tuned_kernels() || !has_norm_kernels(input.device(), input.dtype()) ||
      input.numel() == 0)
    return false;
  const int64_t length = norm.dims.count(input.shape());
  return length >= RowNormProblem::kShortest && length <= RowNormProblem::kLongest &&
         is_float_or_none(weight) && is_float_or_none(bias);
}

Tensor tuned_row_norm(const RowNorm& norm, const Tensor& input, const Tensor& weight,
                      const Tensor& bias,
                      Tensor (*composed)(const RowNorm&, const Tensor&, const Tensor&,
                                         const Tensor&)) {
  const Tensor rows = row_major(input);
  const Tensor gain = dense_or_none(weight);
  const Tensor shift = dense_or_none(bias);
  const bool recording = needs_history({rows, gain, shift});
  const int64_t kept = recording ? 2 * (rows.numel() / norm.dims.count(rows.shape())) : 0;
  const auto results =
      engine::replayable_call({&rows.view(), view_or(gain, rows), view_or(shift, rows)},
                              {{kFloat, rows.numel()}, {kFloat, kept}}, work(rows),
                              [recording, biased = shift.defined(),
                               make = row_problem(norm, rows, gain)](const engine::Call& call) {
                                RowNormProblem problem = make(call);
                                problem.bias = biased ? operand(call, 2) : nullptr;
                                problem.statistics = recording ? result(call, 1) : nullptr;
                                run_row_norm(problem, result(call, 0));
                              });
  Tensor output = floats(results[0], rows.shape());
  if (!recording) return output;
  const Tensor statistics = floats(results[1], {kept});
  return record(output, {rows, gain, shift}, {rows, gain, shift, statistics},
                [norm, composed](const Backward& context) {
                  if (!EnableGrad::is_on()) return row_gradients(context, norm);
                  return recomposed_gradients(context, [&](const TensorList& inputs) {
                    return TensorList{composed(norm, inputs[0], inputs[1], inputs[2])};
                  });
                });
}

}  // namespace surefoot
