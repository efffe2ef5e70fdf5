#pragma once

#include "surefoot/backend/problems.h"
#include "surefoot/core/device.h"

/// Tuned float32 kernels that work on contiguous planes, one at a time. No size is zero.
namespace surefoot {

/// A sparse matrix along one dimension: output `o` is the sum of `weights[t] * input[sources[t]]`
/// for `t` in `[starts[o], starts[o + 1])`, over `divisors[o]`. The tables are in host memory.
struct AxisWeights {
  int64_t input;
  int64_t output;
  const int32_t* starts = nullptr;  ///< null for the identity
  const int32_t* sources = nullptr;
  const float* weights = nullptr;
  const float* divisors = nullptr;  ///< null if all are 1
};

/// Applies a matrix along each side of the planes. At most one is the identity.
struct ResampleProblem {
  int64_t planes;
  AxisWeights height;
  AxisWeights width;
  const float* input;
  float* output;
};

/// Max pooling with what `MaxPoolProblem` alone cannot say.
struct MaximaProblem {
  MaxPoolProblem pool;
  /// Window `o` covers `[o, o + 1) * input / output`, rounded outwards, and `kernel` is a bound.
  bool adaptive = false;
  int32_t* narrow_indices = nullptr;  ///< in place of `pool.indices`
};

/// Moves elements between planes of `count` and planes of `size`, in which `indices` gives each of
/// the former a place.
struct PlacementProblem {
  enum class Move : uint8_t {
    Assign,  ///< into planes of zeros; the last of several wins
    Add,     ///< into planes of zeros, in order
    Pick,    ///< the way back
  };

  Move move;
  int64_t planes;
  int64_t count;
  int64_t size;
  DType index_dtype;  ///< int32 or int64
  const void* indices;
  const float* input;
  float* output;
};

bool has_window_kernels(Device device, DType dtype);
void run_resample(const ResampleProblem& problem);
void run_maxima(const MaximaProblem& problem);
/// False if an index is out of range, which places nothing and picks zero.
bool run_placement(const PlacementProblem& problem);

}  // namespace surefoot
