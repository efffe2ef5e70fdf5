#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// Copies whose elements come from fixed places in the input.
namespace surefoot {

Tensor flip(const Tensor& input, const Ints& dims);
/// With no `dims`, shifts the elements in row-major order.
Tensor roll(const Tensor& input, const Ints& shifts, const Ints& dims = {});
/// `k` quarter turns from the first of `dims` towards the second.
Tensor rot90(const Tensor& input, int64_t k = 1, const Ints& dims = {0, 1});

Tensor repeat(const Tensor& input, const Ints& repeats);
/// `repeat` that leaves alone the leading dimensions for which `dims` has no entry.
Tensor tile(const Tensor& input, const Ints& dims);
/// Repeats each slice along `dim`, or each element, where it is. `repeats` is one count for all or
/// a vector with one for each. `output_size`, if given, must be their total.
Tensor repeat_interleave(const Tensor& input, const Operand& repeats,
                         std::optional<int64_t> dim = {}, std::optional<int64_t> output_size = {});
/// Each position `i` of the vector `repeats`, `repeats[i]` times, as int64.
Tensor repeat_positions(const Tensor& repeats, std::optional<int64_t> output_size = {});

Tensor tril(const Tensor& input, int64_t diagonal = 0);
Tensor triu(const Tensor& input, int64_t diagonal = 0);

/// `pad` holds (before, after) pairs, the last dimension's first; a negative amount crops. `mode`
/// is "constant", "reflect", "replicate" or "circular".
Tensor pad(const Tensor& input, const Ints& pad, std::string_view mode = "constant",
           const std::optional<Scalar>& value = {});

}  // namespace surefoot
