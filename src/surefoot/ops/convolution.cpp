#include "surefoot/ops/convolution.h"

#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/core/checked.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/window.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using Pass = ConvolutionProblem::Pass;

/// Whether the channels of `images` are last, and the kernels read them so. A graph holds only
/// contiguous problems, which give the same bits.
bool is_read_channels_last(const Tensor& images) {
  if (images.is_contiguous() || !images.device().is_cpu() || images.dtype() != DType::Float32 ||
      engine::Recorder::current != nullptr) {
    return false;
  }
  Ints order{0};
  for (int dim = 2; dim < images.rank(); ++dim) order.push_back(dim);
  order.push_back(1);
  return images.view().permuted(order).is_contiguous();
}

/// The three tensors that a convolution relates. Each pass computes one from the other two, and
/// its gradients are the other two passes.
struct Relation {
  Shape input;
  Shape weight;
  Shape output;
  int64_t groups;
  Window window;

  /// A `bias` is contiguous, and needs floating operands that are not empty.
  Tensor compute(Pass pass, const Tensor& first, const Tensor& second,
                 const OptionalTensor& bias = {}) const {
    const bool as_it_lies = pass != Pass::WeightGradient && is_read_channels_last(first);
    return record(run(pass, as_it_lies ? first.detach() : row_major(first.detach()),
                      row_major(second.detach()), bias),
                  {first, second, bias}, {save_for(second, first), save_for(first, second)},
                  [pass, relation = *this](const Backward& context) {
                    return relation.gradients(pass, context);
                  });
  }

 private:
  Tensor run(Pass pass, const Tensor& first, const Tensor& second,
             const OptionalTensor& bias) const {
    const Shape& shape =
        pass == Pass::Forward ? output : (pass == Pass::InputGradient ? input : weight);
    const DType dtype = first.dtype();
    if (input.numel() == 0 || output.numel() == 0) return filled(shape, 0, dtype, first.device());
    if (is_integer(dtype)) return composed(pass, first, second);
    const double work = static_cast<double>(output.numel()) *
                        static_cast<double>(weight.slice(1, weight.rank()).numel());
    const auto solve = [&](const engine::Call& call) {
      const ConvolutionProblem problem{pass,
                                       dtype,
                                       input[0],
                                       input[1],
                                       output[1],
                                       groups,
                                       window,
                                       call.operands[0],
                                       call.operands[1],
                                       call.results[0],
                                       bias ? call.operands[2] : nullptr};
      if (first.is_contiguous()) return call.backend.run(problem);
      cpu::convolution(problem, {.channels_last = true});
    };
    const engine::ResultType type{dtype, shape.numel()};
    const auto results =
        bias ? engine::solve({&first.view(), &second.view(), &bias->view()}, {type}, work, solve)
             : engine::solve({&first.view(), &second.view()}, {type}, work, solve);
    return Tensor(View(results[0], dtype, shape));
  }

  /// For integers, which have no tuned kernel, and no gradient and so no third pass.
  Tensor composed(Pass pass, const Tensor& first, const Tensor& kernels) const {
    // The terms are (batch, group, output channel, input channel, kernel..., output...).
    const int rank = weight.rank() - 2;
    const Shape taps = concat({groups, weight[0] / groups}, weight.slice(1, rank + 2));
    const Shape places = output.slice(2, rank + 2);
    Mapping patches{{concat(concat({input[0]}, taps.with(1, 1)), places),
                     {coordinate(0), (coordinate(1) * weight[1]) + coordinate(3)}}};
    for (int dim = 0; dim < rank; ++dim) {
      const WindowAxis& axis = axis_of(window, dim, rank);
      patches.map.indices.push_back((coordinate(4 + rank + dim) * axis.stride) - axis.padding +
                                    (coordinate(4 + dim) * axis.dilation));
    }
    const auto sum_of_products = [&](const Tensor& values, DimSet dims) {
      const Tensor terms = map([](Expr x, Expr w) { return x * w; }, values,
                               reshaped(kernels, concat(taps, Ints(rank, 1))));
      return reduce(terms, Combine::Add, dims, true);
    };
    if (pass == Pass::Forward)
      return reshaped(sum_of_products(reindex(first, patches), DimSet::range(3, 4 + rank)), output);
    const Shape channels = concat({input[0], groups, taps[1]}, Ints(rank + 1, 1));
    return reindex_reduce(
        sum_of_products(reshaped(first, concat(channels, places)), DimSet::only(2)), Combine::Add,
        input, patches);
  }

