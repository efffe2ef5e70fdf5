#pragma once

#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// Whether `problem` is bound by memory, and has a layout in which that can be streamed: a few rows
/// times a matrix, a matrix times a column, or an outer product. For the real floating dtypes; half
/// precision is summed in float32.
bool is_streamed_product(const MatmulProblem& problem);

void streamed_product(const MatmulProblem& problem);

}  // namespace surefoot::cpu
