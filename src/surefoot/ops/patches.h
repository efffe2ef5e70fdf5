#pragma once

#include "surefoot/tensor/tensor.h"

/// Ops that move the blocks of an image into its channels, and back.
namespace surefoot {

/// `nn.functional.unfold`: from (batch, channels, height, width) to (batch, channels * kernel,
/// windows). The batch dimension may be left out.
Tensor unfold_patches(const Tensor& input, const Ints& kernel_size, const Ints& dilation = {1},
                      const Ints& padding = {0}, const Ints& stride = {1});
/// `nn.functional.fold`, its adjoint: windows that overlap are added.
Tensor fold_patches(const Tensor& input, const Ints& output_size, const Ints& kernel_size,
                    const Ints& dilation = {1}, const Ints& padding = {0},
                    const Ints& stride = {1});

Tensor pixel_shuffle(const Tensor& input, int64_t upscale_factor);
Tensor pixel_unshuffle(const Tensor& input, int64_t downscale_factor);

}  // namespace surefoot
