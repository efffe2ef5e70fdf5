#include "surefoot/backend/cpu/isa/product.h"

#include "surefoot/backend/cpu/isa/packing.h"
#include "surefoot/backend/cpu/isa/simd.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

/// A tile of `c` stays in registers: 12 of 16, or 16 of AVX-512's 32, where more rows would
/// exhaust the registers that point to them.
constexpr int kTileRows = kVectorBytes == 64 ? 8 : 6;
constexpr int kTileVectors = 2;
template <class T>
constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;
/// A panel of `b` this deep stays in the first-level cache while the rows of `a` stream past it.
constexpr int64_t kPanelDepth = kVectorBytes == 64 ? 192 : 256;
constexpr int64_t kLeastDepth = 16;
/// Off a power of two, so that packed rows fall into different cache sets.
constexpr int64_t kPackedPitch = kPanelDepth + 16;

/// `c = a b` for one panel. The columns of `b` and `c` are contiguous.
template <class T>
struct Panel {
  OffsetMatrix<const T> a;
  const T* b;
  int64_t b_pitch;
  T* c;
  const int64_t* c_rows;
  int64_t depth;
  bool accumulate;
};

/// Covers rows `[i, m)` with tiles of `Rows`, and what is left with one that is shorter.
template <class T, int Vectors, int Rows = kTileRows>
[[gnu::noinline]] void multiply_panel(const Panel<T>& panel, int64_t i, int64_t m) {
  for (; i + Rows <= m; i += Rows) {
    const T* a[Rows];
    Vector<T> sum[Rows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      a[r] = panel.a.data + panel.a.rows[i + r];
      asm("" : "+r"(a[r]));  // or the compiler adds the base anew for every element
      for (int v = 0; v < Vectors; ++v) sum[r][v] = Vector<T>{};
    }
    int64_t b_row = 0;
    const int64_t* const end = panel.a.columns + panel.depth;
#pragma GCC unroll 2
    for (const int64_t* column = panel.a.columns; column != end; ++column) {
      Vector<T> b[Vectors];
      for (int v = 0; v < Vectors; ++v) b[v] = load(panel.b + b_row + (v * kLanes<T>));
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Vector<T> factor = splat(a[r][*column]);
        for (int v = 0; v < Vectors; ++v) sum[r][v] = multiply_add(factor, b[v], sum[r][v]);
      }
      b_row += panel.b_pitch;
    }
    const bool accumulate = panel.accumulate;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      T* c = panel.c + panel.c_rows[i + r];
      for (int v = 0; v < Vectors; ++v) write(c + (v * kLanes<T>), sum[r][v], accumulate);
    }
  }
  if constexpr (Rows > 1) {
    if (i < m) multiply_panel<T, Vectors, Rows - 1>(panel, i, m);
  }
}

/// Carves the buffers of `by_outer_products` from one allocation.
template <class T>
struct Scratch {
  static int64_t bytes(int64_t m, int64_t n, int64_t k) {
    const int64_t results = m * (kPanelWidth<T> + (k > kLeastDepth ? n : 0));
    const int64_t elements = (kPanelDepth * kPanelWidth<T>)+(m * kPackedPitch) + results;
    return (elements * sizeof(T)) + ((kPanelDepth + (2 * m) + 8) * sizeof(int64_t));
  }

  explicit Scratch(const Product<T>& p)
      : a_columns(static_cast<int64_t*>(p.scratch)),
        a_rows(a_columns + kPanelDepth),
        c_rows(a_rows + p.m),
        b(reinterpret_cast<T*>(a_rows + ((2 * p.m + 7) / 8 * 8))),
        a(b + (kPanelDepth * kPanelWidth<T>)),
        c(a + (p.m * kPackedPitch)) {
    for (int64_t l = 0; l < lesser(p.k, kPanelDepth); ++l) a_columns[l] = l;
    for (int64_t i = 0; i < p.m; ++i) {
      a_rows[i] = i * kPackedPitch;
      c_rows[i] = i * kPanelWidth<T>;
    }
  }

  int64_t* a_columns;
  int64_t* a_rows;
  int64_t* c_rows;
  T* b;
  T* a;
  T* c;
};

