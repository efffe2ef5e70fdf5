#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Pointwise functions of several operands, which are broadcast and promoted.
namespace surefoot {

Tensor add(const Operand& input, const Operand& other, const Scalar& alpha = 1);
Tensor sub(const Operand& input, const Operand& other, const Scalar& alpha = 1);
/// `rounding_mode` is "trunc", "floor" or none, for true division.
Tensor div(const Operand& input, const Operand& other,
           std::optional<std::string_view> rounding_mode = std::nullopt);
Tensor floor_divide(const Operand& input, const Operand& other);
Tensor remainder(const Operand& input, const Operand& other);
Tensor fmod(const Operand& input, const Operand& other);
Tensor pow(const Operand& input, const Operand& exponent);
Tensor atan2(const Operand& input, const Operand& other);
Tensor logaddexp(const Tensor& input, const Tensor& other);
Tensor complex(const Tensor& real, const Tensor& imag);
Tensor polar(const Tensor& abs, const Tensor& angle);

/// As `X(name, formula in a and b)`.
#define SUREFOOT_BINARY_OPS(X)        \
  X(mul, a* b)                        \
  X(maximum, maximum(a, b))           \
  X(minimum, minimum(a, b))           \
  X(bitwise_and, a& b)                \
  X(bitwise_or, a | b)                \
  X(bitwise_xor, a ^ b)               \
  X(bitwise_left_shift, a << b)       \
  X(bitwise_right_shift, a >> b)      \
  X(logical_and, truth(a) & truth(b)) \
  X(logical_or, truth(a) | truth(b))  \
  X(logical_xor, truth(a) ^ truth(b))

/// As `X(name, operator)`.
#define SUREFOOT_COMPARISON_OPS(X) X(eq, ==) X(ne, !=) X(lt, <) X(le, <=) X(gt, >) X(ge, >=)

#define SUREFOOT_DECLARE(name, ...) Tensor name(const Operand& input, const Operand& other);
SUREFOOT_BINARY_OPS(SUREFOOT_DECLARE)
SUREFOOT_COMPARISON_OPS(SUREFOOT_DECLARE)
#undef SUREFOOT_DECLARE

Tensor where(const Tensor& condition, const Operand& input, const Operand& other);
Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value);
Tensor clamp(const Tensor& input, const std::optional<Operand>& min,
             const std::optional<Operand>& max);
Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight);
Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
               const Scalar& value = 1);
Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
               const Scalar& value = 1);
Tensor isclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }

}  // namespace surefoot
