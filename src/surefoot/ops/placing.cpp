#include "surefoot/ops/placing.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Sends each element of `positions` to that element of a vector.
Mapping to_positions(const Tensor& positions) {
  return {{positions.shape(), {Index::extra(0)}}, {positions}};
}

Tensor with_view_replaced(const Tensor& input, const Tensor& src,
                          FunctionRef<Tensor(const Tensor&)> view_of) {
  Tensor result = copy(input);
  const Tensor part = view_of(result);
  require_shape("src", src, part.shape());
  require_same_device(input, src);
  if (!is_complex(input.dtype())) require_real("src", src.dtype());
  assign(part, src);
  return result;
}

Tensor triangle_indices(int64_t row, int64_t col, int64_t offset, const TensorOptions& options,
                        Tensor (*triangle)(const Tensor&, int64_t)) {
  require<ValueError>(row >= 0, "row must be at least 0, got ", row);
  require<ValueError>(col >= 0, "col must be at least 0, got ", col);
  const DType dtype = options.dtype.value_or(DType::Int64);
  require<TypeError>(dtype == DType::Int32 || dtype == DType::Int64,
                     "dtype must be int32 or int64, got ", dtype);
  const Tensor places = nonzero(triangle(ones({row, col}, {DType::Bool}), offset));
  return options.finish(to(t(places), options.device, dtype, true, MemoryFormat::Contiguous));
}

}  // namespace

Tensor take(const Tensor& input, const Tensor& index) {
  const Op op{"take"};
  return reindex(flatten(input), to_positions(wrap_indices("index", index, input.numel())));
}

void put_(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate) {
  const Op op{"put_"};
  require_like_input("source", source, input);
  require<ValueError>(source.numel() == index.numel(), "source must have the ", index.numel(),
                      " elements of index, got ", source.numel());
  const Mapping mapping = to_positions(wrap_indices("index", index, input.numel()));
  const auto write = [&](const Tensor& dense) {
    reindex_update(flatten(dense), reshaped(source, index.shape()),
                   accumulate ? Combine::Add : Combine::Assign, mapping);
    return dense;
  };
  if (input.is_contiguous()) {
    write(input);
  } else {
    update(input, [&] { return write(copy(input)); });
  }
}

TensorList unravel_index(const Tensor& indices, const Ints& shape) {
  const Op op{"unravel_index"};
  const Shape checked(shape);
  require_integer("indices", indices);
  const Tensor positions = wrap_indices("indices", indices, checked.numel());
  TensorList coordinates;
  for (int dim = 0; dim < checked.rank(); ++dim) {
    coordinates.push_back(map(
        DType::Int64, [](Expr i, Expr stride, Expr size) { return i / stride % size; }, positions,
        checked.contiguous_strides()[dim], checked[dim]));
  }
  return coordinates;
}

Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  const Op op{"masked_scatter"};
  require_bool("mask", mask);
  require_like_input("source", source, input);
  const Shape shape = broadcast(input.shape(), mask.shape());
  const Tensor counts = cumsum(flatten(expanded(mask, shape)), 0);
  if (shape.numel() > 0 && !mask.device().is_meta()) {
    const int64_t needed = select(counts, 0, -1).item().integer();
    require<ValueError>(source.numel() >= needed, "source must have an element for each of the ",
                        needed, " that mask selects, got ", source.numel());
  }
  return where(mask, reindex(flatten(source), to_positions(reshaped(counts - 1, shape))), input);
}

void index_reduce_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                   std::string_view reduce, bool include_self) {
  const Op op{"index_reduce_"};
  choose("reduce", reduce, {"prod", "mean", "amax", "amin"});
  const int along = wrap_dim(dim, input.rank());
  require_rank("index", index, 0, 1);
  require_like_input("source", source, input);
  if (input.rank() == 0) {
    require_shape("source", source, {});
    require<ValueError>(index.numel() == 1, "index must have one element for a 0-d input, got ",
                        index.numel());
    return scatter_reduce_(input, 0, index, source, reduce, include_self);
  }
  require_shape("source", source, input.shape().with(along, index.numel()));
  require_in_range("index", index, 0, input.size(along));
  const Shape column = Shape(Ints(input.rank(), 1)).with(along, index.numel());
  scatter_reduce_(input, along, expanded(reshaped(index, column), source.shape()), source, reduce,
                  include_self);
}

Tensor select_scatter(const Tensor& input, const Tensor& src, int64_t dim, int64_t index) {
  const Op op{"select_scatter"};
  return with_view_replaced(input, src, [&](const Tensor& x) { return select(x, dim, index); });
}

Tensor slice_scatter(const Tensor& input, const Tensor& src, int64_t dim, const Slice& slice) {
  const Op op{"slice_scatter"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require<ValueError>(slice.step >= 1, "step must be at least 1, got ", slice.step);
  Subscripts subscripts(wrap_dim(dim, input.rank()), Slice{});
  subscripts.push_back(slice);
  return with_view_replaced(input, src, [&](const Tensor& x) { return get_item(x, subscripts); });
}

Tensor diagonal_scatter(const Tensor& input, const Tensor& src, int64_t offset, int64_t dim1,
                        int64_t dim2) {
  const Op op{"diagonal_scatter"};
  return with_view_replaced(input, src,
                            [&](const Tensor& x) { return diagonal(x, offset, dim1, dim2); });
}

Tensor tril_indices(int64_t row, int64_t col, int64_t offset, const TensorOptions& options) {
  const Op op{"tril_indices"};
  return triangle_indices(row, col, offset, options, tril);
}

Tensor triu_indices(int64_t row, int64_t col, int64_t offset, const TensorOptions& options) {
  const Op op{"triu_indices"};
  return triangle_indices(row, col, offset, options, triu);
}

Tensor empty_strided(const Ints& size, const Ints& stride, const TensorOptions& options) {
  const Op op{"empty_strided"};
  const Shape shape(size);
  require<ValueError>(stride.size() == size.size() &&
                          std::ranges::all_of(stride, [](int64_t step) { return step >= 0; }),
                      "stride must hold a step of at least 0 for each of size ", size, ", got ",
                      stride);
  int64_t elements = shape.numel() == 0 ? 0 : 1;
  for (int dim = 0; dim < shape.rank() && elements > 0; ++dim)
    elements = checked_add(elements, checked_mul(size[dim] - 1, stride[dim]));
  const Tensor storage = zeros({elements}, {options.dtype, options.device});
  return options.finish(as_strided(storage, size, stride).detach());
}

}  // namespace surefoot
