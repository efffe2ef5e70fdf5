#pragma once

#include "surefoot/ops/creation.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"

/// Finding and counting runs of equal neighbours, which several ops do after a sort.
namespace surefoot {

/// Whether each element is the first along `dim`, or differs from the one before it.
inline Tensor run_starts(const Tensor& values, int dim) {
  return map([](Expr x, Expr before, Expr place) { return (place == 0) | (x != before); }, values,
             shifted(values, dim, 1),
             exact(positions_along(values.size(dim), dim, values.rank(), values.device())));
}

/// The run that each element is in, counting from 0 along `dim`.
inline Tensor run_numbers(const Tensor& starts, int dim) {
  return map([](Expr seen) { return seen - 1; }, cumsum(starts, dim));
}

/// How many of the `labels` are 0, 1, ... `size - 1`. Any others are left out.
inline Tensor tally(const Tensor& labels, int64_t size) {
  return reindex_reduce(filled({}, 1, DType::Int64, labels.device()), Combine::Add, {size},
                        {{labels.shape(), {Index::extra(0)}}, {labels}});
}

}  // namespace surefoot
