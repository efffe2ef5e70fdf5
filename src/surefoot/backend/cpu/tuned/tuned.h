#pragma once

#include "surefoot/backend/problems.h"

/// The CPU's hand-tuned kernels. The bits of a result do not depend on the number of threads.
namespace surefoot::cpu {

/// For float32, float64 and int64, which wraps.
void matmul(const MatmulProblem& problem);

/// For float32 and float64.
void convolution(const ConvolutionProblem& problem);

/// For float32.
void max_pool(const MaxPoolProblem& problem);

}  // namespace surefoot::cpu