  Gradients gradients(Pass pass, const Backward& context) const {
    const Tensor first = context.saved(0);
    const Tensor second = context.saved(1);
    const Tensor grad = row_major(context.grad());
    const Tensor& x = pass == Pass::InputGradient ? grad : first;
    const Tensor& w = pass == Pass::WeightGradient ? grad : second;
    const Tensor& y = pass == Pass::Forward ? grad : (pass == Pass::InputGradient ? first : second);
    Gradients grads(3);
    if (context.needs(0))
      grads[0] = pass == Pass::InputGradient ? compute(Pass::Forward, x, w)
                                             : compute(Pass::InputGradient, y, w);
    if (context.needs(1))
      grads[1] = pass == Pass::WeightGradient ? compute(Pass::Forward, x, w)
                                              : compute(Pass::WeightGradient, x, y);
    if (context.needs(2)) {
      // Each plane first, which is a sum of neighbours.
      const Tensor planes = reduce(grad, Combine::Add, DimSet::range(2, grad.rank()));
      grads[2] = reduce(planes, Combine::Add, DimSet::only(0));
    }
    return grads;
  }
};

/// Checks what both directions share, and returns the kernel's size.
Ints check_operands(int rank, const Tensor& input, const Tensor& weight, const Ints& stride,
                    int64_t groups) {
  require_rank("weight", weight, rank + 2);
  require_like_input("weight", weight, input);
  require<ValueError>(!stride.empty(), "stride must not be empty");
  require<ValueError>(groups >= 1, "groups must be at least 1, got ", groups);
  require<ValueError>(weight.size(0) % groups == 0,
                      "the first dimension of weight must be divisible by groups, ", groups,
                      ", got shape ", weight.shape());
  return weight.shape().slice(2, rank + 2).sizes();
}

void require_channels(const Tensor& input, int rank, int64_t channels, const Tensor& weight) {
  require<ValueError>(input.size(-rank - 1) == channels, "input must have ", channels,
                      " channels to match weight of shape ", weight.shape(), ", got shape ",
                      input.shape());
}

Tensor convolve(const Relation& relation, Pass pass, const Tensor& input, const Tensor& weight,
                const OptionalTensor& bias) {
  const bool batched = input.rank() == weight.rank();
  const int64_t channels = (pass == Pass::Forward ? relation.output : relation.input)[1];
  if (bias) {
    require_shape("bias", *bias, {channels});
    require_like_input("bias", *bias, input);
  }
  const bool fuses = bias && is_floating(input.dtype()) && relation.input.numel() > 0 &&
                     relation.output.numel() > 0;
  Tensor result = contract(
      batched ? input : unsqueeze(input, 0), weight, [&](const Tensor& x, const Tensor& w) {
        return fuses ? relation.compute(pass, x, w, row_major(cast(*bias, x.dtype())))
                     : relation.compute(pass, x, w);
      });
  if (!batched) result = squeeze(result, Ints{0});
  if (!bias || fuses) return cast(result, input.dtype());
  const Shape column = Shape(Ints(weight.rank() - 1, 1)).with(0, channels);
  return map(input.dtype(), [](Expr y, Expr b) { return y + b; }, result, reshaped(*bias, column));
}

int64_t batch_size(const Tensor& input, int rank) {
  return input.rank() == rank + 2 ? input.size(0) : 1;
}

