#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// The JIT as users see it.
namespace surefoot::cpu::jit {

enum class Mode : uint8_t {
  Auto,  ///< hot kernels are compiled in the background
  Off,
  Sync,  ///< a kernel is compiled before it first runs
};

/// From `SUREFOOT_JIT` unless it was set. The first call throws if a variable of the JIT is wrong.
Mode mode();
void set_mode(Mode mode);
const char* name(Mode mode);
/// `what` names the argument or variable in an error.
Mode parse_mode(std::string_view spelling, const char* what);

struct Status {
  std::string compiler;       ///< empty if there is none
  std::string cache;          ///< its directory
  std::string cache_problem;  ///< why it is not used, if it is not
  std::string last_failure;   ///< what the compiler or the loader said
  int64_t compiled;
  int64_t cached;
  int64_t failed;
  int64_t unfinished;
  int64_t runs;  ///< of kernels, as compiled code
};
Status status();

/// Returns when the background has nothing left to compile. Interruptible.
void wait();

}  // namespace surefoot::cpu::jit
