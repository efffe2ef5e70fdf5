#pragma once

#include "surefoot/ops/reduction.h"

/// Pooling over the last `rank` dimensions, where `rank` is 1, 2 or 3. Each list holds one entry,
/// or one for each of those dimensions; an empty `stride` means the kernel's size.
namespace surefoot {

Tensor avg_pool(int rank, const Tensor& input, const Ints& kernel_size, const Ints& stride = {},
                const Ints& padding = {0}, bool ceil_mode = false, bool count_include_pad = true,
                std::optional<int64_t> divisor_override = {});

/// The indices count the elements of one channel in row-major order, and are undefined unless asked
/// for.
ValuesAndIndices max_pool(int rank, const Tensor& input, const Ints& kernel_size,
                          const Ints& stride = {}, const Ints& padding = {0},
                          const Ints& dilation = {1}, bool ceil_mode = false,
                          bool return_indices = false);

Tensor max_unpool(int rank, const Tensor& input, const Tensor& indices, const Ints& kernel_size,
                  const Ints& stride = {}, const Ints& padding = {0},
                  const std::optional<Ints>& output_size = {});

/// An output size that is left out stays the input's.
using OptionalSizes = SmallVector<std::optional<int64_t>, 3>;
Tensor adaptive_avg_pool(int rank, const Tensor& input, const OptionalSizes& output_size);
ValuesAndIndices adaptive_max_pool(int rank, const Tensor& input, const OptionalSizes& output_size,
                                   bool return_indices = false);

}  // namespace surefoot
