#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "surefoot/tensor/tensor.h"

/// `reindex` and `reindex_reduce` with their index maps written as C expressions. The language is
/// described in docs/meta-operators.md.
namespace surefoot {

/// for i in shape: y[i] = x[indexes(i)], or `overflow_value` if that is no element or a condition
/// is true
Tensor reindex_by(const Tensor& x, const Ints& shape, const std::vector<std::string>& indexes,
                  const Scalar& overflow_value = 0,
                  const std::vector<std::string>& overflow_conditions = {},
                  const TensorList& extras = {});

/// x = the identity of op; for i in y.shape: x[indexes(i)] = op(x[indexes(i)], y[i]), unless that
/// is no element or a condition is true
Tensor reindex_reduce_by(const Tensor& y, std::string_view op, const Ints& shape,
                         const std::vector<std::string>& indexes,
                         const std::vector<std::string>& overflow_conditions = {},
                         const TensorList& extras = {});

}  // namespace surefoot
