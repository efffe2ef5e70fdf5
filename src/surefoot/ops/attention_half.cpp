#include "surefoot/ops/attention_half.h"

#include "surefoot/backend/half_attention.h"
#include "surefoot/core/error.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/recomposed.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using Role = HalfAttention::Role;
constexpr int kLogSums = 4;

Tensor aligned(const Tensor& tensor) {
  const Ints& strides = tensor.strides();
  bool fits = strides[3] == 1 && tensor.view().offset % 8 == 0;
  for (int dim = 0; dim < 3; ++dim) fits = fits && strides[dim] > 0 && strides[dim] % 8 == 0;
  return fits ? tensor : copy(tensor.detach());
}

/// Dense, and with the heads inside the rows if they are so in `like`, so that undoing the
/// transposition that made it takes no copy.
Ints strides_like(const Tensor& like) {
  const bool is_transposed = like.strides()[1] < like.strides()[2];
  return strides_in_order(like.shape(), is_transposed ? Ints{0, 2, 1, 3} : Ints{0, 1, 2, 3});
}

HalfAttention::Operand operand(const Ints& strides) {
  return {nullptr, {strides[0], strides[1], strides[2]}};
}

/// Without its addresses.
HalfAttention problem_of(const TensorList& inputs, const AttentionOptions& options) {
  const Tensor& query = inputs[Role::Query];
  HalfAttention problem{query.dtype(),
                        query.size(0),
                        query.size(1),
                        query.size(2),
                        inputs[Role::Key].size(2),
                        query.size(3),
                        static_cast<float>(options.scale),
                        options.is_causal};
  for (int i = 0; i < 3; ++i) problem.tensors[i] = operand(inputs[i].strides());
  problem.tensors[Role::Output] = operand(strides_like(query));
  return problem;
}

/// Runs a pass whose first operands are the query, the key and the value, and to which `address`
/// gives its other addresses. Empty if the device declines, which a graph must learn beforehand.
template <class Address>
engine::Results attend(Device device, const HalfAttention& problem,
                       std::initializer_list<const View*> operands,
                       std::initializer_list<engine::ResultType> results, Address address) {
  const auto run = [=](const engine::Call& call) {
    HalfAttention bound = problem;
    for (int i = 0; i < 3; ++i) bound.tensors[i].data = call.operands[i];
    address(bound, call);
    return run_half_attention(device, bound);
  };
  if (engine::Recorder::current != nullptr) {
    if (!engine::allows_tuned_kernels() || !run_half_attention(device, problem)) return {};
    return engine::replayable_call(operands, results, 0, [run](const engine::Call& call) {
      invariant(run(call), "cuDNN runs the attention that it has planned");
    });
  }
  bool done = false;
  const auto made =
      engine::call(operands, results, 0, [&](const engine::Call& call) { done = run(call); });
  return done ? made : engine::Results();
}

/// Empty if the device declines.
Gradients gradients_of(const Backward& context, const AttentionOptions& options) {
  const TensorList x{aligned(context.saved(0)), aligned(context.saved(1)),
                     aligned(context.saved(2))};
  const DType dtype = x[0].dtype();
  // A hook for saved tensors may have changed their strides.
  const auto as_output = [strides = strides_like(x[0])](const Tensor& tensor) {
    if (tensor.strides() == strides && tensor.view().offset % 8 == 0) return tensor;
    return copy(tensor, strides[1] < strides[2] ? Ints{0, 2, 1, 3} : Ints{0, 1, 2, 3});
  };
  const Tensor output = as_output(context.saved(Role::Output));
  const Tensor log_sums = row_major(context.saved(kLogSums));
  const Tensor incoming = as_output(context.grad());
  HalfAttention problem = problem_of(x, options);
  for (int i = 0; i < 4; ++i) problem.gradients[i] = operand(strides_like(x[i % 3]));
  const auto results = attend(x[0].device(), problem,
                              {&x[0].view(), &x[1].view(), &x[2].view(), &output.view(),
                               &log_sums.view(), &incoming.view()},
                              {{dtype, x[0].numel()}, {dtype, x[1].numel()}, {dtype, x[2].numel()}},
                              [](HalfAttention& bound, const engine::Call& call) {
                                bound.tensors[Role::Output].data = call.operands[Role::Output];
                                bound.log_sums = call.operands[kLogSums];
                                for (int i = 0; i < 3; ++i)
                                  bound.gradients[i].data = call.results[i];
                                bound.gradients[Role::Output].data = call.operands.back();
                              });
  Gradients grads;
  for (int i = 0; i < results.size(); ++i)
    grads.push_back(Tensor(View(results[i], dtype, x[i].shape(), strides_like(x[i]), 0)));
  return grads;
}

}  // namespace

Tensor half_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                      const AttentionOptions& options) {
  const DType dtype = query.dtype();
  if (query.numel() == 0 || key.numel() == 0 || key.shape() != value.shape() ||
      !has_half_attention(query.device(), dtype, query.size(2), key.size(2), key.size(3))) {
    return {};
  }
  const TensorList x{aligned(query), aligned(key), aligned(value)};
  const Ints strides = strides_like(x[0]);
  const int64_t rows = query.numel() / query.size(3);
  const auto results =
      attend(query.device(), problem_of(x, options), {&x[0].view(), &x[1].view(), &x[2].view()},
             {{dtype, query.numel()}, {DType::Float32, rows}},
             [](HalfAttention& bound, const engine::Call& call) {
               bound.tensors[Role::Output].data = call.results[0];
               bound.log_sums = call.results[1];
             });
  if (results.empty()) return {};
  Tensor output(View(results[0], dtype, query.shape(), strides, 0));
  if (!needs_history({query, key, value})) return output;

  // This copy shares the output's memory, unless the caller goes on to write to that.
  const Tensor kept(View(engine::copy(View(results[0], dtype, {query.numel()})), dtype,
                         query.shape(), strides, 0));
  const Tensor log_sums(View(results[1], DType::Float32, {rows}));
  return record(output, {query, key, value}, {query, key, value, kept, log_sums},
                [options, dtype](const Backward& context) {
                  Gradients grads =
                      EnableGrad::is_on() ? Gradients() : gradients_of(context, options);
                  if (!grads.empty()) return grads;
                  const EnableGrad recording(true);
                  return recomposed_gradients(context, [&](const TensorList& inputs) {
                    const auto wide = [&](Role role) { return cast(inputs[role], DType::Float32); };
                    return TensorList{cast(composed_attention(wide(Role::Query), wide(Role::Key),
                                                              wide(Role::Value), {}, options),
                                           dtype)};
                  });
                });
}

}  // namespace surefoot
