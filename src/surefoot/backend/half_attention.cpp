#include "surefoot/backend/half_attention.h"

#include "surefoot/backend/cuda/gpu.h"

namespace surefoot {

/// Each pair of lengths takes a compilation, so a sequence that grows by a token must not come
/// here.
bool has_half_attention(Device device, DType dtype, int64_t queries, int64_t keys, int64_t depth) {
  return device.type == DeviceType::Cuda && is_floating(dtype) && itemsize(dtype) == 2 &&
         queries % 64 == 0 && keys % 64 == 0 && depth % 8 == 0 && depth <= 128 &&
         cuda::settings.cudnn && cuda::settings.cudnn_attention && !cuda::settings.deterministic &&
         !cuda::settings.deterministic_cudnn;
}

bool run_half_attention(Device device, const HalfAttention& problem) {
  return cuda::gpu(device.index).attend(problem);
}

}  // namespace surefoot
