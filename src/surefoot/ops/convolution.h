#pragma once

#include <string_view>
#include <variant>

#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// Amounts for both sides, or "valid", or "same" for an output as large as the input.
using Padding = std::variant<Ints, std::string_view>;

/// `conv<2>` is `conv2d`. Each list holds one entry, or one for each of the `N` spatial dimensions.
template <int N>
Tensor conv(const Tensor& input, const Tensor& weight, const OptionalTensor& bias = {},
            const Ints& stride = {1}, const Padding& padding = Ints{0}, const Ints& dilation = {1},
            int64_t groups = 1);

template <int N>
Tensor conv_transpose(const Tensor& input, const Tensor& weight, const OptionalTensor& bias = {},
                      const Ints& stride = {1}, const Ints& padding = {0},
                      const Ints& output_padding = {0}, int64_t groups = 1,
                      const Ints& dilation = {1});

}  // namespace surefoot
