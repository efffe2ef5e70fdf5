#pragma once

#include <concepts>

#include "surefoot/core/scalar.h"
#include "surefoot/ir/program.h"

namespace surefoot::ir {

/// A value in a program under construction, or a literal that takes the dtype of whatever it meets.
/// Operators on it append instructions, so a pointwise op is written as its formula.
///
/// Mixed dtypes are promoted. An operation that its dtype does not have throws `TypeError`.
class Expr {
 public:
  Expr() = default;
  Expr(Program& program, Id id) : program_(&program), id_(id) {}
  template <class Number>
    requires std::integral<Number> || std::floating_point<Number>
  Expr(Number literal) : literal_(literal) {}

  DType dtype() const { return is_literal() ? literal_.dtype() : program_->code[id_].dtype; }
  bool is_literal() const { return program_ == nullptr; }
  const Scalar& literal() const { return literal_; }
  Program& program() const { return *program_; }
  Id id() const { return id_; }

 private:
  Program* program_ = nullptr;
  Id id_ = kNone;
  Scalar literal_;
};

/// Declares the next input of `program`, and reads it.
Expr input(Program& program, InputKind kind, DType dtype);
Expr constant(Program& program, const Scalar& value, DType dtype);
/// Appends an instruction as it is, unless the program has the same one already.
Expr emit(Program& program, const Instruction& instruction);

/// Applies an arithmetic, logical or comparison opcode.
Expr apply(Opcode opcode, const Expr& x);
Expr apply(Opcode opcode, const Expr& a, const Expr& b);

Expr cast(const Expr& x, DType dtype);
Expr select(const Expr& condition, const Expr& yes, const Expr& no);
Expr random(const Expr& key, const Expr& counter, DType dtype);
Expr real(const Expr& x);
Expr imag(const Expr& x);
Expr complex(const Expr& real, const Expr& imag);
Expr conj(const Expr& x);

#define SUREFOOT_UNARY(Name, name) \
  inline Expr name(const Expr& x) { return apply(Opcode::Name, x); }
SUREFOOT_VECTOR_FUNCTIONS(SUREFOOT_UNARY)
SUREFOOT_LIBRARY_FUNCTIONS(SUREFOOT_UNARY)
SUREFOOT_UNARY(Detach, detach)
SUREFOOT_UNARY(Abs, abs)
SUREFOOT_UNARY(Relu, relu)
SUREFOOT_UNARY(Neg, operator-)
SUREFOOT_UNARY(Not, operator~)
#undef SUREFOOT_UNARY

#define SUREFOOT_BINARY(Name, name) \
  inline Expr name(const Expr& a, const Expr& b) { return apply(Opcode::Name, a, b); }
SUREFOOT_BINARY(Add, operator+)
SUREFOOT_BINARY(Sub, operator-)
SUREFOOT_BINARY(Mul, operator*)
SUREFOOT_BINARY(Div, operator/)
SUREFOOT_BINARY(Mod, operator%)
SUREFOOT_BINARY(And, operator&)
SUREFOOT_BINARY(Or, operator|)
SUREFOOT_BINARY(Xor, operator^)
SUREFOOT_BINARY(ShiftLeft, operator<<)
SUREFOOT_BINARY(ShiftRight, operator>>)
SUREFOOT_BINARY(Equal, operator==)
SUREFOOT_BINARY(NotEqual, operator!=)
SUREFOOT_BINARY(Less, operator<)
SUREFOOT_BINARY(LessEqual, operator<=)
SUREFOOT_BINARY(Pow, pow)
SUREFOOT_BINARY(Atan2, atan2)
SUREFOOT_BINARY(Hypot, hypot)
SUREFOOT_BINARY(CopySign, copysign)
SUREFOOT_BINARY(Max, maximum)
SUREFOOT_BINARY(Min, minimum)
#undef SUREFOOT_BINARY

inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr is_nan(const Expr& x) { return apply(Opcode::NotEqual, x, x); }
inline Expr truth(const Expr& x) { return cast(x, DType::Bool); }

/// -1, 0 or 1; for a complex number, its direction.
Expr sign(const Expr& x);
/// Python's `%` and `//`.
Expr floor_mod(const Expr& a, const Expr& b);
Expr floor_div(const Expr& a, const Expr& b);

}  // namespace surefoot::ir
