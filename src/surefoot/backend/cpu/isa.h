#pragma once

#include <cstdint>
#include <vector>

namespace surefoot::cpu {

/// The instruction sets that hot loops are built for. `Portable` is whatever the compiler targets
/// by default, and so serves Arm.
enum class Isa : uint8_t { Portable, Avx2, Avx512 };

const char* name(Isa isa);

/// Those that this build has and this CPU runs, slowest first.
std::vector<Isa> available_isas();

/// The fastest available, unless `SUREFOOT_ISA` or `set_active_isa` chose another.
Isa active_isa();
void set_active_isa(Isa isa);

}  // namespace surefoot::cpu

/// Files under `isa/` are compiled once per instruction set, with `SUREFOOT_ISA` defined as the
/// namespace of that copy. This declares a function of theirs in every such namespace.
///
/// Such a file must not instantiate inline functions or templates from outside its namespace,
/// the standard library's included: the linker keeps one copy of each, and may pick the one that
/// holds instructions which this CPU lacks.
#define SUREFOOT_DECLARE_PER_ISA(declaration) \
  namespace portable {                        \
  declaration;                                \
  }                                           \
  namespace avx2 {                            \
  declaration;                                \
  }                                           \
  namespace avx512 {                          \
  declaration;                                \
  }

/// Names the copy of such a function that suits `active_isa()`.
#ifdef __x86_64__
#define SUREFOOT_FOR_ACTIVE_ISA(function)           \
  (active_isa() == Isa::Avx2     ? avx2::function   \
   : active_isa() == Isa::Avx512 ? avx512::function \
                                 : portable::function)
#else
#define SUREFOOT_FOR_ACTIVE_ISA(function) portable::function
#endif
