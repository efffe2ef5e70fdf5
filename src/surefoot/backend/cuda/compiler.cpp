#include "surefoot/backend/cuda/compiler.h"

#include <algorithm>

#include "surefoot/backend/cpu/jit/cache.h"
#include "surefoot/backend/cuda/abi.h"
#include "surefoot/backend/cuda/driver.h"
#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/core/error.h"
#include "surefoot/core/lazy.h"

namespace surefoot::cuda {
namespace {

using abi::Handle;

struct Nvrtc : Library {
  explicit Nvrtc(const std::vector<std::string>& files) {
    open(files, "cuda_nvrtc", kInstallAdvice);
    SUREFOOT_NVRTC_FUNCTIONS(SUREFOOT_ABI_BIND)
    if (!is_usable()) return;
    int major = 0;
    int minor = 0;
    int count = 0;
    if (nvrtcVersion(&major, &minor) == 0 && nvrtcGetNumSupportedArchs(&count) == 0)
      architectures.resize(count);
    status.version = (major * 1000) + (minor * 10);
    if (architectures.empty() || nvrtcGetSupportedArchs(architectures.data()) != 0) {
      status.problem = text(status.path, " does not say which GPUs it supports");
    } else if (status.version < 12010) {
      status.problem = text(status.path, " is older than 12.1; ", kInstallAdvice);
    }
    open_neighbour(text("libnvrtc-builtins.so.", major, ".", minor));
  }

  void check(int result) const {
    require<OutOfMemoryError>(result != abi::NVRTC_ERROR_OUT_OF_MEMORY, "out of memory in NVRTC");
    if (result != 0) fail<InternalError>("NVRTC failed: ", nvrtcGetErrorString(result));
  }

  /// One of a program's outputs, by the functions that give its size and its bytes.
  std::string read(Handle program, int (*size_of)(Handle, size_t*),
                   int (*get)(Handle, char*)) const {
    size_t size = 0;
    check(size_of(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program, bytes.data()));
    return bytes;
  }

  SUREFOOT_NVRTC_FUNCTIONS(SUREFOOT_ABI_MEMBER)
  std::vector<int> architectures;  ///< in rising order
};

const Nvrtc& nvrtc() {
  static const auto* loaded = new Lazy<Nvrtc>;
  return loaded->get([] { return std::make_unique<Nvrtc>(toolkit_files("libnvrtc")); });
}

std::string compile(const std::string& unit, int architecture, Author author) {
  const Nvrtc& api = nvrtc();
  require<NotImplementedError>(api.is_usable(), "NVRTC is needed, but ", api.status.problem);
  const auto beyond = std::ranges::upper_bound(api.architectures, architecture);
  require<NotImplementedError>(beyond != api.architectures.begin(),
                               "the GPU's compute capability must be at least ",
                               api.architectures[0] / 10, ".", api.architectures[0] % 10,
                               " for this NVRTC, got ", architecture / 10, ".", architecture % 10);
  // For a GPU that NVRTC does not know, the driver finishes the work from PTX.
  const bool is_known = beyond[-1] == architecture;
  const std::string target = text("--gpu-architecture=", is_known ? "sm_" : "compute_", beyond[-1]);
  // Without contraction a formula rounds alike in every kernel, and as it does on the CPU.
  const std::array options{target.c_str(), "--std=c++17", "--disable-warnings",
                           "--device-as-default-execution-space",
                           author == Author::User ? "--fmad=true" : "--fmad=false"};

  Handle program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, unit.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const auto destroy = [&](Handle* made) { api.nvrtcDestroyProgram(made); };
  const std::unique_ptr<Handle, decltype(destroy)> owner(&program, destroy);
  const int result = api.nvrtcCompileProgram(program, options.size(), options.data());
  if (result != 0) {
    std::string log = api.read(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
    log.resize(std::min({log.find('\0'), log.size(), size_t{4000}}));
    require<ValueError>(author != Author::User || result != abi::NVRTC_ERROR_COMPILATION,
                        "the source cannot be compiled:\n", log);
    fail<InternalError>("NVRTC failed with ", api.nvrtcGetErrorString(result), ":\n", log);
  }
  return is_known ? api.read(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                  : api.read(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace

const LibraryStatus& nvrtc_status() { return nvrtc().status; }

void load_nvrtc_of(int64_t release) { const Nvrtc loaded({text("libnvrtc.so.", release)}); }

std::string cached_image(const std::string& source, int architecture, Author author) {
  const std::string unit = author == Author::User ? source : prelude() + source;
  const std::string key = text("nvrtc ", nvrtc().status.version, " sm_", architecture, " ",
                               static_cast<int>(author), "\n", unit);
  const auto cache = cpu::jit::Cache::from_environment();
  if (std::optional<std::string> found = cache.find(key)) return std::move(*found);
  std::string image = compile(unit, architecture, author);
  cache.keep(key, image);
  return image;
}

std::string compile_kernel(const std::string& source, int architecture) {
  return compile(prelude() + source, architecture, Author::Surefoot);
}

}  // namespace surefoot::cuda
