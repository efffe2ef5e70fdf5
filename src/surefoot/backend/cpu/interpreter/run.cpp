#include "surefoot/backend/cpu/interpreter/run.h"

#include <algorithm>
#include <cstring>

#include "surefoot/backend/cpu/interpreter/evaluator.h"
#include "surefoot/backend/cpu/interpreter/prepared.h"
#include "surefoot/backend/cpu/interpreter/tiles.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"
#include "surefoot/ir/function.h"

namespace surefoot::cpu {
namespace {

/// The steps of one task: some ten microseconds of the simplest kernel.
constexpr int64_t kTaskSteps = int64_t{32} * kBlock;

/// No bit depends on it, so it grows while each thread still has several tasks.
int64_t task_size(const ir::Kernel& kernel) {
  return kTaskSteps * std::clamp<int64_t>(kernel.steps / kTaskSteps / 8 / num_threads(), 1, 8);
}

DType term_type(const Schedule& schedule) {
  return schedule.result_type(schedule.results.size() - 1);
}

DType result_dtype(const ir::Kernel& kernel, int from_end) {
  const ir::Program& program = kernel.program;
  return program.code[program.results[program.results.size() - from_end]].dtype;
}

/// `steps` rounded down to whole rows, of which there is at least one.
int64_t in_rows(const ir::Kernel& kernel, int64_t steps) {
  const int64_t length = kernel.row_length;
  return length == 0 ? steps : std::max<int64_t>(steps / length, 1) * length;
}

/// Calls `consume(evaluator, start, count)` after each block of steps `[begin, end)`.
template <class Consume>
void run_steps(const ir::Kernel& kernel, const Schedule& schedule, int64_t begin, int64_t end,
               int most, const Consume& consume) {
  // A signal handler may run kernels, so no evaluator lives across a poll.
  const int64_t between_polls = in_rows(kernel, 16 * kTaskSteps);
  const int64_t block = in_rows(kernel, most);
  for (int64_t first = begin; first < end; first += between_polls) {
    if (first > begin) poll_interrupt();
    const int64_t last = std::min(end, first + between_polls);
    Evaluator evaluator(kernel, schedule, static_cast<int>(std::min(block, last - first)));
    const int64_t stride = evaluator.needs_no_registers() ? last - first : block;
    for (int64_t start = first; start < last; start += stride) {
      const auto count = static_cast<int>(std::min(stride, last - start));
      evaluator.run(start, count);
      consume(evaluator, start, count);
    }
  }
}

/// An operand such as a bias is read where it lies, and not copied, if each block is one of its
/// rows.
int block_for(const ir::Kernel& kernel, const Schedule& schedule) {
  for (const ir::Argument& input : kernel.inputs) {
    const auto& axes = input.layout.axes();
    if (kernel.row_length == 0 && axes.size() > 1 && axes.back().stride == 1 &&
        axes.back().size >= kBlock / 2 && axes.back().size <= schedule.block) {
      return static_cast<int>(axes.back().size);
    }
  }
  return schedule.block;
}

void run_map(const ir::Kernel& kernel, const Schedule& schedule) {
  const bool disjoint = std::ranges::all_of(
      kernel.stores, [](const ir::Argument& store) { return store.layout.is_injective(); });
  if (disjoint && run_in_tiles(kernel, schedule)) return;
  const int block = block_for(kernel, schedule);
  const int64_t task = disjoint ? in_rows(kernel, task_size(kernel) / block * block) : kernel.steps;
  parallel_for(kernel.steps, task, [&](int64_t begin, int64_t end) {
    run_steps(kernel, schedule, begin, end, block, [](const Evaluator&, int64_t, int) {});
  });
}

class Scatterer {
 public:
  Scatterer(const ir::Kernel& kernel, const ir::Scatter& scatter, bool in_runs)
      : scatter_(scatter), dtype_(result_dtype(kernel, 2)), memory_(loop_table().memory(dtype_)) {
    if (scatter.combine != ir::Combine::Assign)
      combine_ = loop_table().combine(scatter.combine, dtype_);
    if (in_runs) runs_.emplace(kernel, kernel.program.results.back(), scatter.size);
  }

