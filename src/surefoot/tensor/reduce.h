#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/ir/kernel.h"
#include "surefoot/tensor/tensor.h"

namespace surefoot {

using ir::Combine;

/// A set of dimensions.
class DimSet {
 public:
  DimSet() = default;
  static DimSet all(int rank) { return DimSet(rank == 0 ? 0 : ~uint64_t{0} >> (64 - rank)); }
  static DimSet only(int dim) { return DimSet(uint64_t{1} << dim); }
  /// Dimensions `[first, last)`.
  static DimSet range(int first, int last) { return all(last).without(all(first)); }

  bool contains(int64_t dim) const { return ((bits_ >> dim) & 1U) != 0; }
  DimSet with(DimSet other) const { return DimSet(bits_ | other.bits_); }
  DimSet without(DimSet other) const { return DimSet(bits_ & ~other.bits_); }

  /// The number of elements that a reduction of `shape` combines into one.
  int64_t count(const Shape& shape) const;
  Shape reduced(const Shape& shape, bool keepdim) const;

 private:
  explicit DimSet(uint64_t bits) : bits_(bits) {}
  uint64_t bits_ = 0;
};

/// The meta-operator `reduce`: combines the elements along `dims`, fused with whatever produces
/// them. The result is contiguous and stays in `math_dtype`. Complex numbers can only be added.
Tensor reduce(const Tensor& input, Combine combine, DimSet dims, bool keepdim = false);

/// Sums away what broadcasting from `shape` added.
Tensor sum_to(Tensor tensor, const Shape& shape);

/// What combining no elements gives.
Scalar identity_of(Combine combine, DType dtype);

/// The gradient of the `input` of a product, maximum or minimum. `collect` combines a tensor
/// like the input into one like the result, and `spread` is the way back.
Tensor combine_gradient(Combine combine, const Tensor& input, const Tensor& result,
                        const Tensor& grad, FunctionRef<Tensor(const Tensor&, Combine)> collect,
                        FunctionRef<Tensor(const Tensor&)> spread);

}  // namespace surefoot
