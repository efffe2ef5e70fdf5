#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Copies whose elements come from fixed places in the input.
namespace surefoot {

Tensor flip(const Tensor& input, const Ints& dims);
Tensor repeat(const Tensor& input, const Ints& repeats);
Tensor tril(const Tensor& input, int64_t diagonal = 0);
Tensor triu(const Tensor& input, int64_t diagonal = 0);

/// `pad` holds (before, after) pairs, the last dimension's first; a negative amount crops. `mode`
/// is "constant", "reflect", "replicate" or "circular".
Tensor pad(const Tensor& input, const Ints& pad, std::string_view mode = "constant",
           const std::optional<Scalar>& value = {});

}  // namespace surefoot
