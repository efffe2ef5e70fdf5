#pragma once

#include "surefoot/backend/cpu/isa/simd.h"

/// Loops over `size` consecutive floats, which fill at least one vector. `term(i)` is the vector
/// from element `i` on. The last one may overlap the one before, so none reads past the end.
namespace surefoot::cpu::SUREFOOT_ISA::lines {

using Floats = Vector<float>;
inline constexpr int64_t kFloats = kLanes<float>;

/// Two sums that are taken together.
struct Pair {
  Floats first;
  Floats second;
};
SUREFOOT_INLINE Pair operator+(Pair a, Pair b) { return {a.first + b.first, a.second + b.second}; }

SUREFOOT_INLINE Floats only(Mask<float> mask, Floats v) { return Floats(Mask<float>(v) & mask); }
SUREFOOT_INLINE Pair only(Mask<float> mask, Pair v) {
  return {only(mask, v.first), only(mask, v.second)};
}

/// Lane by lane, and in blocks, which bounds the error.
template <class Term>
SUREFOOT_INLINE auto sum(int64_t size, Term term) {
  using Sum = decltype(term(0));
  Sum total{};
  int64_t i = 0;
  while (i + (2 * kFloats) <= size) {
    Sum even{};
    Sum odd{};
    for (const int64_t end = lesser(size, i + (128 * kFloats)); i + (2 * kFloats) <= end;
         i += 2 * kFloats) {
      even = even + term(i);
      odd = odd + term(i + kFloats);
    }
    total = total + (even + odd);
  }
  for (; i < size; i += kFloats) {
    const int64_t at = lesser(i, size - kFloats);
    total = total + only(lanes_from<float>(i - at), term(at));
  }
  return total;
}

/// `term` may read `output`.
template <class Term>
SUREFOOT_INLINE void write(float* output, int64_t size, Term term) {
  const Floats last = term(size - kFloats);
  for (int64_t i = 0; i + kFloats < size; i += kFloats) store(output + i, term(i));
  store(output + size - kFloats, last);
}

/// Of at most a vector's worth; the spare lanes are zero.
SUREFOOT_INLINE Floats load_some(const float* from, int64_t count) {
  if (count >= kFloats) return load(from);
  Floats value{};
  __builtin_memcpy(&value, from, count * sizeof(float));
  return value;
}

SUREFOOT_INLINE void store_some(float* to, int64_t count, Floats value) {
  if (count >= kFloats) return store(to, value);
  __builtin_memcpy(to, &value, count * sizeof(float));
}

}  // namespace surefoot::cpu::SUREFOOT_ISA::lines
