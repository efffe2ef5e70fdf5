#include "surefoot/engine/sharing.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "surefoot/core/error.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/shared_file.h"
#include "surefoot/engine/value.h"

namespace surefoot::engine {
namespace {

struct Unmap {
  void operator()(void* data) const {
    munmap(data, length);
    if (descriptor >= 0) close(descriptor);
  }

  size_t length;
  int descriptor = -1;
  StoragePtr former;  ///< memory that an array of another library may still point into
};

/// With no file, only the processes that are forked afterwards share it.
std::shared_ptr<void> map_memory(std::optional<int> file, int64_t bytes) {
  const int64_t length = std::max<int64_t>(bytes, 1);
  // Touching a page past the end of a file is fatal.
  struct stat status{};
  require<ValueError>(
      !file || (bytes >= 0 && fstat(*file, &status) == 0 && status.st_size >= length),
      "descriptor must be that of a file of at least ", length, " bytes");
  void* data = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                    file ? MAP_SHARED : MAP_SHARED | MAP_ANONYMOUS, file.value_or(-1), 0);
  require<OutOfMemoryError>(data != MAP_FAILED, "the system refused ",
                            Bytes{static_cast<double>(bytes)}, " of shared memory");
  return {data, Unmap{static_cast<size_t>(length)}};
}

/// Null unless the storage is shared. The caller holds the lock.
const Unmap* mapping_of(const Storage& storage) {
  return storage.value() ? std::get_deleter<Unmap>(storage.value()->lender) : nullptr;
}

bool move_to_shared(const StoragePtr& storage, std::optional<int> file) {
  require_not_recording("a move to shared memory");
  const Lock lock;  // so that no write comes between the copy and the move
  if (mapping_of(*storage) != nullptr) return false;
  const int64_t bytes = storage->bytes();
  host_allocator().require_within_limit(bytes);
  const std::shared_ptr<void> memory = map_memory(file, bytes);
  Unmap& unmap = *std::get_deleter<Unmap>(memory);
  if (contents(*storage)->exposed)
    unmap.former = std::make_shared<Storage>(storage->value(), bytes, storage->device());
  const StoragePtr shared = borrow(memory.get(), bytes, memory, false);
  to_host(View(storage, DType::UInt8, {bytes}), memory.get());
  storage->hold(shared->value());
  unmap.descriptor = file.value_or(-1);
  return true;
}

}  // namespace

void share(const StoragePtr& storage) { move_to_shared(storage, {}); }

bool share_in_file(const StoragePtr& storage, int descriptor) {
  return move_to_shared(storage, descriptor);
}

StoragePtr open_shared_file(int descriptor, int64_t bytes) {
  const std::shared_ptr<void> memory = map_memory(descriptor, bytes);
  StoragePtr storage = borrow(memory.get(), bytes, memory, false);
  std::get_deleter<Unmap>(memory)->descriptor = descriptor;
  return storage;
}

int descriptor_of(const Storage& storage) {
  const Lock lock;
  const Unmap* mapping = mapping_of(storage);
  return mapping == nullptr ? -1 : mapping->descriptor;
}

bool is_shared(const Storage& storage) {
  const Lock lock;
  return mapping_of(storage) != nullptr;
}

bool is_borrowed(const Storage& storage) {
  const Lock lock;
  return storage.value() && storage.value()->lender;
}

}  // namespace surefoot::engine
