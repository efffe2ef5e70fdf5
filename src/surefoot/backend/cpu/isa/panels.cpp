#include "surefoot/backend/cpu/isa/panels.h"

#include "surefoot/backend/cpu/isa/simd.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using Floats = Vector<float>;
constexpr int kAll = kLanes<float>;
constexpr int64_t kWidth = 2 * kAll;
/// A tile of `c` stays in registers: 12 of 16, or 16 of AVX-512's 32.
constexpr int kTileRows = kVectorBytes == 64 ? 8 : 6;

constexpr int kUnrolled = 8;

enum class Form : uint8_t { Lines, Lanes, Windows, Links };

template <int Rows>
struct Tile {
  /// One step of the depth. `a(r)` is the factor of row `r`.
  [[gnu::always_inline]] void add(const float* b, auto a) {
    const Floats low = load(b);
    const Floats high = load(b + kAll);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Floats factor = splat(a(r));
      add_product(sum[r][0], factor, low);
      add_product(sum[r][1], factor, high);
    }
  }

  /// `Count` steps. `a(r, at)` is a factor, and `at` advances by `Step`.
  template <int64_t Step, int Count>
  [[gnu::always_inline]] void add_steps(const float*& b, auto& at, auto a) {
#pragma GCC unroll 16
    for (int l = 0; l < Count; ++l) {
      add(b + (l * kWidth), [&](int r) { return a(r, at + (l * Step)); });
    }
    b += Count * kWidth;
    at += Count * Step;
    asm("" : "+r"(at));  // or each row gets a counter of its own
  }

  template <int64_t Step>
  [[gnu::always_inline]] void add_run(const float* b, int64_t count, auto at, auto a) {
    const float* const end = b + (count * kWidth);
#pragma GCC unroll 1
    for (const float* even = b + ((count & ~3) * kWidth); b != even;) add_steps<Step, 4>(b, at, a);
#pragma GCC unroll 1
    while (b != end) add_steps<Step, 1>(b, at, a);
  }

  Floats sum[Rows][2];
};

SUREFOOT_INLINE void fetch(const Ahead& ahead, int64_t tile) {
  uintptr_t address = ahead.address + (tile * ahead.pitch);
#pragma GCC unroll 4
  for (int64_t i = 0; i < ahead.count; ++i, address += ahead.step) {
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
  }
}

/// Tiles `[tile, end)`, the first of which starts at row `i`.
template <Form Kind, int Rows>
void multiply_tiles(const PanelProduct& p, int64_t i, int64_t tile, int64_t end) {
  for (; tile < end; ++tile, i += Rows) {
    const auto for_each_line = [&](auto visit) __attribute__((always_inline)) {
      float* const c = p.c;
      const int32_t* const rows = p.c_rows;
      const int64_t pitch = p.c_pitch;
      int64_t at = i * pitch;
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r, at += pitch) {
        asm("" : "+r"(at));  // or the offsets are multiplied out and kept on the stack
        visit(r, c + (Kind == Form::Windows ? rows[i + r] : at));
      }
    };
    if (tile < p.ahead.tiles) fetch(p.ahead, tile);
    if (p.c_pitch > kWidth) {
      for_each_line([](int, float* line) { __builtin_prefetch(line + kWidth - 1); });
    }
    Tile<Rows> t;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) t.sum[r][0] = t.sum[r][1] = Floats{};

    if constexpr (Kind == Form::Lines) {
      const auto factor = [](int r, const float* a) { return a[r * kWidth]; };
      const float* b = p.b;
      const float* const end = b + (p.depth * kWidth);
      const int64_t pitch = p.a_pitch;
      const float* a = p.a + (i * kWidth);
      for (const float* whole = b + ((p.depth & -kWidth) * kWidth); b != whole;) {
#pragma GCC unroll 1
        for (int l = 0; l < kWidth; l += kUnrolled)
          t.template add_steps<1, kUnrolled>(b, a, factor);
        if (b != end) a += pitch - kWidth;
      }
#pragma GCC unroll 1
      while (b != end) t.template add_steps<1, 1>(b, a, factor);
    } else if constexpr (Kind == Form::Lanes) {
      t.template add_run<kWidth>(p.b, p.depth, p.a + i, [](int r, const float* a) { return a[r]; });
    } else if constexpr (Kind == Form::Windows) {
      const float* a[Rows];
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) a[r] = keep_in_register(p.a + p.a_rows[i + r]);
      for (const Link* link = p.links; link != p.links + p.link_count; ++link) {
        t.template add_run<1>(p.b + link->b, p.depth, int64_t{link->a},
                              [&](int r, int64_t at) { return a[r][at]; });
      }
    } else {
      const float* a = keep_in_register(p.a + i);
#pragma GCC unroll 2
      for (const Link* link = p.links; link != p.links + p.link_count; ++link) {
        t.add(p.b + link->b, [&](int r) { return a[int64_t{link->a} + r]; });
      }
    }

    const Floats scale = splat(p.scale);
    const auto finish = [&](auto addend) __attribute__((always_inline)) {
      for_each_line([&](int r, float* line) __attribute__((always_inline)) {
        store(line, multiply_add(t.sum[r][0], scale, addend(r, line, 0)));
        store(line + kAll, multiply_add(t.sum[r][1], scale, addend(r, line + kAll, 1)));
      });
    };
    if (p.addend == p.c) {
      finish([](int, const float* old, int) { return load(old); });
    } else if (Kind <= Form::Lanes && p.row_addends != nullptr) {
      finish([numbers = p.row_addends + i](int r, const float*, int) { return splat(numbers[r]); });
    } else {
      static constexpr float kZeros[kWidth] = {};
      const float* line = p.addend != nullptr ? p.addend : kZeros;
      const Floats halves[] = {load(line), load(line + kAll)};
      finish([&](int, const float*, int half) { return halves[half]; });
    }
  }
}

