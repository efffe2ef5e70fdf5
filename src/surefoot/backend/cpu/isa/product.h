#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

namespace surefoot::cpu {

/// Element `(i, j)` is `data[rows[i] + columns[j]]`. Tables in place of strides let the same loops
/// read a transposed matrix and the windows of an image.
template <class T>
struct OffsetMatrix {
  T* data;
  const int64_t* rows;
  const int64_t* columns;
};

/// One thread's share of a contraction: `c = a b` for each of `batch` cache-sized matrices.
template <class T>
struct Product {
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
  OffsetMatrix<const T> a;
  OffsetMatrix<const T> b;
  OffsetMatrix<T> c;
  const int64_t* a_batch;
  const int64_t* b_batch;
  const int64_t* c_batch;
  bool accumulate;
  /// Positive if elements of `c` share addresses, which rows this far apart seldom do. Whatever
  /// lies between the ends of a row of such a `c` may be rewritten with the value that it has.
  int64_t overlap;
  void* scratch;
};

template <class T>
struct ProductKernels {
  int64_t lanes;
  int64_t tile_rows;
  int64_t tile_columns;
  int64_t (*scratch_bytes)(int64_t m, int64_t n, int64_t k);
  /// Copies `b` into panels of `tile_columns`, `panel_pitch` apart, which need no more packing.
  void (*pack)(OffsetMatrix<const T> b, int64_t k, int64_t n, T* panels, int64_t panel_pitch);
  /// Vectors run along the rows of `b` and `c`. For any layout.
  void (*by_outer_products)(const Product<T>&);
  /// Vectors run along `k`, which must fill one and be contiguous in `a` and `b`: only the first
  /// entry of its tables is read. Packs nothing, which wins when `m` is small.
  void (*by_dot_products)(const Product<T>&);
};

/// For `float`, `double` and `uint64_t`.
SUREFOOT_DECLARE_PER_ISA(template <class T> const ProductKernels<T>& product_kernels())

}  // namespace surefoot::cpu
