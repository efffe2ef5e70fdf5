#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

namespace surefoot {

struct MemoryStats {
  int64_t allocated_bytes = 0;  ///< in use, rounded up to whole bins
  int64_t peak_allocated_bytes = 0;
  int64_t reserved_bytes = 0;  ///< in use or cached
  int64_t allocations = 0;
  int64_t system_allocations = 0;  ///< those that the cache could not serve
};

class BinAllocator;

/// Owns uninitialised memory from a `BinAllocator`, aligned to 64 bytes.
class Block {
 public:
  Block() = default;
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    Block(std::move(other)).swap(*this);
    return *this;
  }
  ~Block();

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  friend class BinAllocator;
  Block(BinAllocator* owner, void* data, int bin) : owner_(owner), data_(data), bin_(bin) {}
  void swap(Block& other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(data_, other.data_);
    std::swap(bin_, other.bin_);
  }

  BinAllocator* owner_ = nullptr;
  void* data_ = nullptr;
  int bin_ = 0;
};

/// Rounds requests up to one of four sizes per power of two and keeps freed blocks for reuse, so
/// that a steady loop makes no system call and takes no page fault. Safe on any thread.
class BinAllocator {
 public:
  /// A device's raw memory. `acquire` returns null when there is none.
  struct Source {
    void* (*acquire)(int64_t bytes);
    void (*release)(void* data, int64_t bytes);
  };

  BinAllocator(Source source, int64_t limit);
  ~BinAllocator() { empty_cache(); }
  BinAllocator(const BinAllocator&) = delete;
  BinAllocator& operator=(const BinAllocator&) = delete;

  /// Throws `OutOfMemoryError` if the limit or the source refuses even with the cache emptied.
  Block allocate(int64_t bytes);
  /// Throws `OutOfMemoryError` if `bytes` exceeds the limit by itself.
  void require_within_limit(int64_t bytes) const;
  void empty_cache();

  int64_t limit() const { return limit_.load(std::memory_order_relaxed); }
  void set_limit(int64_t bytes);
  MemoryStats stats() const;
  void reset_peak();

 private:
  friend class Block;
  static constexpr int kBins = 232;

  void* acquire(int64_t bytes);
  void recycle(void* data, int bin) noexcept;
  void release_cached();

  Source source_;
  std::atomic<int64_t> limit_;
  MemoryStats stats_;
  std::array<std::vector<void*>, kBins> cached_;
};

inline Block::~Block() {
  if (data_ != nullptr) owner_->recycle(data_, bin_);
}

/// Main memory. Its limit starts at nine tenths of `usable_memory()`.
BinAllocator& host_allocator();

}  // namespace surefoot
