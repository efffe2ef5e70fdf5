#include "surefoot/ops/normalization.h"

#include <cfloat>
#include <cmath>

#include "surefoot/engine/recording.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/memory.h"
#include "surefoot/ops/normalization_tuned.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The mean and biased variance over `dims`, in two passes so that a large offset costs no
/// precision.
struct Moments {
  Moments(const Tensor& input, DimSet dims) {
    if (!needs_history({input}) && can_tune_channels(input, dims)) {
      std::tie(mean, variance) = tuned_moments(input, dims);
      return;
    }
    const int64_t count = dims.count(input.shape());
    mean = reduce(input, Combine::Add, dims, true) / count;
    const Tensor squares =
        map(mean.dtype(), [](Expr x, Expr m) { return (x - m) * (x - m); }, input, mean);
    variance = reduce(squares, Combine::Add, dims, true) / count;
  }

  Tensor mean;
  Tensor variance;
};

Tensor inverse_deviation(const Tensor& variance, double eps) {
  return map(
      math_dtype(variance.dtype()), [](Expr v, Expr e) { return 1 / sqrt(v + e); }, variance, eps);
}

bool is_channels_last(const Tensor& input) {
  return is_contiguous(input, MemoryFormat::ChannelsLast) ||
         is_contiguous(input, MemoryFormat::ChannelsLast3d);
}

/// A result lies in memory as its input does, and code written for PyTorch relies on a norm's being
/// contiguous unless that is channels-last.
Tensor in_standard_layout(const Tensor& input) {
  return is_channels_last(input) ? input : row_major(input);
}

Operand or_else(const Tensor& tensor, int number) {
  return tensor.defined() ? Operand(tensor) : number;
}

/// Whether `weight` is the same across each group of elements that is normalised together.
bool is_uniform(const Tensor& weight, const Shape& shape, DimSet dims) {
  return !weight.defined() || broadcasts_to(weight.shape(), dims.reduced(shape, true));
}

Tensor scale_and_shift(const Tensor& input, const Tensor& mean, const Tensor& scale,
                       const Tensor& weight, const Tensor& bias, DimSet cells,
                       bool may_tune = true) {
  if (is_uniform(weight, input.shape(), cells)) {
    const Tensor factor = weight.defined() ? scale * weight : scale;
    if (may_tune && is_uniform(bias, input.shape(), cells)) {
      if (OptionalTensor tuned = tuned_scale_and_shift(input, cells, mean, factor, bias))
        return *tuned;
    }
    return map(
        input.dtype(), [](Expr x, Expr m, Expr s, Expr b) { return ((x - m) * s) + b; }, input,
        mean, factor, or_else(bias, 0));
  }
  return map(
      input.dtype(), [](Expr x, Expr m, Expr s, Expr w, Expr b) { return ((x - m) * s * w) + b; },
      input, mean, scale, weight, or_else(bias, 0));
}

Gradients standardize_backward(const Backward& context, const Tensor& input, DimSet dims,
                               double eps) {
  const Tensor& grad = context.grad();
  const Tensor weight = context.saved(1);
  Tensor mean = context.saved(2);
  Tensor scale = context.saved(3);
  if (EnableGrad::is_on()) {  // the saved statistics have no history, which a second derivative
                              // needs
    const Moments moments(input, dims);
    mean = moments.mean;
    scale = inverse_deviation(moments.variance, eps);
  }
  const DType dtype = mean.dtype();
  const auto along_input = [&](const Tensor& g) {
    return map(
        dtype, [](Expr v, Expr x, Expr m, Expr s) { return v * ((x - m) * s); }, g, input, mean,
        scale);
  };
  // A uniform weight factors out, and the same two sums then serve all three gradients.
  const bool uniform = is_uniform(weight, input.shape(), dims);
  const Tensor weighted =
      uniform ? grad : map(dtype, [](Expr g, Expr w) { return g * w; }, grad, weight);
  const Tensor total = reduce(weighted, Combine::Add, dims, true);
  const Tensor projection = reduce(along_input(weighted), Combine::Add, dims, true);

  Gradients grads(3);
  if (context.needs(0)) {
    const int64_t count = dims.count(input.shape());
    const auto formula = [](Expr g, Expr x, Expr m, Expr shift, Expr slope, Expr factor) {
      return (g - shift - ((x - m) * slope)) * factor;
    };
    grads[0] =
        map(input.dtype(), formula, weighted, input, mean, total / count,
            projection * scale / count, uniform && weight.defined() ? scale * weight : scale);
  }
  if (context.needs(1)) grads[1] = uniform ? projection : along_input(grad);
  if (context.needs(2)) {
    const Edge& bias = context.node.inputs[2];
    grads[2] = uniform && broadcasts_to(bias.node->outputs[bias.output].shape, total.shape())
                   ? total
                   : grad;
  }
  return grads;
}

