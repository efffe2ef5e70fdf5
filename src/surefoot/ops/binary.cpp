#include "surefoot/ops/binary.h"

#include <array>

#include "surefoot/ops/checks.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// A factor may not turn the result into a higher category.
void require_factor(const char* argument, const Scalar& factor, DType dtype) {
  const bool fits = category(factor.dtype()) <= std::max(category(dtype), Category::Integer);
  require<TypeError>(fits, argument, " must be ", is_inexact(dtype) ? "real" : "an integer",
                     " for ", dtype, " inputs, got ", factor);
}

/// A number that is to become an element of the result must fit in it.
void require_fits(const char* argument, const Operand& operand, DType dtype) {
  if (!operand.is_tensor()) operand.scalar().require_fits(dtype, argument);
}

/// The dtype of a division that rounds, once integer divisors have been checked for zeros.
DType division_dtype(const Operand& input, const Operand& other) {
  const DType dtype = common_dtype(input, other);
  require_real("input and other", dtype);
  if (is_floating(dtype)) return dtype;
  if (!other.is_tensor()) {
    require<ZeroDivisionError>(other.scalar().is_nonzero(),
                               "other must not be 0 in an integer division");
  } else {
    require_none(
        other.tensor(), map([](Expr x) { return x == 0; }, other), [&](const Offender& zero) {
          fail<ZeroDivisionError>("other", zero.place, " must not be 0 in an integer division");
        });
  }
  return dtype;
}

/// Rounds to a half-precision `dtype`, so that a tensor equals the number it was made from.
Operand comparable(const Operand& operand, DType dtype) {
  if (!is_floating(dtype) || dtype == math_dtype(dtype)) return operand;
  if (operand.is_tensor()) return cast(operand.tensor(), dtype);
  std::array<char, 2> element{};
  operand.scalar().store(element.data(), dtype);
  return Scalar::load(element.data(), dtype);
}

std::optional<Tensor> simple_power(DType dtype, const Operand& base, const Scalar& exponent) {
  if (exponent.equals(1)) return map(dtype, [](Expr x) { return x; }, base);
  if (exponent.equals(2)) return map(dtype, [](Expr x) { return x * x; }, base);
  if (exponent.equals(3)) return map(dtype, [](Expr x) { return x * x * x; }, base);
  if (exponent.equals(0.5)) return map(dtype, [](Expr x) { return sqrt(x); }, base);
  if (exponent.equals(-0.5)) return map(dtype, [](Expr x) { return 1 / sqrt(x); }, base);
  if (exponent.equals(-1)) return map(dtype, [](Expr x) { return 1 / x; }, base);
  if (exponent.equals(-2)) return map(dtype, [](Expr x) { return 1 / (x * x); }, base);
  return std::nullopt;
}

/// The dtype of the complex numbers that two tensors describe.
DType paired_dtype(const char* arguments, const Tensor& a, const Tensor& b) {
  require<TypeError>(
      a.dtype() == b.dtype() && is_floating(a.dtype()) && a.dtype() == math_dtype(a.dtype()),
      arguments, " must both be float32 or both float64, got ", a.dtype(), " and ", b.dtype());
  return complex_dtype(a.dtype());
}

Expr at_least(const Expr& x, const Expr& low) { return select((x < low) | is_nan(low), low, x); }
Expr at_most(const Expr& x, const Expr& high) { return select((x > high) | is_nan(high), high, x); }

}  // namespace

