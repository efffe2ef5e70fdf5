#pragma once

#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// Runs `problem` with channels along the vectors, unless it has too few of them.
bool try_direct_convolution(const ConvolutionProblem& problem);

}  // namespace surefoot::cpu
