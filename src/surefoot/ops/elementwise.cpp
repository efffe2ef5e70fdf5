#include "surefoot/ops/elementwise.h"

#include <cmath>
#include <numbers>

#include "surefoot/ops/binary.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/special.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/node.h"

namespace surefoot {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

/// For a function of real numbers whose result is floating-point.
DType real_result(const Tensor& input) {
  require_real("input", input.dtype());
  return floating(input.dtype());
}

DType common_real(const Operand& input, const Operand& other, const char* name = "other") {
  require_real("input", input.dtype());
  require_real(name, other.dtype());
  return common_dtype(input, other);
}

template <Expr (*kFunction)(const Expr&)>
Tensor in_float64(const Tensor& input) {
  return map(real_result(input), [](Expr x) { return kFunction(cast(x, DType::Float64)); }, input);
}

/// `x * y`, but 0 where that would be 0 times something that is not finite.
Expr times_log(const Expr& x, const Expr& argument, const Expr& y) {
  return select((x == 0) & ~is_finite(y) & ~is_nan(argument), 0, x * y);
}

/// In two steps, since the power alone may overflow where the product does not.
Expr times_power_of_two(const Expr& x, const Expr& exponent) {
  const Expr half = select(is_finite(exponent), trunc(exponent / 2), 0);
  return x * pow(2, half) * pow(2, exponent - half);
}

Expr scaled_erfc(const Expr& x) {
  Expr far = 1;
  for (int k = 12; k > 0; --k) far = 1 - (far / x / x * (k - 0.5));
  return select(x < 10, exp(x * x) * erfc(x), far * std::numbers::inv_sqrtpi / x);
}

Expr normal_cdf(const Expr& x) { return erfc(-x / sqrt2) / 2; }

Expr log_normal_cdf(const Expr& x) {
  return select(x < -1, log(scaled_erfc(-x / sqrt2) / 2) - (x * x / 2), log1p(-normal_cdf(-x)));
}

/// The power series up to 20 and the asymptotic one beyond, each as long as float64 needs there.
template <int kOrder, bool kScaled>
Expr bessel(const Expr& x) {
  const Expr size = abs(x);
  Expr near = 1;
  for (int k = 36; k > 0; --k) near = 1 + (near * (x * x / 4) / (k * (k + kOrder)));
  Expr far = 1;
  for (int k = 20; k > 0; --k)
    far = 1 + (far / size * ((((2 * k) - 1) * ((2 * k) - 1) - (4 * kOrder)) / (8.0 * k)));
  far = far / sqrt(2 * pi * size);
  if (kOrder == 1) {
    near = near * x / 2;
    far = select(x < 0, -far, far);
  }
  if (kScaled) return select(size <= 20, near * exp(-size), far);
  return select(size <= 20, near, far * exp(size / 2) * exp(size / 2));
}

Tensor euclid(const Tensor& input, const Tensor& other) {
  require_integer("input", input);
  require_integer("other", other);
  const auto next_divisor = [](Expr x, Expr y) { return select(y == 0, x, y); };
  const auto next_rest = [](Expr x, Expr y) { return select(y == 0, 0, x % y); };
  Tensor divisor = input;
  Tensor rest = other;
  do {  // NOLINT(cppcoreguidelines-avoid-do-while): the first step also broadcasts
    const Tensor dividend = std::exchange(divisor, map(DType::Int64, next_divisor, divisor, rest));
    rest = map(DType::Int64, next_rest, dividend, rest);
  } while (find_offender(rest, ne(rest, 0)));
  return divisor;
}

}  // namespace

Tensor deg2rad(const Tensor& input) {
  const Op op{"deg2rad"};
  return map(real_result(input), [](Expr x) { return x * (pi / 180); }, input);
}

Tensor rad2deg(const Tensor& input) {
  const Op op{"rad2deg"};
  return map(real_result(input), [](Expr x) { return x * (180 / pi); }, input);
}

Tensor isposinf(const Tensor& input) {
  const Op op{"isposinf"};
  return map(real_result(input), [](Expr x) { return x == HUGE_VAL; }, input);
}

Tensor isneginf(const Tensor& input) {
  const Op op{"isneginf"};
  return map(real_result(input), [](Expr x) { return x == -HUGE_VAL; }, input);
}

