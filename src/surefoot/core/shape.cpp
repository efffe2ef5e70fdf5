#include "surefoot/core/shape.h"

#include "surefoot/core/error.h"

namespace surefoot {

Shape::Shape(Ints sizes) : sizes_(std::move(sizes)) {
  require<ValueError>(rank() <= kMaxRank, "a tensor must have at most ", kMaxRank,
                      " dimensions, got ", rank());
  // Zeros count as ones here: the strides of an empty tensor must not overflow either.
  int64_t extent = 1;
  for (const int64_t size : sizes_) {
    require<ValueError>(size >= 0, "size must be at least 0 in each dimension, got ", sizes_);
    const bool wrapped = __builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent);
    require<OverflowError>(!wrapped && extent <= kMaxElements,
                           "size must describe fewer than 2**59 elements, got ", sizes_);
    numel_ *= size;
  }
}

Shape Shape::with(int dim, int64_t size) const {
  Ints sizes = sizes_;
  sizes[dim] = size;
  return sizes;
}

Ints Shape::contiguous_strides() const {
  Ints strides = sizes_;
  int64_t stride = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(sizes_[dim], 1);
  }
  return strides;
}

void describe(std::string& out, const Shape& shape) { describe(out, shape.sizes()); }

Shape concat(const Shape& a, const Shape& b) {
  Ints sizes = a.sizes();
  sizes.append(b.begin(), b.end());
  return sizes;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Ints sizes = (a.rank() < b.rank() ? b : a).sizes();
  const int lead = sizes.size() - shorter.rank();
  for (int dim = 0; dim < shorter.rank(); ++dim) {
    int64_t& size = sizes[lead + dim];
    require<ValueError>(size == shorter[dim] || size == 1 || shorter[dim] == 1, "shapes ", a,
                        " and ", b,
                        " must match or be 1 in each trailing dimension, but differ in "
                        "dimension ",
                        dim - shorter.rank());
    if (size == 1) size = shorter[dim];
  }
  return sizes;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int lead = to.rank() - from.rank();
  if (lead < 0) return false;
  for (int dim = 0; dim < from.rank(); ++dim) {
    if (from[dim] != 1 && from[dim] != to[lead + dim]) return false;
  }
  return true;
}

}  // namespace surefoot
