#include "surefoot/ops/special.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "surefoot/ops/checks.h"
#include "surefoot/tensor/map.h"

namespace surefoot {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kRootTwoPi = sqrt2 / std::numbers::inv_sqrtpi;

/// B(2), B(4), ...
constexpr std::array kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
/// From here on the asymptotic series reach float64's precision. A recurrence leads there.
constexpr int kLarge = 10;

/// The sum over k from 1 of `B(2k) / divisor(2k) / z ** (2k - 2)`.
Expr bernoulli_series(const Expr& z, int (*divisor)(int)) {
  const Expr step = (1 / z) * (1 / z);
  int k = kBernoulli.size();
  Expr sum = kBernoulli.back() / divisor(2 * k);
  while (--k > 0) sum = (sum * step) + (kBernoulli[k - 1] / divisor(2 * k));
  return sum;
}

/// `pi * x`, less the multiple of pi that would cost `sin` and `tan` their accuracy.
Expr reduced_angle(const Expr& x) { return pi * (x - round(x)); }

Expr log_gamma(const Expr& x) {
  const Expr positive = select(x < 0, 1 - x, x);
  Expr skipped = positive;
  for (int k = 1; k < kLarge; ++k) skipped = skipped * (positive + k);
  const Expr z = select(positive < kLarge, positive + kLarge, positive);
  const Expr stirling = ((z - 0.5) * (log(z) - 1)) + (std::log(kRootTwoPi) - 0.5) +
                        (bernoulli_series(z, [](int n) { return n * (n - 1); }) / z);
  const Expr value = select(positive < kLarge, stirling - log(skipped), stirling);
  const Expr reflected = std::log(pi) - log(abs(sin(reduced_angle(x)))) - value;
  // The roots are made exact in a way that keeps the slope.
  const Expr direct = select((x == 1) | (x == 2), value - detach(value), value);
  return select(x == -kInfinity, -x, select(x < 0, reflected, direct));
}

Expr log_gamma_slope(const Expr& x) {
  const Expr positive = select(x < 0, 1 - x, x);
  Expr skipped = 1 / positive;
  for (int k = 1; k < kLarge; ++k) skipped = skipped + (1 / (positive + k));
  const Expr z = positive + kLarge;
  const Expr value =
      log(z) - (0.5 / z) - (bernoulli_series(z, [](int n) { return n; }) / z / z) - skipped;
  return select(x < 0, select(x == round(x), kNaN, value - (pi / tan(reduced_angle(x)))), value);
}

/// Hastings's estimate in the lower half, then Halley's method, whose steps carry the derivatives.
Expr normal_quantile(const Expr& p) {
  const Expr tail = select(p > 0.5, 1 - p, p);
  const Expr s = sqrt(-2 * log(detach(tail)));
  const Expr rough = ((2.515517 + (s * (0.802853 + (s * 0.010328)))) /
                      (1 + (s * (1.432788 + (s * (0.189269 + (s * 0.001308))))))) -
                     s;
  Expr y = select(tail > 0.49, (detach(tail) - 0.5) * kRootTwoPi, rough);
  for (int step = 0; step < 2; ++step) {
    const Expr miss =
        select(tail > 0.25, (0.5 * erf(y / sqrt2)) - (tail - 0.5), (0.5 * erfc(-y / sqrt2)) - tail);
    const Expr newton = miss * kRootTwoPi / exp(-0.5 * y * y);
    y = y - (newton / (1 + (0.5 * y * newton)));
  }
  y = select(tail == 0, (tail - 0.5) * kInfinity, y);
  return select(p > 0.5, -y, y);
}

/// The Euler-Maclaurin formula, for `s > 1` and `q > 0`.
Expr zeta_series(const Expr& s, const Expr& q) {
  Expr sum = pow(q, -s);
  for (int k = 1; k < kLarge; ++k) sum = sum + pow(q + k, -s);
  const Expr w = q + kLarge;
  const Expr power = pow(w, -s);
  Expr factor = s / (2 * w);
  Expr corrections = 0.5;
  for (int n = 2; const double number : kBernoulli) {
    corrections = corrections + (number * factor);
    factor = factor * ((s + (n - 1)) / w) * ((s + n) / w) / ((n + 1) * (n + 2));
    n += 2;
  }
  return sum + (pow(w, 1 - s) / (s - 1)) + select(power == 0, 0, power * corrections);
}

Expr hurwitz_zeta(const Expr& s, const Expr& q) {
  // The terms with a negative base, however many, are the difference of two series.
  const Expr fraction = q - floor(q);
  const Expr below = zeta_series(s, 1 - fraction) - zeta_series(s, 1 - q);
  const Expr above = zeta_series(s, select(q > 0, q, fraction));
  const Expr both = select(s == round(s), above + select(s % 2 == 0, below, -below), kNaN);
  const Expr value = select(q > 0, above, select(q == round(q), kInfinity, both));
  return select(s > 1, value, select(s == 1, kInfinity, kNaN));
}

template <Expr (*kFunction)(const Expr&)>
Tensor in_float64(const Tensor& input) {
  require_real("input", input.dtype());
  return map(
      floating(input.dtype()), [](Expr x) { return kFunction(cast(x, DType::Float64)); }, input);
}

}  // namespace

Tensor lgamma(const Tensor& input) {
  const Op op{"lgamma"};
  return in_float64<log_gamma>(input);
}

Tensor digamma(const Tensor& input) {
  const Op op{"digamma"};
  return in_float64<log_gamma_slope>(input);
}

Tensor ndtri(const Tensor& input) {
  const Op op{"ndtri"};
  return in_float64<normal_quantile>(input);
}

Tensor zeta(const Operand& input, const Operand& other) {
  const Op op{"zeta"};
  require_real("input", input.dtype());
  require_real("other", other.dtype());
  const auto formula = [](Expr s, Expr q) {
    return hurwitz_zeta(cast(s, DType::Float64), cast(q, DType::Float64));
  };
  return map(floating(common_dtype(input, other)), formula, input, other);
}

}  // namespace surefoot
