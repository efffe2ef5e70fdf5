#include "surefoot/core/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <bit>
#include <cstdlib>
#include <mutex>

#include "surefoot/core/error.h"
#include "surefoot/core/spin_lock.h"
#include "surefoot/core/system.h"

namespace surefoot {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kMappedBytes = int64_t{1} << 20;
/// The cache is emptied on a miss once it exceeds both this and the peak in use, which bounds it
/// when sizes keep changing.
constexpr int64_t kCacheAllowance = int64_t{256} << 20;

/// One for all allocators, so that `fork` has one lock to take.
constinit SpinLock mutex;

/// Bins 0 to 3 hold 64 to 256 bytes; each later four divide one power of two.
int bin_of(int64_t bytes) {
  const auto units = static_cast<uint64_t>((bytes - 1) / kAlignment);
  const int shift = std::max(static_cast<int>(std::bit_width(units)) - 3, 0);
  return (4 * shift) + static_cast<int>(units >> shift);
}

int64_t bytes_of(int bin) {
  const int shift = std::max((bin / 4) - 1, 0);
  return (int64_t{bin - (4 * shift) + 1} << shift) * kAlignment;
}

/// Tells AddressSanitizer that only the start of a block is in use, which the cache would hide.
void mark_used([[maybe_unused]] void* data, [[maybe_unused]] int64_t used,
               [[maybe_unused]] int64_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  ASAN_POISON_MEMORY_REGION(data, bytes);
  ASAN_UNPOISON_MEMORY_REGION(data, used);
#endif
}

void* acquire_host(int64_t bytes) {
  if (bytes < kMappedBytes) return std::aligned_alloc(kAlignment, bytes);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

void release_host(void* data, int64_t bytes) {
  mark_used(data, bytes, bytes);
  if (bytes < kMappedBytes) {
    std::free(data);
  } else {
    munmap(data, bytes);
  }
}

}  // namespace

BinAllocator::BinAllocator(Source source, int64_t limit) : source_(source), limit_(limit) {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

void BinAllocator::require_within_limit(int64_t bytes) const {
  require<OutOfMemoryError>(bytes <= limit(), "out of memory: a tensor must fit in the limit of ",
                            Bytes{static_cast<double>(limit())}, ", but this one needs ",
                            Bytes{static_cast<double>(bytes)});
}

Block BinAllocator::allocate(int64_t bytes) {
  invariant(bytes >= 0, "a size in bytes is not negative");
  require_within_limit(bytes);
  if (bytes == 0) return {};
  const int bin = bin_of(bytes);
  const std::lock_guard lock(mutex);
  void* data = nullptr;
  if (cached_[bin].empty()) {
    data = acquire(bytes_of(bin));
  } else {
    data = cached_[bin].back();
    cached_[bin].pop_back();
  }
  if (source_.acquire == acquire_host) mark_used(data, bytes, bytes_of(bin));
  ++stats_.allocations;
  stats_.allocated_bytes += bytes_of(bin);
  stats_.peak_allocated_bytes = std::max(stats_.peak_allocated_bytes, stats_.allocated_bytes);
  return {this, data, bin};
}

void* BinAllocator::acquire(int64_t bytes) {
  const auto attempt = [&] {
    return bytes <= limit() - stats_.reserved_bytes ? source_.acquire(bytes) : nullptr;
  };
  const int64_t cached = stats_.reserved_bytes - stats_.allocated_bytes;
  void* data =
      cached > std::max(kCacheAllowance, stats_.peak_allocated_bytes) ? nullptr : attempt();
  if (data == nullptr) {
    release_cached();
    data = attempt();
  }
  require<OutOfMemoryError>(data != nullptr, "out of memory: could not allocate ",
                            Bytes{static_cast<double>(bytes)}, " with ",
                            Bytes{static_cast<double>(stats_.allocated_bytes)},
                            " in use and a limit of ", Bytes{static_cast<double>(limit())});
  ++stats_.system_allocations;
  stats_.reserved_bytes += bytes;
  return data;
}

void BinAllocator::recycle(void* data, int bin) noexcept {
  const std::lock_guard lock(mutex);
  stats_.allocated_bytes -= bytes_of(bin);
  if (source_.acquire == acquire_host) mark_used(data, 0, bytes_of(bin));
  try {
    if (stats_.reserved_bytes <= limit()) return cached_[bin].push_back(data);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): released below instead
  }
  source_.release(data, bytes_of(bin));
  stats_.reserved_bytes -= bytes_of(bin);
}

void BinAllocator::release_cached() {
  for (int bin = 0; bin < kBins; ++bin) {
    for (void* data : cached_[bin]) source_.release(data, bytes_of(bin));
    cached_[bin].clear();
  }
  stats_.reserved_bytes = stats_.allocated_bytes;
}

void BinAllocator::empty_cache() {
  const std::lock_guard lock(mutex);
  release_cached();
}

void BinAllocator::set_limit(int64_t bytes) {
  constexpr int64_t kLargest = int64_t{1} << 62;
  require<ValueError>(bytes >= 1 && bytes <= kLargest,
                      "the limit must be in [1, 2**62] bytes, got ", bytes);
  const std::lock_guard lock(mutex);
  limit_ = bytes;
  if (stats_.reserved_bytes > bytes) release_cached();
}

MemoryStats BinAllocator::stats() const {
  const std::lock_guard lock(mutex);
  return stats_;
}

void BinAllocator::reset_peak() {
  const std::lock_guard lock(mutex);
  stats_.peak_allocated_bytes = stats_.allocated_bytes;
}

BinAllocator& host_allocator() {
  // Never destroyed: tensors in static objects and on other threads may outlive `main`.
  static auto* allocator = new BinAllocator({acquire_host, release_host}, usable_memory() / 10 * 9);
  return *allocator;
}

}  // namespace surefoot
