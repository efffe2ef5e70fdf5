#include "surefoot/ops/pooling.h"

#include <numeric>

#include "surefoot/core/checked.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/pooling_tuned.h"
#include "surefoot/ops/window.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

const char* name_for(int rank, std::array<const char*, 3> names) {
  require<ValueError>(rank >= 1 && rank <= 3, "rank must be 1, 2 or 3, got ", rank);
  return names[rank - 1];
}

Window pooling_window(const WindowArguments& arguments, const Tensor& input, bool ceil_mode) {
  const Shape spatial = spatial_shape(input, arguments.rank());
  require<ValueError>(input.size(-arguments.rank() - 1) > 0,
                      "input must have at least one channel, got shape ", input.shape());
  for (int dim = 0; dim < arguments.rank(); ++dim) {
    require<ValueError>(2 * arguments.padding[dim] <= arguments.kernel[dim],
                        "padding must be at most half of kernel_size ", arguments.kernel, ", got ",
                        arguments.padding);
  }
  return arguments.slide(spatial, ceil_mode);
}

/// How many elements each window along one axis is averaged over.
Tensor window_sizes(const WindowAxis& axis, bool count_include_pad, const Tensor& outputs) {
  const auto formula = [](Expr o, Expr stride, Expr padding, Expr kernel, Expr low, Expr high) {
    const Expr start = (o * stride) - padding;
    return minimum(start + kernel, high) - maximum(start, low);
  };
  const int64_t margin = count_include_pad ? axis.padding : 0;
  return map(formula, outputs, axis.stride, axis.padding, axis.kernel, -margin,
             axis.input + margin);
}

/// With a dilation, a window can step over the whole input.
void require_windows_reach_input(const Window& window, const WindowArguments& arguments) {
  for (const WindowAxis& axis : window) {
    for (int64_t o = 0;
         axis.dilation > axis.input && o < axis.output && o * axis.stride < axis.padding; ++o) {
      const int64_t start = (o * axis.stride) - axis.padding;
      require<ValueError>(start + (ceil_div(-start, axis.dilation) * axis.dilation) < axis.input,
                          "every window must hold an element of input, which dilation ",
                          arguments.dilation, " with padding ", arguments.padding,
                          " does not allow");
    }
  }
}

/// From each element of a pooled tensor to the place in its channel that `indices` gives.
Mapping placement(const Tensor& indices, int64_t planes, int rank) {
  const Shape domain{planes, indices.shape().slice(indices.rank() - rank, indices.rank()).numel()};
  return {{domain, {coordinate(0), Index::extra(0)}}, {reshaped(indices, domain)}};
}

Tensor place(const Tensor& values, const Tensor& indices, Combine combine, const Shape& shape,
             int rank) {
  if (can_place(values, indices)) return tuned_place(values, indices, combine, shape, rank);
  const int lead = shape.rank() - rank;
  const Shape planes{shape.slice(0, lead).numel(), shape.slice(lead, shape.rank()).numel()};
  const Mapping mapping = placement(indices, planes[0], rank);
  return reshaped(reindex_reduce(reshaped(values, mapping.map.domain), combine, planes, mapping),
                  shape);
}

/// The largest element of each window, for any dtype and device. `taps` leads from (batch and
/// channels, kernel..., output...) to the spatial dimensions.
ValuesAndIndices window_maxima(const Tensor& input, const Mapping& taps, const Shape& shape) {
  const auto rank = static_cast<int>(taps.map.indices.size());
  const int lead = input.rank() - rank;
  std::vector<Index> indices = coordinates(lead);
  indices.insert(indices.end(), taps.map.indices.begin(), taps.map.indices.end());
  const Shape spatial = input.shape().slice(lead, input.rank());
  const Tensor plane = reshaped(positions_along(spatial.numel(), 0, 1, input.device()), spatial);

  const DimSet dims = DimSet::range(lead, lead + rank);
  const Tensor windows = reindex(input, {{taps.map.domain, indices}, taps.extras},
                                 identity_of(Combine::Maximum, input.dtype()));
  const Tensor largest = reduce(windows, Combine::Maximum, dims, true);
  // The least key is the last NaN, or else the first maximum.
  const auto key = [](Expr x, Expr top, Expr at) {
    return select(is_nan(x), ~at, select((x == top) & (at >= 0), at, INT64_MAX));
  };
  const Tensor keys =
      map(DType::Int64, key, exact(windows), exact(largest), reindex(plane, taps, -1));
  return {Tensor(cast(reshaped(largest, shape), input.dtype()).view()),
          map([](Expr k) { return select(k < 0, ~k, k); }, reduce(keys, Combine::Minimum, dims))};
}

