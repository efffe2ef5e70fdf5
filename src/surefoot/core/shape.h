#pragma once

#include <cstdint>
#include <string>

#include "surefoot/core/small_vector.h"

namespace surefoot {

/// Unchecked integers, one per dimension: strides, dimension numbers, sizes as a user gave them.
using Ints = SmallVector<int64_t, 6>;

/// The sizes of a tensor. It cannot hold a negative size, more than `kMaxRank` dimensions, or
/// sizes whose product overflows, so code that has a `Shape` needs none of those checks.
class Shape {
 public:
  static constexpr int kMaxRank = 64;
  /// Leaves room to count the bytes of the widest dtype.
  static constexpr int64_t kMaxElements = (int64_t{1} << 59) - 1;

  Shape() noexcept {}  // NOLINT(modernize-use-equals-default): `Shape{}` would zero the slots
  Shape(Ints sizes);
  Shape(std::initializer_list<int64_t> sizes) : Shape(Ints(sizes)) {}

  int rank() const { return sizes_.size(); }
  int64_t numel() const { return numel_; }
  int64_t operator[](int64_t dim) const { return sizes_[dim]; }
  const Ints& sizes() const { return sizes_; }
  const int64_t* begin() const { return sizes_.begin(); }
  const int64_t* end() const { return sizes_.end(); }

  /// Dimensions `[first, last)`.
  Shape slice(int first, int last) const { return Ints(begin() + first, begin() + last); }
  Shape with(int dim, int64_t size) const;
  /// Row-major strides, in elements.
  Ints contiguous_strides() const;

  friend bool operator==(const Shape& a, const Shape& b) { return a.sizes_ == b.sizes_; }

 private:
  Ints sizes_;
  int64_t numel_ = 1;
};

void describe(std::string& out, const Shape& shape);

/// The dimensions of `a` followed by those of `b`.
Shape concat(const Shape& a, const Shape& b);
/// The shape that both broadcast to; throws if there is none.
Shape broadcast(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

}  // namespace surefoot
