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
/// When `b` is read where it lies: the hardware prefetches along only so many rows at once.
constexpr int64_t kLeastDepth = 16;
/// Contiguous rows of `b` are packed for this many panels at a time.
constexpr int64_t kPanels = 4;
/// Off a power of two, so that packed rows fall into different cache sets.
constexpr int64_t kPackedPitch = kPanelDepth + 16;

/// `c = a b` for one panel. The columns of `b` are contiguous, as are those of each vector of `c`.
template <class T>
struct Panel {
  OffsetMatrix<const T> a;
  const T* b;
  int64_t b_pitch;
  T* c;
  const int64_t* c_rows;
  int64_t c_pitch;  ///< between the vectors of a row
  int64_t depth;
  bool accumulate;
};

/// Covers rows `[i, m)` with tiles of `Rows`, and what is left with shorter ones. Very short
/// tiles wait on their own sums, so 8 rows are 4 + 4 and not 6 + 2.
template <class T, int Vectors, int Rows = kTileRows>
[[gnu::noinline]] void multiply_panel(const Panel<T>& panel, int64_t i, int64_t m) {
  for (; i + Rows == m || i + Rows + lesser(4, Rows - 1) <= m; i += Rows) {
    const T* a[Rows];
    Vector<T> sum[Rows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      a[r] = keep_in_register(panel.a.data + panel.a.rows[i + r]);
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
        for (int v = 0; v < Vectors; ++v) add_product(sum[r][v], factor, b[v]);
      }
      b_row += panel.b_pitch;
    }
    T* const result = panel.c;
    const int64_t* const rows = panel.c_rows + i;
    const int64_t pitch = panel.c_pitch;
    const bool accumulate = panel.accumulate;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      T* c = result + rows[r];
      for (int v = 0; v < Vectors; ++v) write(c + (v * pitch), sum[r][v], accumulate);
    }
  }
  if constexpr (Rows > 1) {
    if (i < m) multiply_panel<T, Vectors, Rows - 1>(panel, i, m);
  }
}

template <class T>
void pack(OffsetMatrix<const T> b, int64_t k, int64_t n, T* panels, int64_t panel_pitch) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const int64_t dense = n > kWidth && is_progression(b.columns, n) ? n / kWidth : 0;
  // Contiguous rows are read along their length, as the hardware's prefetcher likes.
  for (int64_t l = 0; l < k && dense > 0; ++l) {
    const T* row = b.data + b.rows[l] + b.columns[0];
    const T* ahead = b.data + b.rows[lesser(l + 8, k - 1)] + b.columns[0];
    for (int64_t p = 0; p < dense; ++p) {
      __builtin_prefetch(ahead + (p * kWidth));
      for (int j = 0; j < kWidth; j += kLanes<T>) {
        store(panels + (p * panel_pitch) + (l * kWidth) + j, load(row + (p * kWidth) + j));
      }
    }
  }
  for (int64_t j = dense * kWidth; j < n; j += kWidth) {
    gather<T>({b.data, b.rows, b.columns + j}, k, lesser(kWidth, n - j),
              panels + (j / kWidth * panel_pitch), kWidth);
  }
}

/// A row times a matrix with contiguous rows is bound by memory, and wants long reads of few rows.
/// Returns how many columns it has done.
template <class T>
int64_t multiply_row(const Product<T>& p, int64_t b_step) {
  constexpr int kVectors = 8;
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  const int64_t n = p.n / kWidth * kWidth;
  const int64_t depth = n > kWidth ? 8 : kPanelDepth;
  for (int64_t item = 0; item < p.batch && n > 0; ++item) {
    for (int64_t l = 0; l < p.k; l += depth) {
      Panel<T> panel{{p.a.data + p.a_batch[item], p.a.rows, p.a.columns + l},
                     p.b.data + p.b_batch[item] + p.b.rows[l] + p.b.columns[0],
                     b_step,
                     p.c.data + p.c_batch[item] + p.c.columns[0],
                     p.c.rows,
                     kLanes<T>,
                     lesser(depth, p.k - l),
                     p.accumulate || l > 0};
      for (int64_t j = 0; j < n; j += kWidth, panel.b += kWidth, panel.c += kWidth) {
        multiply_panel<T, kVectors, 1>(panel, 0, 1);
      }
    }
  }
  return n;
}

