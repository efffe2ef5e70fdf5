#include "surefoot/core/recycling.h"

#include <array>
#include <new>

namespace surefoot {
namespace {

constexpr size_t kUnit = 32;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kLargest = 0;  // reuse would hide a use after free
#else
constexpr size_t kLargest = 768;
#endif
constexpr int kMostOfOneSize = 256;

struct Spare {
  Spare* next;
};

struct Shelf {
  Spare* pop() {
    Spare* spare = first;
    first = spare->next;
    return spare;
  }

  Spare* first = nullptr;
  int room = 0;  ///< 0 until the thread's first use, and after its end
};

struct Stock {
  std::array<Shelf, (kLargest / kUnit) + 1> shelves;
  bool was_opened = false;
};

constinit thread_local Stock stock;

size_t units(size_t bytes) { return (bytes + kUnit - 1) / kUnit; }

/// Apart from `stock`, which later destructors of the thread still use.
struct Keeper {
  Keeper() {
    for (Shelf& shelf : stock.shelves) shelf.room = kMostOfOneSize;
  }
  ~Keeper() {
    for (Shelf& shelf : stock.shelves) {
      shelf.room = 0;
      while (shelf.first != nullptr) ::operator delete(shelf.pop());
    }
  }
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
};

[[gnu::noinline]] void* take_new(size_t bytes) {
  if (!std::exchange(stock.was_opened, true)) {
    [[maybe_unused]] thread_local const Keeper keeper;
  }
  return ::operator new(units(bytes) * kUnit);
}

}  // namespace

void* take_recycled(size_t bytes) {
  if (bytes > kLargest) return ::operator new(bytes);
  Shelf& shelf = stock.shelves[units(bytes)];
  if (shelf.first == nullptr) return take_new(bytes);
  ++shelf.room;
  return shelf.pop();
}

void recycle(void* memory, size_t bytes) noexcept {
  if (bytes > kLargest) return ::operator delete(memory);
  Shelf& shelf = stock.shelves[units(bytes)];
  if (shelf.room == 0) return ::operator delete(memory);
  --shelf.room;
  shelf.first = new (memory) Spare{shelf.first};
}

}  // namespace surefoot
