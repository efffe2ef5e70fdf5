#include "declare.h"
#include "surefoot/ops/loss.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/normalization.h"

namespace surefoot::python {
namespace {

using Flag = std::optional<bool>;

/// `size_average` and `reduce` are the older spelling of `reduction`, and win if given.
Reduction reduction_of(Flag size_average, Flag reduce, std::string_view reduction) {
  if (!size_average && !reduce) return parse_reduction(reduction);
  if (reduce == false) return Reduction::None;
  return size_average == false ? Reduction::Sum : Reduction::Mean;
}

template <Tensor (*kLoss)(const Tensor&, const Tensor&, Reduction)>
Tensor distance_loss(const Tensor& input, const Tensor& target, Flag size_average, Flag reduce,
                     std::string_view reduction) {
  return kLoss(input, target, reduction_of(size_average, reduce, reduction));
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
        const auto [values, indices] = max_pool(N, input, kernel, stride.value_or(Ints()), padding,
                                                dilation, ceil_mode, with_indices);
        return with_indices ? nb::make_tuple(wrap(values), wrap(indices)) : wrap(values);
      },
      "The largest element of each window and, with `return_indices`, its place in its channel.");
  declare(
      named("max_unpool", "indices, kernel_size, stride=None, padding=0, output_size=None"),
      kFunctional,
      [](const Tensor& input, const Tensor& indices, const Ints& kernel, const Dims& stride,
         const Ints& padding, const Dims& size) {
        return max_unpool(N, input, indices, kernel, stride.value_or(Ints()), padding, size);
      },
      "Zeros with each element put back at the place that max pooling reported.");
  declare(
      named("adaptive_avg_pool", "output_size"), kFunctional,
      [](const Tensor& input, const OptionalSizes& size) {
        return adaptive_avg_pool(N, input, size);
      },
      "The means of as many windows as `output_size` asks for.");
}

const Declarations declarations([] {
  declare_windowed<1>();
  declare_windowed<2>();
  declare_windowed<3>();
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
      "cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100, "
      "reduce=None, reduction='mean', label_smoothing=0.0)",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         int64_t ignore_index, Flag reduce, std::string_view reduction, double smoothing) {
        return cross_entropy(input, target, weight, ignore_index,
                             reduction_of(size_average, reduce, reduction), smoothing);
      },
      "The cross-entropy of logits, with classes along dimension 1, against labels of any integer "
      "dtype or against probabilities.");
  declare(
      "nll_loss(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         int64_t ignore_index, Flag reduce, std::string_view reduction) {
        return nll_loss(input, target, weight, ignore_index,
                        reduction_of(size_average, reduce, reduction));
      },
      "Minus the log-probability of each label. The mean divides by the total weight of the labels "
      "not ignored.");
  declare("mse_loss(input, target, size_average=None, reduce=None, reduction='mean')", kFunctional,
          distance_loss<mse_loss>, "The squared differences.");
  declare("l1_loss(input, target, size_average=None, reduce=None, reduction='mean')", kFunctional,
          distance_loss<l1_loss>, "The absolute differences.");
  declare(
      "binary_cross_entropy_with_logits(input, target, weight=None, size_average=None, "
      "reduce=None, reduction='mean', pos_weight=None)",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         Flag reduce, std::string_view reduction, const OptionalTensor& pos_weight) {
        return binary_cross_entropy_with_logits(
            input, target, weight, reduction_of(size_average, reduce, reduction), pos_weight);
      },
      "The cross-entropy of `sigmoid(input)` against probabilities, without overflow.");
});

}  // namespace
}  // namespace surefoot::python
