#include "surefoot/backend/cpu/jit/library.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/cpu/jit/files.h"
#include "surefoot/core/host.h"

namespace surefoot::cpu::jit {
namespace {

/// The instruction set is the interpreter's, as that decides whether a multiply-add is fused.
std::vector<std::string> flags_for(Flavor flavor) {
  std::vector<std::string> flags{
      "-std=c++20",      "-O3", "-fno-fast-math",           "-ffp-contract=off",
      "-fno-math-errno", "-s",  "-fdiagnostics-color=never"};
  if (flavor == Flavor::Kernel) {
    flags.insert(flags.end(),
                 {"-fno-trapping-math", "-fno-exceptions", "-fno-stack-protector",
                  "-fno-asynchronous-unwind-tables", "-fno-strict-aliasing", "-nostdlib", "-w"});
  }
  const Isa isa = active_isa();
  if (isa != Isa::Portable) flags.insert(flags.end(), {"-mavx2", "-mfma"});
  if (isa == Isa::Avx512)
    flags.insert(flags.end(), {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"});
#if defined(__x86_64__) && defined(__FMA__)
  if (isa == Isa::Portable) flags.emplace_back("-mfma");
#elif defined(__x86_64__)
  if (isa == Isa::Portable) flags.emplace_back("-mno-fma");
#endif
  return flags;
}

/// The loader knows libraries by name, and descriptors are reused: so each name spells a serial
/// number in path components that change nothing.
std::string unique_path(int descriptor) {
  static constinit std::atomic<uint64_t> serial{1};
  std::string path = "/proc/self/fd/";
  for (uint64_t bits = serial++; bits != 0; bits >>= 1) path += (bits & 1U) != 0 ? "./" : "/";
  return text(path, descriptor);
}

}  // namespace

Counters& counters() {
  static constinit Counters counts;
  return counts;
}

void count_failure(const std::string& diagnostics) {
  constexpr int64_t kMostMessages = 16;  // each is kept for good, as a reader takes no lock
  if (++counters().failed <= kMostMessages)
    counters().last_failure = new std::string(diagnostics.substr(0, 1000));
}

Recipe::Recipe(std::string source, Flavor flavor)
    : source_(std::move(source)),
      flavor_(flavor),
      flags_(flags_for(flavor)),
      compiler_(Compiler::find()),
      cache_(Cache::from_environment()) {}

Outcome Recipe::make() const {
  if (!compiler_) return {{}, "no C++ compiler was found; install g++ or clang++, or set CXX"};
  utsname system{};
  uname(&system);
  std::string key = text(static_cast<const char*>(system.machine), "\n", compiler_->identity());
  for (const std::string& flag : flags_) key += flag + "\n";
  key += source_;

  if (auto code = cache_.find(key)) {
    ++counters().cached;
    return {std::move(code), {}};
  }
  Outcome outcome = compiler_->compile(source_, flags_, cache_.prepare() ? "" : cache_.directory());
  if (outcome.code) {
    ++counters().compiled;
    cache_.keep(key, *outcome.code);
  } else if (flavor_ == Flavor::Kernel) {
    count_failure(outcome.diagnostics);
  }
  return outcome;
}

void* load(const std::string& code, const char* symbol, std::string& problem) {
  const int descriptor = memfd_create("surefoot-kernel", MFD_CLOEXEC);
  const bool written = descriptor >= 0 && write_all(descriptor, code);
  void* library = written ? dlopen(unique_path(descriptor).c_str(), RTLD_NOW) : nullptr;
  void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (address == nullptr) {
    const char* reason = written ? dlerror() : nullptr;  // NOLINT(concurrency-mt-unsafe)
    problem = reason != nullptr ? reason : "the system refused memory for the compiled code";
  }
  if (descriptor >= 0) close(descriptor);
  return address;
}

void* load_symbol(const std::string& source, const char* symbol, Flavor flavor) {
  const Recipe recipe(source, flavor);
  Outcome outcome;
  {
    const Interruptible interruptible;
    outcome = recipe.make();
  }
  void* address = outcome.code ? load(*outcome.code, symbol, outcome.diagnostics) : nullptr;
  if (address == nullptr) throw CompileError(outcome.diagnostics);
  return address;
}

}  // namespace surefoot::cpu::jit