  void consume(const Evaluator& block, int64_t start, int count) {
    const char* values = static_cast<const char*>(block.result(2));
    if (!runs_) return one_by_one(static_cast<const int64_t*>(block.result(1)), values, count);
    const int64_t width = itemsize(math_dtype(dtype_));
    for (int done = 0; done < count;) {
      const Runs::Run run = runs_->at(start + done, count - done);
      if (run.first < run.last) put(run.interior(), values + ((done + run.first) * width));
      done += run.length;
    }
  }

 private:
  void one_by_one(const int64_t* positions, const void* values, int count) const {
    (combine_ ? combine_->scatter : memory_.assign)(scatter_.target, scatter_.size, positions,
                                                    values, count);
  }

  void put(const Patch& patch, const void* values) const {
    if (patch.column_stride != 1) {
      std::array<int64_t, kBlock> positions;
      loop_table().positions(positions.data(), nullptr, patch);
      one_by_one(positions.data(), values, patch.columns);
    } else if (combine_) {
      char* target = static_cast<char*>(scatter_.target) + (patch.start * itemsize(dtype_));
      combine_->accumulate(target, values, patch.columns);
    } else {
      memory_.store(scatter_.target, values, patch);
    }
  }

  const ir::Scatter& scatter_;
  DType dtype_;
  MemoryLoops memory_;
  std::optional<CombineLoops> combine_;
  std::optional<Runs> runs_;
};

void run_scatter(const ir::Kernel& kernel, const Schedule& schedule, const ir::Scatter& scatter) {
  const int64_t steps = kernel.steps / scatter.groups;
  parallel_for(scatter.groups, kTaskSteps / steps, [&](int64_t begin, int64_t end) {
    Scatterer scatterer(kernel, scatter, schedule.scatters_in_runs);
    run_steps(kernel, schedule, begin * steps, end * steps, kBlock,
              [&](const Evaluator& block, int64_t start, int count) {
                scatterer.consume(block, start, count);
              });
  });
}

/// The values that a reduction combines, a block at a time. A kernel with rows runs in whole rows,
/// wherever the blocks fall. Two tasks may then both run a row, and store the same values for it.
class Terms {
 public:
  Terms(const ir::Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        block_(std::min(in_rows(kernel, kernel.row_length != 0 ? kBlock : schedule.block),
                        kernel.steps)),
        width_(itemsize(term_type(schedule))),
        evaluator_(kernel, schedule, static_cast<int>(block_)),
        most_(kernel.row_length != 0
                  ? kBlock
                  : (evaluator_.needs_no_registers() ? kTaskSteps : schedule.block)) {}

  /// How many `at` can give at once: a multiple of `kBlock`.
  int count_within(int64_t steps) const { return static_cast<int>(std::min(steps, most_)); }

  const char* at(int64_t start, int count) {
    if (kernel_.row_length == 0) {
      evaluator_.run(start, count);
      return static_cast<const char*>(evaluator_.result(1));
    }
    for (int64_t done = 0; done < count;) {
      const int64_t step = start + done;
      if (step < begin_ || step >= end_) {
        begin_ = step - (step % kernel_.row_length);
        end_ = std::min(begin_ + block_, kernel_.steps);
        evaluator_.run(begin_, static_cast<int>(end_ - begin_));
      }
      const char* ready =
          static_cast<const char*>(evaluator_.result(1)) + ((step - begin_) * width_);
      const int64_t length = std::min(count - done, end_ - step);
      if (length == count) return ready;
      std::memcpy(&joined_[done * width_], ready, length * width_);
      done += length;
    }
    return joined_.data();
  }

 private:
  const ir::Kernel& kernel_;
  int64_t block_;
  int64_t width_;
  Evaluator evaluator_;
  int64_t most_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  alignas(64) std::array<char, kBlock * 8> joined_;
};

/// Reduces as a tree: one pass turns each piece of the length into one value, and the next pass
/// reduces those. The pieces depend on the sizes alone, which fixes the bits and bounds the error.
class Reducer {
 public:
  Reducer(const ir::Kernel& kernel, const Schedule& schedule, const ir::Reduction& reduction)
      : kernel_(kernel),
        schedule_(schedule),
        problem_(reduction),
        dtype_(term_type(schedule)),
        width_(itemsize(dtype_)),
        loops_(loop_table().combine(reduction.combine, dtype_)),
        piece_(piece_length(reduction)),
        pieces_(ceil_div(reduction.length, piece_)) {}

