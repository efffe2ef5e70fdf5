#include "surefoot/engine/view.h"

#include <algorithm>
#include <numeric>

#include "surefoot/core/error.h"

namespace surefoot::engine {

View::View(StoragePtr storage, DType dtype, const Shape& shape)
    : storage(std::move(storage)), shape(shape), strides(shape.contiguous_strides()), dtype(dtype) {
  invariant(shape.numel() * itemsize(dtype) <= this->storage->bytes(),
            "a storage holds its tensor");
}

View::View(StoragePtr storage, DType dtype, Shape shape, Ints strides, int64_t offset)
    : storage(std::move(storage)),
      shape(std::move(shape)),
      strides(std::move(strides)),
      offset(offset),
      dtype(dtype) {
  const Ints& steps = this->strides;
  require<ValueError>(steps.size() == this->shape.rank(), "stride must have one entry for each of ",
                      this->shape.rank(), " dimensions, got ", steps);
  // Bounding those that no element uses keeps all later arithmetic on them from overflowing.
  const auto valid = [](int64_t step) { return step >= 0 && step <= Shape::kMaxElements; };
  require<ValueError>(std::ranges::all_of(steps, valid),
                      "stride must be in [0, 2**59) in each dimension, got ", steps);
  require<ValueError>(valid(offset), "storage_offset must be in [0, 2**59), got ", offset);
  const int64_t size = this->storage->bytes() / itemsize(dtype);
  require<ValueError>(this->shape.numel() == 0 || layout().stays_within(size), "size ", this->shape,
                      " with stride ", steps, " and storage_offset ", offset,
                      " must stay within a storage of ", size, " elements");
}

Ints View::memory_order() const {
  Ints order(shape.rank());
  std::iota(order.begin(), order.end(), 0);
  // A broadcast or unit dimension has no place of its own, so it stays where it is.
  const auto placed = [&](int64_t dim) { return shape[dim] > 1 && strides[dim] > 0; };
  for (int i = 1; i < order.size(); ++i) {
    for (int j = i - 1, moving = i; j >= 0 && placed(order[moving]); --j) {
      if (!placed(order[j])) continue;
      if (strides[order[j]] >= strides[order[moving]]) break;
      std::swap(order[j], order[moving]);
      moving = j;
    }
  }
  return order;
}

View View::permuted(const Ints& order) const {
  View result = *this;
  Ints sizes(order.size());
  for (int dim = 0; dim < order.size(); ++dim) {
    sizes[dim] = shape[order[dim]];
    result.strides[dim] = strides[order[dim]];
  }
  result.shape = std::move(sizes);
  return result;
}

Ints View::broadcast_strides(const Shape& target) const {
  Ints result(target.rank());
  const int lead = target.rank() - shape.rank();
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (shape[dim] == target[lead + dim]) result[lead + dim] = strides[dim];
  }
  return result;
}

}  // namespace surefoot::engine
