#include "surefoot/backend/cpu/interpreter/narrowing.h"

#include <algorithm>

namespace surefoot::cpu {
namespace {

using ir::Id;
using ir::kNone;
using ir::Opcode;

/// The second pass over a narrow reduction's results must be brief beside the first.
constexpr int64_t kShortestReduction = 16;

bool is_narrow(DType dtype) { return dtype != math_dtype(dtype); }

bool fits(int64_t value, DType dtype) {
  const int bits = 8 * static_cast<int>(itemsize(dtype));
  const bool is_unsigned = dtype == DType::UInt8 || dtype == DType::UInt16;
  return (value >> (is_unsigned ? bits : bits - 1)) == (value < 0 && !is_unsigned ? -1 : 0);
}

/// What is known of an integer whose register has only its low bits.
enum class Known : uint8_t { Nothing, LowBits, All };

/// Of the result of `instruction`, if the least that is known of an integer argument is `given`.
Known known_after(const ir::Program& program, const ir::Instruction& instruction, Known given,
                  DType narrow) {
  const DType dtype = instruction.dtype;
  const Known only_exact = given == Known::All ? Known::All : Known::Nothing;
  switch (instruction.opcode) {
    case Opcode::Input: {
      const bool is_scalar = program.inputs[instruction.immediate].kind == ir::InputKind::Scalar;
      return is_scalar || dtype == narrow ? Known::All : Known::Nothing;
    }
    case Opcode::Constant:
      return fits(instruction.immediate, narrow) ? Known::All : Known::LowBits;
    case Opcode::Cast: {
      const DType from = program.code[instruction.args[0]].dtype;
      if (!is_integer(dtype)) return dtype == DType::Float64 ? Known::Nothing : only_exact;
      if (from == DType::Float64) return Known::Nothing;
      if (dtype == narrow) return Known::All;
      return is_floating(from) ? Known::LowBits : given;
    }
    case Opcode::Neg:
    case Opcode::Not:
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
      return Known::LowBits;
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::Select:
      return given;
    case Opcode::Abs:
      return std::min(only_exact, Known::LowBits);
    case Opcode::Relu:
    case Opcode::Max:
    case Opcode::Min:
    case Opcode::Equal:
    case Opcode::NotEqual:
    case Opcode::Less:
    case Opcode::LessEqual:
      return only_exact;
    default:
      return Known::Nothing;
  }
}

}  // namespace

std::optional<Narrowing> Narrowing::of(const ir::Program& program) {
  const auto first = std::ranges::find_if(program.code, is_narrow, &ir::Instruction::dtype);
  if (first == program.code.end()) return std::nullopt;
  Narrowing narrowing(first->dtype, program.code.size());
  const bool works =
      is_integer(first->dtype) ? narrowing.take_integers(program) : narrowing.take_halves(program);
  return works ? std::optional(std::move(narrowing)) : std::nullopt;
}

/// The low bits of a sum or a product depend on the low bits alone; a comparison needs them all.
bool Narrowing::take_integers(const ir::Program& program) {
  std::vector<Known> known(program.code.size(), Known::All);
  for (Id id = 0; id < std::ssize(program.code); ++id) {
    const ir::Instruction& instruction = program.code[id];
    holds[id] = is_integer(instruction.dtype);
    if (holds[id] && instruction.dtype != dtype && instruction.dtype != DType::Int64) return false;
    bool involved = holds[id];
    Known given = Known::All;
    for (const Id arg : instruction.args) {
      if (arg == kNone || !holds[arg]) continue;
      involved = true;
      given = std::min(given, known[arg]);
    }
    if (involved) known[id] = known_after(program, instruction, given, dtype);
    if (known[id] == Known::Nothing) return false;
  }
  const auto is_wide = [&](Id id) { return holds[id] && program.code[id].dtype != dtype; };
  const Id last = program.results.back();
  has_wide_result_ = is_wide(last);
  return std::none_of(program.results.begin(), program.results.end() - 1, is_wide) &&
         (!has_wide_result_ || known[last] == Known::All);
}

/// Takes programs in which each sum, difference, product or quotient is rounded at once. One loop
/// then widens, computes and rounds. An operand may also be a float32 that is the same throughout.
bool Narrowing::take_halves(const ir::Program& program) {
  const std::vector<ir::Extent> extent = extents(program);
  std::vector<bool> unrounded(program.code.size());
  for (Id id = 0; id < std::ssize(program.code); ++id) {
    const auto& [opcode, type, args, immediate] = program.code[id];
    if (extent[id] == ir::Extent::Kernel) continue;
    holds[id] = true;
    if (opcode == Opcode::Input) {
      if (type != dtype) return false;
    } else if (opcode == Opcode::Cast) {
      if (type != dtype && (type != DType::Float32 || unrounded[args[0]])) return false;
    } else if (opcode >= Opcode::Add && opcode <= Opcode::Div) {
      if (type != DType::Float32 || unrounded[args[0]] || unrounded[args[1]]) return false;
      unrounded[id] = true;
    } else {
      return false;
    }
  }
  const auto is_stored = [&](Id id) { return holds[id] && program.code[id].dtype == dtype; };
  return std::ranges::all_of(program.results, is_stored);
}

bool Narrowing::suits(const ir::Kernel& kernel) const {
  if (std::holds_alternative<ir::Scatter>(kernel.sink)) return false;
  const auto* reduction = std::get_if<ir::Reduction>(&kernel.sink);
  if (reduction != nullptr && has_wide_result_) {
    const ir::Combine combine = reduction->combine;
    if (reduction->length < kShortestReduction ||
        (combine != ir::Combine::Maximum && combine != ir::Combine::Minimum)) {
      return false;
    }
  } else if (has_wide_result_) {
    return false;
  }
  for (int i = 0; is_integer(dtype) && i < kernel.inputs.size(); ++i) {
    const ir::Input& input = kernel.program.inputs[i];
    if (input.kind != ir::InputKind::Scalar || !is_integer(input.dtype)) continue;
    const Scalar& scalar = kernel.inputs[i].scalar;
    if (category(scalar.dtype()) > Category::Integer || !fits(scalar.integer(), dtype))
      return false;
  }
  return true;
}

}  // namespace surefoot::cpu
