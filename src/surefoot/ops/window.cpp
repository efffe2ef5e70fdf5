#include "surefoot/ops/window.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/checks.h"

namespace surefoot {

Shape spatial_shape(const Tensor& input, int spatial_rank) {
  require_rank("input", input, spatial_rank + 1, spatial_rank + 2);
  Shape spatial = input.shape().slice(input.rank() - spatial_rank, input.rank());
  require<ValueError>(spatial.numel() > 0, "input must not be empty in its last ", spatial_rank,
                      " dimensions, got shape ", input.shape());
  return spatial;
}

WindowArguments::WindowArguments(int spatial_rank, const Ints& kernel, const Ints& stride,
                                 const Ints& padding, const Ints& dilation, const char* kernel_name)
    : kernel(per_dimension(kernel_name, kernel, spatial_rank, 1)),
      stride(stride.empty() ? this->kernel : per_dimension("stride", stride, spatial_rank, 1)),
      padding(per_dimension("padding", padding, spatial_rank, 0)),
      dilation(per_dimension("dilation", dilation, spatial_rank, 1)) {}

Window WindowArguments::slide(const Shape& input, bool ceil_mode) const {
  Ints output(rank());
  for (int dim = 0; dim < rank(); ++dim) {
    const int64_t room =
        input[dim] + (2 * padding[dim]) - reach(dim) + (ceil_mode ? stride[dim] - 1 : 0);
    require<ValueError>(room >= 0, "a kernel of size ", kernel, " with dilation ", dilation,
                        " must fit in the input's size ", input, " with padding ", padding);
    output[dim] = (room / stride[dim]) + 1;
    if (ceil_mode && (output[dim] - 1) * stride[dim] >= input[dim] + padding[dim]) --output[dim];
  }
  return between(input, output);
}

Window WindowArguments::between(const Shape& input, const Shape& output) const {
  Window window;
  for (int dim = 0; dim < rank(); ++dim) {
    window[3 - rank() + dim] = {input[dim],  output[dim],  kernel[dim],
                                stride[dim], padding[dim], dilation[dim]};
  }
  return window;
}

int64_t WindowArguments::input_size(int dim, int64_t output) const {
  return checked_add(checked_mul(output - 1, stride[dim]), reach(dim) - (2 * padding[dim]));
}

Shape output_shape(const Window& window, int rank) {
  Ints sizes;
  for (int dim = 0; dim < rank; ++dim) sizes.push_back(axis_of(window, dim, rank).output);
  return sizes;
}

Mapping taps_along(const Shape& shape, int spatial_rank, int dim, int64_t taps, int64_t outputs,
                   const Index& index) {
  const int lead = shape.rank() - spatial_rank;
  Ints sizes = shape.sizes();
  sizes[lead + dim] = outputs;
  sizes.insert(lead, taps);
  std::vector<Index> indices = coordinates(sizes.size());
  indices.erase(indices.begin() + lead);
  indices[lead + dim] = index;
  return {{sizes, indices}};
}

}  // namespace surefoot
