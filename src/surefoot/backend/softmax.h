#pragma once

#include <cstdint>

#include "surefoot/core/device.h"
#include "surefoot/core/dtype.h"

/// Tuned float32 kernels for softmax, cross-entropy and GELU. Operands are contiguous and not
/// empty.
namespace surefoot {

/// The classes lie along the middle of (outer, length, inner). A place is one of the others.
struct Classes {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

struct SoftmaxProblem {
  Classes classes;
  bool logarithm;
  const float* input;
  /// If given, `input` is the result of the forward pass, and `output` the gradient of its input.
  const float* grad;
  float* output;
};

struct CrossEntropyProblem {
  Classes classes;
  int64_t ignore_index;
  bool per_place;  ///< or else the losses are summed
  bool mean;       ///< and then divided by the total weight
  const float* input;
  const int64_t* target;
  const float* weight;  ///< may be null
};

/// With `grad`, `output` is the gradient of the input.
struct GeluProblem {
  int64_t count;
  bool by_tanh;
  const float* input;
  const float* grad;
  float* output;
};

bool has_softmax(Device device, DType dtype, const Classes& classes);
void run_softmax(const SoftmaxProblem& problem);
/// `statistics` gets the largest score of each place, the logarithm of each one's sum, and the
/// total weight. False if a target is out of range; its place is ignored.
bool run_cross_entropy(const CrossEntropyProblem& problem, float* loss, float* statistics);
void run_cross_entropy_backward(const CrossEntropyProblem& problem, const float* statistics,
                                const float* grad, float* output);

bool has_gelu(Device device, DType dtype);
void run_gelu(const GeluProblem& problem);

}  // namespace surefoot
