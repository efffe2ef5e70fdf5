#include "declare.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/special.h"
#include "surefoot/ops/unary.h"

namespace surefoot::python {
namespace {

using Unary = Tensor (*)(const Tensor&);
using RoundTo = Tensor (*)(const Tensor&, int64_t);
using Binary = Tensor (*)(const Operand&, const Operand&);

// The C++ ops take a number on either side. Python gets the choices that PyTorch has, since there
// a number in the wrong place is mostly a mistake, as in `maximum(x, dim)`.
template <Binary kOperation>
Tensor both_tensors(const Tensor& input, const Tensor& other) {
  return kOperation(input, other);
}
template <Binary kOperation>
Tensor first_tensor(const Tensor& input, const Operand& other) {
  return kOperation(input, other);
}
template <Binary kOperation>
Tensor either_tensor(const Operand& input, const Operand& other) {
  require<TypeError>(input.is_tensor() || other.is_tensor(),
                     "at least one operand must be a tensor, got two numbers");
  return kOperation(input, other);
}

template <auto kOperation>
Tensor value_first(const Tensor& input, const Scalar& value, const Tensor& a, const Tensor& b) {
  return kOperation(input, a, b, value);
}

/// `_stacklevel` places a warning of PyTorch's, which Surefoot does not give.
template <auto kSoftmax>
void declare_softmax(const char* name, const char* doc) {
  declare(text(name, "(input, dim=None, dtype=None)"), kOp, kSoftmax, doc);
  declare(
      text(name, "(input, dim=None, _stacklevel=3, dtype=None)"), kFunctional,
      [](const Tensor& input, std::optional<int64_t> dim, int64_t /*stacklevel*/,
         std::optional<DType> dtype) { return kSoftmax(input, dim, dtype); },
      doc);
}

void declare_unary() {
#define SUREFOOT_UNARY(name, formula, summary) \
  declare(#name "(input)", kPointwise, Unary{name}, summary " of each element.");
  SUREFOOT_FLOATING_UNARY_OPS(SUREFOOT_UNARY)
  SUREFOOT_PLAIN_UNARY_OPS(SUREFOOT_UNARY)
#undef SUREFOOT_UNARY
  declare("square(input)", kPointwise, square, "The square of each element.");
  declare("absolute(input)", kPointwise, Unary{abs}, "Another name for `abs`.");
#define SUREFOOT_INVERSE(name) \
  declare("arc" #name "(input)", kPointwise, Unary{a##name}, "Another name for `a" #name "`.")
  SUREFOOT_INVERSE(sin);
  SUREFOOT_INVERSE(cos);
  SUREFOOT_INVERSE(tan);
  SUREFOOT_INVERSE(sinh);
  SUREFOOT_INVERSE(cosh);
  SUREFOOT_INVERSE(tanh);
#undef SUREFOOT_INVERSE
  declare("round(input, *, decimals)", kPointwise, RoundTo{round},
          "With `decimals`, the nearest multiple of `10 ** -decimals`.");
  declare("nan_to_num(input, nan=0.0, posinf=None, neginf=None)", kPointwise, nan_to_num,
          "Replaces NaN and the infinities, those by default with the nearest finite numbers.");
  declare("neg|negative(input)", kPointwise, neg, "The negative of each element.");
  declare("sign(input)", kPointwise, sign, "-1, 0 or 1 for each element.");
  declare("conj(input)", kOp, conj,
          "The complex conjugate, as a copy; a real tensor is returned as it is.");
  declare(
      "resolve_conj(input)", kOp, [](const Tensor& input) { return input; },
      "The tensor itself, since `conj` is never lazy.");
  declare("angle(input)", kOp | kOut, angle, "The angle of each element in the complex plane.");
  declare("isnan(input)", kOp, Unary{isnan}, "Whether each element is NaN.");
  declare("isinf(input)", kOp, Unary{isinf}, "Whether each element is infinite.");
  declare("isfinite(input)", kOp, isfinite, "Whether each element is neither infinite nor NaN.");
}

void declare_binary() {
#define SUREFOOT_BINARY(names, operation, summary) \
  declare(names "(input, other)", kPointwise, operation, summary " of each pair of elements.")
  SUREFOOT_BINARY("mul|multiply", mul, "The product");
  SUREFOOT_BINARY("maximum", both_tensors<maximum>, "The larger, or NaN if either is,");
  SUREFOOT_BINARY("minimum", both_tensors<minimum>, "The smaller, or NaN if either is,");
  SUREFOOT_BINARY("bitwise_and", either_tensor<bitwise_and>, "The bitwise and");
  SUREFOOT_BINARY("bitwise_or", either_tensor<bitwise_or>, "The bitwise or");
  SUREFOOT_BINARY("bitwise_xor", either_tensor<bitwise_xor>, "The bitwise exclusive or");
  SUREFOOT_BINARY("bitwise_left_shift", either_tensor<bitwise_left_shift>, "The left shift");
  SUREFOOT_BINARY("bitwise_right_shift", either_tensor<bitwise_right_shift>,
                  "The arithmetic right shift");
  SUREFOOT_BINARY("logical_and", both_tensors<logical_and>, "The logical and");
  SUREFOOT_BINARY("logical_or", both_tensors<logical_or>, "The logical or");
  SUREFOOT_BINARY("logical_xor", both_tensors<logical_xor>, "The logical exclusive or");
#undef SUREFOOT_BINARY
#define SUREFOOT_COMPARISON(names, operation, compare)                 \
  declare(names "(input, other)", kPointwise, first_tensor<operation>, \
          "Whether `input " compare " other` for each pair of elements.")
  SUREFOOT_COMPARISON("eq", eq, "==");
  SUREFOOT_COMPARISON("ne|not_equal", ne, "!=");
  SUREFOOT_COMPARISON("lt|less", lt, "<");
  SUREFOOT_COMPARISON("le|less_equal", le, "<=");
  SUREFOOT_COMPARISON("gt|greater", gt, ">");
  SUREFOOT_COMPARISON("ge|greater_equal", ge, ">=");
#undef SUREFOOT_COMPARISON
  declare("add(input, other, *, alpha=1)", kPointwise, add, "`input + alpha * other`.");
  declare("sub|subtract(input, other, *, alpha=1)", kPointwise, sub, "`input - alpha * other`.");
  declare("div|divide(input, other, *, rounding_mode=None)", kPointwise, div,
          "`input / other`, rounded if `rounding_mode` is 'trunc' or 'floor'.");
  declare(
      "true_divide(input, other)", kPointwise,
      [](const Operand& input, const Operand& other) { return div(input, other); },
      "`input / other`.");
  declare("floor_divide(input, other)", kPointwise, floor_divide, "`input // other`.");
  declare("remainder(input, other)", kPointwise, either_tensor<remainder>,
          "The remainder with the sign of `other`, as Python's `%`.");
  declare("fmod(input, other)", kPointwise, first_tensor<fmod>,
          "The remainder with the sign of `input`.");
  declare("pow(input, exponent)", kPointwise, either_tensor<pow>, "`input ** exponent`.");
  declare("atan2|arctan2(input, other)", kPointwise, both_tensors<atan2>,
          "The angle of the point (other, input).");
  declare("logaddexp(input, other)", kOp | kOut, logaddexp,
          "`log(exp(input) + exp(other))`, without overflow.");
  declare("polar(abs, angle)", kFunction | kOut, polar,
          "Complex numbers from their absolute values and angles.");
  declare("complex(real, imag)", kFunction | kOut, complex, "Complex numbers from their parts.");

  declare("where(condition, input, other)", kFunction | kOut, where,
          "`input` where `condition` is true, else `other`.");
  declare(
      "where(input, condition, other)", kMethod,
      [](const Tensor& input, const Tensor& condition, const Operand& other) {
        return where(condition, input, other);
      },
      "This tensor where `condition` is true, else `other`.");
  declare("masked_fill(input, mask, value)", kOp | kInPlace, masked_fill,
          "`value` where `mask` is true, else `input`.");
  declare("clamp|clip(input, min=None, max=None)", kPointwise, clamp,
          "Each element limited to [min, max].");
  declare(
      "clamp_min(input, min)", kPointwise,
      [](const Tensor& input, const Operand& min) { return clamp(input, min, {}); },
      "Each element raised to at least `min`.");
  declare(
      "clamp_max(input, max)", kPointwise,
      [](const Tensor& input, const Operand& max) { return clamp(input, {}, max); },
      "Each element lowered to at most `max`.");
  declare("lerp(input, end, weight)", kPointwise, lerp, "`input + weight * (end - input)`.");
  declare("addcmul(input, tensor1, tensor2, *, value=1)", kPointwise, addcmul,
          "`input + value * tensor1 * tensor2`.");
  declare("addcdiv(input, tensor1, tensor2, *, value=1)", kPointwise, addcdiv,
          "`input + value * tensor1 / tensor2`.");
  // The order of arguments in older code, which PyTorch still runs.
  declare("add(input, alpha, other)", kOp | kInPlace,
          [](const Tensor& input, const Scalar& alpha, const Tensor& other) {
            return add(input, other, alpha);
          });
  declare("sub(input, alpha, other)", kOp | kInPlace,
          [](const Tensor& input, const Scalar& alpha, const Tensor& other) {
            return sub(input, other, alpha);
          });
  declare("addcmul(input, value, tensor1, tensor2)", kOp | kInPlace, value_first<addcmul>);
  declare("addcdiv(input, value, tensor1, tensor2)", kOp | kInPlace, value_first<addcdiv>);
  declare("isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", kOp, isclose,
          "Whether `|input - other| <= atol + rtol * |other|` for each pair of elements.");
}

void declare_special() {
  constexpr int kSpecialOp = kSpecial | kOut;
  constexpr const char* kDigamma = "The derivative of `lgamma`.";
  declare("lgamma(input)", kPointwise, Unary{lgamma},
          "The logarithm of the absolute value of the gamma function.");
  declare("digamma(input)", kPointwise, digamma, kDigamma);
  declare("digamma|psi(input)", kSpecialOp, digamma, kDigamma);
  declare("ndtri(input)", kSpecialOp, ndtri,
          "The inverse of the standard normal distribution function.");
  declare("zeta(input, other)", kSpecialOp, either_tensor<zeta>,
          "The Hurwitz zeta function: the sum of `(other + k) ** -input` over all k from 0.");
#define SUREFOOT_ALIAS(alias, name) \
  declare(#alias "(input)", kSpecialOp, Unary{name}, "The same as `surefoot." #name "`.")
  SUREFOOT_ALIAS(erf, erf);
  SUREFOOT_ALIAS(erfc, erfc);
  SUREFOOT_ALIAS(erfinv, erfinv);
  SUREFOOT_ALIAS(exp2, exp2);
  SUREFOOT_ALIAS(expit, sigmoid);
  SUREFOOT_ALIAS(expm1, expm1);
  SUREFOOT_ALIAS(gammaln, lgamma);
  SUREFOOT_ALIAS(log1p, log1p);
  SUREFOOT_ALIAS(sinc, sinc);
#undef SUREFOOT_ALIAS
  declare("round(input, *, decimals=0)", kSpecialOp, RoundTo{round},
          "The same as `surefoot.round`.");
  declare(
      "softmax(input, dim, dtype=None)", kSpecial,
      [](const Tensor& input, int64_t dim, std::optional<DType> dtype) {
        return softmax(input, dim, dtype);
      },
      "The same as `surefoot.softmax`.");
  declare(
      "log_softmax(input, dim, *, dtype=None)", kSpecial,
      [](const Tensor& input, int64_t dim, std::optional<DType> dtype) {
        return log_softmax(input, dim, dtype);
      },
      "The same as `surefoot.log_softmax`.");
}

void declare_activations() {
  constexpr int kActivation = kFunctional | kInPlaceFlag;
  declare("relu(input)", kOp | kInPlace | kActivation, relu, "`max(x, 0)`.");
  declare("relu6(input)", kActivation, relu6, "`min(max(x, 0), 6)`.");
  declare("hardtanh(input, min_val=-1.0, max_val=1.0)", kActivation | kInPlace, hardtanh,
          "Each element limited to [min_val, max_val].");
  declare("leaky_relu(input, negative_slope=0.01)", kActivation | kInPlace, leaky_relu,
          "`x` if it is positive, else `negative_slope * x`.");
  declare("elu(input, alpha=1.0)", kActivation | kInPlace, elu,
          "`x` if it is positive, else `alpha * (exp(x) - 1)`.");
  declare("celu(input, alpha=1.0)", kFunction | kActivation | kInPlace, celu,
          "`x` if it is positive, else `alpha * (exp(x / alpha) - 1)`.");
  declare("selu(input)", kFunction | kActivation | kInPlace, selu,
          "`elu` with the scales that keep mean 0 and variance 1.");
  declare("gelu(input, approximate='none')", kFunctional, gelu,
          "`x` times the normal distribution function of `x`, or its 'tanh' approximation.");
  declare("silu(input)", kActivation, silu, "`x * sigmoid(x)`.");
  declare("mish(input)", kActivation, mish, "`x * tanh(softplus(x))`.");
  declare("softplus(input, beta=1.0, threshold=20.0)", kFunctional, softplus,
          "`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x > threshold`.");
  declare("logsigmoid(input)", kFunctional, logsigmoid, "`log(sigmoid(x))`.");
  declare("hardsigmoid(input)", kActivation, hardsigmoid, "`relu6(x + 3) / 6`.");
  declare("hardswish(input)", kActivation, hardswish, "`x * hardsigmoid(x)`.");
  declare("sigmoid(input)", kFunctional, sigmoid, "`1 / (1 + exp(-x))`.");
  declare("tanh(input)", kFunctional, Unary{tanh}, "The hyperbolic tangent.");
  declare_softmax<softmax>("softmax", "The exponentials, scaled to sum to 1 along `dim`.");
  declare_softmax<log_softmax>("log_softmax", "The logarithm of `softmax`, without overflow.");
}

const Declarations declarations([] {
  declare_unary();
  declare_binary();
  declare_special();
  declare_activations();
});

}  // namespace
}  // namespace surefoot::python
