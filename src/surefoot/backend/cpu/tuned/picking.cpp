#include "surefoot/backend/picking.h"

#include <numeric>

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/backend/cpu/tuned/copying.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/shape.h"
#include "surefoot/core/thread_pool.h"
#include "surefoot/ir/math.h"

namespace surefoot {
namespace {

using Axis = PickProblem::Axis;
using ir::Combine;

constexpr int64_t kGrain = 1 << 15;

bool holds(int64_t size, int64_t index) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

/// A matrix of picks. A pick reads one index, and moves the run of elements that share it.
struct Picks {
  int64_t table;  ///< the positions of the first pick, before its index is counted
  int64_t values;
  const int64_t* index;
  PickProblem::Dimension indexed;
  Axis rows;
  Axis columns;
};

/// Calls `hit(table position, value position)` or `miss(value position)` for each pick in turn.
template <class Hit, class Miss>
[[gnu::always_inline]] inline void for_each_pick(const Picks picks, Hit hit, Miss miss) {
  const auto walk = [&](int64_t index_step, int64_t value_step) __attribute__((always_inline)) {
    for (int64_t row = 0; row < picks.rows.size; ++row) {
      const int64_t* index = picks.index + (row * picks.rows.indices[0]);
      const int64_t values = picks.values + (row * picks.rows.values);
      int64_t table = picks.table + (row * picks.rows.table);
      for (int64_t i = 0; i < picks.columns.size; ++i, table += picks.columns.table) {
        if (const int64_t at = index[i * index_step]; holds(picks.indexed.size, at)) [[likely]] {
          hit(table + (at * picks.indexed.stride), values + (i * value_step));
        } else {
          miss(values + (i * value_step));
        }
      }
    }
  };
  if (picks.columns.indices[0] == 1 && picks.columns.values == 1) return walk(1, 1);
  walk(picks.columns.indices[0], picks.columns.values);
}

/// Cuts the steps into picks, and those into matrices.
class Walk {
 public:
  Walk(const PickProblem& problem, const PickProblem::Indices& indices)
      : problem_(problem), indices_(indices), axes_(problem.axes) {
    if (!axes_.empty() && axes_.back().indices == Axis().indices) {
      run_ = axes_.back();
      axes_.pop_back();
    }
    while (axes_.size() < 2) axes_.insert(0, {});
    for (const Axis& axis : axes_) count_ *= axis.size;
  }

  const Axis& run() const { return run_; }
  int64_t count() const { return count_; }

  void visit(int64_t begin, int64_t end, FunctionRef<void(const Picks&)> move) const {
    const int last = axes_.size() - 1;
    const int64_t most = problem_.indexed.size() > 1 ? kMostJoined : kGrain;
    Ints at(axes_.size());
    for (int64_t d = last, rest = begin; rest != 0; rest /= axes_[d--].size)
      at[d] = rest % axes_[d].size;
    while (begin < end) {
      Picks picks{problem_.offset, 0, nullptr, {}, axes_[last - 1], axes_[last]};
      PickProblem::Indices indices = indices_;
      for (int d = 0; d <= last; ++d) {
        picks.table += at[d] * axes_[d].table;
        picks.values += at[d] * axes_[d].values;
        for (int k = 0; k < problem_.indexed.size(); ++k) indices[k] += at[d] * axes_[d].indices[k];
      }
      const int64_t room = std::min(most, end - begin);
      const int64_t width = axes_[last].size;
      picks.columns.size = std::min(width - at[last], room);
      picks.rows.size =
          picks.columns.size < width ? 1 : std::min(picks.rows.size - at[last - 1], room / width);
      with_one_index(picks, indices, move);
      begin += picks.rows.size * picks.columns.size;
      at[last] += picks.columns.size;
      at[last - 1] += picks.rows.size - 1;
      for (int d = last; d > 0 && at[d] == axes_[d].size; ++at[--d]) at[d] = 0;
    }
  }

 private:
  static constexpr int64_t kMostJoined = 512;

