#include "surefoot/core/host.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace surefoot {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollPeriod = std::chrono::milliseconds(50);
constexpr Clock::time_point kNever = Clock::time_point::max();

constinit Host current_host;
constinit thread_local Clock::time_point next_poll = kNever;
constinit std::atomic<int> paused_ops{0};
constinit thread_local int paused_ops_here = 0;
/// While threads wait for paused ops, no op pauses, so that a busy thread cannot starve them.
constinit std::atomic<int> waiters{0};

}  // namespace

void set_host(const Host& host) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    paused_ops = paused_ops_here;
    waiters = 0;
  });
  current_host = host;
}

void check_interrupt() {
  if (current_host.check_interrupt != nullptr) current_host.check_interrupt();
}

Interruptible::Interruptible() : paused_(current_host.pause != nullptr && waiters == 0) {
  next_poll = Clock::now() + kPollPeriod;
  if (!paused_) return;
  ++paused_ops;
  ++paused_ops_here;
  token_ = current_host.pause();
}

Interruptible::~Interruptible() {
  next_poll = kNever;
  if (!paused_) return;
  current_host.resume(token_);
  --paused_ops;
  --paused_ops_here;
}

void wait_for_paused_ops() {
  while (paused_ops > paused_ops_here) {
    ++waiters;
    void* token = current_host.pause();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    current_host.resume(token);
    --waiters;
    check_interrupt();
  }
}

void poll_interrupt() {
  if (next_poll == kNever || Clock::now() < next_poll) return;
  next_poll = kNever;  // a signal handler may run ops of its own, which must not be cut short
  check_interrupt();
  next_poll = Clock::now() + kPollPeriod;
}

}  // namespace surefoot
