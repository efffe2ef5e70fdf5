#include "surefoot/backend/cpu/jit/jit.h"

#include <array>
#include <chrono>
#include <thread>

#include "surefoot/backend/cpu/jit/queue.h"
#include "surefoot/core/host.h"
#include "surefoot/core/system.h"

namespace surefoot::cpu::jit {
namespace {

constinit std::atomic<int> chosen{-1};

}  // namespace

const char* name(Mode mode) { return std::array{"auto", "off", "sync"}[static_cast<int>(mode)]; }

Mode parse_mode(std::string_view spelling, const char* what) {
  for (const Mode mode : {Mode::Auto, Mode::Off, Mode::Sync}) {
    if (spelling == name(mode)) return mode;
  }
  fail<ValueError>(what, " must be 'auto', 'off' or 'sync', got '", spelling, "'");
}

Mode mode() {
  if (chosen.load(std::memory_order_relaxed) < 0) [[unlikely]] {
    set_mode(parse_mode(environment("SUREFOOT_JIT").value_or("auto"), "SUREFOOT_JIT"));
  }
  return static_cast<Mode>(chosen.load(std::memory_order_relaxed));
}

void set_mode(Mode mode) {
  Cache::from_environment();  // so that a wrong setting raises now, and not in a later kernel
  chosen = static_cast<int>(mode);
}

Status status() {
  const std::optional<Compiler> compiler = Compiler::find();
  const Cache cache = Cache::from_environment();
  const std::string* failure = counters().last_failure;
  return {compiler ? compiler->path() : "",
          cache.directory(),
          cache.prepare().value_or(""),
          failure != nullptr ? *failure : "",
          counters().compiled,
          counters().cached,
          counters().failed,
          unfinished_jobs(),
          counters().runs};
}

void wait() {
  const Interruptible interruptible;
  while (unfinished_jobs() > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    poll_interrupt();
  }
}

}  // namespace surefoot::cpu::jit
