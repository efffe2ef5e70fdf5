#pragma once

#include <cstdint>
#include <optional>

#include "surefoot/core/shape.h"

namespace surefoot::ir {

/// Maps the steps `0, 1, 2, ...` of a kernel to positions: a step is split into row-major
/// coordinates by the sizes of `axes`, and they are weighted by the strides.
///
/// Axes of size 1 are dropped and neighbours are merged where they can be, so equal maps compare
/// equal. Each operand has axes of its own, and a reshape between two ops costs nothing.
class Layout {
 public:
  struct Axis {
    int64_t size;
    int64_t stride;
    friend bool operator==(const Axis&, const Axis&) = default;
  };
  using Axes = SmallVector<Axis, 3>;

  Layout() noexcept {}  // NOLINT(modernize-use-equals-default): `Layout{}` would zero the slots
  explicit Layout(int64_t offset) : offset_(offset) {}
  Layout(const Shape& shape, const Ints& strides, int64_t offset);
  /// Step `i` at position `offset + i`.
  static Layout dense(int64_t steps, int64_t offset = 0) {
    Layout layout(offset);
    if (steps != 1) layout.axes_.push_back({steps, 1});
    return layout;
  }

  /// Adds an innermost axis.
  void append(int64_t size, int64_t stride);

  const Axes& axes() const { return axes_; }
  int64_t offset() const { return offset_; }

  bool is_dense() const { return axes_.empty() || (axes_.size() == 1 && axes_[0].stride == 1); }
  /// True only if no two steps share a position. Interleaved axes may give a false "no".
  bool is_injective() const;
  /// Whether it visits each position in `[0, size)` exactly once.
  bool covers(int64_t size) const;
  /// Whether every position lies in `[0, size)`.
  bool stays_within(int64_t size) const;

  /// Positions `scale * p + shift`.
  Layout scaled(int64_t scale, int64_t shift) const;
  /// The map from a step `i` to `inner(this(i))`, if that is a layout.
  std::optional<Layout> then(const Layout& inner) const;

  friend bool operator==(const Layout&, const Layout&) = default;

 private:
  Axes axes_;
  int64_t offset_ = 0;
};

}  // namespace surefoot::ir
