#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/problems.h"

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
  int64_t* indices;  ///< at least one of these two is null
  int32_t* narrow_indices;
  int64_t output_plane;
  const Taps* taps[3];  ///< for each output along depth, height and width
  int64_t size[3];
  int64_t step[3];  ///< between taps
  int64_t first;    ///< the part of a plane that holds every tap
  int64_t span;
  /// For `kPlanes * (span + 2 * outputs)` floats. If null, planes are pooled one by one in place.
  float* scratch;
};

/// Output rows `[first, last)` of one plane, with vectors along the width. That has a stride of 1
/// or 2 and a kernel of at least 2, and its output fills a vector. Neither side has a dilation.
struct PoolingRows {
  WindowAxis height;
  WindowAxis width;
  int64_t first;
  int64_t last;
  /// Row `lowest` of the input, with -infinity for the taps that overhang it on either side.
  const float* input;
  int64_t lowest;
  int64_t pitch;
  float* values;     ///< of row `first`, as are the indices
  int64_t* indices;  ///< at least one of these two is null
  int32_t* narrow_indices;
};

SUREFOOT_DECLARE_PER_ISA(void max_pool_band(const PoolingBand& band))
SUREFOOT_DECLARE_PER_ISA(void max_pool_rows(const PoolingRows& rows))
SUREFOOT_DECLARE_PER_ISA(int64_t pooling_lanes())

}  // namespace surefoot::cpu
