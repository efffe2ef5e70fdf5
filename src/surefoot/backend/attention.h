#pragma once

#include <cstdint>

#include "surefoot/core/device.h"
#include "surefoot/core/dtype.h"

/// Tiled attention, which never holds the matrix of scores. No size is zero.
namespace surefoot {

/// A matrix for each head of each item of a batch. Only a mask has a `column` stride other than 1.
template <class T>
struct HeadMatrices {
  T* data;
  int64_t batch;
  int64_t head;
  int64_t row;
  int64_t column;
};

/// `output = dropout(softmax(scale * query key^T + mask)) value`, or zeros for a query from which
/// every key is hidden.
struct AttentionProblem {
  int64_t batch;
  int64_t heads;
  int64_t group;  ///< this many consecutive heads share one of keys and values
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  float scale;
  bool is_causal;
  bool mask_is_bool;

  /// Score `i`, in row-major order, is dropped if `random_float(key, first + i) < chance`.
  struct Dropout {
    float chance;
    float scale;
    uint64_t key;
    uint64_t first;
  } dropout;

  HeadMatrices<const float> query;
  HeadMatrices<const float> key;
  HeadMatrices<const float> value;
  HeadMatrices<const void> mask;  ///< may be null
  HeadMatrices<float> output;
  /// A pair for each query: its probabilities are `exp(score - first) * second`. One logarithm
  /// would lose the second where a mask has made the first huge. Null if no gradient is wanted.
  float* statistics;
};

/// The gradients of a problem whose `output` and `statistics` have been computed.
struct AttentionGradients {
  HeadMatrices<const float> output;
  HeadMatrices<float> query;
  HeadMatrices<float> key;
  HeadMatrices<float> value;
};

bool has_attention(Device device, DType dtype);
void run_attention(const AttentionProblem& problem);
void run_attention_backward(const AttentionProblem& problem, const AttentionGradients& gradients);

}  // namespace surefoot
