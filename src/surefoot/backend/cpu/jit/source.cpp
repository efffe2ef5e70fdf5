#include "surefoot/backend/cpu/jit/source.h"

#include <algorithm>

#include "surefoot/core/error.h"
#include "surefoot/core/text.h"
#include "surefoot/ir/emit.h"
#include "surefoot/ir/kernel.h"

namespace surefoot::cpu::jit {
namespace {

using ir::Extent;
using ir::Id;
using ir::Opcode;

// A result may overwrite an input, but step i depends on elements i alone.
constexpr const char* kDialect = R"source(
#define SUREFOOT_INLINE [[gnu::always_inline]] static inline
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif
)source";

// GCC vectorises C++ bools only in some patterns. So a truth is a mask of all ones or all zeros, as
// wide as the loop's numbers, and a choice is made on the bits.
constexpr const char* kMasks = R"source(
SUREFOOT_INLINE int32_t hidden(int32_t mask) {
  asm("" : "+r"(mask));
  return mask;
}
template <class Mask, class T>
SUREFOOT_INLINE T choose(Mask mask, T a, T b) { return (a & (T)mask) | (b & ~(T)mask); }
template <class Mask>
SUREFOOT_INLINE float choose(Mask mask, float a, float b) {
  return __builtin_bit_cast(
      float, choose(mask, __builtin_bit_cast(int32_t, a), __builtin_bit_cast(int32_t, b)));
}
template <class Mask>
SUREFOOT_INLINE double choose(Mask mask, double a, double b) {
  return __builtin_bit_cast(
      double, choose(mask, __builtin_bit_cast(int64_t, a), __builtin_bit_cast(int64_t, b)));
}
)source";

/// Writes the statements of one loop.
class Statements {
 public:
  Statements(const ir::Program& program, const Segment& segment) : program_(program) {
    const auto is_wide = [&](Id id) { return itemsize(math_dtype(program.code[id].dtype)) == 8; };
    mask_ = std::ranges::any_of(segment.reads, is_wide) ? "int64_t" : "int32_t";
  }

  std::string read(Id id, const std::string& element) const {
    return is_truth(id) ? define_mask(id, mask_of(element)) : define(program_, id, element);
  }

  std::string written(Id id) const { return ir::variable(id) + (is_truth(id) ? " & 1" : ""); }

  std::string compute(Id id) const {
    const ir::Instruction& instruction = program_.code[id];
    const auto [first, second, third] = instruction.args;
    const bool takes_truth = first != ir::kNone && is_truth(first);
    if (!takes_truth) return read(id, expression(program_, instruction));
    const std::string a = ir::variable(first);
    const std::string b = ir::variable(second);
    std::string value;
    switch (instruction.opcode) {
        // clang-format off
      case Opcode::Select: value = text("choose(", a, ", ", b, ", ", ir::variable(third), ")"); break;
      case Opcode::Not: value = "~" + a; break;
      case Opcode::And: case Opcode::Min: value = a + " & " + b; break;
      case Opcode::Or: case Opcode::Max: value = a + " | " + b; break;
      case Opcode::Xor: case Opcode::NotEqual: value = a + " ^ " + b; break;
      case Opcode::Equal: value = "~" + a + " ^ " + b; break;
      case Opcode::Less: value = "~" + a + " & " + b; break;
      case Opcode::LessEqual: value = "~" + a + " | " + b; break;
      // clang-format on
      default: {
        invariant(instruction.opcode == Opcode::Cast, "a truth is not used in arithmetic");
        const char* type = is_truth(id) ? mask_ : ir::value_type(instruction.dtype);
        value = text("choose(", a, ", (", type, ")", is_truth(id) ? "-1" : "1", ", (", type, ")0)");
      }
    }
    return is_truth(id) ? define_mask(id, value) : define(program_, id, value);
  }

 private:
  bool is_truth(Id id) const { return program_.code[id].dtype == DType::Bool; }
  std::string mask_of(const std::string& truth) const {
    return text("-(", mask_, ")(", truth, ")");
  }
  std::string define_mask(Id id, const std::string& value) const {
    return text("const ", mask_, " ", ir::variable(id), " = ", value, ";");
  }

  const ir::Program& program_;
  const char* mask_;
};

const char* register_type(const ir::Program& program, Id id) {
  return ir::memory_type(math_dtype(program.code[id].dtype));
}

/// `program` with each use of a widening cast or a spread replaced by the value behind it.
ir::Program without_aliases(const ir::Program& program) {
  const std::vector<Id> owner = owners(program);
  ir::Program plain(program);
  for (ir::Instruction& instruction : plain.code) {
    for (Id& arg : instruction.args) {
      if (arg == ir::kNone) continue;
      arg = owner[arg];
      if (plain.code[arg].opcode == Opcode::Spread) arg = plain.code[arg].args[0];
    }
  }
  return plain;
}

