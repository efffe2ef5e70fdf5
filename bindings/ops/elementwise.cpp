#include "surefoot/ops/elementwise.h"

#include "declare.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/layers.h"
#include "surefoot/ops/sampling.h"
#include "surefoot/ops/unary.h"

namespace surefoot::python {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);

template <Tensor (*kOperation)(const Operand&, const Operand&)>
Tensor either_tensor(const Operand& input, const Operand& other) {
  require<TypeError>(input.is_tensor() || other.is_tensor(),
                     "at least one operand must be a tensor, got two numbers");
  return kOperation(input, other);
}

void declare_arithmetic() {
  constexpr int kPlain = kOp | kOut;
  declare("deg2rad(input)", kPointwise, deg2rad, "Each angle in radians, from degrees.");
  declare("rad2deg(input)", kPointwise, rad2deg, "Each angle in degrees, from radians.");
  declare("fix(input)", kPointwise, Unary{trunc}, "Another name for `trunc`.");
  declare("sgn(input)", kPointwise, sgn, "`sign`, or for a complex number its direction.");
  declare("conj_physical(input)", kPointwise, Unary{conj}, "Another name for `conj`.");
  declare(
      "positive|resolve_neg(input)", kOp, [](const Tensor& input) { return input; },
      "The tensor itself.");
  declare("isposinf(input)", kPlain, isposinf, "Whether each element is positive infinity.");
  declare("isneginf(input)", kPlain, isneginf, "Whether each element is negative infinity.");
  declare("isreal(input)", kOp, isreal, "Whether each element has no imaginary part.");
  declare("signbit(input)", kPlain, Unary{signbit}, "Whether each element is negative or -0.");
  declare(
      "rsub(input, other, *, alpha=1)", kFunction,
      [](const Tensor& input, const Operand& other, const Scalar& alpha) {
        return sub(other, input, alpha);
      },
      "`other - alpha * input`.");
  declare("hypot(input, other)", kPointwise, Binary{hypot},
          "`sqrt(input ** 2 + other ** 2)`, without overflow.");
  declare("copysign(input, other)", kPointwise,
          static_cast<Tensor (*)(const Tensor&, const Operand&)>(copysign),
          "The size of `input` with the sign of `other`.");
  declare("heaviside(input, values)", kPointwise, heaviside,
          "0 below zero, `values` at zero, and 1 above.");
  declare("fmax(input, other)", kPlain, Binary{fmax}, "`maximum` that prefers a number to NaN.");
  declare("fmin(input, other)", kPlain, Binary{fmin}, "`minimum` that prefers a number to NaN.");
  declare("logaddexp2(input, other)", kPlain, logaddexp2,
          "`log2(2 ** input + 2 ** other)`, without overflow.");
  declare("float_power(input, exponent)", kPlain, either_tensor<float_power>,
          "`pow` in float64 or complex128.");
  declare("gcd(input, other)", kPointwise, gcd,
          "The greatest common divisor of each pair of integers.");
  declare("lcm(input, other)", kPointwise, lcm,
          "The least common multiple of each pair of integers.");
  declare("ldexp(input, other)", kPointwise, Binary{ldexp}, "`input * 2 ** other`.");
  declare("frexp(input) -> (mantissa, exponent)", kPlain,
          static_cast<TensorList (*)(const Tensor&)>(frexp),
          "Each element as `mantissa * 2 ** exponent`, with a mantissa of size in [0.5, 1).");
  declare("nextafter(input, other)", kPointwise, Binary{nextafter},
          "The next float from `input` towards `other`.");
}

