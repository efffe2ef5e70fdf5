#include "surefoot/ir/emit.h"

#include <array>

#include "surefoot/core/error.h"

namespace surefoot::ir {
namespace {

/// By its bits, which is exact, and spells infinities and NaNs too.
std::string literal(const Instruction& instruction) {
  const std::string bits = text(static_cast<uint64_t>(instruction.immediate), "ULL");
  if (instruction.dtype == DType::Bool) return instruction.immediate != 0 ? "true" : "false";
  const std::string number =
      is_floating(instruction.dtype) ? text("math::double_from_bits(", bits, ")") : bits;
  return from_memory(
      instruction.dtype,
      to_memory(instruction.dtype, text("(", value_type(instruction.dtype), ")", number)));
}

std::string conversion(DType from, DType to, const std::string& value) {
  if (to == DType::Bool) return text(value, " != 0");
  if (to == DType::Int64 && is_floating(from)) return text("convert::to_integer(", value, ")");
  if (to == math_dtype(to)) return text("(", value_type(to), ")", value);
  return from_memory(to, to_memory(to, value));
}

const char* infix(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Add: return " + ";
    case Opcode::Sub: return " - ";
    case Opcode::Mul: return " * ";
    case Opcode::Div: return " / ";
    case Opcode::And: return " & ";
    case Opcode::Or: return " | ";
    case Opcode::Xor: return " ^ ";
    case Opcode::Equal: return " == ";
    case Opcode::NotEqual: return " != ";
    case Opcode::Less: return " < ";
    case Opcode::LessEqual: return " <= ";
    default: return nullptr;
      // clang-format on
  }
}

/// Where integers differ from floats: they wrap, and no argument is undefined.
std::string integer_expression(Opcode opcode, const std::string& a, const std::string& b) {
  switch (opcode) {
      // clang-format off
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul: return text("(uint64_t)", a, infix(opcode), "(uint64_t)", b);
    case Opcode::Div: return text("math::divide(", a, ", ", b, ")");
    case Opcode::Mod: return text("math::modulo(", a, ", ", b, ")");
    case Opcode::Pow: return text("math::power(", a, ", ", b, ")");
    case Opcode::Not: return "~" + a;
    default: return {};
      // clang-format on
  }
}

std::string call(const Instruction& instruction, const std::string& a, const std::string& b) {
  const Opcode opcode = instruction.opcode;
  const std::string arguments = instruction.args[1] == kNone ? a : text(a, ", ", b);
  const bool single = instruction.dtype == DType::Float32;
  switch (opcode) {
    case Opcode::Random: {
      const char* kind = instruction.dtype == DType::Float64 ? "double" : "bits";
      return text("math::random_", single ? "float" : kind, "(", arguments, ")");
    }
    case Opcode::Neg:
    case Opcode::Abs:
    case Opcode::Max:
    case Opcode::Min:
    case Opcode::ShiftLeft:
    case Opcode::ShiftRight:
#define SUREFOOT_CASE(Name, name) case Opcode::Name:
      SUREFOOT_VECTOR_FUNCTIONS(SUREFOOT_CASE)
#undef SUREFOOT_CASE
      return text("math::", name(opcode), "(", arguments, ")");
    default:
      if (single && (opcode == Opcode::Sin || opcode == Opcode::Cos))
        return text("math::any_sine(", a, opcode == Opcode::Sin ? ", 0)" : ", 1)");
      return text("::", name(opcode), "(", arguments, ")");
  }
}

}  // namespace

std::string_view math_source() {
  return "using int8_t = signed char;\nusing uint8_t = unsigned char;\n"
         "using int16_t = short;\nusing uint16_t = unsigned short;\n"
         "using int32_t = int;\nusing uint32_t = unsigned;\n"
         "using int64_t = long long;\nusing uint64_t = unsigned long long;\n"
#include "surefoot/ir/math_source.inc"
         "namespace convert = surefoot::convert;\nnamespace math = surefoot::ir::math;\n";
}

const char* value_type(DType dtype) {
  return dtype == DType::Bool ? "bool" : memory_type(math_dtype(dtype));
}

const char* memory_type(DType dtype) {
  switch (dtype) {
      // clang-format off
    case DType::Bool:
    case DType::UInt8: return "uint8_t";
    case DType::Int8: return "int8_t";
    case DType::Int16: return "int16_t";
    case DType::Int32: return "int32_t";
    case DType::Int64: return "int64_t";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default: invariant(itemsize(dtype) == 2, "a kernel holds no complex number"); return "uint16_t";
      // clang-format on
  }
}

std::string from_memory(DType dtype, const std::string& element) {
  if (dtype == math_dtype(dtype))
    return dtype == DType::Bool ? text("(", element, " != 0)") : element;
  if (is_integer(dtype)) return "(int64_t)" + element;
  return text("convert::from_", name(dtype), "(", element, ")");
}

std::string to_memory(DType dtype, const std::string& value) {
  if (dtype == math_dtype(dtype)) return value;
  if (is_integer(dtype)) return text("(", memory_type(dtype), ")", value);
  return text("convert::to_", name(dtype), "(", value, ")");
}

std::string variable(Id id) { return text("v", id); }

std::string define(const Program& program, Id id, const std::string& value) {
  return text("const ", value_type(program.code[id].dtype), " ", variable(id), " = ", value, ";");
}

std::string expression(const Program& program, const Instruction& instruction) {
  const auto [first, second, third] = instruction.args;
  const std::string a = variable(first);
  const std::string b = variable(second);
  if (is_integer(instruction.dtype)) {
    std::string special = integer_expression(instruction.opcode, a, b);
    if (!special.empty()) return special;
  }
  if (const char* sign = infix(instruction.opcode)) return a + sign + b;
  switch (instruction.opcode) {
    case Opcode::Constant:
      return literal(instruction);
    case Opcode::Gather: {
      const std::string element = text("table", instruction.immediate, "[", a, "]");
      return text("(uint64_t)", a, " < (uint64_t)size", instruction.immediate, " ? ",
                  from_memory(instruction.dtype, element), " : ", b);
    }
    case Opcode::Guard:
      return text("(uint64_t)", b, " < (uint64_t)", variable(third), " ? ", a, " : -1");
    case Opcode::Cast:
      return conversion(program.code[first].dtype, instruction.dtype, a);
    case Opcode::Select:
      return text(a, " ? ", b, " : ", variable(third));
    case Opcode::Relu:
      return text(a, " < 0 ? 0 : ", a);
    case Opcode::Not:
      return "!" + a;
    default:
      return call(instruction, a, b);
  }
}

std::string statement(const Program& program, Id id) {
  return define(program, id, expression(program, program.code[id]));
}

const char* name(Opcode opcode) {
  static constexpr std::array kNames{
      // clang-format off
      "input", "constant", "gather", "guard", "random", "fold", "spread", "cast", "select",
      "detach", "real", "imag", "complex", "negate", "abs", "relu", "not", "add", "sub", "mul",
      "div", "fmod", "pow", "atan2", "hypot", "copysign", "maximum", "minimum", "and", "or", "xor",
      "shift_left", "shift_right", "equal", "not_equal", "less", "less_equal",
#define SUREFOOT_NAME(Name, name) #name,
      SUREFOOT_VECTOR_FUNCTIONS(SUREFOOT_NAME) SUREFOOT_LIBRARY_FUNCTIONS(SUREFOOT_NAME)
#undef SUREFOOT_NAME
      // clang-format on
  };
  static_assert(kNames.size() == static_cast<size_t>(Opcode::Erfc) + 1);
  return kNames[static_cast<int>(opcode)];
}

}  // namespace surefoot::ir
