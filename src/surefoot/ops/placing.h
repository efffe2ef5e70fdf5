#pragma once

#include "surefoot/ops/creation.h"
#include "surefoot/ops/indexing.h"

/// Reading and writing by flat position or by mask, and making the indices for that.
namespace surefoot {

/// These count the elements of `input` in row-major order. Negative indices wrap.
Tensor take(const Tensor& input, const Tensor& index);
void put_(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate = false);
/// The coordinates that those positions have in `shape`.
TensorList unravel_index(const Tensor& indices, const Ints& shape);

/// `input`, with the elements of `source` in turn wherever `mask` is true.
Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source);
/// `reduce` is "prod", "mean", "amax" or "amin".
void index_reduce_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                   std::string_view reduce, bool include_self = true);

/// Copies of `input` with `src` in the place of one of its views.
Tensor select_scatter(const Tensor& input, const Tensor& src, int64_t dim, int64_t index);
Tensor slice_scatter(const Tensor& input, const Tensor& src, int64_t dim, const Slice& slice);
Tensor diagonal_scatter(const Tensor& input, const Tensor& src, int64_t offset = 0,
                        int64_t dim1 = 0, int64_t dim2 = 1);

/// A row of the row numbers of a triangle's elements, and a row of their column numbers.
Tensor tril_indices(int64_t row, int64_t col, int64_t offset = 0,
                    const TensorOptions& options = {});
Tensor triu_indices(int64_t row, int64_t col, int64_t offset = 0,
                    const TensorOptions& options = {});

/// Zeros with exactly that geometry.
Tensor empty_strided(const Ints& size, const Ints& stride, const TensorOptions& options = {});

}  // namespace surefoot
