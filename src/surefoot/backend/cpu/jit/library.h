#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "surefoot/backend/cpu/jit/cache.h"
#include "surefoot/backend/cpu/jit/compiler.h"
#include "surefoot/core/error.h"

/// From C++ source to code in this process, by way of the cache.
namespace surefoot::cpu::jit {

enum class Flavor : uint8_t {
  Kernel,  ///< generated: no headers, no run-time library, and the interpreter's rounding
  User,    ///< inline code: ordinary C++20
};

/// Counts for this process.
struct Counters {
  std::atomic<int64_t> compiled{0};
  std::atomic<int64_t> cached{0};  ///< found on disk
  std::atomic<int64_t> failed{0};
  std::atomic<int64_t> runs{0};
  std::atomic<const std::string*> last_failure{nullptr};
};
Counters& counters();
/// Of a generated kernel: a mistake in a user's source says nothing about the compiler.
void count_failure(const std::string& diagnostics);

/// All that making one library needs, taken from the environment at one moment.
class Recipe {
 public:
  Recipe(std::string source, Flavor flavor);

  /// From the cache, or else from the compiler. Safe on any thread.
  Outcome make() const;

 private:
  std::string source_;
  Flavor flavor_;
  std::vector<std::string> flags_;
  std::optional<Compiler> compiler_;
  Cache cache_;
};

/// Maps `code` for good, from memory, so that nothing done to the disk can harm it. Returns null,
/// and the reason in `problem`, if that fails or there is no such symbol.
void* load(const std::string& code, const char* symbol, std::string& problem);

/// Its message ends with `output()`, which is what the compiler or the loader said.
class CompileError : public ValueError {
 public:
  explicit CompileError(const std::string& output)
      : ValueError(error_message({"the source cannot be compiled:\n", output})), output_(output) {}
  const char* output() const { return output_.what(); }

 private:
  std::runtime_error output_;  ///< a string that is copied without throwing
};

/// The address of an `extern "C"` symbol of `source`, which is made and loaded at each call, so
/// keep it. Waits interruptibly: call it with no lock held. Throws `CompileError`.
void* load_symbol(const std::string& source, const char* symbol, Flavor flavor);

}  // namespace surefoot::cpu::jit
