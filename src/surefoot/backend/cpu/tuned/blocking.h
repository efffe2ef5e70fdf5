#pragma once

#include <algorithm>
#include <cstdint>

#include "surefoot/backend/cpu/isa/panels.h"
#include "surefoot/backend/cpu/tuned/contraction.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

/// What the drivers of the panel kernels share. Their tasks may be cut to suit the number of
/// threads along any dimension that is not summed over, since that changes no sum's order.
namespace surefoot::cpu {

/// The widest line of any instruction set.
inline constexpr int64_t kMostWidth = 32;

inline const PanelKernels& active_panel_kernels() {
  return SUREFOOT_FOR_ACTIVE_ISA(panel_kernels)();
}

template <class T = float>
Block scratch(int64_t count) {
  return host_allocator().allocate(checked_mul(count, sizeof(T)));
}

struct Range {
  int64_t first;
  int64_t count;

  int64_t end() const { return first + count; }
};

/// Part `index` of `parts` nearly equal ones.
inline Range part_of(Range whole, int64_t parts, int64_t index) {
  const int64_t longer = whole.count % parts;
  const int64_t size = whole.count / parts;
  return {whole.first + (index * size) + std::min(index, longer), size + (index < longer ? 1 : 0)};
}

/// The size of the fewest equal parts that are at most `most`.
inline int64_t even_size(int64_t total, int64_t most) {
  return ceil_div(total, ceil_div(total, std::max<int64_t>(most, 1)));
}

/// Calls `body(begin, end)` for single tasks on the pool, or else for all at once on this thread.
inline void run_tasks(bool parallel, int64_t count, FunctionRef<void(int64_t, int64_t)> body) {
  parallel_for(count, parallel ? 1 : count, body);
}

/// Sums `slices` terms of `size` floats, each of which `add(slice, sum, accumulate, parallel)` sets
/// or adds. If that has fewer `panels` to share out, parts of the slices get a sum each instead.
inline void sum_slices(int64_t slices, int64_t size, int64_t panels, bool parallel, float* sum,
                       FunctionRef<void(int64_t, float*, bool, bool)> add) {
  constexpr int64_t kMostElements = int64_t{1} << 20;
  int64_t copies = std::min({slices, int64_t{64}, kMostElements / size});
  if (copies < std::max<int64_t>(panels, 2) || !parallel) copies = 1;
  const Block partial = scratch(copies > 1 ? copies * size : 0);
  // An interrupt waits for the other threads' tasks, so each adds only a few slices.
  constexpr int64_t kRound = 4;
  for (int64_t done = 0; done * copies < slices; done += kRound) {
    parallel_for(copies, 1, [&](int64_t copy, int64_t) {
      const Range mine = part_of({0, slices}, copies, copy);
      for (int64_t i = done; i < std::min(done + kRound, mine.count); ++i) {
        add(mine.first + i, copies > 1 ? partial.data<float>() + (copy * size) : sum, i > 0,
            parallel && copies == 1);
      }
    });
    poll_interrupt();
  }
  if (copies > 1) add_up(partial.data<float>(), copies, sum, {{size, 1}});
}

/// Has a product of `rows` rows fetch the `count` floats that start `distance` beyond `data`.
inline Ahead following(const float* data, int64_t distance, int64_t count, int64_t rows) {
  const int64_t tiles = ceil_div(rows, active_panel_kernels().tile_rows);
  const int64_t lines = ceil_div(count, 16 * tiles);
  return {reinterpret_cast<uintptr_t>(data) + (4 * distance), lines, 64, 64 * lines, tiles};
}

/// Deals the fetching of a sheet out to `products` products of `tiles` tiles each.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const Sheet<const float>& sheet, int64_t products, int64_t tiles) {
    // Either each run of all lanes is one stretch of memory, or each lane is.
    const bool by_runs = sheet.lane_pitch == sheet.length;
    stretches_ = by_runs ? sheet.runs : sheet.lanes;
    pitch_ = 4 * (by_runs ? sheet.run_pitch : sheet.lane_pitch);
    parts_ = std::max<int64_t>(1, products / stretches_);
    const int64_t lines = ceil_div(sheet.length * (by_runs ? sheet.lanes : 1), 16 * parts_);
    const int64_t count = ceil_div(lines, tiles);
    first_ = {reinterpret_cast<uintptr_t>(sheet.data), count, 64, 64 * count,
              ceil_div(lines, count)};
  }

  Ahead share(int64_t product) const {
    if (product >= stretches_ * parts_) return {};
    Ahead ahead = first_;
    ahead.address += (product / parts_ * pitch_) + (product % parts_ * ahead.tiles * ahead.pitch);
    return ahead;
  }

 private:
  Ahead first_;
  int64_t stretches_ = 0;
  int64_t parts_ = 0;
  int64_t pitch_ = 0;
};

/// Up to a line of a bias, whose other lanes are zero.
class BiasLine {
 public:
  BiasLine(const float* bias, int64_t first, int64_t count) : given_(bias != nullptr) {
    if (given_) std::copy_n(bias + first, count, line_);
  }
  const float* get() const { return given_ ? line_ : nullptr; }

 private:
  bool given_;
  float line_[kMostWidth] = {};
};

}  // namespace surefoot::cpu
