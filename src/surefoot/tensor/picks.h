#pragma once

#include "surefoot/tensor/reindex.h"

/// Short cuts for a mapping each of whose indices is an extra as it stands, or is affine and stays
/// in its dimension. They need no program and no plan, give the bits that the general way would,
/// and decline what they cannot do.
namespace surefoot {

/// Undefined if it declines. The domain is not empty.
Tensor gather_picks(const View& table, const Mapping& mapping, const Scalar& fill);

/// Whether `scatter_picks` takes so many steps on this device now.
bool may_scatter_picks(Device device, const Shape& domain);
/// `values` has the shape of the domain. See `ir::Scatter` for `groups`.
bool scatter_picks(const View& table, const View& values, Combine combine, const Mapping& mapping,
                   int64_t groups);

}  // namespace surefoot
