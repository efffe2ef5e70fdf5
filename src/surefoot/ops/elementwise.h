#pragma once

#include "surefoot/tensor/tensor.h"

/// The pointwise functions beyond the arithmetic of `unary.h` and `binary.h`. None takes complex
/// numbers, unless it says so.
namespace surefoot {

Tensor deg2rad(const Tensor& input);
Tensor rad2deg(const Tensor& input);
Tensor isposinf(const Tensor& input);
Tensor isneginf(const Tensor& input);
Tensor signbit(const Tensor& input);
/// These two take complex numbers too.
Tensor isreal(const Tensor& input);
Tensor sgn(const Tensor& input);

Tensor hypot(const Tensor& input, const Tensor& other);
Tensor copysign(const Tensor& input, const Operand& other);
Tensor heaviside(const Tensor& input, const Tensor& values);
/// These prefer a number to NaN.
Tensor fmax(const Tensor& input, const Tensor& other);
Tensor fmin(const Tensor& input, const Tensor& other);
Tensor logaddexp2(const Tensor& input, const Tensor& other);
/// In float64 or complex128.
Tensor float_power(const Operand& input, const Operand& exponent);
Tensor gcd(const Tensor& input, const Tensor& other);
Tensor lcm(const Tensor& input, const Tensor& other);

Tensor ldexp(const Tensor& input, const Tensor& other);
/// The mantissas, whose sizes are in [0.5, 1), and the int32 exponents.
TensorList frexp(const Tensor& input);
Tensor nextafter(const Tensor& input, const Tensor& other);

/// With `eps`, of the input clamped to `[eps, 1 - eps]`.
Tensor logit(const Tensor& input, std::optional<double> eps = {});
/// These are 0 where `input` is, unless `other` is NaN.
Tensor xlogy(const Operand& input, const Operand& other);
Tensor xlog1py(const Operand& input, const Operand& other);
Tensor entr(const Tensor& input);

Tensor erfcx(const Tensor& input);
Tensor ndtr(const Tensor& input);
Tensor log_ndtr(const Tensor& input);
/// The modified Bessel functions of the first kind; with `e`, divided by `exp(abs(input))`.
Tensor i0(const Tensor& input);
Tensor i0e(const Tensor& input);
Tensor i1(const Tensor& input);
Tensor i1e(const Tensor& input);
Tensor polygamma(int64_t n, const Tensor& input);
Tensor mvlgamma(const Tensor& input, int64_t p);

}  // namespace surefoot