/// `(input - mean) / sqrt(variance + eps) * weight + bias`, where the moments are those of `input`.
/// It saves nothing of the input's size but the input. `cells`, if given, are those of `dims` over
/// which weight and bias are constant.
Tensor standardize(const Tensor& input, DimSet dims, std::optional<DimSet> cells,
                   const Moments& moments, const Tensor& weight, const Tensor& bias, double eps) {
  const Tensor scale = inverse_deviation(moments.variance, eps);
  const Tensor result = [&] {
    const NoGrad no_grad;
    return scale_and_shift(input, moments.mean, scale, weight, bias, cells.value_or(dims));
  }();
  return record(result, {input, weight, bias}, {input, weight, moments.mean, scale},
                [dims, cells, eps](const Backward& context) {
                  const Tensor saved = context.saved(0);
                  if (EnableGrad::is_on() || !cells || !can_tune_channels(saved, *cells))
                    return standardize_backward(context, saved, dims, eps);
                  return tuned_channel_gradients(
                      {saved, context.saved(1), context.saved(2), context.saved(3), dims}, *cells,
                      context.grad(), context.needs(0));
                });
}

Tensor composed_row_norm(const RowNorm& norm, const Tensor& input, const Tensor& weight,
                         const Tensor& bias) {
  const Tensor rows = row_major(input);
  if (norm.centred) {
    return standardize(rows, norm.dims, {}, Moments(rows.detach(), norm.dims), weight, bias,
                       norm.eps);
  }
  const Tensor squares = map(math_dtype(input.dtype()), [](Expr x) { return x * x; }, rows);
  const Tensor scale = inverse_deviation(
      reduce(squares, Combine::Add, norm.dims, true) / norm.dims.count(input.shape()), norm.eps);
  return map(
      input.dtype(), [](Expr x, Expr s, Expr w) { return x * s * w; }, rows, scale,
      or_else(weight, 1));
}

Tensor row_norm(const RowNorm& norm, const Tensor& input, const Tensor& weight,
                const Tensor& bias) {
  return can_tune_rows(norm, input, weight, bias)
             ? tuned_row_norm(norm, input, weight, bias, composed_row_norm)
             : composed_row_norm(norm, input, weight, bias);
}

/// Checks an optional tensor of parameters or statistics, and returns it with the shape `viewed`.
Tensor parameter(const char* argument, const OptionalTensor& given, const Tensor& input,
                 const Shape& shape, const Shape& viewed) {
  if (!given) return {};
  require_shape(argument, *given, shape);
  require_floating(argument, *given);
  require_same_device(input, *given);
  return shape == viewed ? *given : reshaped(*given, viewed);
}

/// Batch and instance normalisation, which differ in `first`, the first dimension they pool.
/// `flag` is the name that the caller has for `measure`.
Tensor channel_norm(int first, const char* flag, const Tensor& input,
                    const OptionalTensor& running_mean, const OptionalTensor& running_var,
                    const OptionalTensor& weight, const OptionalTensor& bias, bool measure,
                    double momentum, double eps) {
  require_rank("input", input, 2, Shape::kMaxRank);
  require_floating("input", input);
  require<ValueError>(eps >= 0, "eps must be at least 0, got ", eps);
  require<ValueError>(running_mean.has_value() == running_var.has_value(),
                      "running_mean and running_var must be given together");
  require<ValueError>(measure || running_mean, "running_mean and running_var must be given unless ",
                      flag);
  const DimSet others = DimSet::all(input.rank()).without(DimSet::only(1));
  const auto per_channel = [&](const char* argument, const OptionalTensor& given) {
    return parameter(argument, given, input, {input.size(1)}, others.reduced(input.shape(), true));
  };
  const Tensor gain = per_channel("weight", weight);
  const Tensor shift = per_channel("bias", bias);
  const Tensor mean = per_channel("running_mean", running_mean);
  const Tensor variance = per_channel("running_var", running_var);
  // The copy lets a training step move the statistics before this result's backward pass. A graph
  // can fold a map into the convolution before it, but not a tuned kernel.
  if (!measure)
    return scale_and_shift(input, copy(mean), inverse_deviation(copy(variance), eps), gain, shift,
                           others, engine::Recorder::current == nullptr);

  const DimSet dims = others.without(DimSet::all(first));
  const int64_t count = dims.count(input.shape());
  require<ValueError>(count != 1, "input must have more than 1 value per channel when ", flag,
                      ", got shape ", input.shape());
  require<ValueError>(!mean.defined() || (is_writable(mean) && is_writable(variance)),
                      "running_mean and running_var must be writable when ", flag);
  require<ValueError>(!mean.defined() || std::isfinite(momentum), "momentum must be finite, got ",
                      momentum);
  const Moments moments(input.detach(), dims);
  Tensor result = standardize(input, dims, dims, moments, gain, shift, eps);
  if (mean.defined() && input.numel() > 0) {
    const NoGrad no_grad;
    const auto formula = [](Expr old, Expr keep, Expr fresh, Expr take) {
      return (old * keep) + (fresh * take);
    };
    const double take = momentum / static_cast<double>(moments.mean.size(0));
    const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
    assign(mean, map(formula, mean, 1 - momentum, sum_to(moments.mean, mean.shape()), take));
    assign(variance, map(formula, variance, 1 - momentum, sum_to(moments.variance, mean.shape()),
                         take * unbiased));
  }
  return result;
}

