#pragma once

#include "surefoot/backend/windows.h"
#include "surefoot/ops/reduction.h"

/// The tuned forms of pooling, for arguments that have been checked.
namespace surefoot {

/// Nothing if there is no kernel for this dtype, device or size.
OptionalTensor tuned_avg_pool(const Tensor& input, const Window& window, int rank,
                              bool count_include_pad, std::optional<int64_t> divisor_override);
OptionalTensor tuned_adaptive_avg_pool(const Tensor& input, const Ints& sizes);

bool can_tune_max_pool(const Tensor& input, bool adaptive);
/// The results have no history. Indices that only the backward pass will see may be int32.
ValuesAndIndices tuned_max_pool(const Tensor& input, const Window& window, bool adaptive,
                                const Shape& shape, bool return_indices);

bool can_place(const Tensor& values, const Tensor& indices);
/// Assigns or adds each value to its place in a channel of zeros. Assigning checks the range of the
/// indices.
Tensor tuned_place(const Tensor& values, const Tensor& indices, Combine combine, const Shape& shape,
                   int rank);

}  // namespace surefoot
