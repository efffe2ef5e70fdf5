#pragma once

#include "surefoot/backend/recurrent.h"
#include "surefoot/tensor/tensor.h"

/// Recurrent layers. A state is the hidden state and then, for an LSTM, the cell state.
namespace surefoot {

/// Each of the first four stacks the rows of every gate, in PyTorch's order.
struct RecurrentWeights {
  Tensor weight_ih;
  Tensor weight_hh;
  OptionalTensor bias_ih;
  OptionalTensor bias_hh;
  OptionalTensor weight_hr;  ///< projects the hidden state of an LSTM
};

/// The state after one step on `input`, which is (batch, features) or (features).
TensorList recurrent_cell(RecurrentCell cell, const Tensor& input, const TensorList& state,
                          const RecurrentWeights& weights);

/// One direction of one layer. `input` is packed: step `t` has the next `batch_sizes[t]` rows, one
/// for each of the first sequences. Returns the hidden state for each row, and then the state in
/// which each sequence ends.
TensorList recurrent_layer(RecurrentCell cell, const Tensor& input, const Ints& batch_sizes,
                           const TensorList& state, bool reverse, const RecurrentWeights& weights);

}  // namespace surefoot
