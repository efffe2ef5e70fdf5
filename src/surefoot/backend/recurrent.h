#pragma once

#include <cstdint>

#include "surefoot/core/device.h"
#include "surefoot/core/dtype.h"

/// The steps of one direction of a recurrent layer. Matrices are contiguous and not empty. They
/// have a row for each sequence (a state), or one for each sequence of each step.
namespace surefoot {

enum class RecurrentCell : uint8_t { Tanh, Relu, Lstm, Gru };

constexpr int gate_count(RecurrentCell cell) {
  if (cell == RecurrentCell::Lstm) return 4;
  return cell == RecurrentCell::Gru ? 3 : 1;
}

/// The numbers that the backward pass keeps for each hidden unit: the gates, and then an LSTM's
/// previous cell state or the state's part of a GRU's new gate.
constexpr int activation_count(RecurrentCell cell) {
  return gate_count(cell) == 1 ? 1 : gate_count(cell) + 1;
}

/// The rows of a step, which belong to the first `count` sequences.
struct RecurrentStep {
  int64_t first;
  int64_t count;
};

struct Recurrence {
  RecurrentCell cell;
  int gates;
  int activations;
  int64_t batch;
  int64_t hidden;
  int64_t length;
  const RecurrentStep* steps;  ///< in the order in which the forward pass takes them
  const float* weight;         ///< (gates * hidden, hidden)
  /// Hidden and cell state, or their gradients, before and after the pass. Only an LSTM uses the
  /// second of each.
  const float* before[2];
  float* after[2];
};

struct RecurrentForward {
  Recurrence recurrence;
  const float* from_input;  ///< the input's part of the gates, without its bias
  const float* input_bias;
  const float* state_bias;
  float* output;
  float* previous;     ///< the hidden state that each row began with
  float* activations;  ///< in an order of the kernel's own; null when they are not wanted
};

struct RecurrentBackward {
  Recurrence recurrence;
  const float* previous;
  const float* activations;
  const float* output_gradient;
  /// The gradients of the input's and the state's parts of the gates: one matrix, but for a GRU.
  float* to_input;
  float* to_state;
};

bool has_recurrence(Device device, DType dtype);
void run_recurrence(const RecurrentForward& problem);
void run_recurrence(const RecurrentBackward& problem);

}  // namespace surefoot