Tensor signbit(const Tensor& input) {
  const Op op{"signbit"};
  return map(real_result(input), [](Expr x) { return copysign(1, x) < 0; }, input);
}

Tensor isreal(const Tensor& input) {
  const Op op{"isreal"};
  if (is_complex(input.dtype())) return eq(imag(input), 0);
  return filled(input.shape(), true, DType::Bool, input.device());
}

Tensor sgn(const Tensor& input) {
  const Op op{"sgn"};
  return map([](Expr x) { return x.dtype() == DType::Bool ? x : sign(x); }, input);
}

Tensor hypot(const Tensor& input, const Tensor& other) {
  const Op op{"hypot"};
  return map(
      floating(common_real(input, other)), [](Expr x, Expr y) { return hypot(x, y); }, input,
      other);
}

Tensor copysign(const Tensor& input, const Operand& other) {
  const Op op{"copysign"};
  return map(
      floating(common_real(input, other)), [](Expr x, Expr y) { return copysign(x, y); }, input,
      other);
}

Tensor heaviside(const Tensor& input, const Tensor& values) {
  const Op op{"heaviside"};
  const auto formula = [](Expr x, Expr at_zero) {
    return select(truth(x), cast(x > 0, x.dtype()), at_zero);
  };
  return map(common_real(input, values, "values"), formula, input, values);
}

Tensor fmax(const Tensor& input, const Tensor& other) {
  const Op op{"fmax"};
  const auto formula = [](Expr x, Expr y) { return select((x >= y) | is_nan(y), x, y); };
  return map(common_real(input, other), formula, input, other);
}

Tensor fmin(const Tensor& input, const Tensor& other) {
  const Op op{"fmin"};
  const auto formula = [](Expr x, Expr y) { return select((x <= y) | is_nan(y), x, y); };
  return map(common_real(input, other), formula, input, other);
}

Tensor logaddexp2(const Tensor& input, const Tensor& other) {
  const Op op{"logaddexp2"};
  const auto formula = [](Expr x, Expr y) {
    const Expr high = select(x > y, x, y);
    const Expr low = select(x > y, y, x);
    return select((x == y) & ~is_finite(x), x, high + (log1p(exp((low - high) * ln2)) / ln2));
  };
  return map(floating(common_real(input, other)), formula, input, other);
}

Tensor float_power(const Operand& input, const Operand& exponent) {
  const Op op{"float_power"};
  const DType dtype = promote(common_dtype(input, exponent), DType::Float64);
  const auto widened = [&](const Operand& x) {
    return x.is_tensor() ? cast(x.tensor(), dtype) : x;
  };
  return pow(widened(input), widened(exponent));
}

Tensor gcd(const Tensor& input, const Tensor& other) {
  const Op op{"gcd"};
  return map(common_dtype(input, other), [](Expr x) { return abs(x); }, euclid(input, other));
}

Tensor lcm(const Tensor& input, const Tensor& other) {
  const Op op{"lcm"};
  const auto formula = [](Expr x, Expr y, Expr d) { return select(d == 0, 0, abs(x / d * y)); };
  return map(common_dtype(input, other), formula, input, other, euclid(input, other));
}

Tensor ldexp(const Tensor& input, const Tensor& other) {
  const Op op{"ldexp"};
  const auto formula = [](Expr x, Expr e) {
    return times_power_of_two(cast(x, DType::Float64), cast(e, DType::Float64));
  };
  return map(floating(common_real(input, other)), formula, input, other);
}

TensorList frexp(const Tensor& input) {
  const Op op{"frexp"};
  require_floating("input", input);
  const auto formula = [](Expr narrow) {
    const Expr size = abs(cast(narrow, DType::Float64));
    const Expr guess = floor(log2(size)) + 1;  // one too many just below a power of two
    const Expr exponent = select(times_power_of_two(size, -guess) < 0.5, guess - 1, guess);
    return select(is_finite(guess), exponent, 0);
  };
  const Tensor exponents = map(DType::Float64, formula, input.detach());
  return {ldexp(input, cast(0 - exponents, DType::Int32)), cast(exponents, DType::Int32)};
}