  void run() {
    const DType wide = math_dtype(dtype_);
    if (pieces_ == 1 && dtype_ == wide) return reduce_pieces(static_cast<char*>(problem_.result));
    const int64_t count = problem_.outer * pieces_ * problem_.inner;
    const Block partials = host_allocator().allocate(count * width_);
    reduce_pieces(partials.data<char>());

    ir::Kernel next(ir::Function::cast(dtype_, wide)->lowered(), count);
    next.inputs.push_back({partials.data(), count, ir::Layout::dense(count), {}});
    if (pieces_ == 1) {
      next.stores.push_back({problem_.result, count, ir::Layout::dense(count), {}});
    } else {
      next.sink =
          ir::Reduction{problem_.combine, problem_.outer, pieces_, problem_.inner, problem_.result};
    }
    interpret(next);
  }

 private:
  static constexpr int64_t kMostBlocks = 1024;

  /// Pieces grow for an enormous length, as of an expanded tensor, to keep the partials small.
  static int64_t piece_length(const ir::Reduction& problem) {
    if (problem.inner > 1) {
      return (problem.length > (int64_t{1} << 32) ? kMostBlocks : 32) *
             std::max<int64_t>(kBlock / problem.inner, 1);
    }
    return problem.length > (int64_t{1} << 32) ? kMostBlocks * kBlock : kTaskSteps;
  }

  void reduce_pieces(char* out) const {
    const int64_t slab = problem_.length * problem_.inner;
    if (pieces_ == 1 && slab <= kBlock) return reduce_small_slabs(out, static_cast<int>(slab));
    // A tile's width changes no bit. Wide ones read memory in order, but leave fewer tasks.
    const bool wide = kernel_.row_length != 0 || problem_.outer * pieces_ >= 4 * num_threads();
    const int64_t tile = std::min(problem_.inner, wide ? ir::kLongestRow : kBlock);
    const int64_t tiles = ceil_div(problem_.inner, tile);
    const int64_t task_steps = std::min(piece_, problem_.length) * tile;
    const int64_t tasks = problem_.outer * pieces_ * tiles;
    parallel_for(tasks, task_size(kernel_) / task_steps, [&](int64_t begin, int64_t end) {
      Terms terms(kernel_, schedule_);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t piece = task / tiles;
        const int64_t column = task % tiles * tile;
        const int64_t row = piece % pieces_ * piece_;
        const int64_t start = (piece / pieces_ * slab) + (row * problem_.inner) + column;
        const int64_t rows = std::min(piece_, problem_.length - row);
        char* result = out + (((piece * problem_.inner) + column) * width_);
        if (problem_.inner == 1) {
          fold_piece(terms, start, rows, result);
        } else if (problem_.inner <= kBlock) {
          accumulate_short_rows(terms, start, rows, result);
        } else {
          accumulate_long_rows(terms, start, rows, std::min(tile, problem_.inner - column), result);
        }
      }
    });
  }

  /// Several whole (length, inner) slabs fit in a block.
  void reduce_small_slabs(char* out, int slab) const {
    const auto length = static_cast<int>(problem_.length);
    const auto inner = static_cast<int>(problem_.inner);
    const int64_t per_block = kBlock / slab;
    parallel_for(problem_.outer, kTaskSteps / slab, [&](int64_t begin, int64_t end) {
      Terms terms(kernel_, schedule_);
      alignas(64) std::array<char, kBlock * 8> totals;
      for (int64_t first = begin; first < end; first += per_block) {
        const auto slabs = static_cast<int>(std::min(per_block, end - first));
        const char* values = terms.at(first * slab, slabs * slab);
        if (inner == 1) loops_.fold(out + (first * width_), values, slabs, length);
        for (int64_t i = 0; inner > 1 && i < slabs; ++i) {
          std::memcpy(totals.data(), values + (i * slab * width_), slab * width_);
          fold_rows(totals.data(), length, inner, out + ((first + i) * inner * width_));
        }
      }
    });
  }

