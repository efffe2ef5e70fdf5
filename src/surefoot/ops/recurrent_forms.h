#pragma once

#include "surefoot/ops/recurrent.h"

/// The two ways to compute `recurrent_layer`, for arguments that it has checked.
namespace surefoot {

TensorList composed_recurrence(RecurrentCell cell, const Tensor& input, const Ints& batch_sizes,
                               TensorList state, bool reverse, const RecurrentWeights& weights);

bool suits_tuned_recurrence(const Tensor& input, const Ints& batch_sizes,
                            const RecurrentWeights& weights);
/// One node of the graph, whose products with the input and for the weights cover all steps.
TensorList tuned_recurrence(RecurrentCell cell, const Tensor& input, const Ints& batch_sizes,
                            const TensorList& state, bool reverse, const RecurrentWeights& weights);

}  // namespace surefoot
