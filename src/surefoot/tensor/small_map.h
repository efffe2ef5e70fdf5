#pragma once

#include "surefoot/tensor/map.h"

namespace surefoot {

/// The row-major result of a map on the CPU, if it is small and its steps form a matrix for every
/// operand. Otherwise undefined. It has no history.
Tensor evaluate_small(const ir::Function& function, MapOperands operands, const Shape& shape);

}  // namespace surefoot
