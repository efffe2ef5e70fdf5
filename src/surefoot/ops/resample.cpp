#include "surefoot/ops/resample.h"

#include <bit>
#include <numeric>

#include "surefoot/ops/tuned.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// These bound the tables and the scratch memory, and the error of adding taps one by one.
constexpr int64_t kLongestSide = 1 << 16;
constexpr int64_t kMostTaps = 1 << 10;
constexpr int64_t kLargestTable = 1 << 21;

using Matrices = std::shared_ptr<const std::vector<AxisMatrix>>;

/// `owner` holds the tables.
Tensor apply(const Tensor& input, const Shape& shape, const Matrices& owner,
             const AxisWeights& height, const AxisWeights& width) {
  if (height.starts == nullptr && width.starts == nullptr) return input;
  const Tensor planes = row_major(input);
  const auto results = engine::replayable_call(
      {&planes.view()}, {{DType::Float32, shape.numel()}},
      static_cast<double>(shape.numel()) + static_cast<double>(input.numel()),
      [owner, height, width,
       count = shape.numel() / height.output / width.output](const engine::Call& call) {
        run_resample({count, height, width, tuned::operand(call, 0), tuned::result(call, 0)});
      });
  return Tensor(View(results[0], DType::Float32, shape));
}

Tensor along_planes(const Tensor& input, const Matrices& matrices) {
  const std::vector<AxisMatrix>& axes = *matrices;
  const AxisWeights width = axes.back().weights();
  const Shape shape = input.shape().with(input.rank() - 1, width.output);
  if (axes.size() == 1) return apply(input, shape, matrices, {1, 1}, width);
  const AxisWeights height = axes[axes.size() - 2].weights();
  return apply(input, shape.with(input.rank() - 2, height.output), matrices, height, width);
}

Tensor along_depth(const Tensor& input, const Matrices& axes) {
  const AxisWeights depth = axes->front().weights();
  const int64_t plane = input.size(-2) * input.size(-1);
  return apply(input, input.shape().with(input.rank() - 3, depth.output), axes, depth,
               {plane, plane});
}

/// With the channels innermost, both passes add whole vectors and nothing is transposed.
Tensor along_pixels(Tensor pixels, const Matrices& axes) {
  const bool shrinks = axes->front().weights().output < pixels.size(1);
  for (const int dim : {shrinks ? 1 : 2, shrinks ? 2 : 1}) {
    const AxisWeights axis = (*axes)[dim - 1].weights();
    const int64_t row = pixels.shape().slice(dim + 1, 4).numel();
    pixels = apply(pixels, pixels.shape().with(dim, axis.output), axes, axis, {row, row});
  }
  return Tensor(pixels.view().permuted({0, 3, 1, 2}));
}

Tensor along_all(const Tensor& input, const Matrices& axes) {
  if (axes->size() == 2 && input.rank() == 4 && input.size(1) >= 8 && !input.is_contiguous()) {
    const Tensor pixels(input.view().permuted({0, 2, 3, 1}));
    if (pixels.is_contiguous()) return along_pixels(pixels, axes);
  }
  if (axes->size() < 3) return along_planes(input, axes);
  const AxisWeights depth = axes->front().weights();
  return depth.output < depth.input ? along_planes(along_depth(input, axes), axes)
                                    : along_depth(along_planes(input, axes), axes);
}

}  // namespace

void AxisMatrix::add_tap(int64_t source, float weight) {
  invariant(source >= 0 && source < input_, "a tap lies inside the input");
  sources_.push_back(static_cast<int32_t>(source));
  weights_.push_back(weight);
}

void AxisMatrix::end_output() {
  starts_.push_back(static_cast<int32_t>(sources_.size()));
  if (!divisors_.empty()) divisors_.resize(starts_.size() - 1, 1);
}

void AxisMatrix::add_mean(int64_t first, int64_t last, int64_t divisor) {
  // Any other reciprocal is inexact, and the mean of equal numbers would not be that number.
  const bool exact = divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor));
  for (int64_t i = first; i < last; ++i) add_tap(i, exact ? 1 / static_cast<float>(divisor) : 1);
  end_output();
  if (exact) return;
  divisors_.resize(starts_.size() - 1, 1);
  divisors_.back() = static_cast<float>(divisor);
}

AxisMatrix AxisMatrix::transposed() const {
  const AxisWeights own = weights();
  AxisMatrix result(own.output);
  if (own.starts == nullptr) return result;
  result.starts_.resize(input_ + 1);
  for (const int32_t source : sources_) ++result.starts_[source + 1];
  std::partial_sum(result.starts_.begin(), result.starts_.end(), result.starts_.begin());
  result.sources_.resize(sources_.size());
  result.weights_.resize(sources_.size());
  std::vector<int32_t> next = result.starts_;
  for (int32_t o = 0; o < own.output; ++o) {
    for (int32_t t = starts_[o]; t < starts_[o + 1]; ++t) {
      const int32_t place = next[sources_[t]]++;
      result.sources_[place] = o;
      result.weights_[place] = divisors_.empty() ? weights_[t] : weights_[t] / divisors_[o];
    }
  }
  return result;
}

AxisWeights AxisMatrix::weights() const {
  if (starts_.size() == 1) return {input_, input_};
  return {input_,          std::ssize(starts_) - 1, starts_.data(),
          sources_.data(), weights_.data(),         divisors_.empty() ? nullptr : divisors_.data()};
}

bool can_resample(const Tensor& input, int dim, int64_t outputs, int64_t taps) {
  return engine::allows_tuned_kernels() && has_window_kernels(input.device(), input.dtype()) &&
         input.numel() > 0 && outputs > 0 && std::max(input.size(dim), outputs) <= kLongestSide &&
         taps <= kMostTaps && outputs * taps <= kLargestTable;
}

Tensor resample(const Tensor& input, std::vector<AxisMatrix> axes) {
  const Tensor values = input.detach();
  const auto matrices = std::make_shared<const std::vector<AxisMatrix>>(std::move(axes));
  const Tensor result = along_all(values, matrices);
  const bool unchanged = result.view().storage == values.view().storage;
  return record(unchanged ? copy(values) : result, {input}, {},
                [matrices](const Backward& context) {
                  std::vector<AxisMatrix> back;
                  back.reserve(matrices->size());
                  for (const AxisMatrix& axis : *matrices) back.push_back(axis.transposed());
                  return Gradients{resample(context.grad(), std::move(back))};
                });
}

}  // namespace surefoot
