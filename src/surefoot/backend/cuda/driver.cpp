#include "surefoot/backend/cuda/driver.h"

#include <pthread.h>

#include "surefoot/core/error.h"
#include "surefoot/core/lazy.h"

namespace surefoot::cuda {
namespace {

/// The first whose kernels take more than 4 KiB of arguments.
constexpr int kOldestDriver = 12010;

constinit std::atomic<bool> started{false};
constinit std::atomic<bool> forked{false};

std::string explain(const Driver& api, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return text("error ", static_cast<int>(result));
  }
  return text(name, " (", meaning, ")");
}

std::string start(Driver& api) {
  int version = 0;
  CUresult result = api.cuDriverGetVersion(&version);
  api.status.version = version;
  if (result == CUDA_SUCCESS && version < kOldestDriver) {
    return text("NVIDIA's driver supports only CUDA ", version / 1000, ".", version % 1000 / 10,
                ", and 12.1 is needed");
  }
  if (result == CUDA_SUCCESS) result = api.cuInit(0);
  if (result == CUDA_SUCCESS) result = api.cuDeviceGetCount(&api.devices);
  if (result == CUDA_ERROR_NO_DEVICE || (result == CUDA_SUCCESS && api.devices == 0))
    return "NVIDIA's driver sees no GPU; check CUDA_VISIBLE_DEVICES";
  if (result != CUDA_SUCCESS) return text("NVIDIA's driver does not start: ", explain(api, result));
  if (!started.exchange(true)) pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return {};
}

std::unique_ptr<Driver> load() {
  auto api = std::make_unique<Driver>();
  api->open({"libcuda.so.1"}, nullptr, "it comes with NVIDIA's driver");
#define SUREFOOT_SPELL(name) #name
#define SUREFOOT_BIND(name) api->bind(api->name, SUREFOOT_SPELL(name));
  SUREFOOT_DRIVER_FUNCTIONS(SUREFOOT_BIND)
#undef SUREFOOT_BIND
#undef SUREFOOT_SPELL
  api->bind(api->elapsed_time, "cuEventElapsedTime");
  if (api->is_usable()) api->status.problem = start(*api);
  return api;
}

}  // namespace

const Driver& driver() {
  static const auto* loaded = new Lazy<Driver>;
  return loaded->get(load);
}

std::vector<std::string> toolkit_files(const char* stem, int64_t preferred) {
  if (driver().status.version / 1000 == 12) return {text(stem, ".so.12")};
  if (preferred == 12) return {text(stem, ".so.12"), text(stem, ".so.13")};
  return {text(stem, ".so.13"), text(stem, ".so.12")};
}

std::string explain(CUresult result) { return explain(driver(), result); }

bool is_short_of_memory() {
  constexpr size_t kLittle = size_t{64} << 20;
  size_t free = 0;
  size_t total = 0;
  return driver().cuMemGetInfo(&free, &total) == CUDA_SUCCESS && free < kLittle;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  require<OutOfMemoryError>(result != CUDA_ERROR_OUT_OF_MEMORY, "out of memory: the GPU's driver ",
                            "has none left for ", call);
  fail<InternalError>("the GPU's driver failed in ", call, ": ", explain(result));
}

int built_version() { return CUDA_VERSION; }
bool is_forked() { return forked; }

}  // namespace surefoot::cuda
