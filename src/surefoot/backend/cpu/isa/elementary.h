#pragma once

#include "surefoot/backend/cpu/interpreter/loops.h"

namespace surefoot::cpu {

/// Vector code for a float32 opcode that would otherwise call the C library, or null.
SUREFOOT_DECLARE_PER_ISA(Loop find_elementary_loop(ir::Opcode opcode))

}  // namespace surefoot::cpu