template <class T>
void by_outer_products(const Product<T>& p) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const Scratch<T> scratch(p);
  // Packing pays only for what is read several times, and lies scattered over the cache.
  const int64_t a_step = p.k > 1 ? p.a.columns[1] - p.a.columns[0] : 0;
  const int64_t b_step = p.k > 1 ? p.b.rows[1] - p.b.rows[0] : 0;
  const bool pack_a =
      a_step > 64 && p.n >= 4 * kWidth && p.m >= kLanes<T> && p.a.rows[1] == p.a.rows[0] + 1;
  const bool b_in_place =
      (p.m <= kTileRows || b_step <= 2 * kWidth) && is_progression(p.b.rows, p.k, b_step);
  // The hardware prefetches along only so many rows at once.
  const int64_t most = b_in_place && b_step > 8 * kWidth ? kLeastDepth : kPanelDepth;
  const int64_t layers = (p.k + most - 1) / most;
  const int64_t depth = (((p.k + layers - 1) / layers) + 15) / 16 * 16;

  for (int64_t item = 0; item < p.batch; ++item) {
    const T* b = p.b.data + p.b_batch[item];
    T* c = p.c.data + p.c_batch[item];
    for (int64_t l = 0; l < p.k; l += depth) {
      Panel<T> panel{};
      panel.depth = lesser(depth, p.k - l);
      panel.a = {p.a.data + p.a_batch[item], p.a.rows, p.a.columns + l};
      if (pack_a) {
        gather(panel.a, p.m, panel.depth, scratch.a, kPackedPitch);
        panel.a = {scratch.a, scratch.a_rows, scratch.a_columns};
      }
      for (int64_t j = 0; j < p.n; j += kWidth) {
        const int64_t width = lesser(kWidth, p.n - j);
        const auto is_dense = [&](const int64_t* columns) {
          return width == kWidth ? is_progression(columns + j, kWidth)
                                 : width == kLanes<T> && is_progression(columns + j, kLanes<T>);
        };
        if (b_in_place && is_dense(p.b.columns)) {
          panel.b = b + p.b.rows[l] + p.b.columns[j];
          panel.b_pitch = b_step;
        } else {
          gather<T>({b, p.b.rows + l, p.b.columns + j}, panel.depth, width, scratch.b, kWidth);
          panel.b = scratch.b;
          panel.b_pitch = kWidth;
        }

        const bool direct = p.overlap == 0 && is_dense(p.c.columns);
        panel.c = direct ? c + p.c.columns[j] : scratch.c + (p.k > depth ? j * p.m : 0);
        panel.c_rows = direct ? p.c.rows : scratch.c_rows;
        panel.accumulate = l > 0 || (direct && p.accumulate);
        (width > kLanes<T> ? multiply_panel<T, 2> : multiply_panel<T, 1>)(panel, 0, p.m);
        if (!direct && l + depth >= p.k) {
          scatter<T>(panel.c, kWidth, p.m, width, {c, p.c.rows, p.c.columns + j}, p.accumulate,
                     p.overlap);
        }
      }
    }
  }
}

/// Rows `[i, p.m)` of `a` against `Columns` columns of `b` from `j`.
template <class T, int Columns, int Rows = 3>
[[gnu::noinline]] void multiply_columns(const Product<T>& p, int64_t i, int64_t j) {
  for (; i + Rows <= p.m; i += Rows) {
    const T* a[Rows];
    const T* b[Columns];
    Vector<T> sum[Rows][Columns] = {};
    for (int r = 0; r < Rows; ++r) a[r] = p.a.data + p.a.rows[i + r];
    for (int s = 0; s < Columns; ++s) b[s] = p.b.data + p.b.columns[j + s];
    const auto add = [&](int64_t l, auto keep) __attribute__((always_inline)) {
      Vector<T> row[Rows];
      for (int r = 0; r < Rows; ++r) row[r] = keep(load(a[r] + l));
#pragma GCC unroll 4
      for (int s = 0; s < Columns; ++s) {
        const Vector<T> column = keep(load(b[s] + l));
        for (int r = 0; r < Rows; ++r) sum[r][s] = multiply_add(row[r], column, sum[r][s]);
      }
    };
    const int64_t last = p.k - kLanes<T>;
    int64_t l = 0;
    for (; l <= last; l += kLanes<T>) add(l, [](Vector<T> v) { return v; });
    if (l < p.k) {
      const Mask<T> fresh = lanes_from<T>(l - last);
      add(last, [&](Vector<T> v) { return fresh ? v : Vector<T>{}; });
    }
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int s = 0; s < Columns; ++s) {
        T& c = p.c.data[p.c.rows[i + r] + p.c.columns[j + s]];
        c = sum_of_lanes<T>(sum[r][s]) + (p.accumulate ? c : T{});
      }
    }
  }
  if constexpr (Rows > 1) {
    if (i < p.m) multiply_columns<T, Columns, Rows - 1>(p, i, j);
  }
}

template <class T>
void by_dot_products(const Product<T>& p) {
  // Keeps four columns in the first-level cache, and bounds the growth of rounding errors.
  constexpr int64_t kDepth = 4096 / sizeof(T);
  Product<T> layer = p;
  for (int64_t item = 0; item < p.batch; ++item) {
    layer.c.data = p.c.data + p.c_batch[item];
    for (int64_t j = 0, width = 4; j < p.n; j += width) {
      if (j + width > p.n) width = 1;
      for (int64_t l = 0; l < p.k; l += layer.k) {
        layer.k = p.k - l < kDepth + kLanes<T> ? p.k - l : kDepth;
        layer.a.data = p.a.data + p.a_batch[item] + p.a.columns[0] + l;
        layer.b.data = p.b.data + p.b_batch[item] + p.b.rows[0] + l;
        layer.accumulate = p.accumulate || l > 0;
        (width == 4 ? multiply_columns<T, 4> : multiply_columns<T, 1>)(layer, 0, j);
      }
    }
  }
}

}  // namespace

template <class T>
const ProductKernels<T>& product_kernels() {
  static constexpr ProductKernels<T> kKernels{
      kLanes<T>,         kTileRows, kPanelWidth<T>, Scratch<T>::bytes, by_outer_products<T>,
      by_dot_products<T>};
  return kKernels;
}
template const ProductKernels<float>& product_kernels();
template const ProductKernels<double>& product_kernels();
template const ProductKernels<uint64_t>& product_kernels();

}  // namespace surefoot::cpu::SUREFOOT_ISA
