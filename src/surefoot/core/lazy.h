#pragma once

#include <atomic>
#include <memory>

namespace surefoot {

/// A cache of one value, made on first use. It takes no lock, so `fork` cannot catch it held;
/// threads that race each make the value, and all keep the first.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) noexcept {}  // a copy starts empty
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(std::memory_order_acquire); }

  /// `make` returns a `std::unique_ptr` to a `T`.
  template <class Make>
  const T& get(const Make& make) const {
    const T* value = value_.load(std::memory_order_acquire);
    if (value != nullptr) return *value;
    std::unique_ptr<const T> made = make();
    return value_.compare_exchange_strong(value, made.get()) ? *made.release() : *value;
  }

 private:
  mutable std::atomic<const T*> value_{nullptr};
};

}  // namespace surefoot
