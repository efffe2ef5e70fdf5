#include "surefoot/ops/patches.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/window.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

WindowArguments patch_arguments(const Ints& kernel_size, const Ints& dilation, const Ints& padding,
                                const Ints& stride) {
  return {2, kernel_size, per_dimension("stride", stride, 2, 1), padding, dilation};
}

/// From (batch and channels, kernel row, kernel column, window row, window column) to the image.
Mapping patch_mapping(const Shape& lead, const Window& window) {
  const WindowAxis& rows = axis_of(window, 0, 2);
  const WindowAxis& columns = axis_of(window, 1, 2);
  Mapping mapping{{concat(lead, {rows.kernel, columns.kernel, rows.output, columns.output}),
                   coordinates(lead.rank())}};
  for (int dim = 0; dim < 2; ++dim) {
    const WindowAxis& axis = axis_of(window, dim, 2);
    mapping.map.indices.push_back((coordinate(lead.rank() + 2 + dim) * axis.stride) - axis.padding +
                                  (coordinate(lead.rank() + dim) * axis.dilation));
  }
  return mapping;
}

/// Returns the factor's square.
int64_t check_shuffle(const Tensor& input, const char* argument, int64_t factor) {
  require_rank("input", input, 3, Shape::kMaxRank);
  require<ValueError>(factor >= 1 && factor <= INT32_MAX, argument, " must be in [1, 2**31), got ",
                      factor);
  return factor * factor;
}

/// Splits each image into `parts`, puts those in `order` and joins them into the shape `image`.
Tensor shuffled(const Tensor& input, const Shape& parts, const Ints& order, const Shape& image) {
  const Shape batch = input.shape().slice(0, input.rank() - 3);
  return reshaped(copy(permuted(reshaped(input, concat({batch.numel()}, parts)), order)),
                  concat(batch, image));
}

}  // namespace

Tensor unfold_patches(const Tensor& input, const Ints& kernel_size, const Ints& dilation,
                      const Ints& padding, const Ints& stride) {
  const Op op{"unfold"};
  const WindowArguments arguments = patch_arguments(kernel_size, dilation, padding, stride);
  const Window window = arguments.slide(spatial_shape(input, 2));
  const Shape lead = input.shape().slice(0, input.rank() - 2);
  const int64_t rows = checked_mul(input.size(-3), Shape(arguments.kernel).numel());
  return reshaped(reindex(input, patch_mapping(lead, window)),
                  concat(lead.with(lead.rank() - 1, rows), {output_shape(window, 2).numel()}));
}

Tensor fold_patches(const Tensor& input, const Ints& output_size, const Ints& kernel_size,
                    const Ints& dilation, const Ints& padding, const Ints& stride) {
  const Op op{"fold"};
  require_rank("input", input, 2, 3);
  const WindowArguments arguments = patch_arguments(kernel_size, dilation, padding, stride);
  const Shape image = per_dimension("output_size", output_size, 2, 1);
  const Window window = arguments.slide(image);
  const int64_t taps = Shape(arguments.kernel).numel();
  const int64_t windows = output_shape(window, 2).numel();
  require<ValueError>(input.size(-2) % taps == 0, "input must have a multiple of ", taps,
                      " rows, the product of kernel_size, got shape ", input.shape());
  require<ValueError>(input.size(-1) == windows, "input must have ", windows,
                      " columns, one for each window in output_size ", image, ", got shape ",
                      input.shape());
  const Shape lead =
      input.shape().slice(0, input.rank() - 1).with(input.rank() - 2, input.size(-2) / taps);
  const Mapping mapping = patch_mapping(lead, window);
  return reindex_reduce(reshaped(input, mapping.map.domain), Combine::Add, concat(lead, image),
                        mapping);
}

Tensor pixel_shuffle(const Tensor& input, int64_t upscale_factor) {
  const Op op{"pixel_shuffle"};
  const int64_t r = upscale_factor;
  const int64_t block = check_shuffle(input, "upscale_factor", r);
  require<ValueError>(input.size(-3) % block == 0, "input must have a multiple of ", block,
                      " channels, the square of upscale_factor, got shape ", input.shape());
  const int64_t channels = input.size(-3) / block;
  return shuffled(input, {channels, r, r, input.size(-2), input.size(-1)}, {0, 1, 4, 2, 5, 3},
                  {channels, checked_mul(input.size(-2), r), checked_mul(input.size(-1), r)});
}

Tensor pixel_unshuffle(const Tensor& input, int64_t downscale_factor) {
  const Op op{"pixel_unshuffle"};
  const int64_t r = downscale_factor;
  const int64_t block = check_shuffle(input, "downscale_factor", r);
  require<ValueError>(input.size(-2) % r == 0 && input.size(-1) % r == 0,
                      "input must have a height and width divisible by downscale_factor, ", r,
                      ", got shape ", input.shape());
  const int64_t height = input.size(-2) / r;
  const int64_t width = input.size(-1) / r;
  return shuffled(input, {input.size(-3), height, r, width, r}, {0, 1, 3, 5, 2, 4},
                  {checked_mul(input.size(-3), block), height, width});
}

}  // namespace surefoot
