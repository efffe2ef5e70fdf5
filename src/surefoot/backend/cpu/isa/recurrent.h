#pragma once

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/recurrent.h"

namespace surefoot::cpu {

/// One thread's share of a phase: a block of hidden units of some sequences. A pass has one phase
/// more than it has steps, and each needs every unit of those sequences from the one before it.
struct RecurrentTile {
  static constexpr int64_t kSequences = 48;

  int64_t phase;
  int64_t first_sequence;
  int64_t sequences;
  int64_t first_unit;
  const float* packed;  ///< the block's weights
};

struct RecurrentKernels {
  int64_t block;  ///< hidden units
  /// These write the `gates * hidden * block` weights of a block.
  void (*pack_forward)(const Recurrence&, int64_t first_unit, float* packed);
  void (*pack_backward)(const Recurrence&, int64_t first_unit, float* packed);
  /// These keep the running state in `after`.
  void (*forward)(const RecurrentForward&, const RecurrentTile&);
  void (*backward)(const RecurrentBackward&, const RecurrentTile&);
};

SUREFOOT_DECLARE_PER_ISA(const RecurrentKernels& recurrent_kernels())

}  // namespace surefoot::cpu
