#pragma once

#include <array>

#include "surefoot/backend/cpu/interpreter/broadcasts.h"
#include "surefoot/backend/cpu/interpreter/schedule.h"
#include "surefoot/backend/cpu/jit/native.h"

namespace surefoot::cpu {

/// All that the CPU has worked out about a program. Fusion builds the same programs anew at every
/// step of a training loop, so this is found by their contents, and lasts as long as the process.
class Prepared {
 public:
  static Prepared& of(const ir::Program& program);

  /// The best way to run `kernel` now.
  const Schedule& schedule_for(const ir::Kernel& kernel);

  /// The program as `broadcasts` rewrites it, or null if it has been rewritten in too many ways.
  const ir::Program* rewritten(const Broadcasts& broadcasts) const;

 private:
  struct Handle;
  struct Rewriting {
    Broadcasts broadcasts;
    ir::Program program;
  };
  Prepared(const ir::Program& program, uint64_t hash);
  bool matches(const ir::Program& program) const;

  const ir::Program program_;
  const uint64_t hash_;
  const Isa isa_;
  const bool gathers_;
  bool is_kept_ = true;
  Prepared* next_ = nullptr;
  jit::Native native_;
  const std::optional<Narrowing> narrowing_;
  std::array<Lazy<Rewriting>, 8> rewritings_;
  std::array<Lazy<Schedule>, 16> schedules_;  ///< one for each `Schedule::Options`
};

}  // namespace surefoot::cpu
