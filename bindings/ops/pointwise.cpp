#include "declare.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/unary.h"

namespace surefoot::python {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);

void declare_unary() {
#define SUREFOOT_UNARY(name, formula, summary) \
  declare(#name "(input)", kPointwise, Unary{name}, summary " of each element.");
  SUREFOOT_FLOATING_UNARY_OPS(SUREFOOT_UNARY)
  SUREFOOT_PLAIN_UNARY_OPS(SUREFOOT_UNARY)
#undef SUREFOOT_UNARY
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
#define SUREFOOT_BINARY(name, formula, summary) \
  declare(#name "(input, other)", kPointwise, Binary{name}, summary " of each pair of elements.");
  SUREFOOT_BINARY_OPS(SUREFOOT_BINARY)
#undef SUREFOOT_BINARY
#define SUREFOOT_COMPARISON(name, compare)          \
  declare(#name "(input, other)", kPointwise, name, \
          "Whether `input " #compare " other` for each pair of elements.");
  SUREFOOT_COMPARISON_OPS(SUREFOOT_COMPARISON)
#undef SUREFOOT_COMPARISON
  declare("add(input, other, *, alpha=1)", kPointwise, add, "`input + alpha * other`.");
  declare("sub|subtract(input, other, *, alpha=1)", kPointwise, sub, "`input - alpha * other`.");
  declare("div|divide(input, other, *, rounding_mode=None)", kPointwise, div,
          "`input / other`, rounded if `rounding_mode` is 'trunc' or 'floor'.");
  declare("floor_divide(input, other)", kPointwise, floor_divide, "`input // other`.");
  declare("remainder(input, other)", kPointwise, Binary{remainder},
          "The remainder with the sign of `other`, as Python's `%`.");
  declare("fmod(input, other)", kPointwise, Binary{fmod},
          "The remainder with the sign of `input`.");
  declare("pow(input, exponent)", kPointwise, Binary{pow}, "`input ** exponent`.");
  declare("atan2(input, other)", kPointwise, Binary{atan2},
          "The angle of the point (other, input).");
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
  declare("isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", kOp, isclose,
          "Whether `|input - other| <= atol + rtol * |other|` for each pair of elements.");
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
  declare("softmax(input, dim=None, dtype=None)", kOp | kFunctional, softmax,
          "The exponentials, scaled to sum to 1 along `dim`.");
  declare("log_softmax(input, dim=None, dtype=None)", kOp | kFunctional, log_softmax,
          "The logarithm of `softmax`, without overflow.");
}

const Declarations declarations([] {
  declare_unary();
  declare_binary();
  declare_activations();
});

}  // namespace
}  // namespace surefoot::python