  /// Several indices are joined into one that counts elements, and is -1 if any is out of range.
  void with_one_index(Picks picks, const PickProblem::Indices& indices,
                      FunctionRef<void(const Picks&)> move) const {
    if (problem_.indexed.size() == 1) {
      picks.index = indices[0];
      picks.indexed = problem_.indexed[0];
      return move(picks);
    }
    std::array<int64_t, kMostJoined> joined;
    const int64_t width = picks.columns.size;
    std::fill_n(joined.data(), problem_.indexed.empty() ? 1 : picks.rows.size * width, 0);
    for (int k = 0; k < problem_.indexed.size(); ++k) {
      const auto [size, stride] = problem_.indexed[k];
      const int64_t step = picks.columns.indices[k];
      for (int64_t row = 0; row < picks.rows.size; ++row) {
        const int64_t* index = indices[k] + (row * picks.rows.indices[k]);
        int64_t* sums = &joined[row * width];
        for (int64_t i = 0; i < width; ++i) {
          const int64_t at = index[i * step];
          sums[i] = holds(size, at) && sums[i] >= 0 ? sums[i] + (at * stride) : -1;
        }
      }
    }
    picks.index = joined.data();
    picks.indexed = {INT64_MAX, 1};
    picks.columns.indices[0] = problem_.indexed.empty() ? 0 : 1;
    picks.rows.indices[0] = picks.columns.indices[0] * width;
    move(picks);
  }

