#include "surefoot/ir/lower.h"

#include <numbers>

#include "surefoot/core/error.h"
#include "surefoot/ir/expr.h"

namespace surefoot::ir {
namespace {

/// A value in the lowered program. `im` of a real value is unused.
struct Pair {
  Expr re;
  Expr im;
};

Pair operator+(const Pair& a, const Pair& b) { return {a.re + b.re, a.im + b.im}; }
Pair operator-(const Pair& a, const Pair& b) { return {a.re - b.re, a.im - b.im}; }
Pair operator-(const Pair& z) { return {-z.re, -z.im}; }
Pair operator*(const Pair& a, const Pair& b) {
  return {(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}
Pair scaled(const Pair& z, const Expr& factor) { return {z.re * factor, z.im * factor}; }
Pair plus(const Expr& x, const Pair& z) { return {x + z.re, z.im}; }
Pair times_i(const Pair& z) { return {-z.im, z.re}; }
Pair over_i(const Pair& z) { return {z.im, -z.re}; }
Pair choose(const Expr& condition, const Pair& yes, const Pair& no) {
  return {select(condition, yes.re, no.re), select(condition, yes.im, no.im)};
}
Expr is_zero(const Pair& z) { return (z.re == 0) & (z.im == 0); }

/// Divides through by the larger part of `b`, whose square might overflow.
Pair operator/(const Pair& a, const Pair& b) {
  const Expr flat = abs(b.re) >= abs(b.im);
  const Expr ratio = select(flat, b.im / b.re, b.re / b.im);
  const Pair direction = choose(flat, {1, ratio}, {ratio, 1});
  const Expr scale = (b.re * direction.re) + (b.im * direction.im);
  const Pair turned = a * Pair{direction.re, -direction.im};
  return choose(is_zero(b), {a.re / abs(b.re), a.im / abs(b.im)},
                {turned.re / scale, turned.im / scale});
}

/// `x * y`, except that an exact zero in `y` survives an infinite `x`.
Expr times_or_zero(const Expr& x, const Expr& y) { return select(y == 0, y, x * y); }

Pair exp(const Pair& z) {
  const Expr radius = exp(z.re);
  return {radius * cos(z.im), times_or_zero(radius, sin(z.im))};
}

Pair expm1(const Pair& z) {
  const Expr half = sin(z.im * 0.5);
  return {(expm1(z.re) * cos(z.im)) - (2 * half * half), exp(z).im};
}

Pair log(const Pair& z) { return {log(hypot(z.re, z.im)), atan2(z.im, z.re)}; }

Pair log1p(const Pair& z) {
  const Pair plain = log(plus(1, z));
  const Expr near_zero = 0.5 * log1p((z.re * (z.re + 2)) + (z.im * z.im));
  return {select(hypot(z.re, z.im) < 0.5, near_zero, plain.re), plain.im};
}

Pair sqrt(const Pair& z) {
  const Expr larger = sqrt((0.5 * abs(z.re)) + (0.5 * hypot(z.re, z.im)));
  const Expr smaller = select(larger == 0, 0, abs(z.im) / (2 * larger));
  const Pair root = choose(z.re >= 0, {larger, smaller}, {smaller, larger});
  return {root.re, copysign(root.im, z.im)};
}

Pair sinh(const Pair& z) { return {sinh(z.re) * cos(z.im), times_or_zero(cosh(z.re), sin(z.im))}; }
Pair cosh(const Pair& z) { return {cosh(z.re) * cos(z.im), times_or_zero(sinh(z.re), sin(z.im))}; }

Pair tanh(const Pair& z) {
  const Expr real = tanh(z.re);
  const Expr imag = tan(z.im);
  return Pair{real, imag} / Pair{constant(real.program(), 1, real.dtype()), real * imag};
}

// The inverse functions are Kahan's, whose square roots put signed zeros on the right side of
// each branch cut.
Pair asin(const Pair& z) {
  const Pair below = sqrt(plus(1, -z));
  const Pair above = sqrt(plus(1, z));
  return {atan2(z.re, (below * above).re), asinh((below.re * above.im) - (below.im * above.re))};
}

Pair acos(const Pair& z) {
  return {2 * atan2(sqrt(plus(1, -z)).re, sqrt(plus(1, z)).re), -asin(z).im};
}

Pair acosh(const Pair& z) {
  const Pair angle = acos(z);
  return {abs(angle.im), copysign(angle.re, z.im)};
}

Pair atanh(const Pair& z) { return scaled(log1p(z) - log1p(-z), 0.5); }

Pair pow(const Pair& base, const Pair& exponent) {
  const Pair general = choose(is_zero(base) & (exponent.re > 0), {0, 0}, exp(exponent * log(base)));
  return choose(is_zero(exponent), {1, 0}, general);
}

Pair on_complex(Opcode opcode, const Pair& a, const Pair& b) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case Real: return {a.re, 0};
    case Imag: return {a.im, 0};
    case Abs: return {hypot(a.re, a.im), 0};
    case Equal: return {(a.re == b.re) & (a.im == b.im), 0};
    case NotEqual: return {(a.re != b.re) | (a.im != b.im), 0};
    case Neg: return -a;
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Pow: return pow(a, b);
    case Sqrt: return sqrt(a);
    case Exp: return exp(a);
    case Expm1: return expm1(a);
    case Log: return log(a);
    case Log1p: return log1p(a);
    case Log2: return scaled(log(a), std::numbers::log2e);
    case Log10: return scaled(log(a), std::numbers::log10e);
    case Sigmoid: return plus(0.5, scaled(tanh(scaled(a, 0.5)), 0.5));
    case Sinh: return sinh(a);
    case Cosh: return cosh(a);
    case Tanh: return tanh(a);
    case Sin: return over_i(sinh(times_i(a)));
    case Cos: return cosh(times_i(a));
    case Tan: return over_i(tanh(times_i(a)));
    case Asin: return asin(a);
    case Acos: return acos(a);
    case Atan: return over_i(atanh(times_i(a)));
    case Asinh: return over_i(asin(times_i(a)));
    case Acosh: return acosh(a);
    case Atanh: return atanh(a);
    // clang-format on
    default:
      fail<InternalError>("an opcode has no complex form");
  }
}

Pair cast(const Pair& x, DType from, DType to) {
  if (!is_complex(to)) return {to == DType::Bool ? ~is_zero(x) : cast(x.re, to), 0};
  const DType part = real_dtype(to);
  return {cast(x.re, part),
          is_complex(from) ? cast(x.im, part) : constant(x.re.program(), 0, part)};
}

Pair read(Program& lowered, const Input& input) {
  const auto part = [&](Part which) {
    const Expr value = ir::input(lowered, input.kind, real_dtype(input.dtype));
    lowered.inputs.back().operand = input.operand;
    lowered.inputs.back().part = which;
    return value;
  };
  return is_complex(input.dtype) ? Pair{part(Part::Real), part(Part::Imag)}
                                 : Pair{part(Part::Whole), 0};
}

}  // namespace

Program lower(const Program& program) {
  Program lowered;
  std::vector<Pair> values;
  values.reserve(program.code.size());
  const auto translate = [&](Instruction instruction) -> Pair {
    const auto arg = [&](int i) {
      return instruction.args[i] == kNone ? Pair{} : values[instruction.args[i]];
    };
    const Id first = instruction.args[0];
    const DType from = first == kNone ? instruction.dtype : program.code[first].dtype;
    if (instruction.opcode == Opcode::Input) {
      return read(lowered, program.inputs[instruction.immediate]);
    }
    if (instruction.opcode == Opcode::Detach) return arg(0);
    if (instruction.opcode == Opcode::Complex) return {arg(0).re, arg(1).re};
    if (is_complex(from) || is_complex(instruction.dtype)) {
      if (instruction.opcode == Opcode::Cast) return cast(arg(0), from, instruction.dtype);
      if (instruction.opcode == Opcode::Select) return choose(arg(0).re, arg(1), arg(2));
      return on_complex(instruction.opcode, arg(0), arg(1));
    }
    if (instruction.opcode == Opcode::Gather) {
      instruction.immediate = lowered.add_input(program.inputs[instruction.immediate]);
    }
    for (Id& id : instruction.args) id = id == kNone ? kNone : values[id].re.id();
    return {emit(lowered, instruction), 0};
  };
  for (const Instruction& instruction : program.code) values.push_back(translate(instruction));

  for (const Id result : program.results) {
    lowered.results.push_back(values[result].re.id());
    if (is_complex(program.code[result].dtype)) lowered.results.push_back(values[result].im.id());
  }
  return prune(lowered);
}

}  // namespace surefoot::ir
