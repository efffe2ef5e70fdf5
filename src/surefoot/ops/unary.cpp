#include "surefoot/ops/unary.h"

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
