#include <algorithm>

#include "surefoot/engine/recording.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/recomposed.h"
#include "surefoot/ops/recurrent_forms.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The node's inputs, which it saves, and then what else it saves.
enum Slot : uint8_t {
  kInput,
  kInputWeight,
  kStateWeight,
  kInputBias,
  kStateBias,
  kHidden,
  kMemory,
  kPrevious,
  kActivations,
};

constexpr DType kFloat = DType::Float32;

const float* floats(const void* operand) { return static_cast<const float*>(operand); }
float* floats(void* result) { return static_cast<float*>(result); }

Tensor matrix(engine::StoragePtr storage, int64_t rows, int64_t columns) {
  return Tensor(View(std::move(storage), kFloat, {rows, columns}));
}

/// Contiguous, with zeros for a tensor that is missing.
Tensor dense(const Tensor& tensor, const Shape& shape, Device device) {
  return tensor.defined() ? row_major(tensor) : filled(shape, 0, kFloat, device);
}

OptionalTensor optional(const Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

struct Layer {
  bool is_lstm() const { return cell == RecurrentCell::Lstm; }
  int64_t batch() const { return batch_sizes[0]; }
  int64_t gates() const { return gate_count(cell) * hidden; }
  double work() const { return static_cast<double>(rows) * static_cast<double>(gates() * hidden); }

  std::vector<RecurrentStep> steps() const {
    std::vector<RecurrentStep> all;
    int64_t first = 0;
    for (const int64_t count : batch_sizes)
      all.push_back({std::exchange(first, first + count), count});
    if (reverse) std::ranges::reverse(all);
    return all;
  }

  /// For a call whose first operands are the weight and the state, and first results the state.
  Recurrence recurrence(const std::vector<RecurrentStep>& steps, const engine::Call& call) const {
    return {cell,
            gate_count(cell),
            activation_count(cell),
            batch(),
            hidden,
            batch_sizes.size(),
            steps.data(),
            floats(call.operands[0]),
            {floats(call.operands[1]), floats(call.operands[2])},
            {floats(call.results[0]), floats(call.results[1])}};
  }

  Gradients operator()(const Backward& context) const {
    if (!EnableGrad::is_on()) return tuned_gradients(context);
    return recomposed_gradients(context, [&](const TensorList& x) {
      TensorList state{x[kHidden], x[kMemory]};
      state.resize(is_lstm() ? 2 : 1);
      return composed_recurrence(
          cell, x[kInput], batch_sizes, state, reverse,
          {x[kInputWeight], x[kStateWeight], optional(x[kInputBias]), optional(x[kStateBias])});
    });
  }

  Gradients tuned_gradients(const Backward& context) const {
    const Tensor weight = row_major(context.saved(kStateWeight));
    const Tensor previous = row_major(context.saved(kPrevious));
    const Tensor activations = row_major(context.saved(kActivations));
    const Device device = weight.device();
    const Tensor to_output = dense(context.grads[0], {rows, hidden}, device);
    const Tensor to_hidden = dense(context.grads[1], {batch(), hidden}, device);
    const Tensor to_memory =
        is_lstm() ? dense(context.grads[2], {batch(), hidden}, device) : to_hidden;
    const bool apart = cell == RecurrentCell::Gru;
    const auto results = engine::replayable_call(
        {&weight.view(), &to_hidden.view(), &to_memory.view(), &previous.view(),
         &activations.view(), &to_output.view()},
        {{kFloat, batch() * hidden},
         {kFloat, is_lstm() ? batch() * hidden : 0},
         {kFloat, rows * gates()},
         {kFloat, apart ? rows * gates() : 0}},
        work(), [*this, order = steps(), apart](const engine::Call& call) {
          run_recurrence(RecurrentBackward{recurrence(order, call), floats(call.operands[3]),
                                           floats(call.operands[4]), floats(call.operands[5]),
                                           floats(call.results[2]),
                                           floats(call.results[apart ? 3 : 2])});
        });
    const Tensor to_input = matrix(results[2], rows, gates());
    const Tensor to_state = apart ? matrix(results[3], rows, gates()) : to_input;

    Gradients grads(kPrevious);
    if (context.needs(kInput)) grads[kInput] = mm(to_input, context.saved(kInputWeight));
    if (context.needs(kInputWeight)) grads[kInputWeight] = mm(t(to_input), context.saved(kInput));
    if (context.needs(kStateWeight)) grads[kStateWeight] = mm(t(to_state), previous);
    if (context.needs(kInputBias)) grads[kInputBias] = sum_to(to_input, {gates()});
    if (context.needs(kStateBias)) {
      const bool known = !apart && context.needs(kInputBias);
      grads[kStateBias] = known ? copy(grads[kInputBias]) : sum_to(to_state, {gates()});
    }
    grads[kHidden] = matrix(results[0], batch(), hidden);
    if (is_lstm()) grads[kMemory] = matrix(results[1], batch(), hidden);
    return grads;
  }

  RecurrentCell cell;
  Ints batch_sizes;
  bool reverse;
  int64_t rows;
  int64_t hidden;
};

}  // namespace

