#pragma once

#include "surefoot/tensor/tensor.h"

/// Special functions. Each is a series in float64 written as a formula, so every device has it and
/// its derivatives of any order are those of the series.
namespace surefoot {

/// The logarithm of the absolute value of the gamma function.
Tensor lgamma(const Tensor& input);
Tensor digamma(const Tensor& input);
/// The inverse of the standard normal distribution function.
Tensor ndtri(const Tensor& input);
/// Hurwitz's: the sum of `(other + k) ** -input` over all k from 0.
Tensor zeta(const Operand& input, const Operand& other);

}  // namespace surefoot
