#include "surefoot/engine/transfer.h"

#include "surefoot/engine/foreign.h"
#include "surefoot/engine/recording.h"

namespace surefoot::engine {

StoragePtr copy_to(Device device, const View& source) {
  // Below this, one more copy on the host costs less than letting go of the locks.
  constexpr int64_t kFewestDirectBytes = int64_t{1} << 16;
  const int64_t numel = source.shape.numel();
  const int64_t bytes = numel * itemsize(source.dtype);
  if (bytes < kFewestDirectBytes || !source.storage->device().is_cpu() || !source.is_contiguous() ||
      Recorder::current != nullptr) {
    return from_host(source.dtype, numel, device, [&](void* host) { to_host(source, host); });
  }
  StoragePtr target = allocate(source.dtype, numel, device);
  call_foreign({View(target, source.dtype, {numel}), source},
               [&](void* const* data) { backend(device).upload(data[0], data[1], bytes); });
  return target;
}

}  // namespace surefoot::engine
