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

/// Blends `Count` runs into each row; with fewer, the last is repeated.
template <int Count, class T>
static void gather_runs(OffsetMatrix<const T> from, int64_t height, const Runs<T>& runs, T* to,
                        int64_t pitch) {
  const T* origin[Count];
  Mask<T> mask[Count];
  for (int r = 0; r < Count; ++r) {
    origin[r] = from.data + runs.origin[lesser(r, runs.count - 1)];
    mask[r] = lanes_from<T>(runs.first_lane[lesser(r, runs.count - 1)]);
  }
#pragma GCC unroll 2
  for (int64_t i = 0; i < height; ++i) {
    const int64_t row = from.rows[i];
    Vector<T> value = load(origin[0] + row);
#pragma GCC unroll 4
    for (int r = 1; r < Count; ++r) {
      const Vector<T> run = load(origin[r] + row);
      value = mask[r] ? run : value;
    }
    store(to + (i * pitch), value);
  }
}

/// Lanes beyond `width` repeat the last column.
template <class T>
static void gather_strip(OffsetMatrix<const T> from, int64_t height, int64_t width, T* to,
                         int64_t pitch) {
  constexpr int kAll = kLanes<T>;
  const Runs<T> runs(from.columns, width);
  if (runs.count == 1) return gather_runs<1>(from, height, runs, to, pitch);
  if (runs.count == 2) return gather_runs<2>(from, height, runs, to, pitch);
  if (runs.count > 2 && runs.count <= 4 && runs.count < kAll) {
    return gather_runs<4>(from, height, runs, to, pitch);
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
  for (int64_t j = 0; j < width; j += kLanes<T>) {
    gather_strip<T>({from.data, from.rows, from.columns + j}, height, lesser(kLanes<T>, width - j),
                    to + j, pitch);
  }
}

template <class T>
SUREFOOT_INLINE void write(T* to, Vector<T> value, bool accumulate) {
  store(to, accumulate ? load(to) + value : value);
}

/// The inverse of `gather_strip`. See `Product` for `overlap`.
template <class T>
static void scatter_strip(const T* from, int64_t pitch, int64_t height, int64_t width,
                          OffsetMatrix<T> to, bool accumulate, int64_t overlap) {
  constexpr int kAll = kLanes<T>;
  const Runs<T> runs(to.columns, width);
  if (runs.count == 1 || (overlap > 0 && runs.count > 0 && runs.count < kAll)) {
    // A load that straddles a recent store stalls, so rows that overlap are visited far apart.
    const int64_t step = overlap > 0 ? overlap : 1;
    for (int r = 0; r < runs.count; ++r) {
      const Mask<T> mask =
          lanes_from<T>(runs.first_lane[r]) & ~lanes_from<T>(runs.first_lane[r + 1]);
      T* origin = to.data + runs.origin[r];
      for (int64_t first = 0; first < lesser(step, height); ++first) {
        for (int64_t i = first; i < height; i += step) {
          const auto run = __builtin_bit_cast(Mask<T>, load(from + (i * pitch))) & mask;
          write(origin + to.rows[i], __builtin_bit_cast(Vector<T>, run), accumulate);
        }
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
                    bool accumulate, int64_t overlap) {
  for (int64_t j = 0; j < width; j += kLanes<T>) {
    scatter_strip<T>(from + j, pitch, height, lesser(kLanes<T>, width - j),
                     {to.data, to.rows, to.columns + j}, accumulate, overlap);
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
