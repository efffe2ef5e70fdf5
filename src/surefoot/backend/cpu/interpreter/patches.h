#pragma once

#include <algorithm>
#include <array>

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/core/checked.h"

namespace surefoot::cpu {

/// Cuts steps `[start, start + count)` of a layout into patches, and calls `visit(patch, done)`
/// with the number of steps that came before each.
template <class Visit>
void for_each_patch(const ir::Layout& layout, int64_t start, int count, const Visit& visit) {
  const auto& axes = layout.axes();
  if (axes.size() <= 1) {
    const int64_t stride = axes.empty() ? 0 : axes[0].stride;
    return visit(Patch{wrapping_mul_add(start, stride, layout.offset()), 0, stride, 1, count}, 0);
  }
  const int last = axes.size() - 1;
  const ir::Layout::Axis columns = axes[last];
  const ir::Layout::Axis rows = axes[last - 1];
  std::array<int64_t, Shape::kMaxRank> at;
  for (int d = last; d > 0; --d) {
    at[d] = start % axes[d].size;
    start /= axes[d].size;
  }
  at[0] = start;
  for (int done = 0; done < count;) {
    Patch patch{layout.offset(), rows.stride, columns.stride, 1, 0};
    for (int d = 0; d <= last; ++d)
      patch.start = wrapping_mul_add(at[d], axes[d].stride, patch.start);
    const int left = count - done;
    patch.columns = static_cast<int>(std::min<int64_t>(columns.size - at[last], left));
    if (patch.columns == columns.size && left >= 2 * patch.columns) {
      patch.rows =
          static_cast<int>(std::min<int64_t>(rows.size - at[last - 1], left / patch.columns));
    }
    visit(patch, done);
    done += patch.rows * patch.columns;
    at[last] = 0;
    at[last - 1] += patch.rows;
    for (int d = last - 1; d > 0 && at[d] == axes[d].size; --d) {
      at[d] = 0;
      ++at[d - 1];
    }
  }
}

}  // namespace surefoot::cpu
