#pragma once

#include "surefoot/backend/cpu/interpreter/schedule.h"

namespace surefoot::cpu {

/// Runs a kernel that reads an input across its memory order, as the copy of a transpose does. In
/// the order of the steps it would use one element of each cache line, so it goes tile by tile.
/// False, with nothing done, if it has no such input. Its steps must be free to run in any order.
bool run_in_tiles(const ir::Kernel& kernel, const Schedule& schedule);

}  // namespace surefoot::cpu
