#pragma once

#include "surefoot/backend/cpu/tuned/contraction.h"

namespace surefoot::cpu {

/// `c = a b + bias`, for a contiguous `c` and a row `bias` or null. Returns false, having done
/// nothing, unless both operands have contiguous rows or columns, and enough to repay packing them.
bool try_packed_product(const Matrices<const float>& a, const Matrices<const float>& b, float* c,
                        const float* bias);

}  // namespace surefoot::cpu
