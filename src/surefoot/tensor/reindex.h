#pragma once

#include "surefoot/ir/index.h"
#include "surefoot/tensor/reduce.h"

/// The meta-operators that move elements by index expressions. Padding, pooling, upsampling,
/// gathering and scattering are each a few lines on top of them.
///
/// An index outside its dimension is masked here, on every device. An op for which that is an
/// error checks first.
namespace surefoot {

using ir::Index;

inline Index coordinate(int dim) { return Index::coordinate(dim); }
/// The coordinates of dimensions `[0, rank)`: the map that sends each point to itself.
std::vector<Index> coordinates(int rank);

/// An index map with the integer tensors that its `Index::extra` terms read. Each must broadcast
/// to the domain.
struct Mapping {
  ir::IndexMap map;
  TensorList extras;
};

/// for i in domain: result[i] = input[map(i)], or `fill` if that is no element
Tensor reindex(const Tensor& input, const Mapping& mapping, const Scalar& fill = 0);

/// result = identity; for i in domain, in order: result[map(i)] = combine(result[map(i)],
/// values[i]) `values` must broadcast to the domain.
Tensor reindex_reduce(const Tensor& values, Combine combine, const Shape& shape,
                      const Mapping& mapping);

/// The same loop on an existing tensor, in place, with `Assign` or `Add`. Its time does not depend
/// on the size of `target`.
void reindex_update(const Tensor& target, const Tensor& values, Combine combine,
                    const Mapping& mapping);

}  // namespace surefoot
