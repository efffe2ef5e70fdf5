#include "surefoot/engine/sharing.h"

#include <sys/mman.h>

#include "surefoot/core/error.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/value.h"

namespace surefoot::engine {
namespace {

struct Unmap {
  void operator()(void* data) const { munmap(data, length); }

  size_t length;
  StoragePtr former;  ///< memory that an array of another library may still point into
};

}  // namespace

void share(const StoragePtr& storage) {
  require_not_recording("a move to shared memory");
  const Lock lock;  // so that no write comes between the copy and the move
  if (is_shared(*storage)) return;
  const int64_t bytes = storage->bytes();
  host_allocator().require_within_limit(bytes);
  Unmap unmap{static_cast<size_t>(std::max<int64_t>(bytes, 1))};
  if (contents(*storage)->exposed)
    unmap.former = std::make_shared<Storage>(storage->value(), bytes, storage->device());
  void* data =
      mmap(nullptr, unmap.length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require<OutOfMemoryError>(data != MAP_FAILED, "the system refused ",
                            Bytes{static_cast<double>(bytes)}, " of shared memory");
  const StoragePtr shared = borrow(data, bytes, {data, std::move(unmap)}, false);
  to_host(View(storage, DType::UInt8, {bytes}), data);
  storage->hold(shared->value());
}

bool is_shared(const Storage& storage) {
  const Lock lock;
  return storage.value() && std::get_deleter<Unmap>(storage.value()->lender) != nullptr;
}

bool is_borrowed(const Storage& storage) {
  const Lock lock;
  return storage.value() && storage.value()->lender;
}

}  // namespace surefoot::engine
