#pragma once

#include <optional>

#include "surefoot/backend/selection.h"
#include "surefoot/tensor/reindex.h"

/// Reading along one dimension at places that have been checked, by a tuned kernel if one serves.
namespace surefoot {

/// Whether the kernels of `backend/selection.h` may serve a tensor on `device` now.
bool can_select(Device device);

/// From the result of `take_slices` to the elements of an input of `shape`.
Mapping slices_mapping(const Shape& shape, int dim, const Tensor& index);

/// The slices of `dim` that `index` names. Its dimensions take the place of that one.
Tensor take_slices(const Tensor& input, int dim, const Tensor& index);

/// `reindex` by a mapping that replaces coordinate `dim` with an `index` of the result's shape.
Tensor take_elements(const Tensor& input, int dim, const Tensor& index);

/// The least and greatest of integer `indices`, if they can be found quickly.
std::optional<IndexRange> quick_range(const Tensor& indices);

}  // namespace surefoot
