#pragma once

#include <cuda.h>

#include "surefoot/backend/cuda/loader.h"

namespace surefoot::cuda {

// `cuda.h` renames some of these to a later version, as in `cuMemAlloc_v2`.
// clang-format off
#define SUREFOOT_DRIVER_FUNCTIONS(X)                                                             \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount)      \
  X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem)                  \
  X(cuDevicePrimaryCtxRetain) X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent)          \
  X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost)                  \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoH) X(cuMemsetD8Async) X(cuModuleLoadData)                    \
  X(cuModuleGetFunction) X(cuLaunchKernel) X(cuStreamSynchronize) X(cuStreamQuery)               \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize)      \
  X(cuStreamCreate) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphCreate)               \
  X(cuGraphDestroy) X(cuGraphAddKernelNode) X(cuGraphAddChildGraphNode) X(cuGraphLaunch)         \
  X(cuGraphInstantiateWithFlags) X(cuGraphExecDestroy) X(cuGraphExecKernelNodeSetParams)         \
  X(cuGraphExecChildGraphNodeSetParams)
// clang-format on

struct Driver : Library {
#define SUREFOOT_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(*-parentheses)
  SUREFOOT_DRIVER_FUNCTIONS(SUREFOOT_MEMBER)
#undef SUREFOOT_MEMBER
  /// The first version, as the second is newer than some drivers that will do.
  decltype(&::cuEventElapsedTime) elapsed_time = nullptr;
  int devices = 0;
};

/// Loads and starts the driver at the first call. Its functions need `is_usable()`.
const Driver& driver();

/// The files of a library of the toolkit that the driver can run, those of the major release
/// `preferred` first.
std::vector<std::string> toolkit_files(const char* stem, int64_t preferred = 13);
inline constexpr const char* kInstallAdvice =
    "install surefoot[cuda], or surefoot[cuda12] if the driver is older than release 580";

std::string explain(CUresult result);
/// Whether so little is free that a library's failure, whatever it calls that, may be for want of
/// memory. Needs a current context.
bool is_short_of_memory();

/// Throws `OutOfMemoryError` or `InternalError` unless the driver's `call` succeeded.
void check(CUresult result, const char* call);

#define SUREFOOT_DRIVER(name, ...) check(driver().name(__VA_ARGS__), #name)

inline CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

}  // namespace surefoot::cuda