/// Very short tiles wait on their own sums, so the rows are shared out evenly.
template <Form Kind>
void multiply(const PanelProduct& p) {
  static constexpr auto kTiles = []<int... Less>(std::integer_sequence<int, Less...>) {
    struct {
      void (*of[kTileRows])(const PanelProduct&, int64_t, int64_t, int64_t);
    } table{{multiply_tiles<Kind, Less + 1>...}};
    return table;
  }(std::make_integer_sequence<int, kTileRows>{});
  const auto rows = static_cast<uint32_t>(p.rows);
  const uint32_t tiles = (rows + kTileRows - 1) / kTileRows;
  const uint32_t height = rows / tiles;
  const uint32_t taller = rows % tiles;
  if (taller > 0) kTiles.of[height](p, 0, 0, taller);
  kTiles.of[height - 1](p, taller * (height + 1), taller, tiles);
}

/// Calls `square(offset in a lane, place)` for `kAll` elements at a time, and `single` for those
/// left. With `overlap`, most of those are covered by a last square that repeats some others.
template <class T>
SUREFOOT_INLINE void walk(const Sheet<T>& sheet, bool overlap, auto square, auto single) {
  const int64_t length = sheet.length;
  const int64_t rest = length % kAll;
  const int64_t squares = overlap && length > kAll && rest > 1 ? length : length - rest;
  const auto all = [&](auto place) __attribute__((always_inline)) {
    for (int64_t run = 0, at = 0, first = 0; run < sheet.runs; ++run) {
      for (int64_t next = 0; next < squares; next += kAll) {
        const int64_t i = lesser(next, length - kAll);
        square(at + i, [&](int j) { return place(first + i + j); });
      }
#pragma GCC unroll 1
      for (int64_t i = squares; i < length; ++i) single(at + i, place(first + i));
      at += sheet.run_pitch;
      first += length;
    }
  };
  const int64_t pitch = sheet.line_pitch > 0 ? sheet.line_pitch : kWidth;
  if (sheet.places == nullptr) return all([pitch](int64_t i) { return i * pitch; });
  all([places = sheet.places](int64_t i) { return int64_t{places[i]}; });
}