void declare_special() {
  constexpr int kSpecialOp = kSpecial | kOut;
  const auto declare_both = [](const char* declaration, auto function, const char* doc) {
    declare(declaration, kPointwise, function, doc);
    declare(declaration, kSpecialOp, function, doc);
  };
  declare_both("logit(input, eps=None)", logit,
               "`log(x / (1 - x))` of the input, clamped to [eps, 1 - eps] if `eps` is given.");
  declare_both("xlogy(input, other)", either_tensor<xlogy>,
               "`input * log(other)`, which is 0 where `input` is.");
  declare_both("i0(input)", i0, "The modified Bessel function of the first kind and order 0.");
  declare("xlog1py(input, other)", kSpecialOp, either_tensor<xlog1py>,
          "`input * log1p(other)`, which is 0 where `input` is.");
  declare("entr(input)", kSpecialOp, entr, "`-x * log(x)`; 0 at 0, and -inf below.");
  declare("erfcx(input)", kSpecialOp, erfcx, "`exp(x ** 2) * erfc(x)`, without overflow.");
  declare("ndtr(input)", kSpecialOp, ndtr, "The standard normal distribution function.");
  declare("log_ndtr(input)", kSpecialOp, log_ndtr, "`log(ndtr(x))`, accurate in both tails.");
  declare("i1(input)", kSpecialOp, i1,
          "The modified Bessel function of the first kind and order 1.");
  declare("i0e(input)", kSpecialOp, i0e, "`i0(x) / exp(abs(x))`.");
  declare("i1e(input)", kSpecialOp, i1e, "`i1(x) / exp(abs(x))`.");
  constexpr const char* kPolygamma = "The `n`-th derivative of `digamma`.";
  declare("polygamma(n, input)", kFunction | kSpecialOp, polygamma, kPolygamma);
  declare(
      "polygamma(input, n)", kMethod | kInPlace,
      [](const Tensor& input, int64_t n) { return polygamma(n, input); }, kPolygamma);
  constexpr const char* kMultivariate = "The logarithm of the gamma function in `p` dimensions.";
  declare("mvlgamma(input, p)", kPointwise, mvlgamma, kMultivariate);
  declare("multigammaln(input, p)", kSpecialOp, mvlgamma, kMultivariate);
}

template <int kRank>
void declare_lp_pool() {
  declare(
      text("lp_pool", kRank, "d(input, norm_type, kernel_size, stride=None, ceil_mode=False)"),
      kFunctional,
      [](const Tensor& input, double norm_type, const Ints& kernel, const Dims& stride,
         bool ceil_mode) {
        return lp_pool(kRank, input, norm_type, kernel, stride.value_or(Ints()), ceil_mode);
      },
      "The `norm_type`-th root of the sum of the powers in each window.");
}

void declare_layers() {
  constexpr int kBoth = kFunction | kFunctional;
  declare("bilinear(input1, input2, weight, bias=None)", kBoth, bilinear,
          "`input1 @ weight[o] @ input2 + bias[o]` for each output `o`.");
  declare("local_response_norm(input, size, alpha=0.0001, beta=0.75, k=1.0)", kFunctional,
          local_response_norm,
          "The input over `(k + alpha * m) ** beta`, where `m` is the mean square of `size` "
          "channels around it.");
  declare("channel_shuffle(input, groups)", kBoth, channel_shuffle,
          "The channels, taken from each of `groups` groups in turn.");
  declare("tanhshrink(input)", kFunctional, tanhshrink, "`x - tanh(x)`.");
  declare(
      "softmin(input, dim=None, _stacklevel=3, dtype=None)", kFunctional,
      [](const Tensor& input, std::optional<int64_t> dim, int64_t /*stacklevel*/,
         OptionalDType dtype) { return softmax(neg(input), dim, dtype); },
      "`softmax` of the negated input.");
  declare(
      "rrelu(input, lower=0.125, upper=0.3333333333333333, training=False)",
      kBoth | kInPlace | kInPlaceFlag, rrelu,
      "`leaky_relu` whose slopes are drawn from [lower, upper) in training, and else its middle.");
  declare("alpha_dropout(input, p=0.5, training=False)", kFunctional | kInPlaceFlag, alpha_dropout,
          "The dropout for `selu`, which keeps a mean of 0 and a variance of 1.");
  declare("feature_alpha_dropout(input, p=0.5, training=False)", kFunctional | kInPlaceFlag,
          feature_alpha_dropout, "`alpha_dropout` of whole channels.");
  declare_lp_pool<1>();
  declare_lp_pool<2>();
  declare_lp_pool<3>();
}

const Declarations declarations([] {
  declare_layers();
  declare_arithmetic();
  declare_special();
  constexpr int kFills = kMethod | kOnlyInPlace;
  declare("poisson(input, generator=None)", kFunction, poisson,
          "A count drawn from the Poisson distribution of each rate.");
  declare("cauchy(input, median=0, sigma=1, *, generator=None)", kFills, cauchy,
          "Fills the tensor from the Cauchy distribution.");
  declare("log_normal(input, mean=1, std=2, *, generator=None)", kFills, log_normal,
          "Fills the tensor with the exponentials of normally distributed numbers.");
  declare("geometric(input, p, *, generator=None)", kFills, geometric,
          "Fills the tensor with the number of trials that it takes to succeed with chance `p`.");
});

}  // namespace
}  // namespace surefoot::python
