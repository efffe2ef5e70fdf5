#include "surefoot/ir/expr.h"

#include <algorithm>
#include <bit>

#include "surefoot/core/error.h"

namespace surefoot::ir {
namespace {

/// The categories that an opcode is defined for. Bool below `lowest` is computed as an integer.
struct Domain {
  Category lowest;
  Category highest;
};

Domain domain_of(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case Detach:
    case Equal:
    case NotEqual:
      return {Category::Bool, Category::Complex};
    case Max:
    case Min:
    case Less:
    case LessEqual:
      return {Category::Bool, Category::Floating};
    case Not:
    case And:
    case Or:
    case Xor:
      return {Category::Bool, Category::Integer};
    case ShiftLeft:
    case ShiftRight:
      return {Category::Integer, Category::Integer};
    case Neg:
    case Abs:
    case Add:
    case Sub:
    case Mul:
    case Div:
    case Pow:
      return {Category::Integer, Category::Complex};
    case Relu:
    case Mod:
      return {Category::Integer, Category::Floating};
    case Atan2:
    case Hypot:
    case CopySign:
    case Erf:
    case Erfc:
    case Floor:
    case Ceil:
    case Trunc:
    case Round:
      return {Category::Floating, Category::Floating};
    default:
      return {Category::Floating, Category::Complex};
  }
}

DType argument_dtype(Opcode opcode, DType given) {
  const Domain domain = domain_of(opcode);
  const DType dtype =
      given == DType::Bool && domain.lowest == Category::Integer ? DType::Int64 : math_dtype(given);
  require<TypeError>(category(dtype) <= domain.highest, "inputs must have ",
                     domain.highest == Category::Integer ? "an integer or bool" : "a real",
                     " dtype, got ", given);
  require<TypeError>(category(dtype) >= domain.lowest,
                     "inputs must have a floating-point dtype, got ", given);
  return dtype;
}

DType result_dtype(Opcode opcode, DType argument) {
  if (opcode >= Opcode::Equal && opcode <= Opcode::LessEqual) return DType::Bool;
  return opcode == Opcode::Abs ? real_dtype(argument) : argument;
}

DType common_dtype(const Expr& a, const Expr& b) {
  if (a.is_literal() == b.is_literal()) return promote(a.dtype(), b.dtype());
  const DType literal = (a.is_literal() ? a : b).dtype();
  const DType other = (a.is_literal() ? b : a).dtype();
  return category(literal) > category(other) ? literal : other;
}

Program& program_of(const Expr& a, const Expr& b) {
  invariant(!a.is_literal() || !b.is_literal(), "an operation has an argument that is no literal");
  return (a.is_literal() ? b : a).program();
}

Id as(Program& program, const Expr& x, DType dtype) {
  return (x.is_literal() ? constant(program, x.literal(), dtype) : cast(x, dtype)).id();
}

Expr unary(Opcode opcode, DType dtype, const Expr& x) {
  return emit(x.program(), {opcode, dtype, {x.id(), kNone, kNone}});
}

}  // namespace

Expr emit(Program& program, const Instruction& instruction) {
  const auto same = std::ranges::find(program.code, instruction);
  if (same == program.code.end()) return {program, program.append(instruction)};
  return {program, static_cast<Id>(same - program.code.begin())};
}

Expr input(Program& program, InputKind kind, DType dtype) {
  const int number = program.add_input({kind, dtype, program.inputs.size()});
  return {program, program.append({.opcode = Opcode::Input, .dtype = dtype, .immediate = number})};
}

Expr constant(Program& program, const Scalar& value, DType dtype) {
  if (is_complex(dtype)) {
    return complex(constant(program, value.real(), real_dtype(dtype)),
                   constant(program, value.imag(), real_dtype(dtype)));
  }
  const int64_t bits = is_floating(dtype) ? std::bit_cast<int64_t>(value.real()) : value.integer();
  return cast(
      emit(program, {.opcode = Opcode::Constant, .dtype = math_dtype(dtype), .immediate = bits}),
      dtype);
}

Expr apply(Opcode opcode, const Expr& x) {
  invariant(!x.is_literal(), "an operation has an argument that is no literal");
  const DType dtype = argument_dtype(opcode, x.dtype());
  return unary(opcode, result_dtype(opcode, dtype), cast(x, dtype));
}

Expr apply(Opcode opcode, const Expr& a, const Expr& b) {
  Program& program = program_of(a, b);
  const DType dtype = argument_dtype(opcode, common_dtype(a, b));
  return emit(
      program,
      {opcode, result_dtype(opcode, dtype), {as(program, a, dtype), as(program, b, dtype), kNone}});
}

/// Goes by way of the math dtypes, which leaves a back end three kinds of cast: widening,
/// narrowing, and between math dtypes.
Expr cast(const Expr& x, DType dtype) {
  invariant(!x.is_literal(), "a literal is given a dtype by `constant`");
  Expr value = x;
  if (x.dtype() == dtype) return value;
  for (const DType step : {math_dtype(x.dtype()), math_dtype(dtype), dtype}) {
    if (value.dtype() != step) value = unary(Opcode::Cast, step, value);
  }
  return value;
}

Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  Program& program = condition.program();
  const DType dtype = common_dtype(yes, no);
  return emit(program, {Opcode::Select,
                        dtype,
                        {truth(condition).id(), as(program, yes, dtype), as(program, no, dtype)}});
}

Expr random(const Expr& key, const Expr& counter, DType dtype) {
  return emit(key.program(), {Opcode::Random, dtype, {key.id(), counter.id(), kNone}});
}

Expr real(const Expr& x) {
  return is_complex(x.dtype()) ? unary(Opcode::Real, real_dtype(x.dtype()), x) : x;
}

Expr imag(const Expr& x) {
  return is_complex(x.dtype()) ? unary(Opcode::Imag, real_dtype(x.dtype()), x)
                               : constant(x.program(), 0, x.dtype());
}

Expr complex(const Expr& real, const Expr& imag) {
  Program& program = program_of(real, imag);
  const DType dtype = complex_dtype(common_dtype(real, imag));
  const DType part = real_dtype(dtype);
  return emit(program,
              {Opcode::Complex, dtype, {as(program, real, part), as(program, imag, part), kNone}});
}

Expr conj(const Expr& x) { return is_complex(x.dtype()) ? complex(real(x), -imag(x)) : x; }

Expr sign(const Expr& x) {
  if (is_complex(x.dtype())) return select(x == 0, 0, x / abs(x));
  return cast(x > 0, math_dtype(x.dtype())) - (x < 0);
}

Expr floor_mod(const Expr& a, const Expr& b) {
  const Expr rest = a % b;
  return select((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);
}

Expr floor_div(const Expr& a, const Expr& b) {
  const Expr rest = a % b;
  const Expr borrow = (rest != 0) & ((rest < 0) != (b < 0));
  if (!is_floating(rest.dtype())) return (a / b) - borrow;
  // `floor(a / b)` is one too large where the division rounds up to an integer.
  const Expr quotient = round((a - rest) / b) - borrow;
  return detach(select(b == 0, a / b, select(quotient == 0, copysign(0, a / b), quotient)));
}

}  // namespace surefoot::ir
