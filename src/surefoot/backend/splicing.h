#pragma once

#include "surefoot/core/scalar.h"
#include "surefoot/core/small_vector.h"

/// A tuned copy that pads, crops and rolls, on the devices that `has_selection` names.
namespace surefoot {

/// Consecutive places along a dimension of the result, which read the input at `source`,
/// `source + step`, and so on.
struct Stretch {
  static constexpr int64_t kFill = -1;  ///< as the source, of places that hold the fill value

  int64_t length;
  int64_t source;
  int64_t step = 1;
};
using Stretches = SmallVector<Stretch, 3>;

/// The result is contiguous and not empty.
struct SpliceProblem {
  struct Axis {
    int64_t size;    ///< of the result: the total length of the stretches
    int64_t stride;  ///< of the input
    Stretches stretches;
  };

  /// Adds an innermost axis, which is merged with the one before it if it is copied as it is.
  void append(const Stretches& stretches, int64_t stride);

  DType dtype;
  Scalar fill;
  SmallVector<Axis, 4> axes;
};

void run_splice(const SpliceProblem& problem, const void* input, void* result);

}  // namespace surefoot
