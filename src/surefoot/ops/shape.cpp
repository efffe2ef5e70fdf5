#include "surefoot/ops/shape.h"

#include <numeric>

#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

Shape infer_shape(const char* argument, const Ints& given, int64_t numel) {
  Ints sizes = given;
  int64_t* unknown = std::ranges::find(sizes, -1);
  if (unknown != sizes.end()) *unknown = 1;
  require<ValueError>(std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }), argument,
                      " must hold sizes of at least 0 and at most one -1, got ", given);
  const int64_t known = Shape(sizes).numel();
  if (unknown != sizes.end()) {
    require<ValueError>(known > 0, argument,
                        " must not hold both -1 and 0, as -1 could then be any size, got ", given);
    *unknown = numel / known;
  }
  Shape shape(std::move(sizes));
  require<ValueError>(shape.numel() == numel, argument, " ", given,
                      " is invalid for input of size ", numel);
  return shape;
}

Ints identity_order(int rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Dimensions `[first, last)` replaced by `middle`.
Shape spliced(const Shape& shape, int first, int last, const Shape& middle) {
  return concat(concat(shape.slice(0, first), middle), shape.slice(last, shape.rank()));
}

}  // namespace

Tensor view(const Tensor& input, const Ints& size) {
  const Op op{"view"};
  const Shape shape = infer_shape("size", size, input.numel());
  require<ValueError>(input.is_contiguous() || reshape_strides(input.view(), shape).has_value(),
                      "size ", shape, " is not compatible with the input's shape ", input.shape(),
                      " and stride ", input.strides(), "; use reshape(), which copies if it must");
  return reshaped(input, shape);
}

Tensor reshape(const Tensor& input, const Ints& shape) {
  const Op op{"reshape"};
  return reshaped(input, infer_shape("shape", shape, input.numel()));
}

Tensor flatten(const Tensor& input, int64_t start_dim, int64_t end_dim) {
  const Op op{"flatten"};
  const int first = wrap_dim(start_dim, input.rank(), "start_dim");
  const int last = wrap_dim(end_dim, input.rank(), "end_dim");
  require<ValueError>(first <= last, "start_dim must not come after end_dim, got ", start_dim,
                      " and ", end_dim);
  if (input.rank() == 0) return reshaped(input, {1});
  if (first == last) return input;
  return reshaped(input, spliced(input.shape(), first, last + 1,
                                 {input.shape().slice(first, last + 1).numel()}));
}

