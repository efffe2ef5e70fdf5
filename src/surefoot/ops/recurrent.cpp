#include "surefoot/ops/recurrent.h"

#include "surefoot/core/host.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/recurrent_forms.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/map.h"

namespace surefoot {
namespace {

/// `batch` is the shape of a state without its last dimension.
void check(RecurrentCell cell, const Tensor& input, const Shape& batch, const TensorList& state,
           const RecurrentWeights& weights) {
  const bool is_lstm = cell == RecurrentCell::Lstm;
  require<ValueError>(state.size() == (is_lstm ? 2 : 1), "hx must hold ", is_lstm ? 2 : 1,
                      " tensors, got ", state.size());
  require<ValueError>(is_lstm || !weights.weight_hr, "weight_hr must be None except for an LSTM");
  require_rank("weight_hh", weights.weight_hh, 2);
  require_inexact("weight_hh", weights.weight_hh);
  const int64_t hidden = weights.weight_hh.size(0) / gate_count(cell);
  const int64_t gates = hidden * gate_count(cell);
  const int64_t width = weights.weight_hr ? weights.weight_hh.size(1) : hidden;
  const auto require_fitting = [&](const char* name, const Tensor& tensor, const Shape& shape) {
    require<TypeError>(tensor.dtype() == weights.weight_hh.dtype(), name,
                       " must have the dtype of the weights, ", weights.weight_hh.dtype(), ", got ",
                       tensor.dtype());
    require_same_device(weights.weight_hh, tensor);
    require_shape(name, tensor, shape);
  };
  require_fitting("input", input, input.shape());
  require_fitting("weight_ih", weights.weight_ih, {gates, input.size(-1)});
  require_fitting("weight_hh", weights.weight_hh, {gates, width});
  if (weights.bias_ih) require_fitting("bias_ih", *weights.bias_ih, {gates});
  if (weights.bias_hh) require_fitting("bias_hh", *weights.bias_hh, {gates});
  if (weights.weight_hr) require_fitting("weight_hr", *weights.weight_hr, {width, hidden});
  require_fitting(is_lstm ? "hx[0]" : "hx", state[0], concat(batch, {width}));
  if (is_lstm) require_fitting("hx[1]", state[1], concat(batch, {hidden}));
}

void check_batch_sizes(const Ints& batch_sizes, int64_t rows) {
  require<ValueError>(!batch_sizes.empty(), "batch_sizes must hold at least one step");
  int64_t left = rows;
  int64_t most = rows;
  for (const int64_t size : batch_sizes) {
    require<ValueError>(size >= 0 && size <= most && size <= left,
                        "batch_sizes must be in decreasing order and add up to the ", rows,
                        " rows of input, got a size of ", size);
    left -= size;
    most = size;
  }
  require<ValueError>(left == 0, "batch_sizes must add up to the ", rows, " rows of input, got ",
                      rows - left);
}

/// `from_input` is the input's part of the gates.
TensorList step(RecurrentCell cell, const Tensor& from_input, const TensorList& state,
                const RecurrentWeights& weights) {
  const Tensor from_state = linear(state[0], weights.weight_hh, weights.bias_hh);
  if (cell == RecurrentCell::Tanh)
    return {map([](Expr x, Expr h) { return tanh(x + h); }, from_input, from_state)};
  if (cell == RecurrentCell::Relu) return {relu(from_input + from_state)};
  if (cell == RecurrentCell::Gru) {
    const TensorList x = tensor_split(from_input, 3, -1);
    const TensorList h = tensor_split(from_state, 3, -1);
    const auto propose = [](Expr x_reset, Expr h_reset, Expr x_new, Expr h_new) {
      return tanh(x_new + sigmoid(x_reset + h_reset) * h_new);
    };
    const auto update = [](Expr x_update, Expr h_update, Expr proposed, Expr old) {
      return proposed + sigmoid(x_update + h_update) * (old - proposed);
    };
    return {map(update, x[1], h[1], map(propose, x[0], h[0], x[2], h[2]), state[0])};
  }
  const TensorList gates = tensor_split(from_input + from_state, 4, -1);
  const auto remember = [](Expr in, Expr forget, Expr proposed, Expr old) {
    return sigmoid(forget) * old + sigmoid(in) * tanh(proposed);
  };
  const Tensor memory = map(remember, gates[0], gates[1], gates[2], state[1]);
  const Tensor hidden =
      map([](Expr out, Expr c) { return sigmoid(out) * tanh(c); }, gates[3], memory);
  return {weights.weight_hr ? linear(hidden, *weights.weight_hr) : hidden, memory};
}

}  // namespace

TensorList composed_recurrence(RecurrentCell cell, const Tensor& input, const Ints& batch_sizes,
                               TensorList state, bool reverse, const RecurrentWeights& weights) {
  const TensorList from_input =
      split_with_sizes(linear(input, weights.weight_ih, weights.bias_ih), batch_sizes);
  TensorList outputs(from_input.size());
  for (int i = 0; i < batch_sizes.size(); ++i) {
    check_interrupt();
    const int t = reverse ? batch_sizes.size() - 1 - i : i;
    // Sequences that have ended, or are yet to begin, keep their state.
    const int64_t idle = batch_sizes[0] - batch_sizes[t];
    TensorList kept;
    for (size_t part = 0; part < state.size() && idle > 0; ++part) {
      const TensorList pieces = split_with_sizes(state[part], {batch_sizes[t], idle});
      state[part] = pieces[0];
      kept.push_back(pieces[1]);
    }
    state = step(cell, from_input[t], state, weights);
    outputs[t] = state[0];
    for (size_t part = 0; part < kept.size(); ++part) state[part] = cat({state[part], kept[part]});
  }
  state.insert(state.begin(), cat(outputs));
  return state;
}

TensorList recurrent_cell(RecurrentCell cell, const Tensor& input, const TensorList& state,
                          const RecurrentWeights& weights) {
  const Op op{"recurrent_cell"};
  require_rank("input", input, 1, 2);
  check(cell, input, input.shape().slice(0, input.rank() - 1), state, weights);
  return step(cell, linear(input, weights.weight_ih, weights.bias_ih), state, weights);
}

TensorList recurrent_layer(RecurrentCell cell, const Tensor& input, const Ints& batch_sizes,
                           const TensorList& state, bool reverse, const RecurrentWeights& weights) {
  const Op op{"recurrent_layer"};
  require_rank("input", input, 2);
  check_batch_sizes(batch_sizes, input.size(0));
  check(cell, input, {batch_sizes[0]}, state, weights);
  if (suits_tuned_recurrence(input, batch_sizes, weights))
    return tuned_recurrence(cell, input, batch_sizes, state, reverse, weights);
  return composed_recurrence(cell, input, batch_sizes, state, reverse, weights);
}

}  // namespace surefoot
