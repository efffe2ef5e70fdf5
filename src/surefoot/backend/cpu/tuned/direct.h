#pragma once

#include <optional>

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// Runs `problem` with channels along the vectors, unless it has too few of them.
bool try_direct_convolution(const ConvolutionProblem& problem, const Extras& extras);

std::optional<Packing> direct_packing(const ConvolutionProblem& problem);
void pack_direct(const ConvolutionProblem& problem, float* packed);

}  // namespace surefoot::cpu
