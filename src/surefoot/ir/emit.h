#pragma once

#include <string>
#include <string_view>

#include "surefoot/ir/program.h"

/// Programs as C++ source that includes no header. This is the part that every device shares: the
/// types, the math and the arithmetic of one step. A back end writes the loops and the accesses.
///
/// The text depends on the program alone, and so holds nothing that a user wrote.
namespace surefoot::ir {

/// The integer types, and the text of `core/convert.h` and `ir/math.h`. Whoever uses it defines
/// `SUREFOOT_INLINE` first, as the way that its dialect spells an inline function.
std::string_view math_source();

/// The type of a value of `dtype`: that of its math dtype.
const char* value_type(DType dtype);
/// The type of an element of `dtype` in memory, and conversions of an expression from and to it.
const char* memory_type(DType dtype);
std::string from_memory(DType dtype, const std::string& element);
std::string to_memory(DType dtype, const std::string& value);

/// The variable that holds the value of instruction `id`.
std::string variable(Id id);

/// The statement that defines the variable of `id` as `value`.
std::string define(const Program& program, Id id, const std::string& value);
/// What an instruction other than an `Input`, a `Fold` or a `Spread` computes.
std::string expression(const Program& program, const Instruction& instruction);

/// The statement that computes `id` from the variables of its arguments. A `Gather` of input `k`
/// reads `table<k>`, of `size<k>` elements. Functions that `ir/math.h` lacks are called by their
/// overloaded C++ names, such as `::atan2`. Not for an `Input`, a `Fold` or a `Spread`.
std::string statement(const Program& program, Id id);

/// In lower case: "add", "exp".
const char* name(Opcode opcode);

}  // namespace surefoot::ir
