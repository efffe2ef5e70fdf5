// The loops and accesses that the CUDA dialect puts round the shared emitter's statements.

#include <algorithm>

#include "surefoot/backend/cuda/launch.h"
#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/core/text.h"
#include "surefoot/ir/emit.h"

namespace surefoot::cuda {
namespace {

using ir::Combine;
using ir::Extent;
using ir::Id;
using ir::InputKind;
using ir::Opcode;
using ir::variable;

/// The value that combining leaves alone.
std::string identity(Combine combine, DType dtype) {
  if (combine == Combine::Add || combine == Combine::Multiply)
    return combine == Combine::Add ? "0" : "1";
  const bool lowest = combine == Combine::Maximum;
  if (dtype == DType::Bool) return lowest ? "false" : "true";
  if (is_integer(dtype)) return lowest ? "-0x7fffffffffffffffLL - 1" : "0x7fffffffffffffffLL";
  return lowest ? "-math::kInfinity" : "math::kInfinity";
}

/// Each line of `lines` moved to the right.
std::string indented(const std::string& lines) {
  std::string moved;
  for (const char letter : lines) {
    if ((moved.empty() || moved.back() == '\n') && letter != '#') moved += "  ";
    moved += letter;
  }
  return moved;
}

std::string block(const std::string& heading, const std::string& lines) {
  return text(heading, " {\n", indented(lines), "}\n");
}

/// Takes `variable` from `first` to `end`. Unrolled, several loads are under way at once, which
/// narrow ones need to fill the bus; the compiler can do that only if it knows the count.
std::string strided_loop(const char* variable, const char* first, const char* stride, bool unrolled,
                         const std::string& lines) {
  const std::string start = text("for (Index ", variable, " = ", first);
  const std::string advance = text(variable, " += ", stride, ")");
  if (!unrolled) return block(text(start, "; ", variable, " < end; ", advance), lines);
  return "#pragma unroll 4\n" +
         block(text(start, ",\n     left = ", variable, " < end ? (end - ", variable, " - 1) / (",
                    stride, ") + 1 : 0; left > 0; --left, ", advance),
               lines);
}

/// Runs `lines` for pack `k` of those that a thread has of a short row.
std::string each_short_pack(const std::string& lines) {
  return "#pragma unroll\n" + block(text("for (int k = 0; k < ", kPacksInShortRow, "; ++k)"),
                                    "const Index step = begin + (member + k * team) * kWidth;\n" +
                                        block("if (step < end)", lines));
}

class Writer {
 public:
  explicit Writer(const Launch& launch)
      : launch_(launch), program_(launch.kernel.program), extents_(extents(program_)) {
    if (launch.is_short) choose_kept();
  }

  std::string source() const {
    std::string body = invariants();
    switch (launch_.form) {
        // clang-format off
      case Form::Map: body += map(); break;
      case Form::Rows: body += rows(); break;
      case Form::Columns: body += columns(); break;
      default: body += scatter(); break;
        // clang-format on
    }
    return text("using Index = ", launch_.wide ? "uint64_t" : "uint32_t",
                ";\nconstexpr int kWidth = ", launch_.width, ";\n",
                kernel_heading(launch_.words.size()), indented(body), "}\n");
  }

 private:
  Id count() const { return static_cast<Id>(program_.code.size()); }
  DType dtype(Id id) const { return program_.code[id].dtype; }
  Id result(int from_end) const { return program_.results[program_.results.size() - from_end]; }
  const ir::Input* input(Id id) const {
    const ir::Instruction& instruction = program_.code[id];
    return instruction.opcode == Opcode::Input ? &program_.inputs[instruction.immediate] : nullptr;
  }
  const Access& access(Id id) const { return launch_.inputs[program_.code[id].immediate]; }

  static std::string element(DType type, const Access& at, const char* step) {
    return text("*element<", ir::memory_type(type), ", ", at.rank, ">(a.w + ", at.word, ", ", step,
                ")");
  }
  /// The call that loads or stores a pack, without its last parenthesis.
  static std::string move_pack(const char* verb, DType type, const Access& at) {
    return text(verb, std::array{"_each<", "_packed<", "_repeated<"}[static_cast<int>(at.mode)],
                ir::memory_type(type), ", kWidth, ", at.rank, ">(a.w + ", at.word, ", step");
  }