bool suits_tuned_recurrence(const Tensor& input, const Ints& batch_sizes,
                            const RecurrentWeights& weights) {
  // A step or two of a wide layer do not repay the packing of its weights.
  const int64_t hidden = weights.weight_hh.size(1);
  const bool available = input.device().is_meta() ? input.dtype() == kFloat
                                                  : has_recurrence(input.device(), input.dtype());
  return available && engine::allows_tuned_kernels() && !weights.weight_hr && hidden > 0 &&
         batch_sizes.back() > 0 && (batch_sizes.size() > 2 || hidden <= 128);
}

TensorList tuned_recurrence(RecurrentCell cell, const Tensor& input, const Ints& batch_sizes,
                            const TensorList& state, bool reverse,
                            const RecurrentWeights& weights) {
  const Layer layer{cell, batch_sizes, reverse, input.size(0), weights.weight_hh.size(1)};
  const TensorRefs inputs{input,
                          weights.weight_ih,
                          weights.weight_hh,
                          weights.bias_ih,
                          weights.bias_hh,
                          state[0],
                          layer.is_lstm() ? TensorRef(state[1]) : TensorRef()};
  const bool recording = needs_history(inputs);
  const int64_t units = Shape{layer.rows, layer.hidden}.numel();
  const int64_t kept = recording ? activation_count(cell) * layer.hidden : 0;
  const auto results = [&] {
    const NoGrad unrecorded;
    const Tensor from_input = row_major(linear(input, weights.weight_ih));
    const Tensor weight = row_major(weights.weight_hh);
    const Tensor hidden = row_major(state[0]);
    const Tensor memory = row_major(state.back());
    const Tensor input_bias =
        dense(weights.bias_ih.value_or(Tensor()), {layer.gates()}, input.device());
    const Tensor state_bias =
        dense(weights.bias_hh.value_or(Tensor()), {layer.gates()}, input.device());
    return engine::replayable_call(
        {&weight.view(), &hidden.view(), &memory.view(), &from_input.view(), &input_bias.view(),
         &state_bias.view()},
        {{kFloat, hidden.numel()},
         {kFloat, layer.is_lstm() ? hidden.numel() : 0},
         {kFloat, units},
         {kFloat, units},
         {kFloat, layer.rows * kept}},
        layer.work(), [layer, order = layer.steps(), recording](const engine::Call& call) {
          run_recurrence(RecurrentForward{layer.recurrence(order, call), floats(call.operands[3]),
                                          floats(call.operands[4]), floats(call.operands[5]),
                                          floats(call.results[2]), floats(call.results[3]),
                                          recording ? floats(call.results[4]) : nullptr});
        });
  }();

  TensorList outputs{matrix(results[2], layer.rows, layer.hidden)};
  for (int part = 0; part < std::ssize(state); ++part)
    outputs.push_back(matrix(results[part], layer.batch(), layer.hidden));
  if (!recording) return outputs;
  const Tensor previous = matrix(results[3], layer.rows, layer.hidden);
  const Tensor activations = matrix(results[4], layer.rows, kept);
  TensorRefs saved = inputs;
  saved.push_back(previous);
  saved.push_back(activations);
  Node::create({outputs.begin(), outputs.end()}, inputs, saved, layer);
  return outputs;
}

}  // namespace surefoot