/// For matrices that take less time to multiply than to pack.
template <class T>
void multiply_scalars(const Product<T>& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) {
      for (int64_t item = 0; item < p.batch; ++item) {
        const T* a = p.a.data + p.a_batch[item] + p.a.rows[i];
        const T* b = p.b.data + p.b_batch[item] + p.b.columns[j];
        T& c = p.c.data[p.c_batch[item] + p.c.rows[i] + p.c.columns[j]];
        T sum = p.accumulate ? c : T{};
        for (int64_t l = 0; l < p.k; ++l) sum += a[p.a.columns[l]] * b[p.b.rows[l]];
        c = sum;
      }
    }
  }
}

/// Multiplies a layer of the depth at a time, and within it a panel of columns at a time. Each
/// operand is used where it lies if it can be, and otherwise through a buffer.
template <class T>
class OuterProducts {
 public:
  static int64_t scratch_bytes(int64_t m, int64_t n, int64_t k) {
    const int64_t results = m * (kWidth + (k > kLeastDepth ? n : 0));
    const int64_t elements = (kPanels * kPanelSize) + (m * kPackedPitch) + results;
    return ((elements * sizeof(T)) + ((kPanelDepth + (3 * m) + 8) * sizeof(int64_t))) / 8 * 8;
  }

  static void run(const Product<T>& p) {
    p.m* p.n* p.k <= 32 ? multiply_scalars(p) : OuterProducts(p).multiply();
  }

 private:
  static constexpr int64_t kWidth = kPanelWidth<T>;
  static constexpr int64_t kPanelSize = (kPanelDepth + 1) * kWidth;

  static int64_t step(const int64_t* offsets, int64_t count) {
    return count > 1 ? offsets[1] - offsets[0] : 0;
  }

  explicit OuterProducts(const Product<T>& p) : p_(p) {
    for (int64_t l = 0; l < lesser(p.k, kPanelDepth); ++l) a_columns_[l] = l;
    // A load that straddles a recent store stalls, so rows that overlap are taken far apart. That
    // reorders the rows of `a` too, which is therefore always packed.
    const int64_t jump = p.overlap > 0 ? p.overlap : 1;
    for (int64_t first = 0, turn = 0; first < lesser(jump, p.m); ++first) {
      for (int64_t i = first; i < p.m; i += jump, ++turn) {
        a_rows_[turn] = i * kPackedPitch;
        c_rows_[turn] = p.c.rows[i];
        buffer_rows_[turn] = turn * kWidth;
      }
    }
  }

  void multiply() const {
    const bool row = p_.m == 1 && b_in_place_ && b_dense_ && c_dense_;
    const int64_t done = row ? multiply_row(p_, b_step_) : 0;
    const int64_t most = b_in_place_ && b_step_ > 8 * kWidth ? kLeastDepth : kPanelDepth;
    const int64_t layers = (p_.k + most - 1) / most;
    const int64_t depth = (((p_.k + layers - 1) / layers) + 15) / 16 * 16;
    for (int64_t item = 0; item < p_.batch; ++item) {
      for (int64_t l = 0; l < p_.k; l += depth) {
        Panel<T> panel;
        panel.depth = lesser(depth, p_.k - l);
        panel.a = read_a({p_.a.data + p_.a_batch[item], p_.a.rows, p_.a.columns + l}, panel.depth);
        for (int64_t j = done; j < p_.n; j += kWidth) {
          read_b({p_.b.data + p_.b_batch[item], p_.b.rows + l, p_.b.columns + j}, j, panel);
          multiply_into({p_.c.data + p_.c_batch[item], c_rows_, p_.c.columns + j}, l, j, panel);
        }
      }
    }
  }

