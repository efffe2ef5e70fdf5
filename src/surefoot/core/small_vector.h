#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace surefoot {

/// A vector whose first `N` elements need no heap. Shapes and operand lists are built for every
/// op, where an allocation costs as much as the arithmetic of a small tensor.
///
/// Sizes and positions are signed, like the dimension numbers that index them.
template <class T, int N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): leaves the slots unwritten
  SmallVector(std::initializer_list<T> items) { append(items.begin(), items.end()); }
  explicit SmallVector(int count, const T& item = T()) { resize(count, item); }
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    append(first, last);
  }
  SmallVector(const SmallVector& other) {
    if (!copy_slots(other)) append(other.begin(), other.end());
  }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { destroy(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other && !copy_slots(other)) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other && !move_slots(other)) {
      release();
      take(other);
    }
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::ptrdiff_t at) { return data_[at]; }
  const T& operator[](std::ptrdiff_t at) const { return data_[at]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) [[unlikely]] {
      T item(std::forward<Args>(args)...);  // the arguments may live in this vector
      reserve(2 * capacity_);
      new (end()) T(std::move(item));
    } else {
      new (end()) T(std::forward<Args>(args)...);
    }
    return data_[size_++];
  }
  void push_back(const T& item) { emplace_back(item); }
  void push_back(T&& item) { emplace_back(std::move(item)); }
  void pop_back() { data_[--size_].~T(); }
  void insert(int at, T item) {
    push_back(std::move(item));
    std::rotate(begin() + at, end() - 1, end());
  }
  void erase(int at) {
    std::move(begin() + at + 1, end(), begin() + at);
    pop_back();
  }
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    reserve(size_ + static_cast<int>(std::distance(first, last)));
    for (; first != last; ++first, ++size_) new (end()) T(*first);
  }
  void resize(int count, const T& item = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    for (; size_ < count; ++size_) new (end()) T(item);
  }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }
  void reserve(int capacity) {
    if (capacity > capacity_) [[unlikely]] {
      grow(capacity);
    }
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  T* slots() { return reinterpret_cast<T*>(slots_); }

  [[gnu::noinline]] void grow(int capacity) {
    T* larger = std::allocator<T>().allocate(capacity);
    const int count = size_;
    std::uninitialized_move(begin(), end(), larger);
    release();
    data_ = larger;
    size_ = count;
    capacity_ = capacity;
  }
  void destroy() {
    std::destroy(begin(), end());
    if (data_ != slots()) [[unlikely]] {
      std::allocator<T>().deallocate(data_, capacity_);
    }
  }
  void release() {
    destroy();
    size_ = 0;
    data_ = slots();
    capacity_ = N;
  }
  /// A few plain values are copied quickest all at once, unused slots included.
  bool copy_slots(const SmallVector& other) {
    if constexpr (std::is_trivially_copyable_v<T> && sizeof(slots_) <= 64) {
      if (other.capacity_ == N) [[likely]] {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
        std::memcpy(static_cast<void*>(data_), other.slots_, sizeof(slots_));
#pragma GCC diagnostic pop
        size_ = other.size_;
        return true;
      }
    }
    return false;
  }
  bool move_slots(SmallVector& other) {
    if (!copy_slots(other)) return false;
    other.size_ = 0;
    return true;
  }
  void take(SmallVector& other) {
    if (move_slots(other)) return;
    if (other.capacity_ == N) {
      for (; size_ < other.size_; ++size_) new (end()) T(std::move(other[size_]));
      other.clear();
      return;
    }
    data_ = std::exchange(other.data_, other.slots());
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, N);
  }

  T* data_ = slots();
  int size_ = 0;
  int capacity_ = N;
  alignas(T) std::byte slots_[N * sizeof(T)];  // NOLINT(bugprone-sizeof-expression)
};

}  // namespace surefoot
