#include "surefoot/backend/cpu/isa/transforms.h"

#include "surefoot/backend/cpu/isa/simd.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using Floats = Vector<float>;
constexpr int kAll = kLanes<float>;
constexpr int64_t kWidth = 2 * kAll;

constexpr float power(int points, int root, int exponent) {
  return exponent == 0 ? 1 : kRoots[points / 6][root] * power(points, root, exponent - 1);
}

/// `sum + factor * x`, for a `factor` that is known when compiling.
SUREFOOT_INLINE Floats plus(Floats sum, float factor, Floats x) {
  if (factor == 1) return sum + x;
  return factor == -1 ? sum - x : multiply_add(splat(factor), x, sum);
}

/// Each transform is written for one dimension, from `kIn` values to `kOut`.
template <int Points>
struct SpreadInput {
  static constexpr int kIn = Points;
  static constexpr int kOut = Points;

  [[gnu::always_inline]] static void apply(const Floats* d, Floats* v) {
    if constexpr (Points == 4) {
      v[0] = d[2] - d[0];
      v[1] = d[2] + d[1];
      v[2] = d[2] - d[1];
      v[3] = d[3] - d[1];
    } else {
      constexpr float kSquares[] = {power(6, 0, 2), power(6, 1, 2)};
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        v[5 * i] = plus(plus(d[4 + i], -kSquares[0] - kSquares[1], d[2 + i]),
                        kSquares[0] * kSquares[1], d[i]);
        const Floats even = plus(d[4], -kSquares[1 - i], d[2]);
        const Floats odd = plus(d[3], -kSquares[1 - i], d[1]);
        v[1 + (2 * i)] = plus(even, kRoots[1][i], odd);
        v[2 + (2 * i)] = plus(even, -kRoots[1][i], odd);
      }
    }
  }
};

template <int Points, int Side>
struct Powers {
  constexpr Powers() {
    for (int i = 0; i < (Points / 2) - 1; ++i) {
      for (int j = 0; j < Side; ++j) of[i][j] = power(Points, i, j);
    }
  }
  float of[2][Side] = {};
};

template <int Points, int Side>
struct Evaluate {
  static constexpr int kIn = Side;
  static constexpr int kOut = Points;

  [[gnu::always_inline]] static void apply(const Floats* g, Floats* v) {
    constexpr Powers<Points, Side> kPowers;
    v[0] = g[0];
    v[Points - 1] = g[Side - 1];
#pragma GCC unroll 2
    for (int i = 0; i < (Points / 2) - 1; ++i) {
      Floats parts[] = {g[0], g[1]};  // the even terms, and the odd ones over the root
#pragma GCC unroll 4
      for (int j = 2; j < Side; ++j) parts[j % 2] = plus(parts[j % 2], kPowers.of[i][j & ~1], g[j]);
      v[1 + (2 * i)] = plus(parts[0], kPowers.of[i][1], parts[1]);
      v[2 + (2 * i)] = plus(parts[0], -kPowers.of[i][1], parts[1]);
    }
  }
};

template <int Points, int Side>
struct Collect {
  static constexpr int kIn = Points;
  static constexpr int kOut = Side;

  [[gnu::always_inline]] static void apply(const Floats* v, Floats* y) {
    constexpr Powers<Points, Side> kPowers;
    y[0] = v[0];
    y[Side - 1] = v[Points - 1];
#pragma GCC unroll 2
    for (int i = 0; i < (Points / 2) - 1; ++i) {
      const Floats parts[] = {v[1 + (2 * i)] + v[2 + (2 * i)], v[1 + (2 * i)] - v[2 + (2 * i)]};
#pragma GCC unroll 6
      for (int j = 0; j < Side; ++j) {
        y[j] = i == 0 && j > 0 && j < Side - 1 ? kPowers.of[i][j] * parts[j % 2]
                                               : plus(y[j], kPowers.of[i][j], parts[j % 2]);
      }
    }
  }
};

/// Applies `Transform` along both dimensions. `read` and `write` visit elements in row-major order.
template <class Transform>
SUREFOOT_INLINE void transform_square(auto read, auto write) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  Floats half[kOut][kIn];
  Floats in[kIn];
  Floats out[kOut];
#pragma GCC unroll 6
  for (int i = 0; i < kIn; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < kIn; ++j) in[j] = read(i, j);
    Transform::apply(in, out);
#pragma GCC unroll 6
    for (int j = 0; j < kOut; ++j) half[j][i] = out[j];
  }
#pragma GCC unroll 6
  for (int j = 0; j < kOut; ++j) {
    Transform::apply(half[j], out);
#pragma GCC unroll 6
    for (int i = 0; i < kOut; ++i) write(i, j, out[i]);
  }
}

/// Steps through the places by one addition each, where the compiler would keep a table.
SUREFOOT_INLINE int64_t advance(int64_t& at, int64_t pitch) {
  const int64_t before = at;
  at += pitch;
  asm("" : "+r"(at));
  return before;
}

template <class Transform>
void spread(const Squares& s, const float* squares, float* places) {
  const auto [count, corners, row_pitch, place_pitch] = s;
#pragma GCC unroll 1
  for (int64_t half = 0; half < 2 * count; ++half) {
    const float* from = squares + corners[half / 2] + (half % 2 * kAll);
    int64_t at = half * kAll;
    transform_square<Transform>(
        [from, pitch = row_pitch](int i, int j) { return load(from + (i * pitch) + (j * kWidth)); },
        [&, pitch = place_pitch](int, int, Floats v) { store(places + advance(at, pitch), v); });
  }
}

template <class Transform>
bool collect(const Squares& s, const float* places, const float* bias, float* squares) {
  constexpr int kLast = Transform::kOut - 1;
  const auto [count, corners, row_pitch, place_pitch] = s;
  Floats doubt{};
#pragma GCC unroll 1
  for (int64_t half = 0; half < 2 * count; ++half) {
    float* to = squares + corners[half / 2] + (half % 2 * kAll);
    const Floats offset = bias != nullptr ? load(bias + (half % 2 * kAll)) : Floats{};
    int64_t at = half * kAll;
    Floats corner_sum{};
    // Places are stored by columns, so what is read as a row is one.
    transform_square<Transform>(
        [&, pitch = place_pitch](int, int) { return load(places + advance(at, pitch)); },
        [&, pitch = row_pitch](int j, int i, Floats y) {
          if (i % kLast == 0 && j % kLast == 0) corner_sum += y;  // every place reaches a corner
          store(to + (i * pitch) + (j * kWidth), y + offset);
        });
    doubt += corner_sum - corner_sum;
  }
  return sum_of_lanes<float>(doubt) == 0;
}

template <int Points, int... Side>
constexpr Transforms kTransforms{spread<SpreadInput<Points>>,
                                 {nullptr, nullptr, spread<Evaluate<Points, Side>>...},
                                 {nullptr, nullptr, collect<Collect<Points, Side>>...}};

}  // namespace

const Transforms& transforms(int points) {
  return points == 4 ? kTransforms<4, 2, 3> : kTransforms<6, 2, 3, 4, 5>;
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