Tensor nextafter(const Tensor& input, const Tensor& other) {
  const Op op{"nextafter"};
  const DType dtype = common_real(input, other);
  require<TypeError>(is_floating(dtype), "input must have a floating-point dtype, got ", dtype);
  const Tensor from = cast(input.detach(), dtype);
  const Tensor towards = cast(other.detach(), dtype);
  const int64_t bytes = itemsize(dtype);
  const DType bits = bytes == 2 ? DType::Int16 : (bytes == 4 ? DType::Int32 : DType::Int64);
  // Floats of one sign are in the order of their bits.
  const auto step = [](Expr word, Expr sign_bit, Expr x, Expr y) {
    return select(x == 0, select(y > 0, 1, sign_bit + 1),
                  select((y > x) ^ (x > 0), word - 1, word + 1));
  };
  const Tensor moved =
      map(bits, step, view_dtype(from, bits), integer_range(bits).min, exact(from), exact(towards));
  const auto formula = [](Expr x, Expr y, Expr next) {
    return select(is_nan(x) | is_nan(y), x + y, select(x == y, y, next));
  };
  return record(map(dtype, formula, from, towards, view_dtype(moved, dtype)), {input}, {},
                pass_through);
}

Tensor logit(const Tensor& input, std::optional<double> eps) {
  const Op op{"logit"};
  const double low = eps.value_or(-1) < 0 ? -HUGE_VAL : eps.value_or(0);
  const auto formula = [](Expr x, Expr least) {
    const Expr p = select(x < least, least, select(x > 1 - least, 1 - least, x));
    return log(p / (1 - p));
  };
  return map(real_result(input), formula, input, low);
}

Tensor xlogy(const Operand& input, const Operand& other) {
  const Op op{"xlogy"};
  const auto formula = [](Expr x, Expr y) { return times_log(x, y, log(y)); };
  return map(floating(common_real(input, other)), formula, input, other);
}

Tensor xlog1py(const Operand& input, const Operand& other) {
  const Op op{"xlog1py"};
  const auto formula = [](Expr x, Expr y) { return times_log(x, y, log1p(y)); };
  return map(floating(common_real(input, other)), formula, input, other);
}

Tensor entr(const Tensor& input) {
  const Op op{"entr"};
  const auto formula = [](Expr x) { return select(x < 0, -HUGE_VAL, 0 - times_log(x, x, log(x))); };
  return map(real_result(input), formula, input);
}

#define SUREFOOT_SERIES(name, ...)         \
  Tensor name(const Tensor& input) {       \
    const Op op{#name};                    \
    return in_float64<__VA_ARGS__>(input); \
  }
SUREFOOT_SERIES(erfcx, scaled_erfc)
SUREFOOT_SERIES(ndtr, normal_cdf)
SUREFOOT_SERIES(log_ndtr, log_normal_cdf)
SUREFOOT_SERIES(i0, bessel<0, false>)
SUREFOOT_SERIES(i0e, bessel<0, true>)
SUREFOOT_SERIES(i1, bessel<1, false>)
SUREFOOT_SERIES(i1e, bessel<1, true>)
#undef SUREFOOT_SERIES

Tensor polygamma(int64_t n, const Tensor& input) {
  const Op op{"polygamma"};
  require<ValueError>(n >= 0 && n <= 170, "n must be in [0, 170], got ", n);
  if (n == 0) return digamma(input);
  const DType dtype = real_result(input);
  const double factor = (n % 2 == 1 ? 1 : -1) * std::tgamma(static_cast<double>(n + 1));
  return cast(zeta(n + 1, cast(input, DType::Float64)) * factor, dtype);
}

Tensor mvlgamma(const Tensor& input, int64_t p) {
  const Op op{"mvlgamma"};
  require<ValueError>(p >= 1 && p <= INT32_MAX, "p must be in [1, 2**31), got ", p);
  const DType dtype = real_result(input);
  const Tensor steps = arange(0, p, 1, {DType::Float64, input.device()}) / 2;
  const Tensor terms = lgamma(unsqueeze(cast(input, DType::Float64), -1) - steps);
  return cast(sum(terms, Ints{-1}) + (static_cast<double>(p * (p - 1)) / 4 * std::log(pi)), dtype);
}

}  // namespace surefoot
