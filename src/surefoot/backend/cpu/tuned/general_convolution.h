#pragma once

#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// For any float32 or float64 problem.
void general_convolution(const ConvolutionProblem& problem);

}  // namespace surefoot::cpu
