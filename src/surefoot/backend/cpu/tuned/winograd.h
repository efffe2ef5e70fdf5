#pragma once

#include <optional>

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/backend/problems.h"

namespace surefoot::cpu {

/// The multiply-adds that one group of `problem` would take directly, or 0 if its shape or the
/// setting rules the algorithm out.
double work_open_to_winograd(const ConvolutionProblem& problem);
/// Whether it is allowed, and quicker.
bool suits_winograd(const ConvolutionProblem& problem);

/// Runs `problem` by Winograd's algorithm if its shape suits that. Returns false if not, or if a
/// result was not finite, since the algorithm would spread that over a tile. The result then holds
/// anything.
bool try_winograd_convolution(const ConvolutionProblem& problem, const Extras& extras = {});

/// See `packing_for`.
std::optional<Packing> winograd_packing(const ConvolutionProblem& problem);
void pack_winograd(const ConvolutionProblem& problem, const PackedWeight& weight);

/// On unless `SUREFOOT_WINOGRAD=off`.
bool winograd_enabled();
void set_winograd_enabled(bool enabled);

}  // namespace surefoot::cpu
