#pragma once

#include "surefoot/backend/cpu/tuned/contraction.h"
#include "surefoot/backend/cpu/tuned/extras.h"

namespace surefoot::cpu {

/// Whether both operands have contiguous rows or columns, and enough to repay packing them.
bool suits_packed_product(const Matrices<const float>& a, const Matrices<const float>& b);

/// An element for each column of a product, or else for each row, if any.
struct ProductBias {
  const float* columns = nullptr;
  const float* rows = nullptr;
};

/// Sets the contiguous `c` to `a b + bias`.
void packed_product(const Matrices<const float>& a, const Matrices<const float>& b, float* c,
                    ProductBias bias, const Extras& extras, const Finisher& finish);

/// One matrix `b`, as (panel, depth, lane).
Packing panel_packing(const Matrices<const float>& b);
void pack_panels(const Matrices<const float>& b, float* panels);

}  // namespace surefoot::cpu
