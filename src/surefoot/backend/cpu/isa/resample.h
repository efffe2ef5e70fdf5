#pragma once

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/windows.h"

namespace surefoot::cpu {

/// Consecutive planes, or rows, that are resampled with one of them in each lane of a few vectors.
struct Abreast {
  int64_t count;
  int64_t most;  ///< at a time; a multiple of 16
  const float* input;
  float* output;
  float* scratch;  ///< for `most` inputs and outputs, and as many of what lies between the passes
};

struct ResampleKernels {
  /// Computes rows `[first, last)`, from `output` on. `input` starts at row `lowest`.
  void (*down)(const AxisWeights&, int64_t first, int64_t last, int64_t width, const float* input,
               int64_t lowest, float* output);
  void (*across)(const AxisWeights&, const Abreast& rows);
  void (*both)(const AxisWeights& height, const AxisWeights& width, const Abreast& planes);
};

SUREFOOT_DECLARE_PER_ISA(const ResampleKernels& resample_kernels())

}  // namespace surefoot::cpu
