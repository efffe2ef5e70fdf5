#include "declare.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/attention.h"
#include "surefoot/ops/embedding_bag.h"
#include "surefoot/ops/grid_sample.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/noise.h"
#include "surefoot/ops/normalization.h"
#include "surefoot/ops/patches.h"
#include "surefoot/ops/similarity.h"
#include "surefoot/tensor/assign.h"

namespace surefoot::python {
namespace {

nb::object maxima_object(const ValuesAndIndices& maxima) {
  if (!maxima.indices.defined()) return wrap(maxima.values);
  return nb::make_tuple(wrap(maxima.values), wrap(maxima.indices));
}

template <int N>
void declare_windowed() {
  const auto named = [](const char* name, const char* parameters) {
    return text(name, N, "d(input, ", parameters, ")");
  };
  declare(named("conv", "weight, bias=None, stride=1, padding=0, dilation=1, groups=1"),
          kFunction | kFunctional, conv<N>,
          "The cross-correlation of `input` with `weight`, of shape (out_channels, in_channels / "
          "groups, kernel...). `padding` may also be 'valid' or 'same'.");
  declare(named("conv_transpose",
                "weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1"),
          kFunction | kFunctional, conv_transpose<N>,
          "The adjoint of the convolution with `weight`, of shape (in_channels, out_channels / "
          "groups, kernel...).");
  declare(
      named("avg_pool",
            "kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
            "divisor_override=None"),
      kFunctional,
      [](const Tensor& input, const Ints& kernel, const Dims& stride, const Ints& padding,
         bool ceil_mode, bool include_pad, std::optional<int64_t> divisor) {
        return avg_pool(N, input, kernel, stride.value_or(Ints()), padding, ceil_mode, include_pad,
                        divisor);
      },
      "The mean of each window. `stride` is by default the kernel's size.");
  declare(
      named(
          "max_pool",
          "kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False"),
      kFunctional,
      [](const Tensor& input, const Ints& kernel, const Dims& stride, const Ints& padding,
         const Ints& dilation, bool ceil_mode, bool with_indices) -> nb::object {
        return maxima_object(max_pool(N, input, kernel, stride.value_or(Ints()), padding, dilation,
                                      ceil_mode, with_indices));
      },
      "The largest element of each window and, with `return_indices`, its place in its channel.");
  declare(
      text("max_pool", N,
           "d_with_indices(input, kernel_size, stride=None, padding=0, dilation=1, "
           "ceil_mode=False, return_indices=False)"),
      kFunctional,
      [](const Tensor& input, const Ints& kernel, const Dims& stride, const Ints& padding,
         const Ints& dilation, bool ceil_mode, bool /*return_indices*/) {
        return maxima_object(max_pool(N, input, kernel, stride.value_or(Ints()), padding, dilation,
                                      ceil_mode, true));
      },
      "Max pooling that always gives the indices too, as PyTorch's does whatever `return_indices` "
      "is.");
  declare(
      named("max_unpool", "indices, kernel_size, stride=None, padding=0, output_size=None"),
      kFunctional,
      [](const Tensor& input, const Tensor& indices, const Ints& kernel, const Dims& stride,
         const Ints& padding, const Dims& size) {
        return max_unpool(N, input, indices, kernel, stride.value_or(Ints()), padding, size);
      },
      "Zeros with each element put back at the place that max pooling reported.");
  declare(
      named("adaptive_avg_pool", "output_size"), kFunctional | (N == 1 ? kFunction : 0),
      [](const Tensor& input, const OptionalSizes& size) {
        return adaptive_avg_pool(N, input, size);
      },
      "The means of as many windows as `output_size` asks for.");
  declare(
      named("adaptive_max_pool", "output_size, return_indices=False"), kFunctional,
      [](const Tensor& input, const OptionalSizes& size, bool with_indices) {
        return maxima_object(adaptive_max_pool(N, input, size, with_indices));
      },
      "The maxima of as many windows as `output_size` asks for and, with `return_indices`, their "
      "places in their channels.");
  declare(
      text("adaptive_max_pool", N, "d_with_indices(input, output_size, return_indices=False)"),
      kFunctional,
      [](const Tensor& input, const OptionalSizes& size, bool /*return_indices*/) {
        return maxima_object(adaptive_max_pool(N, input, size, true));
      },
      "Adaptive max pooling that always gives the indices too, as PyTorch's does whatever "
      "`return_indices` is.");
  declare(
      named("dropout", "p=0.5, training=True"), kFunctional | kInPlaceFlag,
      [](const Tensor& input, double p, bool training) {
        return channel_dropout(N, input, p, training);
      },
      "In training, zeroes each channel with probability `p` and scales the rest by 1 / (1 - p).");
}

void declare_resampling() {
  using Corners = std::optional<bool>;
  declare(
      "upsample(input, size=None, scale_factor=None, mode='nearest', align_corners=None)",
      kFunctional,
      [](const Tensor& input, const Dims& size, const std::optional<Doubles>& factor,
         std::string_view mode,
         Corners align) { return interpolate(input, size, factor, mode, align); },
      "The older name of `interpolate`.");
  declare(
      "upsample_nearest(input, size=None, scale_factor=None)", kFunctional,
      [](const Tensor& input, const Dims& size, const std::optional<Doubles>& factor) {
        return interpolate(input, size, factor);
      },
      "`interpolate` in mode 'nearest'.");
  declare(
      "upsample_bilinear(input, size=None, scale_factor=None)", kFunctional,
      [](const Tensor& input, const Dims& size, const std::optional<Doubles>& factor) {
        return interpolate(input, size, factor, "bilinear", true);
      },
      "`interpolate` in mode 'bilinear', with `align_corners`.");
  declare(
      "affine_grid(theta, size, align_corners=None)", kFunctional,
      [](const Tensor& theta, const Ints& size, Corners align) {
        return affine_grid(theta, size, align == true);
      },
      "The grid for `grid_sample` that moves an image of `size` by the matrices `theta`.");
  declare(
      "grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=None)",
      kFunctional,
      [](const Tensor& input, const Tensor& grid, std::string_view mode, std::string_view padding,
         Corners align) { return grid_sample(input, grid, mode, padding, align == true); },
      "The input at the points (x, y) or (x, y, z) of `grid`, in which it spans [-1, 1]. `mode` is "
      "'bilinear', 'nearest' or 'bicubic', and `padding_mode` 'zeros', 'border' or 'reflection'.");
  declare("unfold(input, kernel_size, dilation=1, padding=0, stride=1)", kFunctional,
          unfold_patches, "Each window of an image as a column.");
  declare("fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)", kFunctional,
          fold_patches, "An image of `output_size` with each column added to its window.");
  declare("pixel_shuffle(input, upscale_factor)", kFunction | kFunctional, pixel_shuffle,
          "From (..., C * r * r, H, W) to (..., C, H * r, W * r).");
  declare("pixel_unshuffle(input, downscale_factor)", kFunction | kFunctional, pixel_unshuffle,
          "From (..., C, H * r, W * r) to (..., C * r * r, H, W).");
}

void declare_gates() {
  declare("hardshrink(input, lambd=0.5)", kOp | kOut | kFunctional, hardshrink,
          "0 where `abs(x) <= lambd`, else `x`.");
  declare("softshrink(input, lambd=0.5)", kFunctional, softshrink,
          "`x` moved towards 0 by up to `lambd`.");
  declare("softsign(input)", kFunctional, softsign, "`x / (1 + abs(x))`.");
  declare("threshold(input, threshold, value)", kFunction | kFunctional | kInPlace | kInPlaceFlag,
          threshold, "`value` where `x <= threshold`, else `x`.");
  declare("prelu(input, weight)", kOp | kFunctional, prelu,
          "`x` if it is positive, else `x` times `weight`, which holds one slope or one for each "
          "channel.");
  declare("glu(input, dim=-1)", kFunctional, glu,
          "The first half along `dim` times the sigmoid of the second.");
  declare("gumbel_softmax(logits, tau=1, hard=False, eps=1e-10, dim=-1)", kFunctional,
          gumbel_softmax,
          "The softmax, at temperature `tau`, of the logits plus Gumbel noise. With `hard` the "
          "result is one-hot and keeps that gradient.");
}

void declare_similarities() {
  declare(
      "normalize(input, p=2.0, dim=1, eps=1e-12, out=None)", kFunctional,
      [](const Tensor& input, double p, const Dims& dim, double eps, const OptionalTensor& out) {
        const Tensor result = normalize(input, p, dim, eps);
        if (out) write_out(*out, result);
        return out.value_or(result);
      },
      "The input divided by its `p`-norm along `dim`, or by `eps` if that is larger.");
  declare(
      "cosine_similarity(x1, x2, dim=1, eps=1e-08)", kFunction | kFunctional, cosine_similarity,
      "The cosine of the angle between vectors along `dim`. Each norm counts as at least `eps`.");
  declare("pairwise_distance(x1, x2, p=2.0, eps=1e-06, keepdim=False)", kFunction | kFunctional,
          pairwise_distance, "The `p`-norm of `x1 - x2 + eps` along the last dimension.");
}

void declare_all() {
  declare_windowed<1>();
  declare_windowed<2>();
  declare_windowed<3>();
  declare_resampling();
  declare_gates();
  declare_similarities();
  declare("linear(input, weight, bias=None)", kFunctional, linear, "`input @ weight.T + bias`.");
  declare(
      "interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None, "
      "recompute_scale_factor=None, antialias=False)",
      kFunctional, interpolate,
      "The input with its spatial dimensions resized, in mode 'nearest', 'nearest-exact', "
      "'linear', 'bilinear', 'trilinear', 'bicubic' or 'area'.");
  declare(
      "batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, "
      "momentum=0.1, eps=1e-05)",
      kFunctional, batch_norm,
      "Each channel normalised: in training by the batch's statistics, which the running ones move "
      "towards; otherwise by the running ones.");
  declare("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", kFunctional,
          layer_norm,
          "The last dimensions, of shape `normalized_shape`, normalised to mean 0 and variance 1, "
          "then scaled and shifted.");
  declare(
      "group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)", kFunctional, group_norm,
      "Each group of channels of each sample normalised, then each channel scaled and shifted.");
  declare(
      "instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
      "use_input_stats=True, momentum=0.1, eps=1e-05)",
      kFunctional, instance_norm,
      "Each channel of each sample normalised: with `use_input_stats` by its own statistics, whose "
      "average the running ones move towards; otherwise by the running ones.");
  declare("rms_norm(input, normalized_shape, weight=None, eps=None)", kFunction | kFunctional,
          rms_norm,
          "The last dimensions, of shape `normalized_shape`, divided by their root mean square, "
          "then scaled.");
  declare(
      "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
      "is_causal=False, *, scale=None, enable_gqa=False)",
      kFunctional, scaled_dot_product_attention,
      "`softmax(query @ key.mT * scale + mask) @ value`. A bool `attn_mask` is True where a query "
      "may attend; one that may attend to nothing gives zeros.");
  declare(
      "embedding_bag(input, weight, offsets=None, max_norm=None, norm_type=2, "
      "scale_grad_by_freq=False, mode='mean', sparse=False, per_sample_weights=None, "
      "include_last_offset=False, padding_idx=None)",
      kFunctional,
      [](const Tensor& input, const Tensor& weight, const OptionalTensor& offsets,
         std::optional<double> max_norm, double norm_type, bool by_frequency, std::string_view mode,
         bool sparse, const OptionalTensor& per_sample_weights, bool include_last_offset,
         std::optional<int64_t> padding_idx) {
        require<NotImplementedError>(!sparse,
                                     "sparse must be False, as Surefoot has no sparse tensors");
        return embedding_bag(input, weight, offsets, max_norm, norm_type, by_frequency, mode,
                             per_sample_weights, include_last_offset, padding_idx);
      },
      "The 'sum', 'mean' or 'max' of the rows of `weight` that each bag names. The bags are the "
      "rows of `input`, or its runs that begin at `offsets`.");
}

const Declarations declarations(declare_all);

}  // namespace
}  // namespace surefoot::python
