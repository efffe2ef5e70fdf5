#include "surefoot/ops/take.h"

#include "surefoot/engine/recording.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

Mapping elements_mapping(const Shape& shape, int dim, const Tensor& index) {
  std::vector<Index> indices = coordinates(shape.rank());
  if (shape.rank() > 0) indices[dim] = Index::extra(0);
  return {{index.shape(), indices}, {index}};
}

bool suits_kernel(const Tensor& tensor) {
  return can_select(tensor.device()) && tensor.numel() > 0 && tensor.is_contiguous();
}

Tensor take(const Tensor& input, int dim, const Tensor& index, const Shape& shape,
            bool per_element) {
  const Tensor places = cast(index, DType::Int64);
  const int64_t outer = input.shape().slice(0, dim).numel();
  const int64_t inner = input.numel() / outer / input.size(dim);
  const Lanes lanes{input.dtype(), outer, input.size(dim), inner, nullptr};
  const auto run = [lanes, per_element,
                    count = shape.numel() / outer / inner](const engine::Call& call) {
    TakeProblem problem{lanes, count, static_cast<const int64_t*>(call.operands[1]), per_element,
                        call.results[0]};
    problem.lanes.input = call.operands[0];
    run_take(problem);
  };
  const auto results =
      engine::replayable_call({&input.view(), &places.view()}, {{input.dtype(), shape.numel()}},
                              8.0 * static_cast<double>(shape.numel()), run);
  Tensor result(View(results[0], input.dtype(), shape));
  if (!needs_history({input})) return result;
  return record(result, {input}, {index}, [=, whole = input.shape()](const Backward& context) {
    const auto mapping = per_element ? elements_mapping : slices_mapping;
    return Gradients{
        reindex_reduce(context.grad(), Combine::Add, whole, mapping(whole, dim, context.saved(0)))};
  });
}

/// How many elements of memory a view reads, in any order and however often; 0 if it leaves gaps.
int64_t dense_extent(const View& view) {
  int64_t extent = 1;
  const Ints order = view.memory_order();
  for (int i = order.size() - 1; i >= 0; --i) {
    if (view.shape[order[i]] == 1 || view.strides[order[i]] == 0) continue;
    if (view.strides[order[i]] != extent) return 0;
    extent *= view.shape[order[i]];
  }
  return extent;
}

Shape sliced_shape(const Shape& shape, int dim, const Tensor& index) {
  return concat(concat(shape.slice(0, dim), index.shape()), shape.slice(dim + 1, shape.rank()));
}

}  // namespace

bool can_select(Device device) { return has_selection(device) && engine::allows_tuned_kernels(); }

Mapping slices_mapping(const Shape& shape, int dim, const Tensor& index) {
  std::vector<Index> indices = coordinates(dim);
  indices.push_back(Index::extra(0));
  for (int d = dim + 1; d < shape.rank(); ++d) indices.push_back(coordinate(d + index.rank() - 1));
  return {{sliced_shape(shape, dim, index), std::move(indices)},
          {reshaped(index, concat(index.shape(), Ints(shape.rank() - dim - 1, 1)))}};
}

Tensor take_slices(const Tensor& input, int dim, const Tensor& index) {
  // Where most of a transposed tensor is read, it is quicker to transpose all of it in tiles.
  if (can_select(input.device()) && input.numel() >= (1 << 14) && dim < input.rank() - 1 &&
      input.strides().back() > 2 && index.numel() >= input.size(dim) / 2 &&
      input.view().layout().covers(input.numel()) && !input.is_contiguous()) {
    return take_slices(copy(input), dim, index);
  }
  if (!suits_kernel(input) || index.device() != input.device() || index.numel() == 0)
    return reindex(input, slices_mapping(input.shape(), dim, index));
  return take(input, dim, row_major(index), sliced_shape(input.shape(), dim, index), false);
}

Tensor take_elements(const Tensor& input, int dim, const Tensor& index) {
  const bool fits = suits_kernel(input) && suits_kernel(index) && input.rank() > 0 &&
                    index.rank() == input.rank() &&
                    index.shape().with(dim, input.size(dim)) == input.shape();
  return fits ? take(input, dim, index, index.shape(), true)
              : reindex(input, elements_mapping(input.shape(), dim, index));
}

std::optional<IndexRange> quick_range(const Tensor& indices) {
  if (indices.dtype() != DType::Int64 || !can_select(indices.device()) || indices.numel() == 0)
    return std::nullopt;
  if (engine::Recorder::current != nullptr) return std::nullopt;  // a replay has other contents
  const int64_t count = indices.is_contiguous() ? indices.numel() : dense_extent(indices.view());
  if (count == 0) return std::nullopt;
  IndexRange range{};
  engine::call({&indices.view()}, {}, static_cast<double>(count), [&](const engine::Call& call) {
    range = find_range(static_cast<const int64_t*>(call.operands[0]), count);
  });
  return range;
}

}  // namespace surefoot
