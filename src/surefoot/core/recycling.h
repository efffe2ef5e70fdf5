#pragma once

#include <cstddef>
#include <memory>
#include <utility>

/// Memory for the few small objects that every op makes and frees. Each thread keeps a bounded
/// stock of what it has freed, which is quicker than `malloc` and does not run out in a burst.
namespace surefoot {

void* take_recycled(size_t bytes);
/// `bytes` is what `memory` was taken with, on any thread.
void recycle(void* memory, size_t bytes) noexcept;

/// The same as an allocator for the standard library.
template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class Other>
  Recycling(const Recycling<Other>& /*other*/) noexcept {}

  // NOLINTBEGIN(bugprone-sizeof-expression)
  T* allocate(size_t count) { return static_cast<T*>(take_recycled(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) noexcept { recycle(memory, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
  friend bool operator==(Recycling, Recycling) { return true; }
};

template <class T, class... Args>
std::shared_ptr<T> make_recycled(Args&&... args) {
  return std::allocate_shared<T>(Recycling<T>(), std::forward<Args>(args)...);
}

}  // namespace surefoot
