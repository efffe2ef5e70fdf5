#pragma once

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// A group of one channel uses each packed element once, so it has a direct kernel. Returns false,
/// having done nothing, unless the problem is of that kind, in float32, with planes of modest size.
bool try_depthwise_convolution(const ConvolutionProblem& problem, const Extras& extras);

}  // namespace surefoot::cpu
