#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "surefoot/core/small_vector.h"

namespace surefoot::cpu {

/// Nested loops over memory, counted as one index: (channel, kernel row, kernel column), say.
class Axis {
 public:
  struct Loop {
    int64_t size;
    int64_t stride;
  };

  Axis() = default;
  /// Outermost first.
  Axis(std::initializer_list<Loop> loops) {
    for (const Loop& loop : loops) nest(loop);
  }

  /// Adds an innermost loop, merged with the last one where it continues that.
  Axis& nest(Loop loop) {
    if (loop.size == 1) return *this;
    size_ *= loop.size;
    if (inner_.stride == loop.size * loop.stride) {
      loop.size *= inner_.size;
    } else if (inner_.size > 1) {
      outer_.push_back(inner_);
    }
    inner_ = loop;
    return *this;
  }
  Axis& nest(const Axis& other) {
    for (const Loop& loop : other.outer_) nest(loop);
    return nest(other.inner_);
  }

  int64_t size() const { return size_; }
  const Loop& inner() const { return inner_; }
  /// How many neighbours in memory it visits at a time.
  int64_t run() const { return inner_.stride == 1 ? inner_.size : 1; }

  /// Writes the offsets of `count` indices from `first`.
  void tabulate(int64_t first, int64_t count, int64_t* offsets) const;

 private:
  SmallVector<Loop, 3> outer_;
  Loop inner_{1, 0};
  int64_t size_ = 1;
};

inline void Axis::tabulate(int64_t first, int64_t count, int64_t* offsets) const {
  const auto [size, stride] = inner_;
  SmallVector<int64_t, 3> index(outer_.size(), 0);
  int64_t base = 0;
  if (first >= size) {
    int64_t rest = first / size;
    first %= size;
    for (int d = outer_.size() - 1; d >= 0; rest /= outer_[d--].size) {
      index[d] = rest % outer_[d].size;
      base += index[d] * outer_[d].stride;
    }
  }
  for (; count > 0; first = 0) {
    const int64_t length = std::min(count, size - first);
    for (int64_t i = 0, at = base + (first * stride); i < length; ++i, at += stride) {
      offsets[i] = at;
    }
    offsets += length;
    count -= length;
    for (int d = outer_.size() - 1; d >= 0; index[d--] = 0) {
      base += outer_[d].stride;
      if (++index[d] < outer_[d].size) break;
      base -= outer_[d].size * outer_[d].stride;
    }
  }
}

}  // namespace surefoot::cpu
