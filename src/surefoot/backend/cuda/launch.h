#pragma once

#include <string>

#include "surefoot/backend/cuda/context.h"
#include "surefoot/ir/kernel.h"

namespace surefoot::cuda {

/// How a kernel's steps are dealt to threads. Each names the first words of its arguments.
enum class Form : uint8_t {
  Map,      ///< steps
  Rows,     ///< a team for each piece of a row: rows, length, pieces, piece, team, result
  Columns,  ///< columns, length, pieces, piece, threads across, result, inner
  Groups,   ///< a scatter with a thread for each group: groups, target, size, steps in each
  Atomic,   ///< a scatter in any order: steps, target, size
  Claims,   ///< an assignment, won by the last step: steps, target, size, claims, phase
};
inline constexpr int kFormWords = 7;
/// A team grows until each of its threads has no more packs of a row than this, if it can.
inline constexpr int kPacksInShortRow = 4;

/// How a thread reaches the elements of its consecutive steps.
enum class Mode : uint8_t { Each, Packed, Repeated };

struct Access {
  int word;  ///< the first of its arguments
  int rank;
  Mode mode;
};

/// The form and the arguments of one run of a kernel. The source depends on the program, `form`,
/// `combine`, `width`, `wide`, `is_short` and the accesses, and never on `words`.
struct Launch {
  explicit Launch(const ir::Kernel& kernel);

  /// Equal for launches that have equal source.
  std::string key() const;
  std::string source() const;

  const ir::Kernel& kernel;
  Form form = Form::Map;
  ir::Combine combine = ir::Combine::Assign;  ///< of the sink, if there is one
  int width = 1;                              ///< consecutive steps that a thread takes at once
  bool wide = false;                          ///< steps and positions have 64 bits, not 32
  bool is_short = false;                      ///< a team can keep its row in registers
  SmallVector<Access, 8> inputs;
  SmallVector<Access, 4> stores;

  Words words;
  int64_t blocks = 1;
  int64_t pieces = 1;  ///< of a reduction, whose result is then (outer, pieces, inner)

  static constexpr int kResultWord = 5;
  static constexpr int kClaimsWord = 3;
  static constexpr int kPhaseWord = 4;

 private:
  void plan_map();
  void plan_rows(int64_t rows, int64_t length);
  void plan_columns(const ir::Reduction& reduction);
  void plan_scatter(const ir::Scatter& scatter);
  Access add_operand(const ir::Argument& argument, int64_t element_bytes, bool per_row);
};

/// The dtype of a result of the program, counted from the end with 1 for the last.
DType result_dtype(const ir::Program& program, int from_end);
/// The prelude's structure for it, as in `Add::of(a, b)`.
const char* name(ir::Combine combine);

}  // namespace surefoot::cuda
