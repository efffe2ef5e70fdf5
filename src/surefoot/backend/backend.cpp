#include "surefoot/backend/backend.h"

#include "surefoot/backend/cpu/cpu_backend.h"
#include "surefoot/backend/stand_in.h"
#include "surefoot/core/error.h"

namespace surefoot {

void Backend::run(const MaxPoolProblem& /*problem*/) {
  invariant(false, "a tuned kernel is asked only of a device that has it");
}

Device resolve(Device device) {
  require<NotImplementedError>(
      device.type != DeviceType::Cuda,
      "device must be 'cpu' or 'meta', as Surefoot has no CUDA back end, got '", device, "'");
  return {device.type};
}

Backend& backend(Device device) {
  if (device.is_cpu()) return cpu::backend();
  if (Backend* other = backend_stand_in != nullptr ? backend_stand_in(device) : nullptr)
    return *other;
  fail<NotImplementedError>("a tensor on the device '", resolve(device), "' has no data");
}

}  // namespace surefoot
