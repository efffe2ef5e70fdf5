#pragma once

#include "surefoot/backend/cpu/isa/product.h"
#include "surefoot/backend/cpu/isa/simd.h"

/// Copies between an `OffsetMatrix` and a dense buffer, a strip of one vector's width at a time.
namespace surefoot::cpu::SUREFOOT_ISA {

SUREFOOT_INLINE bool is_progression(const int64_t* offsets, int64_t count, int64_t step = 1) {
  int64_t differences = 0;
  for (int64_t i = 1; i < count; ++i) differences |= (offsets[i] - offsets[i - 1]) ^ step;
  return differences == 0;
}

/// The columns of a strip, as runs of neighbours in memory. A whole vector read at `origin[r]` has
/// run `r` in its proper lanes, and stays between the first column and the last.
template <class T>
struct Runs {
  Runs(const int64_t* columns, int64_t width) {
    if (width < kLanes<T>) return;
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const int64_t start = columns[lane] - lane;
      if (count > 0 && start == origin[count - 1]) continue;
      if (count > 0 && start < origin[count - 1]) {
        count = 0;
        return;
      }
      origin[count] = start;
      first_lane[count++] = lane;
    }
    first_lane[count] = kLanes<T>;
  }

  int count = 0;  ///< 0 if the strip is partial or its columns do not ascend
  int64_t origin[kLanes<T>];
  int first_lane[kLanes<T> + 1];
};

/// Blends `Count` runs into each vector of `Strips` strips; with fewer, the last is repeated.
template <int Count, int Strips, class T>
static void gather_runs(OffsetMatrix<const T> from, int64_t height, const Runs<T>* strips, T* to,
                        int64_t pitch) {
  const T* origin[Strips][Count];
  Mask<T> mask[Strips][Count];
  for (int s = 0; s < Strips; ++s) {
    for (int r = 0; r < Count; ++r) {
      const int64_t run = lesser(r, strips[s].count - 1);
      origin[s][r] = from.data + strips[s].origin[run];
      mask[s][r] = lanes_from<T>(strips[s].first_lane[run]);
    }
  }
  for (int64_t i = 0; i < height; ++i, to += pitch) {
    const int64_t row = from.rows[i];
#pragma GCC unroll 2
    for (int s = 0; s < Strips; ++s) {
      Vector<T> value = load(origin[s][0] + row);
#pragma GCC unroll 4
      for (int r = 1; r < Count; ++r) {
        value = select<T>(mask[s][r], load(origin[s][r] + row), value);
      }
      store(to + (s * kLanes<T>), value);
    }
  }
}

/// Lanes beyond `width` repeat the last column.
template <class T>
static void gather_strip(OffsetMatrix<const T> from, int64_t height, int64_t width,
                         const Runs<T>& runs, T* to, int64_t pitch) {
  constexpr int kAll = kLanes<T>;
  if (runs.count > 0 && runs.count <= 4 && runs.count < kAll) {
    return gather_runs<4, 1>(from, height, &runs, to, pitch);
  }

  const T* column[kAll];
  for (int j = 0; j < kAll; ++j) column[j] = from.data + from.columns[lesser(j, width - 1)];
  for (int64_t i = 0; i < height;) {
    const int64_t row = from.rows[i];
    Vector<T> square[kAll];
    if (i + kAll <= height && from.rows[i + kAll - 1] == row + kAll - 1 &&
        is_progression(from.rows + i, kAll)) {
#pragma GCC unroll 16
      for (int j = 0; j < kAll; ++j) square[j] = load(column[j] + row);
      transpose<T>(square);
#pragma GCC unroll 16
      for (int j = 0; j < kAll; ++j) store(to + (i++ * pitch), square[j]);
    } else {
#pragma GCC unroll 16
      for (int j = 0; j < kAll; ++j) to[(i * pitch) + j] = column[j][row];
      ++i;
    }
  }
}

/// Fills whole vectors, so `pitch` must leave room to round `width` up.
template <class T>
static void gather(OffsetMatrix<const T> from, int64_t height, int64_t width, T* to,
                   int64_t pitch) {
  constexpr int kAll = kLanes<T>;
  for (int64_t j = 0; j < width; j += kAll) {
    const OffsetMatrix<const T> rest{from.data, from.rows, from.columns + j};
    const Runs<T> pair[] = {{rest.columns, width - j},
                            {rest.columns + lesser(kAll, width - j), width - j - kAll}};
    const int runs = pair[0].count > pair[1].count ? pair[0].count : pair[1].count;
    if (pair[0].count > 0 && pair[1].count > 0 && runs <= 2) {
      (runs == 1 ? gather_runs<1, 2, T> : gather_runs<2, 2, T>)(rest, height, pair, to + j, pitch);
      j += kAll;
    } else {
      gather_strip(rest, height, lesser(kAll, width - j), pair[0], to + j, pitch);
    }
  }
}

template <class T>
SUREFOOT_INLINE void write(T* to, Vector<T> value, bool accumulate) {
  store(to, accumulate ? load(to) + value : value);
}

/// The inverse of `gather_strip`. See `Product::overlap`.
template <class T>
static void scatter_strip(const T* from, int64_t pitch, int64_t height, int64_t width,
                          OffsetMatrix<T> to, bool accumulate, bool overlaps) {
  constexpr int kAll = kLanes<T>;
  const Runs<T> runs(to.columns, width);
  if (runs.count == 1 || (overlaps && runs.count > 0 && runs.count < kAll)) {
    for (int r = 0; r < runs.count; ++r) {
      const Mask<T> mask =
          lanes_from<T>(runs.first_lane[r]) & ~lanes_from<T>(runs.first_lane[r + 1]);
      T* origin = to.data + runs.origin[r];
#pragma GCC unroll 2
      for (int64_t i = 0; i < height; ++i) {
        write(origin + to.rows[i], select<T>(mask, load(from + (i * pitch)), Vector<T>{}),
              accumulate);
      }
    }
    return;
  }

  for (int64_t i = 0; i < height;) {
    T* row = to.data + to.rows[i];
    if (i + kAll <= height && is_progression(to.rows + i, kAll)) {
      Vector<T> square[kAll];
#pragma GCC unroll 16
      for (int j = 0; j < kAll; ++j) square[j] = load(from + (i++ * pitch));
      transpose<T>(square);
#pragma GCC unroll 16
      for (int j = 0; j < kAll; ++j) {
        if (j < width) write(row + to.columns[j], square[j], accumulate);
      }
    } else {
      const T* values = from + (i++ * pitch);
      for (int64_t j = 0; j < lesser(width, kAll); ++j) {
        T& element = row[to.columns[j]];
        element = accumulate ? element + values[j] : values[j];
      }
    }
  }
}

template <class T>
static void scatter(const T* from, int64_t pitch, int64_t height, int64_t width, OffsetMatrix<T> to,
                    bool accumulate, bool overlaps) {
  for (int64_t j = 0; j < width; j += kLanes<T>) {
    scatter_strip<T>(from + j, pitch, height, lesser(kLanes<T>, width - j),
                     {to.data, to.rows, to.columns + j}, accumulate, overlaps);
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
