#include "surefoot/backend/backend.h"

#include "surefoot/backend/cpu/cpu_backend.h"
#include "surefoot/backend/cuda/gpu.h"
#include "surefoot/backend/stand_in.h"
#include "surefoot/core/error.h"

namespace surefoot {

void Backend::run(const MaxPoolProblem& /*problem*/) {
  invariant(false, "a tuned kernel is asked only of a device that has it");
}

Device resolve(Device device) {
  if (device.type != DeviceType::Cuda) return {device.type};
  return device.with_index(cuda::checked_index(device.index));
}

Backend& backend(Device device) {
  if (device.is_cpu()) return cpu::backend();
  if (device.type == DeviceType::Cuda) return cuda::gpu(device.index);
  if (Backend* other = backend_stand_in != nullptr ? backend_stand_in(device) : nullptr)
    return *other;
  fail<NotImplementedError>("a tensor on the device '", resolve(device), "' has no data");
}

}  // namespace surefoot