  std::string statement(Id id) const {
    const auto define = [&](const std::string& value) {
      return ir::define(program_, id, value) + "\n";
    };
    const ir::Instruction& instruction = program_.code[id];
    if (instruction.opcode == Opcode::Spread) return define(variable(instruction.args[0]));
    const ir::Input* source = input(id);
    if (source == nullptr) return ir::statement(program_, id) + "\n";
    const Access& at = access(id);
    if (source->kind == InputKind::Index) {
      return define(text("index_at<", at.rank, ">(a.w + ", at.word,
                         source->per_row ? ", row)" : ", (Index)(step + j))"));
    }
    std::string stored = text("in", id, ".at[j]");
    if (source->per_row) stored = element(dtype(id), at, "row");
    if (source->kind == InputKind::Scalar)
      stored = text("bit_cast<", ir::memory_type(dtype(id)), ">(a.w[", at.word, "])");
    return define(ir::from_memory(dtype(id), stored));
  }

  std::string invariants() const {
    std::string lines;
    for (int i = 0; i < program_.inputs.size(); ++i) {
      if (program_.inputs[i].kind != InputKind::Table) continue;
      const char* type = ir::memory_type(program_.inputs[i].dtype);
      const int word = launch_.inputs[i].word;
      lines += text("const ", type, "* table", i, " = (const ", type, "*)a.w[", word, "];\n",
                    "const int64_t size", i, " = a.w[", word + 1, "];\n");
    }
    for (Id id = 0; id < count(); ++id) {
      if (extents_[id] == Extent::Kernel) lines += statement(id);
    }
    return lines;
  }

  /// What each step must compute for `wanted`.
  std::vector<bool> needed_for(const std::vector<Id>& wanted) const {
    std::vector<bool> needed(count());
    for (const Id id : wanted) needed[id] = true;
    for (Id id = count() - 1; id >= 0; --id) {
      needed[id] = needed[id] && extents_[id] == Extent::Step;
      for (const Id arg : program_.code[id].args) {
        if (needed[id] && arg != ir::kNone) needed[arg] = true;
      }
    }
    return needed;
  }

  bool is_tensor(Id id) const { return input(id) && input(id)->kind == InputKind::Tensor; }
  std::string load(Id id) const { return move_pack("load", dtype(id), access(id)) + ");\n"; }

  /// The inputs of a short row's totals are all loaded at the start, as far as registers allow.
  void choose_kept() {
    constexpr int64_t kMostBytes = 12;  // of one step
    std::vector<Id> terms;
    if (launch_.combine != Combine::Assign) terms.push_back(result(1));
    for (const ir::Instruction& instruction : program_.code) {
      if (instruction.opcode == Opcode::Fold) terms.push_back(instruction.args[0]);
    }
    const std::vector<bool> needed = needed_for(terms);
    int64_t bytes = 0;
    for (Id id = 0; id < count(); ++id) {
      if (!needed[id] || !is_tensor(id)) continue;
      bytes += itemsize(dtype(id));
      if (bytes <= kMostBytes) kept_.push_back(id);
    }
  }

  std::string load_kept() const {
    std::string arrays;
    std::string loads;
    for (const Id id : kept_) {
      arrays += text("Pack<", ir::memory_type(dtype(id)), ", kWidth> kept", id, "[",
                     kPacksInShortRow, "];\n");
      loads += text("kept", id, "[k] = ", load(id));
    }
    return kept_.empty() ? "" : arrays + each_short_pack(loads);
  }

  /// Loads cannot move above stores, and a long formula hides their delay by itself.
  bool is_worth_unrolling(bool with_stores) const {
    constexpr Id kLongestBrief = 48;
    return count() <= kLongestBrief && (!with_stores || launch_.stores.empty());
  }