Tensor unflatten(const Tensor& input, int64_t dim, const Ints& sizes) {
  const Op op{"unflatten"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require<ValueError>(!sizes.empty(), "sizes must not be empty");
  const int at = wrap_dim(dim, input.rank());
  return reshaped(input,
                  spliced(input.shape(), at, at + 1, infer_shape("sizes", sizes, input.size(at))));
}

Tensor squeeze(const Tensor& input, const Dims& dim) {
  const Op op{"squeeze"};
  const DimSet dims = dim && dim->empty() ? DimSet() : dim_set(dim, input.rank());
  Ints sizes;
  for (int d = 0; d < input.rank(); ++d) {
    if (!dims.contains(d) || input.size(d) != 1) sizes.push_back(input.size(d));
  }
  return reshaped(input, sizes);
}

Tensor unsqueeze(const Tensor& input, int64_t dim) {
  const Op op{"unsqueeze"};
  Ints sizes = input.shape().sizes();
  sizes.insert(wrap_dim(dim, input.rank() + 1), 1);
  return reshaped(input, sizes);
}

Tensor ravel(const Tensor& input) {
  const Op op{"ravel"};
  return reshaped(row_major(input), {input.numel()});
}

Tensor at_least(const Tensor& input, int rank) {
  if (input.rank() >= rank) return input;
  Ints sizes = input.shape().sizes();
  while (sizes.size() < rank) sizes.insert(sizes.size() < 2 ? 0 : 2, 1);
  return reshaped(input, sizes);
}

Tensor expand(const Tensor& input, const Ints& size) {
  const Op op{"expand"};
  const int lead = size.size() - input.rank();
  Ints sizes = size;
  for (int dim = std::max(lead, 0); lead >= 0 && dim < sizes.size(); ++dim) {
    if (sizes[dim] == -1) sizes[dim] = input.size(dim - lead);
  }
  const Shape shape(sizes);
  require<ValueError>(broadcasts_to(input.shape(), shape), "size must match the input's shape ",
                      input.shape(), " in each trailing dimension that is not 1, got ", size);
  return expanded(input, shape);
}

TensorList broadcast_tensors(const TensorList& tensors) {
  const Op op{"broadcast_tensors"};
  Shape shape;
  for (const Tensor& tensor : tensors) shape = broadcast(shape, tensor.shape());
  TensorList views = tensors;
  for (Tensor& tensor : views) {
    if (tensor.shape() != shape) tensor = expanded(tensor, shape);
  }
  return views;
}

Tensor broadcast_like(const Tensor& input, const Tensor& like_tensor, const Dims& broadcast_axes) {
  const Op op{"broadcast_like"};
  const Shape& shape = like_tensor.shape();
  if (!broadcast_axes || broadcast_axes->empty()) {
    require<ValueError>(broadcasts_to(input.shape(), shape), "input must broadcast to shape ",
                        shape, ", got shape ", input.shape());
    return copy(expanded(input, shape));
  }
  DimSet axes;
  for (const int64_t axis : wrap_dims(*broadcast_axes, shape.rank(), "broadcast_axes"))
    axes = axes.with(DimSet::only(static_cast<int>(axis)));
  const Shape kept = axes.reduced(shape, true);
  const bool aligned = input.rank() == shape.rank() && broadcasts_to(input.shape(), shape) &&
                       axes.reduced(input.shape(), true) == kept;
  require<ValueError>(aligned || input.shape() == axes.reduced(shape, false),
                      "input must have shape ", kept, " or ", axes.reduced(shape, false),
                      " to broadcast to ", shape, " along ", *broadcast_axes, ", got ",
                      input.shape());
  return copy(expanded(aligned ? input : reshaped(input, kept), shape));
}

Tensor permute(const Tensor& input, const Ints& dims) {
  const Op op{"permute"};
  require<ValueError>(dims.size() == input.rank(), "dims must name all ", input.rank(),
                      " dimensions, got ", dims);
  return permuted(input, wrap_dims(dims, input.rank(), "dims"));
}

Tensor transpose(const Tensor& input, int64_t dim0, int64_t dim1) {
  const Op op{"transpose"};
  const int first = wrap_dim(dim0, input.rank(), "dim0");
  const int second = wrap_dim(dim1, input.rank(), "dim1");
  Ints order = identity_order(input.rank());
  if (first != second) std::swap(order[first], order[second]);
  return permuted(input, order);
}

Tensor t(const Tensor& input) {
  const Op op{"t"};
  require_rank("input", input, 0, 2);
  return transpose(input, 0, -1);
}

Tensor movedim(const Tensor& input, const Ints& source, const Ints& destination) {
  const Op op{"movedim"};
  require<ValueError>(source.size() == destination.size(),
                      "source and destination must be equally long, got ", source, " and ",
                      destination);
  const Ints from = wrap_dims(source, input.rank(), "source");
  const Ints to = wrap_dims(destination, input.rank(), "destination");
  Ints order(input.rank(), -1);
  for (int i = 0; i < from.size() && input.rank() > 0; ++i) order[to[i]] = from[i];
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (std::ranges::find(from, dim) == from.end()) *std::ranges::find(order, -1) = dim;
  }
  return permuted(input, order);
}

View sliced(View view, int dim, int64_t start, int64_t length, int64_t step) {
  view.shape = view.shape.with(dim, length);
  // An empty view keeps its offset, which might otherwise grow without bound.
  if (view.shape.numel() == 0) return view;
  view.offset += start * view.strides[dim];
  if (length > 1) view.strides[dim] *= step;
  return view;
}

View selected(View view, int dim, int64_t index) {
  view = sliced(std::move(view), dim, index, 1);
  Ints sizes = view.shape.sizes();
  sizes.erase(dim);
  view.shape = std::move(sizes);
  view.strides.erase(dim);
  return view;
}

