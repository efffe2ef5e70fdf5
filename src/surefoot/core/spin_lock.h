#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace surefoot {

/// A lock for what is nearly never contended: one atomic instruction, where a mutex takes two calls
/// and two such instructions. A thread that does find it taken gives way, and then sleeps.
class SpinLock {
 public:
  void lock() {
    if (taken_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait() {
    for (int tries = 0; taken_.load(std::memory_order_relaxed) ||
                        taken_.exchange(true, std::memory_order_acquire);) {
      if (tries < 100) {
        ++tries;
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
  }

  std::atomic<bool> taken_{false};
};

}  // namespace surefoot
