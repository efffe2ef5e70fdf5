#pragma once

#include "surefoot/ir/program.h"

namespace surefoot::ir {

/// Rewrites a program in the opcodes that back ends run: real arithmetic only. A complex input is
/// read part by part, and a complex result becomes two, the real part first.
Program lower(const Program& program);

}  // namespace surefoot::ir
