#include "surefoot/ops/taper.h"

#include <cmath>
#include <numbers>

#include "surefoot/backend/backend.h"
#include "surefoot/tensor/map.h"

namespace surefoot {
namespace {

/// `profile` takes the float64 place of each element, from -1 to 1.
Tensor taper(int64_t window_length, bool periodic, const TensorOptions& options,
             FunctionRef<Tensor(const Tensor&)> profile) {
  const DType dtype = options.dtype.value_or(default_dtype());
  require<TypeError>(is_floating(dtype), "dtype must be a floating-point one, got ", dtype);
  require<ValueError>(window_length >= 0, "window_length must be at least 0, got ", window_length);
  if (window_length <= 1) return ones({window_length}, options);
  const Tensor places = map(
      {DType::Float64, Shape{window_length}, resolve(options.device.value_or(Device{}))},
      [](Expr span, Expr i) { return (2 * i - span) / span; }, window_length - (periodic ? 0 : 1),
      counting_from(0));
  return options.finish(cast(profile(places), dtype));
}

/// `I0(x) / exp(x)` for `x >= 0`, by the power series up to 20 and the asymptotic one beyond. Each
/// has enough terms for float64 at that point.
Expr scaled_bessel(const Expr& x) {
  const Expr quarter_square = x * x / 4;
  Expr near = 1;
  for (int k = 36; k > 0; --k) near = 1 + near * quarter_square / (k * k);
  Expr far = 1;
  for (int k = 20; k > 0; --k) far = 1 + far / x * ((2 * k - 1) * (2 * k - 1) / (8.0 * k));
  return select(x <= 20, near * exp(-x), far / sqrt(x) / std::sqrt(2 * std::numbers::pi));
}

}  // namespace

Tensor hann_window(int64_t window_length, bool periodic, const TensorOptions& options) {
  const Op op{"hann_window"};
  return taper(window_length, periodic, options, [](const Tensor& places) {
    return map([](Expr x) { return 0.5 + 0.5 * cos(x * std::numbers::pi); }, places);
  });
}

Tensor hamming_window(int64_t window_length, bool periodic, double alpha, double beta,
                      const TensorOptions& options) {
  const Op op{"hamming_window"};
  return taper(window_length, periodic, options, [&](const Tensor& places) {
    return map([](Expr x, Expr a, Expr b) { return a + b * cos(x * std::numbers::pi); }, places,
               alpha, beta);
  });
}

Tensor blackman_window(int64_t window_length, bool periodic, const TensorOptions& options) {
  const Op op{"blackman_window"};
  return taper(window_length, periodic, options, [](const Tensor& places) {
    const auto formula = [](Expr x) {
      return 0.42 + 0.5 * cos(x * std::numbers::pi) + 0.08 * cos(x * (2 * std::numbers::pi));
    };
    return map(formula, places);
  });
}

Tensor bartlett_window(int64_t window_length, bool periodic, const TensorOptions& options) {
  const Op op{"bartlett_window"};
  return taper(window_length, periodic, options,
               [](const Tensor& places) { return map([](Expr x) { return 1 - abs(x); }, places); });
}

Tensor kaiser_window(int64_t window_length, bool periodic, double beta,
                     const TensorOptions& options) {
  const Op op{"kaiser_window"};
  require<ValueError>(std::isfinite(beta), "beta must be finite, got ", beta);
  const double peak = std::abs(beta);
  return taper(window_length, periodic, options, [&](const Tensor& places) {
    const auto bessel = [](const Tensor& at) {
      return map([](Expr x) { return scaled_bessel(x); }, at);
    };
    const Tensor heights = map([](Expr x, Expr b) { return b * sqrt(1 - x * x); }, places, peak);
    return map([](Expr x, Expr b, Expr at_x, Expr at_b) { return exp(x - b) * at_x / at_b; },
               heights, peak, bessel(heights),
               bessel(filled({}, peak, DType::Float64, places.device())));
  });
}

}  // namespace surefoot
