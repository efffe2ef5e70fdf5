#pragma once

#include <memory>

#include "surefoot/core/function_ref.h"

namespace surefoot::engine {

/// Guards every `Value`, since even reading a pending one changes it. Recursive; `fork` takes it.
///
/// The host is never called while it is held, and never paused: a long kernel lets go of both at
/// once. Under Python its holder therefore always holds the GIL too, so neither waits for the
/// other.
///
/// Holding one around several engine calls makes them atomic, and uninterruptible.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

/// Runs `work`, which may be interrupted, with the lock released and the host paused, unless an
/// outer scope holds the lock too. Afterwards any Value may have been computed by another thread.
void run_unlocked(FunctionRef<void()> work);

/// Drops `owner`, whose deleter may call the host, once this thread has left the lock.
void release_when_unlocked(std::shared_ptr<void> owner);

}  // namespace surefoot::engine
