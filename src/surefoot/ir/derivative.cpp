#include "surefoot/ir/derivative.h"

#include <algorithm>
#include <numbers>
#include <optional>

#include "surefoot/core/error.h"
#include "surefoot/ir/expr.h"
#include "surefoot/ir/function.h"

// Differentiates forwards, not backwards. A `select` then picks between finished derivatives, so
// an infinity in the branch not taken never meets a zero to make NaN.
namespace surefoot::ir {
namespace {

/// How much a value changes; nothing where it is known not to.
using Tangent = std::optional<Expr>;

/// For `y = opcode(x)`. Rules use `y` where they can, so that an op saves its result alone.
Tangent unary_tangent(Opcode opcode, const Expr& x, const Expr& y, const Expr& t) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case Cast: return cast(t, y.dtype());
    case Real: return real(t);
    case Imag: return imag(t);
    case Neg: return -t;
    case Abs: return real(conj(sign(x)) * t);
    case Relu: return select(y <= 0, 0, t);
    case Sqrt: return t / (2 * y);
    case Exp: return t * y;
    case Expm1: return t * (y + 1);
    case Log: return t / x;
    case Log1p: return t / (x + 1);
    case Log2: return t / (x * std::numbers::ln2);
    case Log10: return t / (x * std::numbers::ln10);
    case Tanh: return t * (1 - (y * y));
    case Sigmoid: return t * (y * (1 - y));
    case Erf: return t * (2 * std::numbers::inv_sqrtpi * exp(-(x * x)));
    case Erfc: return t * (-2 * std::numbers::inv_sqrtpi * exp(-(x * x)));
    case Sin: return t * cos(x);
    case Cos: return t * -sin(x);
    case Tan: return t * (1 + (y * y));
    case Asin: return t / sqrt(1 - (x * x));
    case Acos: return -t / sqrt(1 - (x * x));
    case Atan: return t / (1 + (x * x));
    case Sinh: return t * cosh(x);
    case Cosh: return t * sinh(x);
    case Asinh: return t / sqrt((x * x) + 1);
    case Acosh: return t / (sqrt(x + 1) * sqrt(x - 1));
    case Atanh: return t / (1 - (x * x));
    case Detach: case Floor: case Ceil: case Trunc: case Round: return std::nullopt;
    // clang-format on
    default:
      fail<InternalError>("an opcode has no derivative");
  }
}

/// Equal arguments share the change equally.
Expr winners_share(const Expr& loses, const Expr& ties, const Expr& t) {
  return select(loses, 0, select(ties, t * 0.5, t));
}

/// The part of the change in `y = opcode(a, b)` that comes from a change `t` in `a`.
Tangent left_tangent(Opcode opcode, const Expr& a, const Expr& b, const Expr& y, const Expr& t) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case Add: case Sub: case Mod: return t;
    case Mul: return t * b;
    case Div: return t / b;
    case Pow: return select(b == 0, 0, t * (b * pow(a, b - 1)));
    case Atan2: return select((a == 0) & (b == 0), 0, t * b / ((a * a) + (b * b)));
    case Hypot: return t * (a / y);
    case CopySign: return t * (sign(a) * copysign(1, b));
    case Max: return winners_share(a < b, a == b, t);
    case Min: return winners_share(a > b, a == b, t);
    case Complex: return complex(t, 0);
    // clang-format on
    default:
      fail<InternalError>("an opcode has no derivative");
  }
}

/// The part that comes from a change `t` in `b`.
Tangent right_tangent(Opcode opcode, const Expr& a, const Expr& b, const Expr& y, const Expr& t) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case Sub: return -t;
    case Div: return -t * (a / b / b);
    case Mod: return -t * trunc(a / b);
    case Pow: return select((a == 0) & (real(b) >= 0), 0, t * (y * log(a)));
    case Atan2: return left_tangent(opcode, b, a, y, -t);
    case CopySign: return std::nullopt;
    case Complex: return complex(0, t);
    // clang-format on
    default:
      return left_tangent(opcode, b, a, y, t);
  }
}

class Differentiator {
 public:
  Differentiator(const Program& source, int input) : source_(source), input_(input) {
    target_.inputs = source.inputs;
    target_.code = source.code;
    for (Id id = 0; id < static_cast<Id>(source.code.size()); ++id)
      values_.emplace_back(target_, id);

    const Id result = source.results[0];
    const Instruction& last = source.code[result];
    values_[result] = extra_input(last.dtype, Gradient::kResult);
    // A half-precision result stands in for the float that it was rounded from.
    if (last.opcode == Opcode::Cast && source.code[last.args[0]].opcode != Opcode::Input &&
        source.code[last.args[0]].dtype == math_dtype(last.dtype)) {
      values_[last.args[0]] = cast(values_[result], math_dtype(last.dtype));
    }
    gradient_ = extra_input(last.dtype, Gradient::kResultGradient);
  }

  Program run() {
    const DType dtype = source_.inputs[input_].dtype;
    target_.results = {cast(input_gradient(dtype), dtype).id()};
    return prune(target_);
  }

 private:
  Expr extra_input(DType dtype, int operand) {
    const Expr value = input(target_, InputKind::Tensor, dtype);
    target_.inputs.back().operand = operand;
    return value;
  }

  Expr input_gradient(DType dtype) {
    const auto has_complex = [](const Instruction& step) { return is_complex(step.dtype); };
    // Between real numbers the derivative is one factor, which is its own transpose.
    if (std::ranges::none_of(source_.code, has_complex)) return push(gradient_);
    const auto along = [&](const Scalar& direction) {
      return real(conj(gradient_) * push(constant(target_, direction, math_dtype(dtype))));
    };
    return is_complex(dtype) ? complex(along(1), along(Scalar::complex(0, 1))) : along(1);
  }

  /// The change in the result when the input changes by `seed`.
  Expr push(const Expr& seed) {
    std::vector<Tangent> tangents(source_.code.size());
    for (size_t id = 0; id < tangents.size(); ++id) {
      const Instruction& instruction = source_.code[id];
      if (instruction.opcode == Opcode::Input && instruction.immediate == input_) {
        tangents[id] = seed;
      } else if (is_inexact(instruction.dtype)) {
        tangents[id] = tangent(instruction, values_[id], tangents);
      }
    }
    const Tangent& result = tangents[source_.results[0]];
    return result ? *result : constant(target_, 0, gradient_.dtype());
  }

  Tangent tangent(const Instruction& instruction, const Expr& y,
                  const std::vector<Tangent>& tangents) const {
    const auto& args = instruction.args;
    const auto of = [&](int i) { return args[i] == kNone ? Tangent() : tangents[args[i]]; };
    const Tangent first = of(0);
    const Tangent second = of(1);
    const Tangent third = of(2);
    if (!first && !second && !third) return std::nullopt;
    const Expr& a = values_[args[0]];
    if (instruction.opcode == Opcode::Select) {
      return select(a, second.value_or(0), third.value_or(0));
    }
    if (args[1] == kNone && first) return unary_tangent(instruction.opcode, a, y, *first);
    const Expr& b = values_[args[1]];
    const Tangent left = first ? left_tangent(instruction.opcode, a, b, y, *first) : first;
    const Tangent right = second ? right_tangent(instruction.opcode, a, b, y, *second) : second;
    if (left && right) return *left + *right;
    return left ? left : right;
  }

  const Program& source_;
  int input_;
  Program target_;
  std::vector<Expr> values_;
  Expr gradient_;
};

}  // namespace

Program differentiate(const Program& program, int input) {
  return Differentiator(program, input).run();
}

}  // namespace surefoot::ir
