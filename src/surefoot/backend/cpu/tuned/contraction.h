#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/tuned/axis.h"

namespace surefoot::cpu {

/// A batch of matrices, each of whose indices may stand for several dimensions of a tensor.
template <class T>
struct Matrices {
  T* data;
  Axis batch;
  Axis rows;
  Axis columns;

  Matrices transposed() const { return {data, batch, columns, rows}; }
};

/// Where elements of a result share addresses, as overlapping windows do. Rows in different groups
/// of `row_group` occupy disjoint ranges of memory. Within a group, so do columns that are
/// `column_reach` or more apart, which must ascend.
struct Overlap {
  int64_t row_group = 1;
  int64_t column_reach = 0;

  explicit operator bool() const { return column_reach > 0; }
};

/// `c = a b`, or `c += a b`, which an overlapping `c` needs. Matrix products and all passes of a
/// convolution are this. The work is divided by shape alone. For `float`, `double` and `uint64_t`.
template <class T>
void contract(const Matrices<const T>& a, const Matrices<const T>& b, const Matrices<T>& c,
              bool accumulate = false, Overlap overlap = {});

/// Adds up `slices` consecutive arrays of `layout.size()` elements: a product with a row of ones.
template <class T>
void add_up(const T* parts, int64_t slices, T* sum, const Axis& layout, bool accumulate = false) {
  const T one = 1;
  contract<T>({&one, {}, {}, {{slices, 0}}},
              {parts, {}, {{slices, layout.size()}}, {{layout.size(), 1}}}, {sum, {}, {}, layout},
              accumulate);
}

}  // namespace surefoot::cpu
