#include "surefoot/backend/cpu/isa.h"

#include <array>
#include <atomic>
#include <string>

#include "surefoot/core/error.h"
#include "surefoot/core/system.h"

namespace surefoot::cpu {
namespace {

constinit std::atomic<int> chosen{-1};

Isa default_isa() {
  const std::vector<Isa> available = available_isas();
  const auto wanted = environment("SUREFOOT_ISA");
  if (!wanted) return available.back();
  std::string names;
  for (const Isa isa : available) {
    if (*wanted == name(isa)) return isa;
    names += text(names.empty() ? "'" : ", '", name(isa), "'");
  }
  fail<ValueError>("SUREFOOT_ISA must be one of ", names, " on this CPU, got '", *wanted, "'");
}

}  // namespace

const char* name(Isa isa) {
  return std::array{"portable", "avx2", "avx512"}[static_cast<int>(isa)];
}

std::vector<Isa> available_isas() {
  std::vector<Isa> available{Isa::Portable};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return available;
  available.push_back(Isa::Avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    available.push_back(Isa::Avx512);
  }
#endif
  return available;
}

Isa active_isa() {
  if (chosen.load(std::memory_order_relaxed) < 0) chosen = static_cast<int>(default_isa());
  return static_cast<Isa>(chosen.load(std::memory_order_relaxed));
}

void set_active_isa(Isa isa) {
  require<ValueError>(isa <= available_isas().back(), "this CPU cannot run ", name(isa));
  chosen = static_cast<int>(isa);
}

}  // namespace surefoot::cpu
