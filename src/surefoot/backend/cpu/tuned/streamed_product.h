#pragma once

#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// Whether `problem` is a few rows times one matrix with contiguous rows or columns, in float32 or
/// a half-precision dtype, which is then summed in float32.
bool is_streamed_product(const MatmulProblem& problem);

void streamed_product(const MatmulProblem& problem);

}  // namespace surefoot::cpu
