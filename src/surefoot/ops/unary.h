#pragma once

#include "surefoot/tensor/tensor.h"

/// Pointwise functions of one tensor.
namespace surefoot {

/// As `X(name, formula in x, summary)`. These give bool and integer inputs the default floating
/// dtype.
#define SUREFOOT_FLOATING_UNARY_OPS(X)                            \
  X(sqrt, sqrt(x), "The square root")                             \
  X(rsqrt, 1 / sqrt(x), "The reciprocal of the square root")      \
  X(reciprocal, 1 / x, "The reciprocal")                          \
  X(exp, exp(x), "The exponential")                               \
  X(exp2, pow(2, x), "2 to the power")                            \
  X(expm1, expm1(x), "exp(x) - 1, accurate near 0,")              \
  X(log, log(x), "The natural logarithm")                         \
  X(log1p, log1p(x), "log(1 + x), accurate near 0,")              \
  X(log2, log2(x), "The logarithm to base 2")                     \
  X(log10, log10(x), "The logarithm to base 10")                  \
  X(sin, sin(x), "The sine")                                      \
  X(cos, cos(x), "The cosine")                                    \
  X(tan, tan(x), "The tangent")                                   \
  X(sinc, cardinal_sine(x), "sin(pi * x) / (pi * x), or 1 at 0,") \
  X(asin, asin(x), "The inverse sine")                            \
  X(acos, acos(x), "The inverse cosine")                          \
  X(atan, atan(x), "The inverse tangent")                         \
  X(sinh, sinh(x), "The hyperbolic sine")                         \
  X(cosh, cosh(x), "The hyperbolic cosine")                       \
  X(tanh, tanh(x), "The hyperbolic tangent")                      \
  X(asinh, asinh(x), "The inverse hyperbolic sine")               \
  X(acosh, acosh(x), "The inverse hyperbolic cosine")             \
  X(atanh, atanh(x), "The inverse hyperbolic tangent")            \
  X(sigmoid, sigmoid(x), "The logistic function")                 \
  X(erf, erf(x), "The error function")                            \
  X(erfinv, inverse_erf(x), "The inverse error function")         \
  X(erfc, erfc(x), "The complementary error function")

/// These keep the dtype, or give bool.
#define SUREFOOT_PLAIN_UNARY_OPS(X)                                                      \
  X(abs, abs(x), "The absolute value")                                                   \
  X(floor, is_inexact(x.dtype()) ? floor(x) : x, "The floor")                            \
  X(ceil, is_inexact(x.dtype()) ? ceil(x) : x, "The ceiling")                            \
  X(trunc, is_inexact(x.dtype()) ? trunc(x) : x, "The integer part")                     \
  X(round, is_inexact(x.dtype()) ? round(x) : x, "The nearest integer, halves to even,") \
  X(frac, x - trunc(x), "The fractional part")                                           \
  X(bitwise_not, ~x, "The bitwise complement")                                           \
  X(logical_not, ~truth(x), "The logical negation")

#define SUREFOOT_DECLARE(name, formula, summary) Tensor name(const Tensor& input);
SUREFOOT_FLOATING_UNARY_OPS(SUREFOOT_DECLARE)
SUREFOOT_PLAIN_UNARY_OPS(SUREFOOT_DECLARE)
#undef SUREFOOT_DECLARE

Tensor square(const Tensor& input);
Tensor round(const Tensor& input, int64_t decimals);
/// By default NaN becomes 0, and an infinity the finite number nearest to it.
Tensor nan_to_num(const Tensor& input, std::optional<double> nan = {},
                  std::optional<double> posinf = {}, std::optional<double> neginf = {});
Tensor neg(const Tensor& input);
Tensor sign(const Tensor& input);
/// Copies a complex tensor, and returns any other as it is.
Tensor conj(const Tensor& input);
Tensor angle(const Tensor& input);
Tensor isnan(const Tensor& input);
Tensor isinf(const Tensor& input);
Tensor isfinite(const Tensor& input);

inline Tensor operator-(const Tensor& input) { return neg(input); }

}  // namespace surefoot
