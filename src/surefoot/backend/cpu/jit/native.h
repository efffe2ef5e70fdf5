#pragma once

#include <atomic>
#include <memory>

#include "surefoot/backend/cpu/jit/partition.h"
#include "surefoot/core/lazy.h"
#include "surefoot/ir/kernel.h"

namespace surefoot::cpu::jit {

struct Job;

/// Decides when one program is compiled, and holds its code. Safe on any thread.
class Native {
 public:
  explicit Native(const ir::Program& program) : program_(program) {}

  /// Counts a run of `kernel`. Returns a function for each segment of `partition()` if they are
  /// ready and suit it; otherwise null, and the interpreter serves.
  const Function* functions_for(const ir::Kernel& kernel);
  const Partition& partition() const;

 private:
  bool is_hot(const ir::Kernel& kernel);
  void advance(const ir::Kernel& kernel);

  const ir::Program& program_;
  Lazy<Partition> partition_;
  std::atomic<const Function*> functions_{nullptr};
  std::atomic<bool> settled_{false};  ///< it has its code, or never will
  std::atomic<bool> busy_{false};     ///< guards the rest; whoever finds it set moves on
  std::shared_ptr<Job> job_;
  double heat_ = 0;
};

}  // namespace surefoot::cpu::jit
