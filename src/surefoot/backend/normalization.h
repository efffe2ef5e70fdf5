#pragma once

#include <cstdint>

#include "surefoot/core/device.h"
#include "surefoot/core/dtype.h"

/// Tuned float32 kernels for the norms. Operands are contiguous and not empty.
namespace surefoot {

/// A tensor of (outer, channels, inner), with one of each statistic or factor for a channel.
struct Channels {
  int64_t outer;
  int64_t channels;
  int64_t inner;
};

/// The mean and the biased variance, from one pass over memory.
struct MomentsProblem {
  Channels sizes;
  const float* input;
  float* mean;
  float* variance;
};

/// What both steps of a backward pass read. The forward pass has no `grad`.
struct ChannelOperands {
  Channels sizes;
  const float* input;
  const float* grad;
  const float* mean;
};

/// `output = (input - mean) * slope + shift + grad * gain`
struct ChannelFactors {
  const float* gain;
  const float* slope;
  const float* shift;
};

/// Layer norm of rows, or RMS norm unless `centred`.
struct RowNormProblem {
  static constexpr int64_t kShortest = 16;
  static constexpr int64_t kLongest = 1 << 18;

  int64_t rows;
  int64_t length;
  bool centred;
  float eps;
  const float* input;
  const float* weight;  ///< may be null, as may the next two
  const float* bias;
  float* statistics;  ///< for each row, its mean and its inverse deviation
};

struct RowNormGradients {
  const float* output;
  float* input;
  /// If not null, (`row_norm_parts()`, 2, length): terms of the gradients of weight and bias.
  float* parts;
};

bool has_norm_kernels(Device device, DType dtype);
void run_moments(const MomentsProblem& problem);
/// The sums of `grad` and of `grad * (input - mean)`.
void run_channel_sums(const ChannelOperands& problem, float* total, float* projection);
void run_channel_map(const ChannelOperands& problem, const ChannelFactors& factors, float* output);

void run_row_norm(const RowNormProblem& problem, float* output);
int64_t row_norm_parts(int64_t rows, int64_t length);
/// Only reads the statistics.
void run_row_norm_backward(const RowNormProblem& problem, const RowNormGradients& gradients);

}  // namespace surefoot
