#include "surefoot/backend/attention.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/attention_forms.h"
#include "surefoot/ops/recomposed.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The node's inputs, which it saves, and then what else it saves.
enum Slot : uint8_t { kQuery, kKey, kValue, kMask, kOutput, kStatistics };

constexpr DType kFloat = DType::Float32;

/// Any strides will do but those along the depth.
Tensor with_dense_rows(const Tensor& tensor) {
  return tensor.strides()[3] == 1 || tensor.size(3) == 1 ? tensor : copy(tensor.detach());
}

/// Dense strides for `shape` that order its rows as those of `like` lie, so that undoing the
/// transposition that made `like` takes no copy.
Ints strides_like(const Tensor& like, const Shape& shape) {
  Ints order{0, 1, 2, 3};
  const Ints& strides = like.strides();
  for (const int i : {0, 1, 0}) {
    if (strides[order[i]] > 0 && strides[order[i]] < strides[order[i + 1]])
      std::swap(order[i], order[i + 1]);
  }
  return strides_in_order(shape, order);
}

template <class T, class Pointer>
HeadMatrices<T> matrices(Pointer data, const Ints& strides) {
  return {static_cast<T*>(data), strides[0], strides[1], strides[2], strides[3]};
}

struct Operands {
  /// Without addresses, which `bound` adds.
  AttentionProblem problem(const AttentionOptions& options) const {
    AttentionProblem p{query.size(0),
                       query.size(1),
                       query.size(1) / key.size(1),
                       query.size(2),
                       key.size(2),
                       key.size(3),
                       value.size(3),
                       static_cast<float>(options.scale),
                       options.is_causal,
                       mask.defined() && mask.dtype() == DType::Bool};
    p.dropout = {static_cast<float>(options.dropout_p), static_cast<float>(options.dropout_scale()),
                 static_cast<uint64_t>(options.draw.key),
                 static_cast<uint64_t>(options.draw.first)};
    p.query = matrices<const float>(nullptr, query.strides());
    p.key = matrices<const float>(nullptr, key.strides());
    p.value = matrices<const float>(nullptr, value.strides());
    if (mask.defined()) {
      p.mask = matrices<const void>(nullptr,
                                    mask.view().broadcast_strides(query.shape().with(3, p.keys)));
    }
    return p;
  }
  const View* mask_or_any() const { return &(mask.defined() ? mask : query).view(); }
  double work() const {
    return static_cast<double>(query.numel()) * static_cast<double>(key.size(2)) * 2;
  }

  Tensor query;
  Tensor key;
  Tensor value;
  Tensor mask;
};

/// For a call whose first operands are those of `Operands`.
AttentionProblem bound(AttentionProblem p, bool has_mask, const engine::Call& call) {
  p.query.data = static_cast<const float*>(call.operands[kQuery]);
  p.key.data = static_cast<const float*>(call.operands[kKey]);
  p.value.data = static_cast<const float*>(call.operands[kValue]);
  if (has_mask) p.mask.data = call.operands[kMask];
  const auto [key, first] = engine::replayed(
      {static_cast<int64_t>(p.dropout.key), static_cast<int64_t>(p.dropout.first)});
  p.dropout.key = key;
  p.dropout.first = first;
  return p;
}

Gradients tuned_gradients(const Backward& context, const AttentionOptions& options) {
  const Operands x{with_dense_rows(context.saved(kQuery)), with_dense_rows(context.saved(kKey)),
                   with_dense_rows(context.saved(kValue)), context.saved(kMask)};
  const Tensor output = with_dense_rows(context.saved(kOutput));
  const Tensor statistics = row_major(context.saved(kStatistics));
  const Tensor incoming = with_dense_rows(context.grad());
  const std::array inputs{x.query, x.key, x.value};
  std::array<Ints, 3> strides;
  for (int i = 0; i < 3; ++i) strides[i] = strides_like(inputs[i], inputs[i].shape());
  const auto results = engine::replayable_call(
      {&x.query.view(), &x.key.view(), &x.value.view(), x.mask_or_any(), &output.view(),
       &statistics.view(), &incoming.view()},
      {{kFloat, x.query.numel()}, {kFloat, x.key.numel()}, {kFloat, x.value.numel()}}, 2 * x.work(),
      [unbound = x.problem(options), has_mask = x.mask.defined(), strides,
       of_output = output.strides(), of_incoming = incoming.strides()](const engine::Call& call) {
        AttentionProblem problem = bound(unbound, has_mask, call);
        // The backward pass only reads these two.
        problem.output = matrices<float>(const_cast<void*>(call.operands[kOutput]), of_output);
        problem.statistics = static_cast<float*>(const_cast<void*>(call.operands[kStatistics]));
        run_attention_backward(problem, {matrices<const float>(call.operands.back(), of_incoming),
                                         matrices<float>(call.results[0], strides[0]),
                                         matrices<float>(call.results[1], strides[1]),
                                         matrices<float>(call.results[2], strides[2])});
      });
  Gradients grads;
  for (int i = 0; i < 3; ++i)
    grads.push_back(Tensor(View(results[i], kFloat, inputs[i].shape(), strides[i], 0)));
  return grads;
}

}  // namespace

Tensor tuned_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                       const Tensor& mask, const AttentionOptions& options) {
  const Operands x{with_dense_rows(query), with_dense_rows(key), with_dense_rows(value), mask};
  const bool recording = needs_history({query, key, value});
  const Shape shape = query.shape().with(3, value.size(3));
  // Programs may count on `view`, so the result is contiguous wherever PyTorch's is.
  const bool like_query = options.dropout_p == 0 && value.size(3) == query.size(3);
  const Ints strides = like_query ? strides_like(x.query, shape) : shape.contiguous_strides();
  const int64_t kept = recording ? shape.numel() / shape[3] * 2 : 0;
  const auto results = engine::replayable_call(
      {&x.query.view(), &x.key.view(), &x.value.view(), x.mask_or_any()},
      {{kFloat, shape.numel()}, {kFloat, kept}}, x.work(),
      [unbound = x.problem(options), has_mask = mask.defined(), strides,
       recording](const engine::Call& call) {
        AttentionProblem problem = bound(unbound, has_mask, call);
        problem.output = matrices<float>(call.results[0], strides);
        problem.statistics = recording ? static_cast<float*>(call.results[1]) : nullptr;
        run_attention(problem);
      });
  Tensor output(View(results[0], kFloat, shape, strides, 0));
  if (!recording) return output;

  // This copy shares the output's memory, unless the caller goes on to write to that.
  const Tensor kept_output(
      View(engine::copy(View(results[0], kFloat, {shape.numel()})), kFloat, shape, strides, 0));
  const Tensor statistics(View(results[1], kFloat, {kept}));
  return record(
      output, {query, key, value}, {query, key, value, mask, kept_output, statistics},
      [options](const Backward& context) {
        if (!EnableGrad::is_on()) return tuned_gradients(context, options);
        return recomposed_gradients(context, [&](const TensorList& inputs) {
          return TensorList{composed_attention(inputs[kQuery], inputs[kKey], inputs[kValue],
                                               context.saved(kMask), options)};
        });
      });
}

}  // namespace surefoot
