#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

namespace surefoot::cpu {

/// A pass of a depthwise convolution over some channels of some images. `first`, `second` and
/// `result` are as in `ConvolutionProblem`.
struct ChannelwiseBlock {
  /// The most lanes in a vector.
  static constexpr int64_t kChannels = 16;

  /// Where the elements of a plane lie in the padded plane. A window's tap is at the sum of the
  /// output's offset and the tap's.
  struct Offsets {
    const int64_t* at;
    int64_t count;
  };

  int64_t images;
  int64_t channels;
  int64_t image_channels;
  Offsets inputs;
  Offsets outputs;
  Offsets taps;
  int64_t padded;
  int64_t input_pitch;  ///< between planes, of which a block may cover only a band
  int64_t output_pitch;
  bool channels_last;  ///< whether `first` lies so
  const float* first;
  const float* second;
  const float* bias;  ///< or null
  float* result;
  /// For `kChannels * (padded + outputs.count + taps.count)` floats. A forward pass over channels
  /// that are last needs `channels * (padded + taps.count)` more.
  float* scratch;
};

SUREFOOT_DECLARE_PER_ISA(void channelwise_forward(const ChannelwiseBlock& block))
SUREFOOT_DECLARE_PER_ISA(void channelwise_input_gradient(const ChannelwiseBlock& block))
SUREFOOT_DECLARE_PER_ISA(void channelwise_weight_gradient(const ChannelwiseBlock& block))

}  // namespace surefoot::cpu