  void fold_piece(Terms& terms, int64_t start, int64_t length, char* result) const {
    alignas(64) std::array<char, kMostBlocks * 8> folded;
    int blocks = 0;
    for (int64_t done = 0; done < length;) {
      const int count = terms.count_within(length - done);
      const char* values = terms.at(start + done, count);
      // The order of an extreme of narrow integers does not matter, and their blocks are short.
      const int part = dtype_ == math_dtype(dtype_) ? kBlock : count;
      const int whole = count / part;
      loops_.fold(&folded[blocks * width_], values, whole, part);
      blocks += whole;
      if (count % part != 0)
        loops_.fold(&folded[blocks++ * width_], values + (width_ * whole * part), 1, count % part);
      done += count;
    }
    loops_.fold(result, folded.data(), 1, blocks);
  }

  void accumulate(char* totals, const char* values, int count, bool is_first) const {
    if (is_first) {
      std::memcpy(totals, values, count * width_);
    } else {
      loops_.accumulate(totals, values, count);
    }
  }

  /// They go several to a block; whole blocks are combined, and the rows of one only at the end.
  void accumulate_short_rows(Terms& terms, int64_t start, int64_t rows, char* result) const {
    alignas(64) std::array<char, kBlock * 8> totals;
    const auto columns = static_cast<int>(problem_.inner);
    const int64_t per_block = std::min<int64_t>(kBlock / columns, rows);
    for (int64_t row = 0; row < rows; row += per_block) {
      const int count = static_cast<int>(std::min(per_block, rows - row)) * columns;
      accumulate(totals.data(), terms.at(start + (row * columns), count), count, row == 0);
    }
    fold_rows(totals.data(), static_cast<int>(per_block), columns, result);
  }

  void accumulate_long_rows(Terms& terms, int64_t start, int64_t rows, int64_t columns,
                            char* result) const {
    for (int64_t row = 0; row < rows; ++row, start += problem_.inner) {
      for (int64_t done = 0; done < columns;) {
        const int count = terms.count_within(columns - done);
        accumulate(result + (done * width_), terms.at(start + done, count), count, row == 0);
        done += count;
      }
    }
  }

  /// Combines the upper half of the rows into the lower, until one is left.
  void fold_rows(char* values, int rows, int columns, char* result) const {
    for (; rows > 1; rows -= rows / 2) {
      loops_.accumulate(values, values + ((rows - (rows / 2)) * columns * width_),
                        rows / 2 * columns);
    }
    std::memcpy(result, values, columns * width_);
  }

  const ir::Kernel& kernel_;
  const Schedule& schedule_;
  const ir::Reduction& problem_;
  DType dtype_;
  int64_t width_;
  CombineLoops loops_;
  int64_t piece_;
  int64_t pieces_;
};

void run_as_given(const ir::Kernel& kernel) {
  const Schedule& schedule = Prepared::of(kernel.program).schedule_for(kernel);
  if (const auto* reduction = std::get_if<ir::Reduction>(&kernel.sink)) {
    Reducer(kernel, schedule, *reduction).run();
  } else if (const auto* scatter = std::get_if<ir::Scatter>(&kernel.sink)) {
    run_scatter(kernel, schedule, *scatter);
  } else {
    run_map(kernel, schedule);
  }
}

}  // namespace

void interpret(const ir::Kernel& kernel) {
  const Broadcasts broadcasts = Broadcasts::in(kernel);
  const ir::Program* rewritten =
      broadcasts.any() ? Prepared::of(kernel.program).rewritten(broadcasts) : nullptr;
  if (rewritten == nullptr) return run_as_given(kernel);
  run_as_given(broadcasts.rewrite(kernel, *rewritten));
}

}  // namespace surefoot::cpu
