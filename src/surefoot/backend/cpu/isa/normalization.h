#pragma once

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/normalization.h"

namespace surefoot::cpu {

/// A box of (outer, channels, inner) that stays in the cache. Every pointer that goes with it is to
/// its first element or its first channel.
struct ChannelTile {
  static constexpr int64_t kMostChannels = 128;  ///< if `by_runs`
  static constexpr int64_t kMostColumns = 512;   ///< otherwise: channels times `run`

  /// Whether vectors stay within a channel, which then has a `run` of 16 or more.
  bool by_runs;
  int64_t rows;
  int64_t pitch;  ///< between rows
  int64_t channels;
  int64_t run;  ///< all of `inner`, unless there is one channel
  const float* input;
  const float* grad;
};

struct NormKernels {
  /// Sums `a` and `a * (input - centre)` for each channel, where `a` is the gradient, or without
  /// one `input - centre`. Without a centre it sums the input alone.
  void (*sums)(const ChannelTile&, const float* centre, float* first, float* second);
  void (*map)(const ChannelTile&, const float* mean, const ChannelFactors&, float* output);
  void (*rows)(const RowNormProblem&, int64_t begin, int64_t end, float* output);
  /// The gradients' `parts` is that of these rows.
  void (*rows_backward)(const RowNormProblem&, int64_t begin, int64_t end, const RowNormGradients&);
};

SUREFOOT_DECLARE_PER_ISA(const NormKernels& norm_kernels())

}  // namespace surefoot::cpu
