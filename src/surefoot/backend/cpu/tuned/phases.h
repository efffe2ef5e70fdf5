#pragma once

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// Whether it is a transposed convolution, or an input gradient, that is quicker as a convolution
/// without strides.
bool suits_phases(const ConvolutionProblem& problem);
void convolve_by_phases(const ConvolutionProblem& problem, const Extras& extras);

}  // namespace surefoot::cpu
