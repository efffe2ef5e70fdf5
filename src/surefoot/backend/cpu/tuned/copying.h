#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "surefoot/core/scalar.h"

/// Moving elements without looking at them.
namespace surefoot::cpu {

/// Calls `visit` with a value of a type that is as wide as `dtype`.
template <class Visit>
auto with_element(DType dtype, const Visit& visit) {
  switch (itemsize(dtype)) {
      // clang-format off
    case 1: return visit(std::array<char, 1>());
    case 2: return visit(std::array<char, 2>());
    case 4: return visit(std::array<char, 4>());
    case 8: return visit(std::array<char, 8>());
    default: return visit(std::array<char, 16>());
      // clang-format on
  }
}

/// Copies of one element, with which a row is filled sixteen bytes at a time.
template <class Element>
class Pattern {
 public:
  explicit Pattern(Element element) { copies_.fill(element); }
  Pattern(const Scalar& value, DType dtype) : Pattern(element_of(value, dtype)) {}

  Element element() const { return copies_[0]; }
  void fill(Element* to, int64_t count) const {
    const auto copies = copies_;
    if (count < kCopies) {
      for (int64_t i = 0; i < count; ++i) to[i] = copies[0];
      return;
    }
    for (int64_t i = 0; i < count - kCopies; i += kCopies) std::memcpy(to + i, &copies, 16);
    std::memcpy(to + count - kCopies, &copies, 16);
  }

 private:
  static constexpr int64_t kCopies = 16 / sizeof(Element);

  static Element element_of(const Scalar& value, DType dtype) {
    alignas(16) Element element{};
    value.store(&element, dtype);
    return element;
  }

  std::array<Element, kCopies> copies_;
};

/// A short row is done by the time that the C library would have chosen how to copy it. And on some
/// CPUs its way with a long one is ten times slower if that is shifted by a few bytes.
template <class Element>
[[gnu::always_inline]] inline void copy_row(Element* to, const Element* from, int64_t stride,
                                            int64_t count) {
  constexpr int64_t kGroup = 16 / sizeof(Element);
  if (stride != 1 || count < kGroup) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
  } else if (count > 16 * kGroup &&
             (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from)) % 32 == 0) {
    std::memcpy(to, from, count * sizeof(Element));
  } else {
    int64_t i = 0;
    for (; i + (4 * kGroup) < count; i += 4 * kGroup) std::memcpy(to + i, from + i, 64);
    for (; i < count - kGroup; i += kGroup) std::memcpy(to + i, from + i, 16);
    std::memcpy(to + count - kGroup, from + count - kGroup, 16);
  }
}

}  // namespace surefoot::cpu
