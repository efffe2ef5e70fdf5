#include "surefoot/backend/cpu/jit/source.h"

#include <algorithm>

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
  std::string once;
  std::string each_row;
  std::string each_step;
  int slot = 0;
  for (const Id id : segment.reads) {
    const char* type = register_type(program, id);
    once += text("  const ", type, "* in", id, " = (const ", type, "*)reads[", slot++, "];\n");
    const auto read = [&](const char* at) { return define(program, id, text("in", id, at)); };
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
      once += text("  ", statement(program, arg), "\n");
    }
    each_step += text("      ", statement(program, id), "\n");
  }
  slot = 0;
  for (const Id id : segment.writes) {
    const char* type = register_type(program, id);
    once += text("  ", type, "* out", id, " = (", type, "*)writes[", slot++, "];\n");
    each_step += text("      out", id, "[i] = ", ir::variable(id), ";\n");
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
  std::string unit = text(kDialect, ir::math_source());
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