Tensor forward_convolution(int rank, const Tensor& input, const Tensor& weight,
                           const OptionalTensor& bias, const Ints& stride, const Padding& padding,
                           const Ints& dilation, int64_t groups) {
  const Shape spatial = spatial_shape(input, rank);
  const Ints* amounts = std::get_if<Ints>(&padding);
  WindowArguments arguments(rank, check_operands(rank, input, weight, stride, groups), stride,
                            amounts != nullptr ? *amounts : Ints{0}, dilation,
                            "the kernel size of weight");
  const int64_t channels = checked_mul(weight.size(1), groups);
  require_channels(input, rank, channels, weight);
  const bool same = amounts == nullptr &&
                    choose("padding", std::get<std::string_view>(padding), {"valid", "same"}) == 1;
  for (int dim = 0; same && dim < rank; ++dim) {
    require<ValueError>(arguments.stride[dim] == 1, "stride must be 1 when padding is 'same', got ",
                        arguments.stride);
    arguments.padding[dim] = (arguments.reach(dim) - 1) / 2;
  }
  const Window window = same ? arguments.between(spatial, spatial) : arguments.slide(spatial);
  const int64_t batch = batch_size(input, rank);
  return convolve({concat({batch, channels}, spatial), weight.shape(),
                   concat({batch, weight.size(0)}, output_shape(window, rank)), groups, window},
                  Pass::Forward, input, weight, bias);
}

Tensor transposed_convolution(int rank, const Tensor& input, const Tensor& weight,
                              const OptionalTensor& bias, const Ints& stride, const Ints& padding,
                              const Ints& output_padding, int64_t groups, const Ints& dilation) {
  const Shape spatial = spatial_shape(input, rank);
  const WindowArguments arguments(rank, check_operands(rank, input, weight, stride, groups), stride,
                                  padding, dilation, "the kernel size of weight");
  require_channels(input, rank, weight.size(0), weight);
  Ints sizes = per_dimension("output_padding", output_padding, rank, 0);
  for (int dim = 0; dim < rank; ++dim) {
    require<ValueError>(sizes[dim] < std::max(arguments.stride[dim], arguments.dilation[dim]),
                        "output_padding must be less than stride or dilation, got ",
                        output_padding);
    sizes[dim] = checked_add(sizes[dim], arguments.input_size(dim, spatial[dim]));
    require<ValueError>(sizes[dim] >= 1,
                        "padding must leave an output of at least one element, got ",
                        arguments.padding);
  }
  const int64_t batch = batch_size(input, rank);
  return convolve(
      {concat({batch, checked_mul(weight.size(1), groups)}, sizes), weight.shape(),
       concat({batch, weight.size(0)}, spatial), groups, arguments.between(sizes, spatial)},
      Pass::InputGradient, input, weight, bias);
}

}  // namespace

template <int N>
Tensor conv(const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
            const Ints& stride, const Padding& padding, const Ints& dilation, int64_t groups) {
  const Op op{std::array{"conv1d", "conv2d", "conv3d"}[N - 1]};
  return forward_convolution(N, input, weight, bias, stride, padding, dilation, groups);
}

template <int N>
Tensor conv_transpose(const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
                      const Ints& stride, const Ints& padding, const Ints& output_padding,
                      int64_t groups, const Ints& dilation) {
  const Op op{std::array{"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}[N - 1]};
  return transposed_convolution(N, input, weight, bias, stride, padding, output_padding, groups,
                                dilation);
}

#define SUREFOOT_INSTANTIATE(N)                                                             \
  template Tensor conv<N>(const Tensor&, const Tensor&, const OptionalTensor&, const Ints&, \
                          const Padding&, const Ints&, int64_t);                            \
  template Tensor conv_transpose<N>(const Tensor&, const Tensor&, const OptionalTensor&,    \
                                    const Ints&, const Ints&, const Ints&, int64_t, const Ints&);
SUREFOOT_INSTANTIATE(1)
SUREFOOT_INSTANTIATE(2)
SUREFOOT_INSTANTIATE(3)

}  // namespace surefoot
