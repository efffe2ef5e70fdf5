#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

namespace surefoot::cpu {

/// The taps of a window that lie inside the input along one dimension, as offsets in a plane.
struct Taps {
  int64_t first;
  int64_t count;
};

/// Consecutive outputs of max pooling, a box of them in each of a few planes.
struct PoolingBand {
  /// The most planes in a band, and the most lanes in a vector.
  static constexpr int64_t kPlanes = 16;

  int64_t planes;
  const float* input;
  int64_t input_plane;
  float* values;
  int64_t* indices;  ///< may be null
  int64_t output_plane;
  const Taps* taps[3];  ///< for each output along depth, height and width
  int64_t size[3];
  int64_t step[3];  ///< between taps
  int64_t first;    ///< the part of a plane that holds every tap
  int64_t span;
  /// For `kPlanes * (span + 2 * outputs)` floats. If null, planes are pooled one by one in place.
  float* scratch;
};

SUREFOOT_DECLARE_PER_ISA(void max_pool_band(const PoolingBand& band))

}  // namespace surefoot::cpu
