#include "surefoot/backend/cuda/pinned.h"

#include <map>

#include "surefoot/core/error.h"

namespace surefoot::cuda {
namespace {

/// Made by the first allocation, under whose context all are made.
struct Pool {
  Pool(Context& context, BinAllocator::Source source)
      : context(context), allocator(source, host_allocator().limit()) {}

  Context& context;
  BinAllocator allocator;
  std::mutex mutex;
  std::map<const char*, int64_t, std::greater<>> blocks;  ///< the bytes at each address
};

constinit std::atomic<Pool*> pool{nullptr};

void* acquire(int64_t bytes) {
  Pool& state = *pool;
  const Context::Current current(state.context);
  void* data = nullptr;
  const CUresult result = driver().cuMemHostAlloc(&data, bytes, CU_MEMHOSTALLOC_PORTABLE);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "cuMemHostAlloc");
  const std::lock_guard lock(state.mutex);
  state.blocks[static_cast<char*>(data)] = bytes;
  return data;
}

void release(void* data, int64_t /*bytes*/) {
  Pool& state = *pool;
  try {
    const Context::Current current(state.context);
    const std::lock_guard lock(state.mutex);
    state.blocks.erase(static_cast<char*>(data));
    SUREFOOT_DRIVER(cuMemFreeHost, data);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The context is lost or is a parent's, and the next use of it says so.
  }
}

}  // namespace

std::shared_ptr<void> allocate_pinned(Context& context, int64_t bytes) {
  require_not_forked();
  if (Pool* none = nullptr; pool == none) {
    auto* made = new Pool(context, {acquire, release});
    if (!pool.compare_exchange_strong(none, made)) delete made;
  }
  auto block =
      std::make_shared<Block>(pool.load()->allocator.allocate(std::max<int64_t>(bytes, 1)));
  return {block, block->data()};
}

bool is_pinned(const void* address) {
  Pool* state = pool;
  if (state == nullptr || is_forked()) return false;
  const std::lock_guard lock(state->mutex);
  const auto block = state->blocks.lower_bound(static_cast<const char*>(address));
  return block != state->blocks.end() && word_of(address) - word_of(block->first) < block->second;
}

}  // namespace surefoot::cuda
