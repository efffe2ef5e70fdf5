#pragma once

#include <cstdint>

#include "surefoot/core/error.h"

/// Arithmetic on sizes that throws where it would wrap. `what` names the result in the message.
namespace surefoot {

inline int64_t checked_add(int64_t a, int64_t b, const char* what = "a size") {
  int64_t sum = 0;
  require<OverflowError>(!__builtin_add_overflow(a, b, &sum), what, " must fit in 64 bits, got ", a,
                         " + ", b);
  return sum;
}

inline int64_t checked_sub(int64_t a, int64_t b, const char* what = "a size") {
  int64_t difference = 0;
  require<OverflowError>(!__builtin_sub_overflow(a, b, &difference), what,
                         " must fit in 64 bits, got ", a, " - ", b);
  return difference;
}

inline int64_t checked_mul(int64_t a, int64_t b, const char* what = "a size") {
  int64_t product = 0;
  require<OverflowError>(!__builtin_mul_overflow(a, b, &product), what,
                         " must fit in 64 bits, got ", a, " * ", b);
  return product;
}

/// Truncates `value`, refusing NaN and anything beyond 64 bits.
inline int64_t checked_truncate(double value, const char* what = "a size") {
  require<OverflowError>(value >= -0x1p63 && value < 0x1p63, what, " must fit in 64 bits, got ",
                         value);
  return static_cast<int64_t>(value);
}

/// `a * b + c` modulo 2**64, for positions whose out-of-range values are masked afterwards.
constexpr int64_t wrapping_mul_add(int64_t a, int64_t b, int64_t c = 0) {
  return static_cast<int64_t>((static_cast<uint64_t>(a) * static_cast<uint64_t>(b)) +
                              static_cast<uint64_t>(c));
}

/// For `a >= 0` and `b > 0`; cannot overflow.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a / b) + (a % b != 0 ? 1 : 0); }

}  // namespace surefoot
