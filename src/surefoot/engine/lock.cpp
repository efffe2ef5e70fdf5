#include "surefoot/engine/lock.h"

#include <pthread.h>

#include <algorithm>
#include <vector>

#include "surefoot/core/allocator.h"
#include "surefoot/core/host.h"
#include "surefoot/core/spin_lock.h"

namespace surefoot::engine {
namespace {

using Owners = std::vector<std::shared_ptr<void>>;

constinit SpinLock mutex;
constinit thread_local int depth = 0;
constinit Owners* deferred_owners = nullptr;  // guarded by `mutex`

[[gnu::noinline]] int register_for_fork() {
  // `fork` takes the last registered lock first, and the allocator's nests inside this one.
  host_allocator();
  return pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

/// Memory may be borrowed from an array that borrows it from a tensor, to any depth. So owners that
/// are released by another's deleter queue up behind it, in place of recursing.
void release(Owners& owners) {
  static constinit thread_local Owners* queue = nullptr;
  if (queue != nullptr) {
    std::ranges::move(owners, std::back_inserter(*queue));
    return;
  }
  queue = &owners;
  while (!owners.empty()) {
    const std::shared_ptr<void> last = std::move(owners.back());
    owners.pop_back();
  }
  queue = nullptr;
}

[[gnu::noinline]] void unlock_and_release() {
  const std::unique_ptr<Owners> owners(std::exchange(deferred_owners, nullptr));
  mutex.unlock();
  release(*owners);
}

void unlock() { deferred_owners == nullptr ? mutex.unlock() : unlock_and_release(); }

class Unlocked {
 public:
  Unlocked() {
    depth = 0;
    unlock();
  }
  ~Unlocked() {
    mutex.lock();
    depth = 1;
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
};

}  // namespace

Lock::Lock() {
  [[maybe_unused]] static const int registered = register_for_fork();
  if (depth++ == 0) mutex.lock();
}

Lock::~Lock() {
  if (--depth == 0) unlock();
}

void run_unlocked(FunctionRef<void()> work) {
  if (depth > 1) return work();
  const Unlocked unlocked;
  const Interruptible interruptible;
  work();
}

void release_when_unlocked(std::shared_ptr<void> owner) {
  if (depth == 0) return;
  if (deferred_owners == nullptr) deferred_owners = new Owners;
  deferred_owners->push_back(std::move(owner));
}

}  // namespace surefoot::engine
