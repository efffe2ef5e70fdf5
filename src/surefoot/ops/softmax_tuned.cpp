#include "surefoot/ops/softmax_tuned.h"

#include "surefoot/backend/softmax.h"
#include "surefoot/ops/checks.h"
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

Classes classes_along(const Shape& shape, int dim) {
  Classes classes{1, shape[dim], 1};
  for (int d = 0; d < shape.rank(); ++d) {
    if (d != dim) (d < dim ? classes.outer : classes.inner) *= shape[d];
  }
  return classes;
}

double work(const Tensor& input) { return 8 * static_cast<double>(input.numel()); }

/// Both are contiguous, and `grad` may be undefined.
Tensor softmax_pass(const Tensor& input, const Tensor& grad, int dim, bool logarithm) {
  const auto results = engine::replayable_call(
      {&input.view(), view_or(grad, input)}, {{kFloat, input.numel()}}, work(input),
      [logarithm, classes = classes_along(input.shape(), dim),
       backward = grad.defined()](const engine::Call& call) {
        run_softmax({classes, logarithm, operand(call, 0), backward ? operand(call, 1) : nullptr,
                     result(call, 0)});
      });
  return floats(results[0], input.shape());
}

Tensor gelu_pass(const Tensor& input, const Tensor& grad, bool by_tanh) {
  const auto results =
      engine::replayable_call({&input.view(), view_or(grad, input)}, {{kFloat, input.numel()}},
                              work(input), GeluCall{input.numel(), by_tanh, grad.defined()});
  return floats(results[0], input.shape());
}

/// For a call whose first operands are the scores, the targets and the weights.
CrossEntropyProblem with_operands(CrossEntropyProblem problem, const engine::Call& call,
                                  bool weighted) {
  problem.input = operand(call, 0);
  problem.target = static_cast<const int64_t*>(call.operands[1]);
  problem.weight = weighted ? operand(call, 2) : nullptr;
  return problem;
}

Tensor cross_entropy_gradient(const Backward& context, const CrossEntropyProblem& sizes) {
  const Tensor scores = row_major(context.saved(0));
  const Tensor labels = row_major(context.saved(1));
  const Tensor saved = context.saved(2);
  const Tensor weights = saved.defined() ? row_major(saved) : saved;
  const Tensor statistics = row_major(context.saved(3));
  const Tensor grad = row_major(context.grad());
  const auto results = engine::replayable_call(
      {&scores.view(), &labels.view(), view_or(weights, scores), &statistics.view(), &grad.view()},
      {{kFloat, scores.numel()}}, work(scores),
      [sizes, weighted = weights.defined()](const engine::Call& call) {
        run_cross_entropy_backward(with_operands(sizes, call, weighted), operand(call, 3),
                                   operand(call, 4), result(call, 0));
      });
  return floats(results[0], scores.shape());
}

}  // namespace

bool can_tune_softmax(const Tensor& input, int dim) {
  return engine::allows_tuned_kernels() && input.rank() > 0 && input.numel() > 0 &&
         has_softmax(input.device(), input.dtype(), classes_along(input.shape(), dim));
}

Tensor tuned_softmax(const Tensor& input, int dim, bool logarithm) {
  return softmax_pass(row_major(input), {}, dim, logarithm);
}

Tensor tuned_softmax_gradient(const Tensor& result, const Tensor& grad, int dim, bool logarithm) {
  return softmax_pass(row_major(result), row_major(grad), dim, logarithm);
}

Tensor tuned_cross_entropy(const Tensor& input, int dim, const Tensor& target,
                           const OptionalTensor& weight, int64_t ignore_index, Reduction reduction,
                           ComposedLoss composed) {
  // The caller may write to its arguments before the backward pass. These copies share their memory
  // until it does.
  const bool recording = needs_history({input});
  const auto kept = [&](const Tensor& given) { return recording ? copy(given) : row_major(given); };
  const Tensor scores = kept(input);
  const Tensor labels = kept(cast(target, DType::Int64));
  const Tensor weights = weight ? kept(weight->detach()) : Tensor();
  const CrossEntropyProblem sizes{classes_along(input.shape(), dim), ignore_index,
                                  reduction == Reduction::None, reduction == Reduction::Mean};
  const Shape shape = sizes.per_place ? DimSet::only(dim).reduced(input.shape(), false) : Shape();
  const int64_t count = (2 * labels.numel()) + 1;
  tuned::RangeCheck check;
  const auto results = engine::replayable_call(
      {&scores.view(), &labels.view(), view_or(weights, scores)},
      {{kFloat, shape.numel()}, {kFloat, count}}, work(scores),
      [sizes, weighted = weights.defined(), check = check.reporter()](const engine::Call& call) {
        check(run_cross_entropy(with_operands(sizes, call, weighted), result(call, 0),
                                result(call, 1)));
      });
  if (check.is_due()) require_in_range("target", target, 0, input.size(dim), ignore_index);
  const Tensor statistics = floats(results[1], {count});
  return record(floats(results[0], shape), {scores}, {scores, labels, weights, statistics},
                [sizes, reduction, composed](const Backward& context) {
                  if (!EnableGrad::is_on())
                    return Gradients{cross_entropy_gradient(context, sizes)};
                  const Tensor saved = context.saved(2);
                  return recomposed_gradients(context, [&](const TensorList& inputs) {
                    return TensorList{composed(inputs[0], context.saved(1),
                                               saved.defined() ? saved : OptionalTensor(),
                                               sizes.ignore_index, reduction)};
                  });
                });
}

void GeluCall::operator()(const engine::Call& call) const {
  run_gelu(
      {count, by_tanh, operand(call, 0), backward ? operand(call, 1) : nullptr, result(call, 0)});
}

bool can_tune_gelu(const Tensor& input) {
  return engine::allows_tuned_kernels() && has_gelu(input.device(), input.dtype()) &&
         input.numel() > 0 && input.is_contiguous();
}

Tensor tuned_gelu(const Tensor& input, bool by_tanh, Tensor (*composed)(const Tensor&, bool)) {
  return record(gelu_pass(input, {}, by_tanh), {input}, {input}, [=](const Backward& context) {
    if (!EnableGrad::is_on())
      return Gradients{gelu_pass(row_major(context.saved(0)), row_major(context.grad()), by_tanh)};
    return recomposed_gradients(context, [&](const TensorList& inputs) {
      return TensorList{composed(inputs[0], by_tanh)};
    });
  });
}

}  // namespace surefoot