  OffsetMatrix<const T> read_a(OffsetMatrix<const T> a, int64_t depth) const {
    if (!pack_a_) return a;
    gather(a, p_.m, depth, a_, kPackedPitch);
    return {a_, a_rows_, a_columns_};
  }

  void read_b(OffsetMatrix<const T> b, int64_t j, Panel<T>& panel) const {
    const int64_t width = lesser(kWidth, p_.n - j);
    if (b_in_place_ && width % kLanes<T> == 0 && (b_dense_ || is_progression(b.columns, width))) {
      panel.b = b.data + b.rows[0] + b.columns[0];
      panel.b_pitch = b_step_;
      return;
    }
    const bool several = b_dense_ && !b_in_place_;
    const int64_t turn = several ? j / kWidth % kPanels : 0;
    if (turn == 0) {
      pack(b, panel.depth, several ? lesser(kPanels * kWidth, p_.n - j) : width, b_, kPanelSize);
    }
    panel.b = b_ + (turn * kPanelSize);
    panel.b_pitch = kWidth;
  }

  /// Where `c` does not lie in whole vectors, a buffer sums the layers and is scattered at the end.
  void multiply_into(OffsetMatrix<T> c, int64_t l, int64_t j, Panel<T>& panel) const {
    const int64_t width = lesser(kWidth, p_.n - j);
    const int64_t* second = c.columns + (width == kWidth ? kLanes<T> : 0);
    const bool direct =
        width % kLanes<T> == 0 &&
        (c_dense_ || (is_progression(c.columns, kLanes<T>) && is_progression(second, kLanes<T>)));
    panel.c = direct ? c.data + c.columns[0] : c_ + (panel.depth < p_.k ? j * p_.m : 0);
    panel.c_rows = direct ? c.rows : buffer_rows_;
    panel.c_pitch = direct ? second[0] - c.columns[0] : kLanes<T>;
    panel.accumulate = l > 0 || (direct && p_.accumulate);
    (width > kLanes<T> ? multiply_panel<T, 2> : multiply_panel<T, 1>)(panel, 0, p_.m);
    if (!direct && l + panel.depth == p_.k) {
      scatter<T>(panel.c, kWidth, p_.m, width, c, p_.accumulate, p_.overlap > 0);
    }
  }

  const Product<T>& p_;
  int64_t b_step_ = step(p_.b.rows, p_.k);
  bool b_dense_ = is_progression(p_.b.columns, p_.n);
  bool c_dense_ = is_progression(p_.c.columns, p_.n);
  // Packing pays only for what is read several times, and would crowd into few cache sets.
  bool b_in_place_ =
      (p_.m <= kTileRows || b_step_ <= 2 * kWidth) && is_progression(p_.b.rows, p_.k, b_step_);
  bool pack_a_ = p_.overlap > 0 || (p_.n >= 4 * kWidth && p_.m >= kLanes<T> &&
                                    step(p_.a.rows, p_.m) == 1 && step(p_.a.columns, p_.k) > 64);

  int64_t* a_columns_ = static_cast<int64_t*>(p_.scratch);
  int64_t* a_rows_ = a_columns_ + kPanelDepth;
  int64_t* c_rows_ = a_rows_ + p_.m;
  int64_t* buffer_rows_ = c_rows_ + p_.m;
  T* b_ = reinterpret_cast<T*>(a_rows_ + (((3 * p_.m) + 7) / 8 * 8));
  T* a_ = b_ + (kPanels * kPanelSize);
  T* c_ = a_ + (p_.m * kPackedPitch);
};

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
      add(last, [&](Vector<T> v) { return select<T>(fresh, v, Vector<T>{}); });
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
  static constexpr ProductKernels<T> kKernels{kLanes<T>,         kTileRows,
                                              kPanelWidth<T>,    OuterProducts<T>::scratch_bytes,
                                              pack<T>,           OuterProducts<T>::run,
                                              by_dot_products<T>};
  return kKernels;
}
template const ProductKernels<float>& product_kernels();
template const ProductKernels<double>& product_kernels();
template const ProductKernels<uint64_t>& product_kernels();

}  // namespace surefoot::cpu::SUREFOOT_ISA