Tensor subview(const Tensor& input, const Selection& selection) {
  if (!needs_history({input})) return untracked_view(input, selection(input.view()));
  return make_view(
      input, selection(input.view()), [selection, shape = input.shape()](const Backward& context) {
        const Tensor whole = filled(shape, 0, context.grad().dtype(), context.grad().device());
        assign(subview(whole, selection), context.grad());
        return Gradients{whole};
      });
}

Tensor select(const Tensor& input, int64_t dim, int64_t index) {
  const Op op{"select"};
  require<IndexError>(input.rank() > 0, "input must have at least 1 dimension, got a 0-d tensor");
  const int at = wrap_dim(dim, input.rank());
  const int64_t size = input.size(at);
  require<IndexError>(index >= -size && index < size, "index must be in [", -size, ", ", size,
                      "), got ", index);
  return subview(input, [=](View view) {
    return selected(std::move(view), at, index < 0 ? index + size : index);
  });
}

Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length) {
  const Op op{"narrow"};
  require_rank("input", input, 1, Shape::kMaxRank);
  const int at = wrap_dim(dim, input.rank());
  const int64_t size = input.size(at);
  require<IndexError>(start >= -size && start <= size, "start must be in [", -size, ", ", size,
                      "], got ", start);
  const int64_t first = start < 0 ? start + size : start;
  require<ValueError>(length >= 0 && length <= size - first, "length must be in [0, ", size - first,
                      "], got ", length);
  return subview(input, [=](View view) { return sliced(std::move(view), at, first, length); });
}

Tensor diagonal(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  const Op op{"diagonal"};
  const int rows = wrap_dim(dim1, input.rank(), "dim1");
  const int columns = wrap_dim(dim2, input.rank(), "dim2");
  require<ValueError>(rows != columns, "dim1 and dim2 must be different dimensions, got ", dim1,
                      " and ", dim2);
  const int64_t shift = std::clamp(offset, -input.size(rows), input.size(columns));
  const int64_t row = std::max<int64_t>(-shift, 0);
  const int64_t column = std::max<int64_t>(shift, 0);
  const int64_t length = std::min(input.size(rows) - row, input.size(columns) - column);
  return subview(input, [=](View view) {
    view = sliced(sliced(std::move(view), rows, row, length), columns, column, length);
    Ints sizes = view.shape.sizes();
    sizes.push_back(length);
    view.strides.push_back(
        length > 1 && view.shape.numel() > 0 ? view.strides[rows] + view.strides[columns] : 1);
    for (const int dim : {std::max(rows, columns), std::min(rows, columns)}) {
      sizes.erase(dim);
      view.strides.erase(dim);
    }
    view.shape = std::move(sizes);
    return view;
  });
}

Tensor sliding_windows(const Tensor& input, int64_t dimension, int64_t size, int64_t step) {
  const Op op{"unfold"};
  const int at = wrap_dim(dimension, input.rank(), "dimension");
  const int64_t length = input.rank() == 0 ? 1 : input.size(at);
  require<ValueError>(size >= 0 && size <= length, "size must be in [0, ", length, "], got ", size);
  require<ValueError>(step >= 1, "step must be at least 1, got ", step);
  if (input.rank() == 0) return narrow(reshaped(input, {1}), 0, 0, size);

  View view = input.view();
  view.shape = concat(view.shape.with(at, ((length - size) / step) + 1), {size});
  view.strides.push_back(view.strides[at]);
  if (view.shape[at] > 1 && view.shape.numel() > 0) view.strides[at] *= step;
  return make_view(input, std::move(view), [=, shape = input.shape()](const Backward& context) {
    std::vector<Index> indices = coordinates(shape.rank());
    indices[at] = (indices[at] * step) + coordinate(shape.rank());
    const Tensor& grad = context.grad();
    return Gradients{reindex_reduce(grad, Combine::Add, shape, {{grad.shape(), indices}})};
  });
}

Tensor as_strided(const Tensor& input, const Ints& size, const Ints& stride,
                  std::optional<int64_t> storage_offset) {
  const Op op{"as_strided"};
  const View& source = input.view();
  return restride(input, View(source.storage, source.dtype, size, stride,
                              storage_offset.value_or(source.offset)));
}

}  // namespace surefoot