  /// Computes `wanted` for the pack that begins at `step`, and runs `use` for each step `j` of it.
  /// Every load comes before any store, as a store may share memory with an input.
  std::string pack(std::vector<Id> wanted, const std::string& use, bool with_stores) const {
    std::string before;
    std::string kept;
    std::string after;
    for (int i = 0; with_stores && i < launch_.stores.size(); ++i) {
      if (launch_.kernel.stores[i].per_row) continue;
      const Id id = wanted.emplace_back(program_.results[i]);
      before += text("Pack<", ir::memory_type(dtype(id)), ", kWidth> out", i, ";\n");
      kept += text("out", i, ".at[j] = ", ir::to_memory(dtype(id), variable(id)), ";\n");
      after += text(move_pack("store", dtype(id), launch_.stores[i]), ", out", i, ");\n");
    }
    const std::vector<bool> needed = needed_for(wanted);
    std::string each;
    for (Id id = 0; id < count(); ++id) {
      if (!needed[id]) continue;
      if (is_tensor(id)) {
        const bool is_kept = std::ranges::count(kept_, id) > 0;
        before += text("const auto in", id, " = ", is_kept ? text("kept", id, "[k];\n") : load(id));
      }
      each += statement(id);
    }
    return text(before, "#pragma unroll\n",
                block("for (int j = 0; j < kWidth; ++j)", each + kept + use), after);
  }

  std::string map() const {
    return block(
        "for (Index step = (blockIdx.x * kThreads + threadIdx.x) * kWidth; step < (Index)a.w[0];\n"
        "     step += gridDim.x * kThreads * kWidth)",
        pack({}, "", true));
  }

  struct Total {
    std::string name;
    Combine combine;
    Id term;
  };

  /// One walk along a row, after which every thread of the team has each total.
  std::string walk(const std::vector<Total>& totals, bool with_stores) const {
    std::string before;
    std::string use;
    std::string after;
    std::vector<Id> terms;
    for (const auto& [total, combine, term] : totals) {
      before += text(ir::value_type(dtype(term)), " ", total, " = ", identity(combine, dtype(term)),
                     ";\n");
      use += text(total, " = ", name(combine), "::of(", total, ", ", variable(term), ");\n");
      after += text(total, " = across_team<", name(combine), ">(", total, ", team);\n");
      terms.push_back(term);
    }
    const std::string lines = pack(terms, use, with_stores);
    return text(before,
                launch_.is_short ? each_short_pack(lines)
                                 : strided_loop("step", "begin + member * kWidth", "team * kWidth",
                                                is_worth_unrolling(with_stores), lines),
                after);
  }

  /// Each round of folds is a walk that computes its terms anew, from inputs that are by then in
  /// registers or the cache. A team beyond the last row walks no steps, but must meet the others at
  /// barriers.
  std::string rows() const {
    std::vector<int> round(count());
    for (Id id = 0; id < count(); ++id) {
      for (const Id arg : program_.code[id].args) {
        if (arg != ir::kNone) round[id] = std::max(round[id], round[arg]);
      }
      if (program_.code[id].opcode == Opcode::Fold) ++round[id];
    }
    std::string lines =
        "const bool is_real = first + threadIdx.x / team < rows;\n"
        "const Index row = is_real ? first + threadIdx.x / team : rows - 1;\n"
        "const Index done = row % pieces * piece, begin = row / pieces * length + done;\n"
        "const Index end = is_real ? begin + (length - done < piece ? length - done : piece) : "
        "0;\n";
    lines += load_kept();
    for (int now = 0; now <= std::ranges::max(round); ++now) {
      std::vector<Total> folds;
      for (Id id = 0; id < count(); ++id) {
        const ir::Instruction& instruction = program_.code[id];
        if (instruction.opcode != Opcode::Fold) {
          if (extents_[id] == Extent::Row && round[id] == now) lines += statement(id);
        } else if (round[id] == now + 1) {
          folds.push_back(
              {variable(id), static_cast<Combine>(instruction.immediate), instruction.args[0]});
        }
      }
      if (!folds.empty()) lines += walk(folds, false);
    }

    const auto& stores = launch_.kernel.stores;
    std::string once;
    if (launch_.combine != Combine::Assign) {
      lines += walk({{"total", launch_.combine, result(1)}}, true);
      once = text("((", ir::memory_type(dtype(result(1))), "*)a.w[5])[row] = total;\n");
    } else if (!std::ranges::all_of(stores, &ir::Argument::per_row)) {
      lines += walk({}, true);
    }
    for (int i = 0; i < stores.size(); ++i) {
      const Id id = program_.results[i];
      if (!stores[i].per_row) continue;
      if (once.empty()) lines += "__syncthreads();  // a row's result may overwrite its input\n";
      once += text(element(dtype(id), launch_.stores[i], "row"), " = ",
                   ir::to_memory(dtype(id), variable(id)), ";\n");
    }
    if (!once.empty()) lines += block("if (is_real && member == 0)", once);
    return "const Index rows = a.w[0], length = a.w[1], pieces = a.w[2], piece = a.w[3];\n"
           "const uint32_t team = a.w[4], member = threadIdx.x % team, teams = kThreads / team;\n" +
           block("for (Index first = blockIdx.x * teams; first < rows; first += gridDim.x * teams)",
                 lines);
  }

