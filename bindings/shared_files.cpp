// Storages in files that other processes can map, given a descriptor.

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "declare.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/value.h"

namespace surefoot::python {
namespace {

struct Release {
  void operator()(void* data) const {
    munmap(data, length);
    if (descriptor >= 0) close(descriptor);
  }

  size_t length;
  int descriptor = -1;
  engine::StoragePtr former;  ///< memory that an array of another library may still point into
};

/// The file's first `bytes`. It has to hold them all, since touching a page past its end is fatal.
std::shared_ptr<void> map_file(int64_t descriptor, int64_t bytes) {
  struct stat status{};
  const auto file = static_cast<int>(descriptor);
  const int64_t length = std::max<int64_t>(bytes, 1);
  require<ValueError>(bytes >= 0 && fstat(file, &status) == 0 && status.st_size >= length,
                      "descriptor must be that of a file of at least ", length, " bytes");
  void* data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require<OutOfMemoryError>(data != MAP_FAILED, "the system refused ",
                            Bytes{static_cast<double>(bytes)}, " of shared memory");
  return {data, Release{static_cast<size_t>(length)}};
}

Tensor open_file(int64_t descriptor, int64_t bytes) {
  const std::shared_ptr<void> memory = map_file(descriptor, bytes);
  Tensor made(View(engine::borrow(memory.get(), bytes, memory, false), DType::UInt8, {bytes}));
  std::get_deleter<Release>(memory)->descriptor = static_cast<int>(descriptor);
  return made;
}

int64_t descriptor_of(const Tensor& input) {
  const engine::Lock lock;
  const engine::ValuePtr& value = input.view().storage->value();
  const Release* release = value ? std::get_deleter<Release>(value->lender) : nullptr;
  return release == nullptr ? -1 : release->descriptor;
}

bool move_to_file(const Tensor& input, int64_t descriptor) {
  require<ValueError>(input.device().is_cpu(), "the tensor must be on the CPU, got one on '",
                      input.device(), "'");
  const engine::StoragePtr& storage = input.view().storage;
  engine::require_not_recording("a move to shared memory");
  const engine::Lock lock;  // so that no write comes between the copy and the move
  if (descriptor_of(input) >= 0) return false;
  const int64_t bytes = storage->bytes();
  const std::shared_ptr<void> memory = map_file(descriptor, bytes);
  Release& release = *std::get_deleter<Release>(memory);
  if (engine::contents(*storage)->exposed)
    release.former = std::make_shared<engine::Storage>(storage->value(), bytes, storage->device());
  const engine::StoragePtr shared = engine::borrow(memory.get(), bytes, memory, false);
  engine::to_host(View(storage, DType::UInt8, {bytes}), memory.get());
  storage->hold(shared->value());
  release.descriptor = static_cast<int>(descriptor);
  return true;
}

// A storage takes over its descriptor only if the call succeeds, and `_move_to_file` gives true.
const Declarations declarations([] {
  declare("_open_file(descriptor, size)", kPrivate, open_file);
  declare("_move_to_file(input, descriptor)", kPrivate, move_to_file);
  declare("_descriptor(input)", kPrivate, descriptor_of);
});

}  // namespace
}  // namespace surefoot::python
