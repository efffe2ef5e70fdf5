#pragma once

#include <vector>

#include "surefoot/backend/windows.h"
#include "surefoot/tensor/tensor.h"

/// The tuned form of average pooling and interpolation: a sparse matrix along each of the last
/// dimensions. Its gradient is the same with the matrices transposed, and so has every order.
namespace surefoot {

/// One such matrix, which is written output by output. Without any output it is the identity.
class AxisMatrix {
 public:
  explicit AxisMatrix(int64_t input) : input_(input) {}

  /// `source` must be in `[0, input)`.
  void add_tap(int64_t source, float weight);
  void end_output();
  /// A whole output: the sum of inputs `[first, last)` over `divisor`.
  void add_mean(int64_t first, int64_t last, int64_t divisor);

  AxisMatrix transposed() const;
  AxisWeights weights() const;

 private:
  int64_t input_;
  std::vector<int32_t> starts_{0};
  std::vector<int32_t> sources_;
  std::vector<float> weights_;
  std::vector<float> divisors_;  ///< empty while all are 1
};

/// Whether `resample` serves for `input`, with a matrix of `outputs` rows of at most `taps` along
/// its dimension `dim`, which counts from the end.
bool can_resample(const Tensor& input, int dim, int64_t outputs, int64_t taps);

Tensor resample(const Tensor& input, std::vector<AxisMatrix> axes);

}  // namespace surefoot
