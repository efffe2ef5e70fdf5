#pragma once

namespace surefoot {

/// How a program that embeds Surefoot, such as Python, lives alongside long kernels.
struct Host {
  /// Lets the host's other threads run. Returns a token for `resume`.
  void* (*pause)() = nullptr;
  void (*resume)(void* token) = nullptr;
  /// Throws to stop the current op. Called on the thread that began the op, paused or not.
  void (*check_interrupt)() = nullptr;
};

/// Call before any other thread uses Surefoot.
void set_host(const Host& host);

/// Asks the host whether to stop. Only for code that holds no lock.
void check_interrupt();

/// While one lives, the host's other threads run and `poll_interrupt` may throw on this thread.
/// Only for work that can be thrown away half done.
class Interruptible {
 public:
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  bool paused_;
  void* token_ = nullptr;
};

/// Returns once no other thread of the host is paused in the middle of an op. Call it before
/// changing the geometry of an existing tensor, which such an op may have checked already.
void wait_for_paused_ops();

/// Inside an `Interruptible` scope, asks the host whether to stop every few tens of milliseconds;
/// elsewhere does nothing. `parallel_for` calls it between chunks; so should a long serial loop.
void poll_interrupt();

}  // namespace surefoot
