#pragma once

#include <string_view>
#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// The "sum", "mean" or "max" of the rows of `weight` that each bag names; zeros for an empty bag.
/// The bags are the rows of a matrix `input`, or the runs of a vector that begin at `offsets`.
/// Entries equal to `padding_idx` belong to no bag.
Tensor embedding_bag(const Tensor& input, const Tensor& weight, const OptionalTensor& offsets = {},
                     std::optional<double> max_norm = {}, double norm_type = 2,
                     bool scale_grad_by_freq = false, std::string_view mode = "mean",
                     const OptionalTensor& per_sample_weights = {},
                     bool include_last_offset = false, std::optional<int64_t> padding_idx = {});

}  // namespace surefoot