DimSet trailing_dims(const Tensor& input, const Ints& normalized_shape) {
  const int lead = input.rank() - normalized_shape.size();
  require<ValueError>(!normalized_shape.empty() && lead >= 0 &&
                          input.shape().slice(lead, input.rank()).sizes() == normalized_shape,
                      "normalized_shape must be the last dimensions of the input's shape ",
                      input.shape(), ", got ", normalized_shape);
  return DimSet::range(lead, input.rank());
}

}  // namespace

Tensor batch_norm(const Tensor& input, const OptionalTensor& running_mean,
                  const OptionalTensor& running_var, const OptionalTensor& weight,
                  const OptionalTensor& bias, bool training, double momentum, double eps) {
  const Op op{"batch_norm"};
  return channel_norm(0, "training", in_standard_layout(input), running_mean, running_var, weight,
                      bias, training, momentum, eps);
}

Tensor instance_norm(const Tensor& input, const OptionalTensor& running_mean,
                     const OptionalTensor& running_var, const OptionalTensor& weight,
                     const OptionalTensor& bias, bool use_input_stats, double momentum,
                     double eps) {
  const Op op{"instance_norm"};
  return channel_norm(2, "use_input_stats is set", row_major(input), running_mean, running_var,
                      weight, bias, use_input_stats, momentum, eps);
}

Tensor layer_norm(const Tensor& input, const Ints& normalized_shape, const OptionalTensor& weight,
                  const OptionalTensor& bias, double eps) {
  const Op op{"layer_norm"};
  require_floating("input", input);
  const DimSet dims = trailing_dims(input, normalized_shape);
  const Shape shape(normalized_shape);
  const Tensor gain = parameter("weight", weight, input, shape, shape);
  const Tensor shift = parameter("bias", bias, input, shape, shape);
  return row_norm({dims, true, eps}, input, gain, shift);
}

Tensor group_norm(const Tensor& input, int64_t num_groups, const OptionalTensor& weight,
                  const OptionalTensor& bias, double eps) {
  const Op op{"group_norm"};
  require_rank("input", input, 2, Shape::kMaxRank);
  require_floating("input", input);
  const int64_t channels = input.size(1);
  require<ValueError>(num_groups >= 1 && channels % num_groups == 0,
                      "num_groups must be a positive divisor of the ", channels,
                      " channels of input, got ", num_groups);
  const Shape column{num_groups, channels / num_groups, 1};
  const Tensor gain = parameter("weight", weight, input, {channels}, column);
  const Tensor shift = parameter("bias", bias, input, {channels}, column);
  const Tensor groups = reshaped(row_major(input), {input.size(0), column[0], column[1],
                                                    input.shape().slice(2, input.rank()).numel()});
  const DimSet dims = DimSet::range(2, 4);
  const Tensor result = reshaped(
      standardize(groups, dims, DimSet::only(3), Moments(groups.detach(), dims), gain, shift, eps),
      input.shape());
  // Two transpositions cost less than statistics across a channels-last tensor do.
  return input.is_contiguous() || !is_channels_last(input)
             ? result
             : copy(result, input.view().memory_order());
}

Tensor rms_norm(const Tensor& input, const Ints& normalized_shape, const OptionalTensor& weight,
                std::optional<double> eps) {
  const Op op{"rms_norm"};
  require_floating("input", input);
  const DimSet dims = trailing_dims(input, normalized_shape);
  const Shape shape(normalized_shape);
  const Tensor gain = parameter("weight", weight, input, shape, shape);
  const double least = input.dtype() == DType::Float64 ? DBL_EPSILON : FLT_EPSILON;
  return row_norm({dims, false, eps.value_or(least)}, input, gain, {});
}

}  // namespace surefoot