std::string loop(const ir::Program& original, const Segment& segment, int number) {
  const ir::Program program = without_aliases(original);
  const std::vector<Extent> extent = extents(original);
  const Statements statements(program, segment);
  std::string once;
  std::string each_row;
  std::string each_step;
  int slot = 0;
  for (const Id id : segment.reads) {
    const char* type = register_type(program, id);
    once += text("  const ", type, "* in", id, " = (const ", type, "*)reads[", slot++, "];\n");
    const auto read = [&](const char* at) { return statements.read(id, text("in", id, at)); };
    if (extent[id] == Extent::Kernel) once += text("  ", read("[0]"), "\n");
    if (extent[id] == Extent::Row) each_row += text("    ", read("[row]"), "\n");
    if (extent[id] == Extent::Step) each_step += text("      ", read("[i]"), "\n");
  }
  std::vector<Id> constants;
  for (const Id id : segment.code) {
    for (const Id arg : program.code[id].args) {
      if (arg == ir::kNone || program.code[arg].opcode != Opcode::Constant ||
          std::ranges::find(constants, arg) != constants.end()) {
        continue;
      }
      constants.push_back(arg);
      once += text("  ", statements.compute(arg), "\n");
    }
    if (!is_bound(program.code[id], extent)) {
      each_step += text("      ", statements.compute(id), "\n");
      continue;
    }
    const std::string a = ir::variable(program.code[id].args[0]);
    const std::string b = ir::variable(program.code[id].args[1]);
    const char* sign = program.code[id].opcode == Opcode::Max ? " > " : " < ";
    once += text("  const int32_t nan", id, " = hidden(-(", a, " != ", a, "));\n");
    const std::string value =
        text("choose(nan", id, ", ", a, ", ", a, sign, b, " ? ", a, " : ", b, ")");
    each_step += text("      ", define(program, id, value), "\n");
  }
  slot = 0;
  for (const Id id : segment.writes) {
    const char* type = register_type(program, id);
    once += text("  ", type, "* out", id, " = (", type, "*)writes[", slot++, "];\n");
    each_step += text("      out", id, "[i] = ", statements.written(id), ";\n");
  }
  return text(
      "static void loop", number,
      "(const void* const* reads, void* const* writes, int64_t rows, int64_t length) {\n", once,
      "  for (int64_t row = 0; row < rows; ++row) {\n", each_row,
      "    INDEPENDENT\n    for (int64_t i = row * length; i < (row + 1) * length; ++i) {\n",
      each_step, "    }\n  }\n}\n");
}

std::string remark(const ir::Program& program, Id id) {
  const ir::Instruction& instruction = program.code[id];
  std::string line = text("// ", ir::variable(id), " = ");
  if (instruction.opcode == Opcode::Input) {
    const ir::Input& input = program.inputs[instruction.immediate];
    const std::array kinds{"tensor", "index", "scalar", "table"};
    return text(line, input.dtype, " ", kinds[static_cast<int>(input.kind)],
                input.per_row ? ", one for each row\n" : "\n");
  }
  if (instruction.opcode == Opcode::Constant) return line + "constant\n";
  const std::array folds{"", "row_sum", "row_product", "row_maximum", "row_minimum"};
  line += instruction.opcode == Opcode::Fold ? folds[instruction.immediate]
                                             : ir::name(instruction.opcode);
  const char* separator = "(";
  for (const Id arg : instruction.args) {
    if (arg != ir::kNone) line += std::exchange(separator, ", ") + ir::variable(arg);
  }
  return line + ")\n";
}

}  // namespace

std::string source(const ir::Program& program, const Partition& partition) {
  std::string unit = text(kDialect, ir::math_source(), kMasks);
  std::string names;
  for (int number = 0; number < std::ssize(partition.segments); ++number) {
    unit += loop(program, partition.segments[number], number);
    names += text("(void*)loop", number, ", ");
  }
  return text(unit, "extern \"C\" { void* ", kEntryPoints, "[] = {", names, "}; }\n");
}

std::string listing(const ir::Program& program) {
  const Partition partition(program, 1);
  const ir::Program plain = without_aliases(program);
  const std::vector<Id> owner = owners(program);
  std::string lines;
  for (const Id id : partition.order) {
    const int number = partition.segment_of[id];
    if (number >= 0 && partition.segments[number].code.front() == id)
      lines += loop(program, partition.segments[number], number);
    if (number < 0 && owner[id] == id && program.code[id].opcode != Opcode::Spread)
      lines += remark(plain, id);
  }
  lines += "// results:";
  for (const Id result : program.results) lines += " " + ir::variable(owner[result]);
  return lines + "\n";
}

}  // namespace surefoot::cpu::jit
