#include "surefoot/backend/cuda/cudnn_library.h"

#include "surefoot/core/error.h"
#include "surefoot/core/lazy.h"

namespace surefoot::cuda {

using namespace abi;

Cudnn::Cudnn() {
  open({"libcudnn.so.9"}, "cudnn", kInstallAdvice);
  SUREFOOT_CUDNN_FUNCTIONS(SUREFOOT_ABI_BIND)
  if (!is_usable()) return;
  status.version = static_cast<int64_t>(cudnnGetVersion());
  const auto toolkit = static_cast<int64_t>(cudnnGetCudartVersion() / 1000);
  if (driver().is_usable() && toolkit > driver().status.version / 1000) {
    status.problem = text(status.path, " is built for CUDA ", toolkit,
                          ", which the driver is too old for; ", kInstallAdvice);
    return;
  }
  // cuDNN looks for those of its own release by name alone, and so finds them only once they are
  // loaded. Without them it has fewer engines.
  Library().open({text("libcublasLt.so.", toolkit)}, "cublas", "");
  if (nvrtc_status().version / 1000 != toolkit) load_nvrtc_of(toolkit);
}

const Cudnn& cudnn() {
  static const auto* loaded = new Lazy<Cudnn>;
  return loaded->get([] { return std::make_unique<Cudnn>(); });
}

void require_memory(int status, const char* call) {
  require<OutOfMemoryError>(
      status != CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED &&
          status != CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED && !is_short_of_memory(),
      "out of memory in ", call, " (", cudnn().cudnnGetErrorString(status), ")");
}

/// A status's thousands are its category.
bool is_refusal(int status) {
  const int category = status / 1000 * 1000;
  return category == CUDNN_STATUS_BAD_PARAM || category == CUDNN_STATUS_NOT_SUPPORTED;
}

void check_cudnn(int status, const char* call) {
  if (status == 0) return;
  require_memory(status, call);
  fail<InternalError>(call, " failed: ", cudnn().cudnnGetErrorString(status),
                      "; backends.cudnn.enabled = False does without cuDNN");
}

bool accepted(int status, const char* call) {
  if (is_refusal(status)) return false;
  check_cudnn(status, call);
  return true;
}

Handle cudnn_handle(Context& context) {
  static constinit std::array<Handle, kMostDevices> handles{};
  Handle& handle = handles[context.index()];
  if (handle == nullptr) {
    Handle made = nullptr;
    context.with_room([&] { SUREFOOT_CUDNN(cudnnCreate, &made); });
    handle = made;
  }
  return handle;
}

int cudnn_type(DType dtype) {
  if (itemsize(dtype) == 2) return dtype == DType::Float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == DType::Float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

}  // namespace surefoot::cuda