#define SUREFOOT_BINARY(name, formula)                                \
  Tensor name(const Operand& input, const Operand& other) {           \
    const Op op{#name};                                               \
    return map([](Expr a, Expr b) { return formula; }, input, other); \
  }
SUREFOOT_BINARY_OPS(SUREFOOT_BINARY)

#define SUREFOOT_COMPARISON(name, compare)                                           \
  Tensor name(const Operand& input, const Operand& other) {                          \
    const Op op{#name};                                                              \
    const DType dtype = common_dtype(input, other);                                  \
    return map(                                                                      \
        dtype, [](Expr a, Expr b) { return a compare b; }, comparable(input, dtype), \
        comparable(other, dtype));                                                   \
  }
SUREFOOT_COMPARISON_OPS(SUREFOOT_COMPARISON)

Tensor add(const Operand& input, const Operand& other, const Scalar& alpha) {
  const Op op{"add"};
  const DType dtype = common_dtype(input, other);
  if (alpha.equals(1)) return map(dtype, [](Expr a, Expr b) { return a + b; }, input, other);
  require_factor("alpha", alpha, dtype);
  return map(dtype, [](Expr a, Expr b, Expr k) { return a + (k * b); }, input, other, alpha);
}

Tensor sub(const Operand& input, const Operand& other, const Scalar& alpha) {
  const Op op{"sub"};
  const DType dtype = common_dtype(input, other);
  require<TypeError>(dtype != DType::Bool,
                     "input and other must not both be bool; use ^ or logical_xor");
  if (alpha.equals(1)) return map(dtype, [](Expr a, Expr b) { return a - b; }, input, other);
  require_factor("alpha", alpha, dtype);
  return map(dtype, [](Expr a, Expr b, Expr k) { return a - (k * b); }, input, other, alpha);
}

Tensor div(const Operand& input, const Operand& other,
           std::optional<std::string_view> rounding_mode) {
  const Op op{"div"};
  if (!rounding_mode) {
    return map(
        floating(common_dtype(input, other)), [](Expr a, Expr b) { return a / b; }, input, other);
  }
  if (choose("rounding_mode", *rounding_mode, {"trunc", "floor"}) == 1)
    return floor_divide(input, other);
  const auto formula = [](Expr a, Expr b) { return is_floating(a.dtype()) ? trunc(a / b) : a / b; };
  return map(division_dtype(input, other), formula, input, other);
}

Tensor floor_divide(const Operand& input, const Operand& other) {
  const Op op{"floor_divide"};
  const DType dtype = division_dtype(input, other);
  if (is_integer(dtype) && !other.is_tensor() && other.scalar().real() > 0) {
    // The complement of a negative number is not negative, so truncating it rounds the right way.
    const auto formula = [](Expr a, Expr b) {
      const Expr sign = maximum(minimum(a, 0), -1);
      return ((a ^ sign) / b) ^ sign;
    };
    return map(dtype, formula, input, other);
  }
  return map(dtype, [](Expr a, Expr b) { return floor_div(a, b); }, input, other);
}

Tensor remainder(const Operand& input, const Operand& other) {
  const Op op{"remainder"};
  return map(
      division_dtype(input, other), [](Expr a, Expr b) { return floor_mod(a, b); }, input, other);
}

Tensor fmod(const Operand& input, const Operand& other) {
  const Op op{"fmod"};
  return map(division_dtype(input, other), [](Expr a, Expr b) { return a % b; }, input, other);
}

Tensor pow(const Operand& input, const Operand& exponent) {
  const Op op{"pow"};
  const DType dtype = common_dtype(input, exponent);
  if (!exponent.is_tensor()) {
    require<ValueError>(is_inexact(dtype) || exponent.scalar().real() >= 0,
                        "exponent must be at least 0 for an integer input, got ",
                        exponent.scalar());
    if (auto power = simple_power(dtype, input, exponent.scalar())) return *power;
  }
  return map(dtype, [](Expr a, Expr b) { return pow(a, b); }, input, exponent);
}

Tensor atan2(const Operand& input, const Operand& other) {
  const Op op{"atan2"};
  return map(
      floating(common_dtype(input, other)), [](Expr a, Expr b) { return atan2(a, b); }, input,
      other);
}

Tensor logaddexp(const Tensor& input, const Tensor& other) {
  const Op op{"logaddexp"};
  const auto formula = [](Expr a, Expr b) {
    const Expr first = real(a) > real(b);
    const Expr value = select(first, a, b) + log1p(exp(select(first, b - a, a - b)));
    // Equal infinities have no difference.
    return select((a == b) & is_nan(a - b), (a + b) * 0.5, value);
  };
  return map(floating(common_dtype(input, other)), formula, input, other);
}

Tensor complex(const Tensor& real, const Tensor& imag) {
  const Op op{"complex"};
  return map(
      paired_dtype("real and imag", real, imag), [](Expr re, Expr im) { return complex(re, im); },
      exact(real), exact(imag));
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  const Op op{"polar"};
  const auto formula = [](Expr r, Expr turn) { return complex(r * cos(turn), r * sin(turn)); };
  return map(paired_dtype("abs and angle", abs, angle), formula, exact(abs), exact(angle));
}

Tensor where(const Tensor& condition, const Operand& input, const Operand& other) {
  const Op op{"where"};
  if (condition.dtype() != DType::UInt8) require_bool("condition", condition);
  const DType dtype = common_dtype(input, other);
  require_fits("input", input, dtype);
  require_fits("other", other, dtype);
  return map(
      dtype, [](Expr c, Expr a, Expr b) { return select(c, a, b); }, exact(condition), input,
      other);
}

Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  const Op op{"masked_fill"};
  require_bool("mask", mask);
  if (value.is_tensor()) {
    require_rank("value", value.tensor(), 0);
    if (!is_complex(input.dtype())) require_real("value", value.dtype());
  }
  require_fits("value", value, input.dtype());
  return row_major(map(
      input.dtype(), [](Expr x, Expr hit, Expr v) { return select(hit, v, x); }, input, exact(mask),
      value));
}

Tensor clamp(const Tensor& input, const std::optional<Operand>& min,
             const std::optional<Operand>& max) {
  const Op op{"clamp"};
  if (!min && !max) fail<ValueError>("at least one of min and max must be given");
  const DType dtype = common_dtype(input, min ? *min : *max, max ? *max : *min);
  // A bound beyond an integer dtype is harmless unless it would replace the elements.
  if (min && !is_inexact(dtype) && min->scalar().real() > 0) require_fits("min", *min, dtype);
  if (max && !is_inexact(dtype) && max->scalar().real() < 0) require_fits("max", *max, dtype);
  if (!needs_history({input, (min ? *min : *max).tensor(), (max ? *max : *min).tensor()})) {
    // The same values in fewer instructions, but a tie would get half the gradient.
    if (!max) return map(dtype, [](Expr x, Expr low) { return maximum(low, x); }, input, *min);
    if (!min) return map(dtype, [](Expr x, Expr high) { return minimum(high, x); }, input, *max);
    return map(
        dtype, [](Expr x, Expr low, Expr high) { return minimum(high, maximum(low, x)); }, input,
        *min, *max);
  }
  if (!max) return map(dtype, [](Expr x, Expr low) { return at_least(x, low); }, input, *min);
  if (!min) return map(dtype, [](Expr x, Expr high) { return at_most(x, high); }, input, *max);
  return map(
      dtype, [](Expr x, Expr low, Expr high) { return at_most(at_least(x, low), high); }, input,
      *min, *max);
}

Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight) {
  const Op op{"lerp"};
  require_inexact("input", input);
  // Measuring from the nearer end makes both ends exact.
  if (!weight.is_tensor() && std::abs(weight.scalar().real()) < 0.5) {
    return map([](Expr a, Expr b, Expr w) { return a + (w * (b - a)); }, input, end, weight);
  }
  const auto formula = [](Expr a, Expr b, Expr w) {
    return select(abs(w) < 0.5, a + (w * (b - a)), b - ((b - a) * (1 - w)));
  };
  return map(formula, input, end, weight);
}

Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
               const Scalar& value) {
  const Op op{"addcmul"};
  const DType dtype = common_dtype(input, tensor1, tensor2);
  require_factor("value", value, dtype);
  return map(
      dtype, [](Expr x, Expr a, Expr b, Expr k) { return x + (k * a * b); }, input, tensor1,
      tensor2, value);
}

Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
               const Scalar& value) {
  const Op op{"addcdiv"};
  const DType dtype = floating(common_dtype(input, tensor1, tensor2));
  require_factor("value", value, dtype);
  return map(
      dtype, [](Expr x, Expr a, Expr b, Expr k) { return x + (k * a / b); }, input, tensor1,
      tensor2, value);
}

Tensor isclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const Op op{"isclose"};
  require_like_input("other", other, input);
  require<ValueError>(rtol >= 0, "rtol must be at least 0, got ", rtol);
  require<ValueError>(atol >= 0, "atol must be at least 0, got ", atol);
  const auto formula = [](Expr a, Expr b, Expr relative, Expr absolute, Expr nans_match) {
    const Expr error = abs(a - b);
    const Expr near = is_finite(error) & (error <= real(absolute) + (real(relative) * abs(b)));
    return (a == b) | near | (nans_match & is_nan(a) & is_nan(b));
  };
  return map(is_inexact(input.dtype()) ? input.dtype() : DType::Float64, formula, input, other,
             rtol, atol, exact(equal_nan));
}

}  // namespace surefoot
