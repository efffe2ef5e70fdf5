#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Finding values in sorted order, and finding those that repeat. NaN ranks above every number and
/// equals nothing.
namespace surefoot {

/// Where each value would go in the last dimension: before its equals, or after them if `right` is
/// true or `side` is "right". `sorter` holds the indices that put the sequence in order.
Tensor searchsorted(const Tensor& sorted_sequence, const Operand& input, bool out_int32 = false,
                    bool right = false, std::optional<std::string_view> side = {},
                    const OptionalTensor& sorter = {});
Tensor bucketize(const Operand& input, const Tensor& boundaries, bool out_int32 = false,
                 bool right = false);
Tensor isin(const Operand& elements, const Operand& test_elements, bool invert = false);

/// These give the distinct elements, or slices of `dim`; then, each if it is asked for, which of
/// them each one of the input is, and how often each occurs. The first occurrence has the gradient.
TensorList unique(const Tensor& input, bool return_inverse = false, bool return_counts = false,
                  std::optional<int64_t> dim = {});
TensorList unique_consecutive(const Tensor& input, bool return_inverse = false,
                              bool return_counts = false, std::optional<int64_t> dim = {});

}  // namespace surefoot