  const PickProblem& problem_;
  PickProblem::Indices indices_;
  SmallVector<Axis, 4> axes_;
  Axis run_;
  int64_t count_ = 1;
};

/// The values are contiguous.
template <class Element>
void gather_picks(const Picks& picks, const Axis run, const Element* table, Element* values,
                  const cpu::Pattern<Element> fill) {
  if (run.size == 1) {
    return for_each_pick(
        picks, [=](int64_t from, int64_t to) { values[to] = table[from]; },
        [=](int64_t to) { values[to] = fill.element(); });
  }
  for_each_pick(
      picks,
      [=](int64_t from, int64_t to) {
        cpu::copy_row(values + to, table + from, run.table, run.size);
      },
      [=](int64_t to) { fill.fill(values + to, run.size); });
}

using Accumulate = void (*)(void* out, const void* values, int count);
using Mover = void (*)(const Picks&, const Axis&, void*, const void*, Accumulate);

/// `accumulate` does to a row what `Both` does to an element, or is null if that assigns.
template <class T, class Both>
void scatter_picks(const Picks& picks, const Axis& given, void* memory, const void* source,
                   Accumulate accumulate) {
  const Axis run = given;
  T* const table = static_cast<T*>(memory);
  const T* const values = static_cast<const T*>(source);
  const auto each = [&](auto hit) { for_each_pick(picks, hit, [](int64_t) {}); };
  if (run.size == 1) {
    each([=](int64_t to, int64_t from) { table[to] = Both()(table[to], values[from]); });
  } else if (run.table == 1 && accumulate == nullptr) {
    each([=](int64_t to, int64_t from) {
      cpu::copy_row(table + to, values + from, run.values, run.size);
    });
  } else if (run.table == 1 && run.values == 1 && run.size >= 8 && run.size <= INT32_MAX) {
    each([=](int64_t to, int64_t from) {
      accumulate(table + to, values + from, static_cast<int>(run.size));
    });
  } else {
    each([=](int64_t to, int64_t from) {
      for (int64_t i = 0; i < run.size; ++i, to += run.table)
        table[to] = Both()(table[to], values[from + (i * run.values)]);
    });
  }
}

template <class T, class Both>
Mover mover(Both /*both*/) {
  return scatter_picks<T, Both>;
}

/// `W` is `T`, made unsigned if it is an integer so that it wraps.
template <class T, class W>
Mover combiner(Combine combine) {
  if (combine == Combine::Add) return mover<W>([](W a, W b) { return a + b; });
  if (combine == Combine::Multiply) return mover<W>([](W a, W b) { return a * b; });
  if (combine == Combine::Maximum)
    return mover<T>([](T a, T b) { return ir::math::maximum(a, b); });
  return mover<T>([](T a, T b) { return ir::math::minimum(a, b); });
}

Mover mover_for(Combine combine, DType dtype) {
  if (combine == Combine::Assign) {
    return cpu::with_element(dtype, []<class Element>(Element /*type*/) {
      return mover<Element>([](Element, Element value) { return value; });
    });
  }
  if (dtype == DType::Float32) return combiner<float, float>(combine);
  if (dtype == DType::Float64) return combiner<double, double>(combine);
  invariant(dtype == DType::Int64, "a tuned scatter combines int64, float32 or float64");
  return combiner<int64_t, uint64_t>(combine);
}

}  // namespace

void PickProblem::append(const Axis& axis) {
  if (axis.size == 1) return;
  Axis merged = axis;
  merged.size = axes.empty() ? 0 : axes.back().size * axis.size;
  bool continues = !axes.empty() && axes.back().table == axis.size * axis.table &&
                   axes.back().values == axis.size * axis.values;
  for (int k = 0; k < kMostIndices && continues; ++k)
    continues = axes.back().indices[k] == axis.size * axis.indices[k];
  if (!continues) return axes.push_back(axis);
  axes.back() = merged;
}

void run_gather(const PickProblem& problem, const void* table, const PickProblem::Indices& indices,
                const Scalar& fill, void* values) {
  const Walk walk(problem, indices);
  // A very long run is cut, so that a few of them still occupy every thread.
  const int64_t length = std::min(walk.run().size, 2 * kGrain);
  const int64_t pieces = ceil_div(walk.run().size, length);
  const int64_t grain = std::max<int64_t>(length == 1 ? kGrain : 2 * kGrain / (length + 8), 1);
  cpu::with_element(problem.dtype, [&]<class Element>(Element /*type*/) {
    const cpu::Pattern<Element> pattern(fill, problem.dtype);
    parallel_for(walk.count() * pieces, grain, [&](int64_t begin, int64_t end) {
      const int64_t start = begin % pieces * length;
      Axis run = walk.run();
      run.size = std::min(length, run.size - start);
      walk.visit(begin / pieces, ceil_div(end, pieces), [&](Picks picks) {
        picks.table += start * run.table;
        picks.values += start;
        gather_picks(picks, run, static_cast<const Element*>(table), static_cast<Element*>(values),
                     pattern);
      });
    });
  });
}

void run_scatter(const PickProblem& problem, void* table, const PickProblem::Indices& indices,
                 const void* values, Combine combine, int64_t groups) {
  const Walk walk(problem, indices);
  const Mover move = mover_for(combine, problem.dtype);
  const Accumulate accumulate = combine == Combine::Assign
                                    ? nullptr
                                    : cpu::loop_table().combine(combine, problem.dtype).accumulate;
  const int64_t tasks = std::gcd(groups, walk.count());
  const int64_t each = walk.count() / tasks;
  parallel_for(tasks, kGrain / (each * walk.run().size), [&](int64_t begin, int64_t end) {
    walk.visit(begin * each, end * each,
               [&](const Picks& picks) { move(picks, walk.run(), table, values, accumulate); });
  });
}

void run_bag_sums(const BagProblem& problem, const float* table, const int64_t* indices,
                  const int64_t* numbers, float* sums) {
  const Accumulate add = cpu::loop_table().combine(Combine::Add, DType::Float32).accumulate;
  const int64_t width = problem.width;
  const int64_t grain = 2 * kGrain / width / ((problem.entries / problem.bags) + 1);
  parallel_for(problem.bags, grain, [&](int64_t begin, int64_t end) {
    std::fill(sums + (begin * width), sums + (end * width), 0.0F);
    for (int64_t i = std::lower_bound(numbers, numbers + problem.entries, begin) - numbers;
         i < problem.entries && holds(end - begin, numbers[i] - begin); ++i) {
      const int64_t row = indices[i];
      if (holds(problem.rows, row) && row != problem.skipped)
        add(sums + (numbers[i] * width), table + (row * width), static_cast<int>(width));
    }
  });
}

}  // namespace surefoot
