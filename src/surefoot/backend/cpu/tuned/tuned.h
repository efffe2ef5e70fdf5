#pragma once

#include <optional>

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/backend/problems.h"

/// The CPU's hand-tuned kernels. The bits of a result do not depend on the number of threads.
namespace surefoot::cpu {

/// For float32, float64 and int64, which wraps.
void matmul(const MatmulProblem& problem, const Extras& extras = {});

/// For float32 and float64.
void convolution(const ConvolutionProblem& problem, const Extras& extras = {});

/// The form in which the problem's second operand is worth keeping between calls, if any.
std::optional<Packing> packing_for(const MatmulProblem& problem);
std::optional<Packing> packing_for(const ConvolutionProblem& problem);
/// Fills `weight`, whose packing `packing_for` gave, from the second operand.
void pack(const MatmulProblem& problem, const PackedWeight& weight);
void pack(const ConvolutionProblem& problem, const PackedWeight& weight);

/// For float32.
void max_pool(const MaxPoolProblem& problem);

}  // namespace surefoot::cpu
