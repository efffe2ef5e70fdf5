#pragma once

#include "surefoot/ir/kernel.h"

namespace surefoot::cpu {

/// Runs a kernel with precompiled vector loops, on the thread pool.
void interpret(const ir::Kernel& kernel);

}  // namespace surefoot::cpu
