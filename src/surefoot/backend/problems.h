#pragma once

#include <array>
#include <cstdint>

#include "surefoot/core/dtype.h"
#include "surefoot/core/shape.h"

/// Descriptions of the work that a device does outside fused kernels. Ops have checked every
/// size, and no problem has an empty operand or result. Strides count elements and are not
/// negative. A result is contiguous, uninitialised, and overlaps no operand.
namespace surefoot {

/// `result[batch..., m, n] = sum over k of a[batch..., m, k] * b[batch..., k, n]`
struct MatmulProblem {
  struct Operand {
    const void* data;
    Ints batch_strides;  ///< 0 where it is broadcast
    int64_t row_stride;
    int64_t column_stride;
  };

  DType dtype;
  Shape batch;
  int64_t m;
  int64_t n;
  int64_t k;
  Operand a;
  Operand b;
  void* result;
  const void* bias = nullptr;  ///< if given, `n` contiguous elements that are added to each row
};

/// A sliding window over one spatial dimension. Tap `t` of output `o` lies at input position
/// `o * stride - padding + t * dilation`, which may be outside the input on either side.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

/// Depth, height and width. A problem with fewer dimensions leaves the first ones at the default.
using Window = std::array<WindowAxis, 3>;

/// Relates three contiguous tensors, and computes one of them from the other two:
///   input  (batch, in_channels, input...)
///   weight (out_channels, in_channels / groups, kernel...)
///   output (batch, out_channels, output...)
struct ConvolutionProblem {
  enum class Pass : uint8_t {
    Forward,         ///< output from `first` = input and `second` = weight
    InputGradient,   ///< input from `first` = output and `second` = weight
    WeightGradient,  ///< weight from `first` = input and `second` = output
  };

  Pass pass;
  DType dtype;
  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
  Window window;
  const void* first;
  const void* second;
  void* result;
  /// If given, one element to add to each channel of the result, which is then not the weight.
  const void* bias = nullptr;
};

/// The maximum of each window over contiguous planes, and its position within the plane. Among
/// equal maxima the first wins; NaN beats every number, and the last NaN wins. Every window holds
/// at least one element of the input.
struct MaxPoolProblem {
  DType dtype;
  int64_t planes;
  Window window;
  const void* input;
  void* values;
  int64_t* indices;  ///< null when they are not wanted
};

/// Work along the middle dimension of a contiguous (outer, length, inner) tensor.
struct Lanes {
  DType dtype;
  int64_t outer;
  int64_t length;
  int64_t inner;
  const void* input;
};

/// Inclusive running sums, in a math dtype other than bool. With `factors`, which are like the
/// input, `result[i] = factors[i] * result[i - 1] + input[i]`, from `result[0] = input[0]`.
struct ScanProblem {
  Lanes lanes;
  void* result;
  const void* factors = nullptr;
};

/// The stable sorting permutation of values in a real math dtype. NaN ranks above every number.
struct SortProblem {
  Lanes lanes;
  bool descending;
  int64_t* order;
};

}  // namespace surefoot