ValuesAndIndices composed_max_pool(const Tensor& input, const Window& window, int rank,
                                   const Shape& shape) {
  const int lead = input.rank() - rank;
  Ints sizes = input.shape().slice(0, lead).sizes();
  std::vector<Index> taps;
  for (int dim = 0; dim < rank; ++dim) {
    const WindowAxis& axis = axis_of(window, dim, rank);
    sizes.push_back(axis.kernel);
    taps.push_back((coordinate(lead + rank + dim) * axis.stride) - axis.padding +
                   (coordinate(lead + dim) * axis.dilation));
  }
  return window_maxima(input, {{concat(sizes, output_shape(window, rank)), taps}}, shape);
}

/// Sends the gradient of each maximum to the element that it came from.
ValuesAndIndices record_maxima(const ValuesAndIndices& maxima, const Tensor& input, int rank,
                               bool return_indices) {
  record(maxima.values, {input}, {maxima.indices},
         [rank, whole = input.shape()](const Backward& context) {
           return Gradients{place(context.grad(), context.saved(0), Combine::Add, whole, rank)};
         });
  return {maxima.values, return_indices ? maxima.indices : Tensor()};
}

Ints adaptive_sizes(const Shape& spatial, OptionalSizes output_size) {
  const int rank = spatial.rank();
  if (output_size.size() == 1) output_size.resize(rank, std::optional(output_size[0]));
  Ints given;
  for (int dim = 0; dim < output_size.size(); ++dim)
    given.push_back(output_size[dim].value_or(spatial[std::min(dim, rank - 1)]));
  return per_dimension("output_size", given, rank, 0);
}

/// The `outputs` windows that cover spatial dimension `dim`.
struct AdaptiveWindows {
  AdaptiveWindows(const Shape& spatial, int dim, int64_t outputs, Device device) {
    const int64_t in = spatial[dim];
    const int64_t out = std::max<int64_t>(outputs, 1);
    checked_add(checked_mul(in, out), out);
    const Tensor o = positions_along(outputs, dim, spatial.rank(), device);
    first = floor_divide(o * in, out);
    count = floor_divide((o + 1) * in + (out - 1), out) - first;
    widest = (in / out) + (in % out == 0 ? 0 : 2);
  }

  Tensor first;
  Tensor count;
  int64_t widest;  ///< a bound on `count`
};

}  // namespace

Tensor avg_pool(int rank, const Tensor& input, const Ints& kernel_size, const Ints& stride,
                const Ints& padding, bool ceil_mode, bool count_include_pad,
                std::optional<int64_t> divisor_override) {
  const Op op{name_for(rank, {"avg_pool1d", "avg_pool2d", "avg_pool3d"})};
  const Window window = pooling_window({rank, kernel_size, stride, padding, {1}}, input, ceil_mode);
  require<TypeError>(is_floating(input.dtype()) || is_integer(input.dtype()),
                     "input must have a real numeric dtype, got ", input.dtype());
  require<ValueError>(divisor_override != 0, "divisor_override must not be 0");

  if (OptionalTensor tuned =
          tuned_avg_pool(input, window, rank, count_include_pad, divisor_override)) {
    return *tuned;
  }

  // One dimension at a time, so that the work grows with the kernel's side and not its volume.
  const int lead = input.rank() - rank;
  Tensor sums = input;
  Operand divisor = divisor_override.value_or(1);
  for (int dim = 0; dim < rank; ++dim) {
    const WindowAxis& axis = axis_of(window, dim, rank);
    const Index start = (coordinate(lead + dim + 1) * axis.stride) - axis.padding;
    // A window wider than the input walks the input instead.
    const bool wide = axis.kernel > axis.input;
    const Index tap = wide ? coordinate(lead) : start + coordinate(lead);
    Mapping taps =
        taps_along(sums.shape(), rank, dim, wide ? axis.input : axis.kernel, axis.output, tap);
    if (wide) taps.map.condition = (start - 1 < tap) & (tap < start + axis.kernel);
    sums = reduce(reindex(sums, taps), Combine::Add, DimSet::only(lead));
    if (divisor_override) continue;
    const bool all_whole = !ceil_mode && (count_include_pad || axis.padding == 0);
    divisor = all_whole
                  ? divisor * axis.kernel
                  : divisor * window_sizes(axis, count_include_pad,
                                           positions_along(axis.output, dim, rank, input.device()));
  }
  return map(input.dtype(), [](Expr total, Expr count) { return total / count; }, sums, divisor);
}

ValuesAndIndices max_pool(int rank, const Tensor& input, const Ints& kernel_size,
                          const Ints& stride, const Ints& padding, const Ints& dilation,
                          bool ceil_mode, bool return_indices) {
  const Op op{name_for(rank, {"max_pool1d", "max_pool2d", "max_pool3d"})};
  const WindowArguments arguments(rank, kernel_size, stride, padding, dilation);
  const Window window = pooling_window(arguments, input, ceil_mode);
  require_real("input", input.dtype());
  require_windows_reach_input(window, arguments);

  const Shape shape =
      concat(input.shape().slice(0, input.rank() - rank), output_shape(window, rank));
  const bool tuned = shape.numel() > 0 && can_tune_max_pool(input, false);
  return record_maxima(tuned ? tuned_max_pool(input, window, false, shape, return_indices)
                             : composed_max_pool(input.detach(), window, rank, shape),
                       input, rank, return_indices);
}

