#pragma once

#include "surefoot/backend/problems.h"
#include "surefoot/tensor/reindex.h"

/// The geometry that convolution, pooling and resampling share. Their input is (channels,
/// spatial...), with or without a batch dimension in front.
namespace surefoot {

/// Checks that `input` has such a shape, with no empty spatial dimension, and returns the spatial
/// part.
Shape spatial_shape(const Tensor& input, int spatial_rank);

/// The arguments of a sliding window, checked, with one entry for each spatial dimension.
class WindowArguments {
 public:
  /// An empty `stride` means the kernel's size.
  WindowArguments(int spatial_rank, const Ints& kernel, const Ints& stride, const Ints& padding,
                  const Ints& dilation, const char* kernel_name = "kernel_size");

  int rank() const { return kernel.size(); }
  /// The distance from a window's first tap to just past its last.
  int64_t reach(int dim) const { return (dilation[dim] * (kernel[dim] - 1)) + 1; }

  /// Slides it over `input`, in which it must fit at least once. With `ceil_mode` a last window may
  /// overhang, provided that it starts inside the input or its leading padding.
  Window slide(const Shape& input, bool ceil_mode = false) const;
  /// With the sizes of both sides given.
  Window between(const Shape& input, const Shape& output) const;
  /// The least input size that gives `output` windows along `dim`; may be negative.
  int64_t input_size(int dim, int64_t output) const;

  Ints kernel;
  Ints stride;
  Ints padding;
  Ints dilation;
};

/// Spatial dimension `dim` of a window over `rank` of them.
inline const WindowAxis& axis_of(const Window& window, int dim, int rank) {
  return window[3 - rank + dim];
}
Shape output_shape(const Window& window, int rank);

/// Reads `taps` elements for each of `outputs` places along spatial dimension `dim` of `shape`, at
/// `index`. The domain is (batch and channels, tap, spatial...): a sum over the taps then adds
/// whole planes, and the channels stay independent.
Mapping taps_along(const Shape& shape, int spatial_rank, int dim, int64_t taps, int64_t outputs,
                   const Index& index);

/// Keys's kernel with parameter `a`, at a distance `x` that is not negative.
inline ir::Expr cubic(const ir::Expr& x, double a) {
  const ir::Expr near = ((((a + 2) * x) - (a + 3)) * x * x) + 1;
  const ir::Expr far = a * (((((x - 5) * x) + 8) * x) - 4);
  return select(x < 1, near, select(x < 2, far, 0));
}

}  // namespace surefoot
