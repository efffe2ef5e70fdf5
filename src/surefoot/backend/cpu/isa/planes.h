#pragma once

#include "surefoot/backend/cpu/isa/simd.h"

/// Window kernels that treat planes separately give each lane a plane of its own. That costs a
/// transposition each way, and in return every window, stride and width fills the vectors.
namespace surefoot::cpu::SUREFOOT_ISA {

inline constexpr int kPlanes = kLanes<float>;
using Floats = Vector<float>;

/// At most `kPlanes` planes, `pitch` apart.
template <class T>
struct Planes {
  T* data;
  int64_t pitch;
  int64_t count;
};

/// Sets `place(i)` to element `i` of every plane. Spare lanes repeat the last plane.
template <class Place>
static void interleave(Planes<const float> from, int64_t size, Place place) {
  const float* plane[kPlanes];
  for (int p = 0; p < kPlanes; ++p) plane[p] = from.data + (lesser(p, from.count - 1) * from.pitch);
  for (int64_t next = 0; size >= kPlanes && next < size; next += kPlanes) {
    const int64_t i = lesser(next, size - kPlanes);
    Floats square[kPlanes];
    for (int p = 0; p < kPlanes; ++p) square[p] = load(plane[p] + i);
    transpose<float>(square);
    for (int p = 0; p < kPlanes; ++p) place(i + p) = square[p];
  }
  for (int64_t i = 0; size < kPlanes && i < size; ++i) {
    for (int p = 0; p < kPlanes; ++p) place(i)[p] = plane[p][i];
  }
}

/// Sets element `i` of every plane from `value(i)`, which is a vector of any 32-bit type.
template <class T, class Value>
static void deinterleave(Planes<T> to, int64_t size, Value value) {
  using Wide [[gnu::vector_size(kPlanes * sizeof(T))]] = T;
  for (int64_t next = 0; size >= kPlanes && next < size; next += kPlanes) {
    const int64_t i = lesser(next, size - kPlanes);
    Floats square[kPlanes];
    for (int p = 0; p < kPlanes; ++p) square[p] = Floats(value(i + p));
    transpose<float>(square);
#pragma GCC unroll 16
    for (int p = 0; p < kPlanes; ++p) {
      const auto wide = __builtin_convertvector(decltype(value(0))(square[p]), Wide);
      if (p < to.count) __builtin_memcpy(to.data + (p * to.pitch) + i, &wide, sizeof wide);
    }
  }
  for (int64_t i = 0; size < kPlanes && i < size; ++i) {
    for (int p = 0; p < to.count; ++p) to.data[(p * to.pitch) + i] = value(i)[p];
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