Tensor max_unpool(int rank, const Tensor& input, const Tensor& indices, const Ints& kernel_size,
                  const Ints& stride, const Ints& padding, const std::optional<Ints>& output_size) {
  const Op op{name_for(rank, {"max_unpool1d", "max_unpool2d", "max_unpool3d"})};
  const WindowArguments arguments(rank, kernel_size, stride, padding, {1});
  const Shape spatial = spatial_shape(input, rank);
  require_shape("indices", indices, input.shape());
  require<ValueError>(
      !output_size || output_size->size() == rank || output_size->size() == input.rank(),
      "output_size must hold ", rank, " or ", input.rank(), " sizes, got ",
      output_size.value_or(Ints()));
  Ints sizes(rank);
  for (int dim = 0; dim < rank; ++dim) {
    const int64_t natural = arguments.input_size(dim, spatial[dim]);
    sizes[dim] = output_size ? (*output_size)[output_size->size() - rank + dim] : natural;
    require<ValueError>(output_size || natural >= 1,
                        "padding must leave an output of at least one element, got ",
                        arguments.padding);
    require<ValueError>(sizes[dim] >= 1 && sizes[dim] - arguments.stride[dim] < natural &&
                            natural - arguments.stride[dim] < sizes[dim],
                        "output_size must be at least 1 and differ from ", natural,
                        " by less than the stride, ", arguments.stride[dim],
                        ", in spatial dimension ", dim, ", got ", sizes[dim]);
  }
  const Shape plane(sizes);
  if (!can_place(input, indices)) require_in_range("indices", indices, 0, plane.numel());
  return place(input, indices, Combine::Assign,
               concat(input.shape().slice(0, input.rank() - rank), plane), rank);
}

Tensor adaptive_avg_pool(int rank, const Tensor& input, const OptionalSizes& output_size) {
  const Op op{
      name_for(rank, {"adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d"})};
  const Shape spatial = spatial_shape(input, rank);
  require_floating("input", input);
  const Ints sizes = adaptive_sizes(spatial, output_size);
  const int lead = input.rank() - rank;
  if (sizes == Ints(rank, 1)) {
    const Tensor total = reduce(input, Combine::Add, DimSet::range(lead, input.rank()), true);
    return map(input.dtype(), [](Expr x, Expr count) { return x / count; }, total, spatial.numel());
  }

  if (OptionalTensor tuned = tuned_adaptive_avg_pool(input, sizes)) return *tuned;

  Tensor means = input;
  for (int dim = 0; dim < rank; ++dim) {
    const auto [first, count, widest] = AdaptiveWindows(spatial, dim, sizes[dim], input.device());
    Mapping taps = taps_along(means.shape(), rank, dim, widest, sizes[dim],
                              Index::extra(0) + coordinate(lead));
    taps.map.condition = coordinate(lead) < Index::extra(1);
    taps.extras = {first, count};
    means = reduce(reindex(means, taps), Combine::Add, DimSet::only(lead)) / count;
  }
  return cast(means, input.dtype());
}

ValuesAndIndices adaptive_max_pool(int rank, const Tensor& input, const OptionalSizes& output_size,
                                   bool return_indices) {
  const Op op{
      name_for(rank, {"adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"})};
  const Shape spatial = spatial_shape(input, rank);
  require_floating("input", input);
  const Ints sizes = adaptive_sizes(spatial, output_size);
  const int lead = input.rank() - rank;
  Mapping taps;
  Ints kernel;
  bool even = input.numel() > 0;
  for (int dim = 0; dim < rank; ++dim) {
    const auto [first, count, widest] = AdaptiveWindows(spatial, dim, sizes[dim], input.device());
    // A narrow window reads its last element more than once, which does not change its maximum.
    taps.map.indices.push_back(Index::extra(2 * dim) +
                               minimum(coordinate(lead + dim), Index::extra((2 * dim) + 1) - 1));
    taps.extras.insert(taps.extras.end(), {first, count});
    kernel.push_back(widest);
    even = even && sizes[dim] > 0 && spatial[dim] % sizes[dim] == 0 && widest <= INT32_MAX;
  }
  if (even) return max_pool(rank, input, kernel, {}, {0}, {1}, false, return_indices);
  const Shape planes = input.shape().slice(0, lead);
  const Shape shape = concat(planes, sizes);
  if (shape.numel() > 0 && can_tune_max_pool(input, true)) {
    Window window;
    for (int dim = 0; dim < rank; ++dim)
      window[3 - rank + dim] = {spatial[dim], sizes[dim], kernel[dim]};
    return record_maxima(tuned_max_pool(input, window, true, shape, return_indices), input, rank,
                         return_indices);
  }
  taps.map.domain = concat(concat(planes, kernel), sizes);
  return record_maxima(window_maxima(input.detach(), taps, shape), input, rank, return_indices);
}

}  // namespace surefoot
