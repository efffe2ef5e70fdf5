#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

/// Winograd's transforms, on lines (see `panels.h`). A square is a polynomial in two variables, and
/// its transform is its value at `points` by `points` places: 0, each root and its negative, and
/// infinity.
namespace surefoot::cpu {

/// For 4 and for 6 points. The latter round a quarter as badly as the usual 1 and 2.
inline constexpr float kRoots[2][2] = {{1}, {0.625F, 1.5F}};

/// `count` squares of lines and their transforms. Line `(i, j)` of square `t` is at
/// `corners[t] + i * row_pitch + j * width`, and its transform is line `t` of a panel for each
/// place, `place_pitch` apart.
struct Squares {
  int64_t count;
  const int32_t* corners;
  int64_t row_pitch;
  int64_t place_pitch;
};

struct Transforms {
  using Spread = void (*)(const Squares&, const float* squares, float* places);
  /// Adds the line `bias` to each result, and returns whether all were finite.
  using Collect = bool (*)(const Squares&, const float* places, const float* bias, float* squares);

  /// For the tiles of the input, which are `points` wide: the transpose of interpolation, less
  /// the division by the product of a place's distances from the others.
  Spread spread_input;
  /// By the side of a square, from 2 to `points - 1`. The second is the transpose of the first.
  Spread evaluate[6];
  Collect collect[6];
};

/// For 4 or 6 points.
SUREFOOT_DECLARE_PER_ISA(const Transforms& transforms(int points))

}  // namespace surefoot::cpu