  /// A column is a pack of neighbours along `inner`. Neighbouring threads take neighbouring ones.
  std::string columns() const {
    const Id term = result(1);
    const char* how = name(launch_.combine);
    const std::string each = "#pragma unroll\nfor (int j = 0; j < kWidth; ++j)";
    const std::string lines = text(
        "const Index column = task % tiles * across + threadIdx.x % across, part = task / tiles;\n"
        "const Index outer = column / packs, within = column % packs * kWidth;\n"
        "const Index stop = length - part * piece < piece ? length : (part + 1) * piece;\n"
        "const Index end = column < columns ? stop : 0;\n",
        ir::value_type(dtype(term)), " total[kWidth];\n", each,
        " total[j] = ", identity(launch_.combine, dtype(term)), ";\n",
        strided_loop(
            "row", "part * piece + threadIdx.x / across", "down", is_worth_unrolling(true),
            "const Index step = (outer * length + row) * inner + within;\n" +
                pack({term}, text("total[j] = ", how, "::of(total[j], ", variable(term), ");\n"),
                     true)),
        block(each, text("total[j] = down_block<", how, ">(total[j], across);\n",
                         "if (threadIdx.x < across && column < columns)\n  ((",
                         ir::memory_type(dtype(term)),
                         "*)a.w[5])[(outer * pieces + part) * inner + within + j] = total[j];\n")));
    return "const Index columns = a.w[0], length = a.w[1], pieces = a.w[2], piece = a.w[3];\n"
           "const uint32_t across = a.w[4], down = kThreads / across;\n"
           "const Index inner = a.w[6], packs = inner / kWidth;\n"
           "const Index tiles = (columns + across - 1) / across;\n" +
           block("for (Index task = blockIdx.x; task < tiles * pieces; task += gridDim.x)", lines);
  }

  std::string scatter() const {
    const DType type = dtype(result(2));
    const std::string value = variable(result(2));
    const std::string place = text("[", variable(result(1)), "]");
    const char* how = name(launch_.combine);
    std::string put = text("target", place, " = ", ir::to_memory(type, value), ";\n");
    if (launch_.form == Form::Claims) {
      put = text("Index& claim = ((Index*)a.w[3])", place, ";\n",
                 "if (a.w[4] == 0) claim = 0;\nif (a.w[4] == 1) atomicMax(&claim, step);\n",
                 "if (a.w[4] == 2 && claim == step) ", put);
    } else if (launch_.form == Form::Atomic) {
      put = text("combine_into(", how, "(), &target", place, ", ", value, ");\n");
    } else if (launch_.combine != Combine::Assign) {
      put = text("target", place, " = ", how, "::of(", ir::from_memory(type, "target" + place),
                 ", ", value, ");\n");
    }
    const std::string body =
        pack({result(1), result(2)},
             block(text("if ((uint64_t)", variable(result(1)), " < (uint64_t)a.w[2])"), put), true);
    return text(
        ir::memory_type(type), "* target = (", ir::memory_type(type), "*)a.w[1];\n",
        block("EACH_THREAD(i, a.w[0])",
              launch_.form == Form::Groups
                  ? block("for (Index step = i * a.w[3]; step < (i + 1) * a.w[3]; ++step)", body)
                  : "const Index step = i;\n" + body));
  }

  const Launch& launch_;
  const ir::Program& program_;
  std::vector<Extent> extents_;
  std::vector<Id> kept_;
};

}  // namespace

std::string Launch::source() const { return Writer(*this).source(); }

}  // namespace surefoot::cuda
