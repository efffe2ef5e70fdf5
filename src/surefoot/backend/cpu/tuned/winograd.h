#pragma once

#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// Runs `problem` by Winograd's algorithm if its shape suits that. Returns false if not, or if a
/// result was not finite, since the algorithm would spread that over a tile. The result then holds
/// anything.
bool try_winograd_convolution(const ConvolutionProblem& problem);

/// On unless `SUREFOOT_WINOGRAD=off`.
bool winograd_enabled();
void set_winograd_enabled(bool enabled);

}  // namespace surefoot::cpu
