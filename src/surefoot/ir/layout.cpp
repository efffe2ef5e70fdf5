#include "surefoot/ir/layout.h"

#include <algorithm>

#include "surefoot/core/checked.h"

namespace surefoot::ir {

Layout::Layout(const Shape& shape, const Ints& strides, int64_t offset) : offset_(offset) {
  for (int dim = 0; dim < shape.rank(); ++dim) append(shape[dim], strides[dim]);
}

void Layout::append(int64_t size, int64_t stride) {
  if (size == 1) return;
  if (!axes_.empty() && axes_.back().stride == wrapping_mul_add(size, stride)) {
    axes_.back() = {axes_.back().size * size, stride};
  } else {
    axes_.push_back({size, stride});
  }
}

bool Layout::is_injective() const {
  if (is_dense()) return true;
  Axes sorted = axes_;
  std::ranges::sort(sorted, {}, [](const Axis& axis) { return std::abs(axis.stride); });
  int64_t reach = 0;
  for (const Axis& axis : sorted) {
    if (std::abs(axis.stride) <= reach) return false;
    reach += (axis.size - 1) * std::abs(axis.stride);
  }
  return true;
}

bool Layout::covers(int64_t size) const {
  int64_t steps = 1;
  for (const Axis& axis : axes_) steps *= axis.size;
  return steps == size && stays_within(size) && is_injective();
}

bool Layout::stays_within(int64_t size) const {
  int64_t lowest = offset_;
  int64_t highest = offset_;
  for (const Axis& axis : axes_) {
    int64_t span = 0;
    int64_t& end = axis.stride < 0 ? lowest : highest;
    if (__builtin_mul_overflow(axis.size - 1, axis.stride, &span) ||
        __builtin_add_overflow(end, span, &end)) {
      return false;
    }
  }
  return lowest >= 0 && highest < size;
}

Layout Layout::scaled(int64_t scale, int64_t shift) const {
  Layout result(wrapping_mul_add(offset_, scale, shift));
  for (const Axis& axis : axes_) result.append(axis.size, wrapping_mul_add(axis.stride, scale));
  return result;
}

std::optional<Layout> Layout::then(const Layout& inner) const {
  const int rank = inner.axes_.size();
  if (rank <= 1) return scaled(rank == 0 ? 0 : inner.axes_[0].stride, inner.offset_);

  // The result is a layout if no coordinate of `inner` ever carries into the next, so follow the
  // largest value that each takes.
  Ints period(rank);
  Ints largest(rank);
  Layout result(inner.offset_);
  for (int k = rank - 1; k >= 0; --k) {
    period[k] = k == rank - 1 ? 1 : period[k + 1] * inner.axes_[k + 1].size;
    largest[k] = offset_ / period[k] % inner.axes_[k].size;
    result.offset_ = wrapping_mul_add(largest[k], inner.axes_[k].stride, result.offset_);
  }

  Axes pieces;  // innermost first
  for (int d = axes_.size() - 1; d >= 0; --d) {
    auto [size, stride] = axes_[d];
    if (stride < 0) return std::nullopt;
    while (size > 1) {
      int k = 0;
      while (k < rank - 1 && period[k] > stride) ++k;
      if (stride % period[k] != 0) return std::nullopt;
      const int64_t step = stride / period[k];
      const int64_t room = inner.axes_[k].size;
      int64_t count = size;
      if ((size - 1) * step >= room) {
        if (k == 0 || room % step != 0 || size % (room / step) != 0) return std::nullopt;
        count = room / step;
      }
      largest[k] += (count - 1) * step;
      if (largest[k] >= room) return std::nullopt;
      pieces.push_back({count, wrapping_mul_add(step, inner.axes_[k].stride)});
      size /= count;
      stride *= count;
    }
  }
  for (int i = pieces.size() - 1; i >= 0; --i) result.append(pieces[i].size, pieces[i].stride);
  return result;
}

}  // namespace surefoot::ir
