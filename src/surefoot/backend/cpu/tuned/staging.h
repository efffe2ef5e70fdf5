#pragma once

#include <algorithm>
#include <cstdint>

#include "surefoot/backend/problems.h"
#include "surefoot/core/checked.h"

namespace surefoot::cpu {

/// The product of one size over the three dimensions.
inline int64_t volume(const Window& window, int64_t WindowAxis::* size) {
  return window[0].*size * window[1].*size * window[2].*size;
}

/// From the first tap of the first window to the last tap of the last.
inline int64_t span(const WindowAxis& w) {
  return ((w.output - 1) * w.stride) + ((w.kernel - 1) * w.dilation) + 1;
}

/// The indices `i` in `[0, count)` for which `start + i * step` lies in `[0, size)`.
struct Inside {
  Inside(int64_t start, int64_t step, int64_t count, int64_t size)
      : first(start < 0 ? ceil_div(-start, step) : 0),
        length(std::max<int64_t>(
            0, std::min(count, start < size ? ceil_div(size - start, step) : 0) - first)) {}

  int64_t first;
  int64_t length;
};

/// One dimension of a copy of the input in which every tap of every window exists. It holds the
/// padded input, or, where that is shorter, just the taps of one window after another, so that no
/// stride, padding or dilation can make it large.
struct StagedAxis {
  /// A stretch of the input and its place in the copy.
  struct Piece {
    int64_t length;
    int64_t input;
    int64_t input_step;
    int64_t staged;
    int64_t staged_step;
  };

  explicit StagedAxis(const WindowAxis& w) : window(w), stride(w.stride), dilation(w.dilation) {
    size = span(w);
    unfolded = size / w.kernel >= w.output && size != w.kernel * w.output;
    if (unfolded) size = w.kernel * w.output;
    if (unfolded || w.output == 1) stride = w.kernel;
    if (unfolded || w.kernel == 1) dilation = 1;
  }

  int64_t pieces() const { return unfolded ? window.kernel : 1; }
  Piece piece(int64_t tap) const {
    const int64_t start = (tap * window.dilation) - window.padding;
    const int64_t step = unfolded ? window.stride : 1;
    const auto [first, length] = Inside(start, step, unfolded ? window.output : size, window.input);
    if (length == 0) return {};
    return {length, start + (first * step), length > 1 ? step : 1, tap + (first * pieces()),
            pieces()};
  }

  WindowAxis window;
  int64_t stride;
  int64_t dilation;
  int64_t size;
  bool unfolded;
};

}  // namespace surefoot::cpu
