#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "surefoot/core/dtype.h"
#include "surefoot/core/lazy.h"
#include "surefoot/core/small_vector.h"

namespace surefoot::ir {

/// Functions of one floating or complex number, as `X(Opcode, name)`. The first group has
/// vectorised float32 code of our own; the second goes to the C library.
#define SUREFOOT_VECTOR_FUNCTIONS(X) \
  X(Sqrt, sqrt)                      \
  X(Exp, exp)                        \
  X(Expm1, expm1)                    \
  X(Log, log)                        \
  X(Log1p, log1p)                    \
  X(Tanh, tanh)                      \
  X(Sigmoid, sigmoid)                \
  X(Erf, erf)                        \
  X(Floor, floor)                    \
  X(Ceil, ceil)                      \
  X(Trunc, trunc)                    \
  X(Round, round)
#define SUREFOOT_LIBRARY_FUNCTIONS(X) \
  X(Sin, sin)                         \
  X(Cos, cos)                         \
  X(Tan, tan)                         \
  X(Asin, asin)                       \
  X(Acos, acos)                       \
  X(Atan, atan)                       \
  X(Sinh, sinh)                       \
  X(Cosh, cosh)                       \
  X(Asinh, asinh)                     \
  X(Acosh, acosh)                     \
  X(Atanh, atanh)                     \
  X(Log2, log2)                       \
  X(Log10, log10)                     \
  X(Erfc, erfc)

/// Every opcode is defined for every value of its arguments: integers wrap, and a zero divisor
/// gives 0. That is why a kernel cannot fail once it has been accepted.
enum class Opcode : uint8_t {
  Input,     ///< the input numbered `immediate`
  Constant,  ///< the bits of a double, or an integer, in `immediate`
  Gather,    ///< (position, fill): that element of table `immediate`, or `fill` if there is none
  Guard,     ///< (position, index, size): `position` if `0 <= index < size`, else -1
  Random,    ///< (key, counter): 64 random bits, or a float in [0, 1)
  Fold,      ///< combines its argument over each row of steps, by the `Combine` in `immediate`
  Spread,    ///< repeats the value of a row at each of its steps
  Cast,
  Select,
  Detach,  ///< its argument, with a derivative of zero
  Real,
  Imag,
  Complex,
  Neg,
  Abs,
  Relu,
  Not,
  Add,
  Sub,
  Mul,
  Div,  ///< truncates integers
  Mod,  ///< has the sign of the dividend
  Pow,
  Atan2,
  Hypot,
  CopySign,
  Max,  ///< NaN wins, here and in `Min`
  Min,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,
  NotEqual,
  Less,
  LessEqual,
#define SUREFOOT_OPCODE(Name, name) Name,
  SUREFOOT_VECTOR_FUNCTIONS(SUREFOOT_OPCODE) SUREFOOT_LIBRARY_FUNCTIONS(SUREFOOT_OPCODE)
#undef SUREFOOT_OPCODE
};

/// Names the value of an instruction by its place in the program.
using Id = int32_t;
inline constexpr Id kNone = -1;

/// Arithmetic is on math dtypes only, with arguments of one dtype; narrower dtypes appear in
/// `Input`, `Gather`, `Select` and `Cast`.
struct Instruction {
  Opcode opcode;
  DType dtype;
  std::array<Id, 3> args{kNone, kNone, kNone};
  int64_t immediate = 0;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

enum class InputKind : uint8_t {
  Tensor,  ///< memory, read through a `Layout`
  Index,   ///< the positions that a `Layout` yields, as int64
  Scalar,  ///< one number for the whole kernel
  Table,   ///< memory that `Gather` reads
};

enum class Part : uint8_t { Whole, Real, Imag };

struct Input {
  InputKind kind;
  DType dtype;
  /// In a lowered program: the operand that this reads, and which part of a complex one.
  int operand = 0;
  Part part = Part::Whole;
  bool per_row = false;  ///< its layout counts rows, not steps
};

/// What a back end made of a program.
struct Compiled {
  virtual ~Compiled() = default;
};

/// A pure function from one element of each input to one element of each result, in static single
/// assignment form. It holds no size and none of the user's numbers; those are arguments.
struct Program {
  SmallVector<Input, 4> inputs;
  std::vector<Instruction> code;
  SmallVector<Id, 2> results;
  Lazy<Compiled> interpreted;

  Id append(const Instruction& instruction) {
    code.push_back(instruction);
    return static_cast<Id>(code.size() - 1);
  }
  int add_input(const Input& input) {
    inputs.push_back(input);
    return inputs.size() - 1;
  }
};

/// How often a value changes as a kernel runs.
enum class Extent : uint8_t { Kernel, Row, Step };
std::vector<Extent> extents(const Program& program);

/// Drops the instructions and inputs that no result needs. Inputs keep their `operand`.
Program prune(const Program& program);

}  // namespace surefoot::ir
