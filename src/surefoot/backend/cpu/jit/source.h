#pragma once

#include <string>

#include "surefoot/backend/cpu/jit/partition.h"

/// The CPU's dialect of generated source.
namespace surefoot::cpu::jit {

/// The name of the array that holds a `Function` for each segment.
inline constexpr const char* kEntryPoints = "surefoot_loops";

/// A whole translation unit.
std::string source(const ir::Program& program, const Partition& partition);

/// For people: the loops, and between them comments on what precompiled loops do.
std::string listing(const ir::Program& program);

}  // namespace surefoot::cpu::jit
