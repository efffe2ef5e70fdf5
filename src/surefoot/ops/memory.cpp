#include "surefoot/ops/memory.h"

#include <numeric>

#include "surefoot/ops/checks.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

int rank_of(MemoryFormat format) { return format == MemoryFormat::ChannelsLast ? 4 : 5; }

void require_complex(const Tensor& input) {
  require<TypeError>(is_complex(input.dtype()), "input must have a complex dtype, got ",
                     input.dtype());
}

/// Merges or splits the elements along the last dimension, which must be dense.
View reinterpret(const View& view, DType dtype) {
  const int64_t from = itemsize(view.dtype);
  const int64_t to = itemsize(dtype);
  if (from == to) return {view.storage, dtype, view.shape, view.strides, view.offset};
  const int last = view.shape.rank() - 1;
  require<ValueError>(last >= 0 && (view.strides[last] == 1 || view.shape[last] == 1),
                      "input must have a last dimension of stride 1 to be viewed as ", dtype,
                      ", got stride ", view.strides);
  const auto rescale = [&](int64_t count) {
    require<ValueError>(
        count * from % to == 0,
        "the last size, the other strides and the offset of input must be multiples of ", to / from,
        " to be viewed as ", dtype, ", got shape ", view.shape, ", stride ", view.strides,
        " and offset ", view.offset);
    return count * from / to;
  };
  Ints strides(last + 1, 1);
  for (int dim = 0; dim < last; ++dim)
    strides[dim] = view.shape[dim] == 1 ? 1 : rescale(view.strides[dim]);
  return {view.storage, dtype, view.shape.with(last, rescale(view.shape[last])), strides,
          rescale(view.offset)};
}

}  // namespace

Ints memory_order(const Tensor& input, MemoryFormat format) {
  if (format == MemoryFormat::Preserve) return input.view().memory_order();
  Ints order(input.rank());
  std::iota(order.begin(), order.end(), 0);
  if (format == MemoryFormat::Contiguous) return order;
  require<ValueError>(input.rank() == rank_of(format), "input must have ", rank_of(format),
                      " dimensions for that memory_format, got shape ", input.shape());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool is_contiguous(const Tensor& input, MemoryFormat format) {
  if (format <= MemoryFormat::Contiguous) return input.is_contiguous();
  return input.rank() == rank_of(format) &&
         input.view().permuted(memory_order(input, format)).is_contiguous();
}

Tensor contiguous(const Tensor& input, MemoryFormat format) {
  const Op op{"contiguous"};
  if (is_contiguous(input, format)) return input;
  require<ValueError>(format != MemoryFormat::Preserve,
                      "memory_format must name a layout, got preserve_format");
  return clone(input, format);
}

Tensor clone(const Tensor& input, MemoryFormat format) {
  const Op op{"clone"};
  return copy(input, memory_order(input, format));
}

Tensor to(const Tensor& input, std::optional<Device> device, std::optional<DType> dtype,
          bool always_copy, MemoryFormat format) {
  const Op op{"to"};
  const Tensor result =
      transfer(cast(input, dtype.value_or(input.dtype())), device.value_or(input.device()));
  const bool misplaced = format != MemoryFormat::Preserve && !is_contiguous(result, format);
  return misplaced || (always_copy && result.is(input)) ? clone(result, format) : result;
}

Tensor view_dtype(const Tensor& input, DType dtype) {
  const Op op{"view"};
  return dtype == input.dtype() ? reshaped(input, input.shape())
                                : Tensor(reinterpret(input.view(), dtype));
}

Tensor real(const Tensor& input) {
  const Op op{"real"};
  return is_complex(input.dtype()) ? restride(input, part_of(input.view(), 0)) : input;
}

Tensor imag(const Tensor& input) {
  const Op op{"imag"};
  require_complex(input);
  return restride(input, part_of(input.view(), 1));
}

Tensor view_as_real(const Tensor& input) {
  const Op op{"view_as_real"};
  require_complex(input);
  return make_view(input, as_pairs(input.view()), [](const Backward& context) {
    return Gradients{view_as_complex(copy(context.grad()))};
  });
}

Tensor view_as_complex(const Tensor& input) {
  const Op op{"view_as_complex"};
  require<TypeError>(input.dtype() == DType::Float32 || input.dtype() == DType::Float64,
                     "input must have dtype float32 or float64, got ", input.dtype());
  require<ValueError>(input.rank() > 0 && input.size(-1) == 2,
                      "input must have a last dimension of size 2, got shape ", input.shape());
  View view = reinterpret(input.view(), complex_dtype(input.dtype()));
  view.shape = view.shape.slice(0, input.rank() - 1);
  view.strides.pop_back();
  return make_view(input, std::move(view),
                   [](const Backward& context) { return Gradients{view_as_real(context.grad())}; });
}

}  // namespace surefoot