/// For a sheet whose lanes are neighbours already.
void copy_lines(const Sheet<const float>& from, int64_t filled, float* panel) {
  const int64_t pitch = from.line_pitch > 0 ? from.line_pitch : kWidth;
  const auto each = [&](auto copy) __attribute__((always_inline)) {
    const int32_t* const places = from.places;
    const int64_t step = from.step;
    for (int64_t run = 0, at = 0; run < from.runs; ++run) {
      const float* line = from.data + (run * from.run_pitch);
      for (const int64_t end = at + from.length; at < end; ++at, line += step)
        copy(line, panel + (places != nullptr ? places[at] : at * pitch));
    }
  };
  if (from.lanes == kWidth) {
    return each([](const float* line, float* to) {
      store(to, load(line));
      store(to + kAll, load(line + kAll));
    });
  }
  each([filled, lanes = from.lanes](const float* line, float* to) {
    for (int half = 0; half < filled; half += kAll) {
      store(to + half, half + kAll <= lanes ? load(line + half) : splat(line[lanes - 1]));
    }
#pragma GCC unroll 16
    for (int j = 0; j < kAll; ++j) {
      if (j == lanes % kAll) break;
      to[(lanes & -kAll) + j] = line[(lanes & -kAll) + j];
    }
  });
}

void interleave(const Sheet<const float>& from, float* panel) {
  const int64_t filled = from.line_pitch > 0 && from.line_pitch <= kAll ? kAll : kWidth;
  if (from.step != 1) return copy_lines(from, filled, panel);
  for (int half = 0; half < filled; half += kAll) {
    float* const to = panel + half;
    const float* lane[kAll];
    for (int j = 0; j < kAll; ++j) {
      lane[j] = from.data + (lesser(half + j, from.lanes - 1) * from.lane_pitch);
    }
    walk(
        from, true,
        [&](int64_t at, auto place) __attribute__((always_inline)) {
          Floats square[kAll];
          load_transposed(square, [&](int j) { return lane[j] + at; });
#pragma GCC unroll 16
          for (int j = 0; j < kAll; ++j) store(to + place(j), square[j]);
        },
        [&](int64_t at, int64_t place) __attribute__((always_inline)) {
          Floats column;
#pragma GCC unroll 16
          for (int j = 0; j < kAll; ++j) column[j] = lane[j][at];
          store(to + place, column);
        });
  }
}

void deinterleave(const float* panel, const Sheet<float>& to, bool accumulate) {
  for (int half = 0; half < to.lanes; half += kAll) {
    const float* const from = panel + half;
    float* const first = to.data + (half * to.lane_pitch);
    const int64_t pitch = to.lane_pitch;
    const int64_t lanes = lesser(kAll, to.lanes - half);
    walk(
        to, !accumulate,
        [&](int64_t at, auto place) __attribute__((always_inline)) {
          Floats square[kAll];
          load_transposed(square, [&](int j) { return from + place(j); });
#pragma GCC unroll 16
          for (int j = 0; j < kAll; ++j) {
            if (j == lanes) break;
            float* lane = first + at + (j * pitch);
            store(lane, accumulate ? load(lane) + square[j] : square[j]);
          }
        },
        [&](int64_t at, int64_t place) __attribute__((always_inline)) {
#pragma GCC unroll 16
          for (int j = 0; j < kAll; ++j) {
            if (j == lanes) break;
            float& element = first[at + (j * pitch)];
            element = accumulate ? element + from[place + j] : from[place + j];
          }
        });
  }
}

void deal(const float* from, int64_t rows, int64_t row_pitch, int64_t length, float* panels,
          int64_t panel_pitch) {
  const int64_t whole = length / kWidth;
  for (int64_t i = 0; i < rows; ++i) {
    const float* row = from + (i * row_pitch);
    const float* ahead = from + (lesser(i + 4, rows - 1) * row_pitch);
    int64_t at = i * kWidth;
    for (int64_t j = 0; j < whole * kWidth; j += kWidth, at += panel_pitch) {
      __builtin_prefetch(ahead + j);
      store(panels + at, load(row + j));
      store(panels + at + kAll, load(row + j + kAll));
    }
    if (whole * kWidth == length) continue;
    store(panels + at, Floats{});
    store(panels + at + kAll, Floats{});
    __builtin_memcpy(panels + at, row + (whole * kWidth), length % kWidth * sizeof(float));
  }
}

}  // namespace

const PanelKernels& panel_kernels() {
  static constexpr PanelKernels kKernels{kWidth,
                                         kTileRows,
                                         multiply<Form::Lines>,
                                         multiply<Form::Lanes>,
                                         multiply<Form::Windows>,
                                         multiply<Form::Links>,
                                         interleave,
                                         deinterleave,
                                         deal};
  return kKernels;
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
