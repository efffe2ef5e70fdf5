#include "surefoot/ops/unary.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "surefoot/ops/checks.h"
#include "surefoot/tensor/map.h"

namespace surefoot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Winitzki's estimate, then Halley's method. The last steps carry the derivatives.
Expr inverse_erf(const Expr& x) {
  const Expr fixed = detach(x);
  const Expr depth = log1p(-fixed) + log1p(fixed);
  const Expr centre = (2 / (std::numbers::pi * 0.147)) + (depth / 2);
  const Expr rough = sqrt(maximum(sqrt((centre * centre) - (depth / 0.147)) - centre, 0));
  const Expr side = copysign(1, fixed);
  const Expr near_one = abs(fixed) > 0.5;
  Expr y = select(abs(fixed) < 0.1, fixed, side * rough);
  for (int step = 0; step < (x.dtype() == DType::Float64 ? 3 : 2); ++step) {
    const Expr miss = select(near_one, (side - x) - (side * erfc(side * y)), erf(y) - x);
    y = y - (miss / ((2 * std::numbers::inv_sqrtpi * exp(-(y * y))) + (y * miss)));
  }
  return select(abs(fixed) == 1, x * kInfinity, y);
}

/// Near 0 it is Taylor's series, since the derivatives of the quotient cancel there.
Expr cardinal_sine(const Expr& x) {
  const Expr angle = std::numbers::pi * x;
  Expr series = 1;
  for (int n = 14; n > 0; n -= 2) series = 1 - (series * (angle * angle) * (1.0 / (n * (n + 1))));
  return select(abs(angle) < 0.5, series, sin(angle) / angle);
}

Expr is_infinite(const Expr& x) {
  return (abs(real(x)) == kInfinity) | (abs(imag(x)) == kInfinity);
}

}  // namespace

#define SUREFOOT_DEFINE(name, formula, dtype)                 \
  Tensor name(const Tensor& input) {                          \
    const Op op{#name};                                       \
    return map(dtype, [](Expr x) { return formula; }, input); \
  }
#define SUREFOOT_FLOATING(name, formula, summary) \
  SUREFOOT_DEFINE(name, formula, floating(input.dtype()))
#define SUREFOOT_PLAIN(name, formula, summary) SUREFOOT_DEFINE(name, formula, input.dtype())
SUREFOOT_FLOATING_UNARY_OPS(SUREFOOT_FLOATING)
SUREFOOT_PLAIN_UNARY_OPS(SUREFOOT_PLAIN)
SUREFOOT_DEFINE(angle, atan2(imag(x), real(x)), floating(input.dtype()))
SUREFOOT_DEFINE(isnan, is_nan(x), input.dtype())
SUREFOOT_DEFINE(isinf, is_infinite(x), input.dtype())
SUREFOOT_DEFINE(isfinite, ~(is_nan(x) | is_infinite(x)), input.dtype())

Tensor square(const Tensor& input) {
  const Op op{"square"};
  return map(common_dtype(input, 2), [](Expr x) { return x * x; }, input);
}

Tensor round(const Tensor& input, int64_t decimals) {
  const Op op{"round"};
  require_real("input", input.dtype());
  require<TypeError>(is_floating(input.dtype()) || decimals >= 0,
                     "decimals must be at least 0 for an integer input, got ", decimals);
  if (decimals == 0 || !is_floating(input.dtype())) return round(input);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  if (decimals < 0) {
    const auto formula = [](Expr x, Expr unit) {
      const Expr units = round(x / unit);
      return detach(select(is_infinite(x), x, select(units == 0, units, units * unit)));
    };
    return map(formula, input, scale);
  }
  // What overflows when it is scaled has no digits left to round.
  const auto formula = [](Expr x, Expr factor) {
    return detach(select(abs(x * factor) < kInfinity, round(x * factor) / factor, x));
  };
  return map(formula, input, scale);
}

Tensor nan_to_num(const Tensor& input, std::optional<double> nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  const Op op{"nan_to_num"};
  const DType dtype = input.dtype();
  if (!is_inexact(dtype)) return map([](Expr x) { return x; }, input);
  const auto checked = [&](const char* argument, double value) {
    Scalar(value).require_fits(dtype, argument);
    return value;
  };
  const auto formula = [](Expr x, Expr missing, Expr high, Expr low) {
    const auto mend = [&](const Expr& part) {
      const Expr bounded =
          select(part == kInfinity, real(high), select(part == -kInfinity, real(low), part));
      return select(is_nan(part), real(missing), bounded);
    };
    return is_complex(x.dtype()) ? complex(mend(real(x)), mend(imag(x))) : mend(x);
  };
  return map(formula, input, checked("nan", nan.value_or(0)),
             checked("posinf", posinf.value_or(largest_finite(dtype))),
             checked("neginf", neginf.value_or(-largest_finite(dtype))));
}

Tensor neg(const Tensor& input) {
  const Op op{"neg"};
  require<TypeError>(input.dtype() != DType::Bool,
                     "input must have a numeric dtype, got bool; use ~ to invert a mask");
  return map([](Expr x) { return -x; }, input);
}

Tensor sign(const Tensor& input) {
  const Op op{"sign"};
  require_real("input", input.dtype());
  return map([](Expr x) { return sign(x); }, input);
}

Tensor conj(const Tensor& input) {
  const Op op{"conj"};
  return is_complex(input.dtype()) ? map([](Expr x) { return conj(x); }, input) : input;
}

}  // namespace surefoot
