#pragma once

#include "surefoot/graph/tape.h"

/// Rewrites of a whole tape. `steady` says of each buffer whether it is the same in each replay.
namespace surefoot::graph {

/// Applies all of the below, given the inputs that are steady. Returns the tape of the work on
/// those alone, which has the inputs that `tape` had; its outputs become further inputs of `tape`.
/// With `draws`, a tuned kernel may use random numbers.
Tape optimise(Tape& tape, std::vector<bool> steady, bool draws);

/// Lets one node serve for later ones that do the same.
void share_common_nodes(Tape& tape);

/// Moves a scale and a shift of each channel, such as batch norm's in inference, into the steady
/// weights of the convolution or matrix product before it.
void fold_into_weights(Tape& tape, std::vector<bool>& steady);

/// Has each float32 product or convolution on the CPU do the residual addition and the activation
/// that follow it.
void fuse_epilogues(Tape& tape);

}  // namespace surefoot::graph
