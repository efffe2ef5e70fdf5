#pragma once

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/softmax.h"

namespace surefoot::cpu {

/// Consecutive places, which are within one `outer` unless `inner` is 1. Every pointer is to the
/// first of them.
struct SoftmaxTile {
  enum class Pass : uint8_t {
    Softmax,
    LogSoftmax,
    SoftmaxGradient,
    LogSoftmaxGradient,
    Statistics,  ///< writes `largest` and `log_total`, and no output
    Scaled,      ///< reads them, and gives the probabilities times `factors`
  };

  Pass pass;
  int64_t length;
  int64_t inner;
  int64_t places;
  const float* input;
  const float* grad;
  float* output;
  float* largest;
  float* log_total;
  const float* factors;
  /// For the input and the gradient, with the places rounded up to 16, each in a lane of its own.
  /// If null, vectors run along the classes, which are consecutive and fill one.
  float* scratch;
};

SUREFOOT_DECLARE_PER_ISA(void softmax_tile(const SoftmaxTile& tile))
SUREFOOT_DECLARE_PER_ISA(void gelu_range(const GeluProblem& problem, int64_t begin, int64_t end))

}  // namespace surefoot::cpu
