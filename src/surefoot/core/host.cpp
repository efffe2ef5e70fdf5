#include "surefoot/core/host.h"

#include <chrono>

namespace surefoot {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollPeriod = std::chrono::milliseconds(50);
constexpr Clock::time_point kNever = Clock::time_point::max();

constinit Host current_host;
constinit thread_local Clock::time_point next_poll = kNever;

}  // namespace

void set_host(const Host& host) { current_host = host; }

void check_interrupt() {
  if (current_host.check_interrupt != nullptr) current_host.check_interrupt();
}

Interruptible::Interruptible()
    : token_(current_host.pause == nullptr ? nullptr : current_host.pause()) {
  next_poll = Clock::now() + kPollPeriod;
}

Interruptible::~Interruptible() {
  next_poll = kNever;
  if (current_host.resume != nullptr) current_host.resume(token_);
}

void poll_interrupt() {
  if (next_poll == kNever || Clock::now() < next_poll) return;
  next_poll = kNever;  // a signal handler may run ops of its own, which must not be cut short
  check_interrupt();
  next_poll = Clock::now() + kPollPeriod;
}

}  // namespace surefoot
