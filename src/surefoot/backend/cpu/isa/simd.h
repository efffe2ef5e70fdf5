#pragma once

#include <cstdint>
#include <utility>

#if defined(__FMA__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/core/convert.h"

/// Vectors as wide as the registers of the instruction set being built. They are the compiler's
/// own vector types, so any width also builds, slowly, for a CPU that lacks it.
namespace surefoot::cpu {
namespace portable {
inline constexpr int kVectorBytes = 16;
}
namespace avx2 {
inline constexpr int kVectorBytes = 32;
}
namespace avx512 {
inline constexpr int kVectorBytes = 64;
}
}  // namespace surefoot::cpu

namespace surefoot::cpu::SUREFOOT_ISA {

template <class T>
struct VectorOf {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
};
template <class T>
using Vector = typename VectorOf<T>::Type;
/// What comparing vectors gives: all ones or all zeros in each lane.
template <class T>
using Mask = decltype(Vector<T>{} < Vector<T>{});
template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

SUREFOOT_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/// Hides how a pointer was made, or the compiler redoes that sum for each element read through it.
template <class T>
SUREFOOT_INLINE T* keep_in_register(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

template <class T>
SUREFOOT_INLINE Vector<T> load(const T* from) {
  Vector<T> value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
SUREFOOT_INLINE void store(T* to, Vector<T> value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class T>
SUREFOOT_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};  // unlike adding zero, this is exact for -0.0 and so costs nothing
}

/// Selects the lanes from `first` on.
template <class T>
SUREFOOT_INLINE Mask<T> lanes_from(int64_t first) {
  Mask<T> lane{};
  for (int i = 0; i < kLanes<T>; ++i) lane[i] = i;
  return lane >= static_cast<int>(first);
}

/// Bitwise, since compilers test a mask of unknown origin anew at each use.
template <class T>
SUREFOOT_INLINE Vector<T> select(Mask<T> mask, Vector<T> chosen, Vector<T> other) {
  return Vector<T>((Mask<T>(chosen) & mask) | (Mask<T>(other) & ~mask));
}

/// `a * b + c`, fused where the hardware can.
template <class V>
SUREFOOT_INLINE V multiply_add(V a, V b, V c) {
  return (a * b) + c;
}
#if defined(__AVX512F__)
SUREFOOT_INLINE __m512 multiply_add(__m512 a, __m512 b, __m512 c) {
  return _mm512_fmadd_ps(a, b, c);
}
SUREFOOT_INLINE __m512d multiply_add(__m512d a, __m512d b, __m512d c) {
  return _mm512_fmadd_pd(a, b, c);
}
#elif defined(__FMA__)
SUREFOOT_INLINE __m256 multiply_add(__m256 a, __m256 b, __m256 c) {
  return _mm256_fmadd_ps(a, b, c);
}
SUREFOOT_INLINE __m256d multiply_add(__m256d a, __m256d b, __m256d c) {
  return _mm256_fmadd_pd(a, b, c);
}
#elif defined(__aarch64__)
SUREFOOT_INLINE Vector<float> multiply_add(Vector<float> a, Vector<float> b, Vector<float> c) {
  return vfmaq_f32(c, a, b);
}
SUREFOOT_INLINE Vector<double> multiply_add(Vector<double> a, Vector<double> b, Vector<double> c) {
  return vfmaq_f64(c, a, b);
}
#endif

/// `sum += a * b`, in the register that holds `sum`. Given the choice, GCC moves the sums of a tile
/// that fills the registers about, and spills some.
template <class V>
SUREFOOT_INLINE void add_product(V& sum, V a, V b) {
#if defined(__FMA__)
  if constexpr (sizeof(V) == 32 && !__is_same(decltype(+a[0]), uint64_t)) {
    if constexpr (sizeof(a[0]) == 4) {
      asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    } else {
      asm volatile("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    }
    return;
  }
#endif
  sum = multiply_add(a, b, sum);
}

/// Lane `i` of the result is lane `Pick(i)` of `a` followed by `b`.
template <auto Pick, class V>
SUREFOOT_INLINE V shuffle(V a, V b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return __builtin_shufflevector(a, b, Pick(Lane)...);
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>{});
}

template <class T, int Half = kLanes<T> / 2>
SUREFOOT_INLINE T sum_of_lanes(Vector<T> v) {
  if constexpr (Half == 0) {
    return v[0];
  } else {
    return sum_of_lanes<T, Half / 2>(v + shuffle<[](int i) { return i ^ Half; }>(v, v));
  }
}

/// Transposes a square of `kLanes<T>` vectors. Each round pairs the vectors that are `Distance`
/// apart, and uses only shuffles that are one instruction: it interleaves within 16 bytes, and
/// trades whole blocks beyond.
template <class T, int Distance = kLanes<T> / 2>
SUREFOOT_INLINE void transpose(Vector<T>* square) {
  constexpr int kAll = kLanes<T>;
  constexpr int kNear = 16 / sizeof(T);
  constexpr auto kLow = [](int i) {
    if (Distance >= kNear) return (i & Distance) != 0 ? kAll + i - Distance : i;
    return (i % 2 * kAll) + (i / kNear * kNear) + (i % kNear / 2);
  };
  constexpr auto kHigh = [](int i) {
    return decltype(kLow){}(i) + (Distance >= kNear ? Distance : kNear / 2);
  };
#pragma GCC unroll 16
  for (int i = 0; i < kAll; ++i) {
    if ((i & Distance) != 0) continue;
    const Vector<T> a = square[i];
    const Vector<T> b = square[i + Distance];
    square[i] = shuffle<kLow>(a, b);
    square[i + Distance] = shuffle<kHigh>(a, b);
  }
  if constexpr (Distance > 1) transpose<T, Distance / 2>(square);
}

/// Loads a square of floats from `row(0)`, `row(1)`, ... and transposes it.
SUREFOOT_INLINE void load_transposed(Vector<float>* square, auto row) {
#if defined(__FMA__)
  if constexpr (kVectorBytes == 32) {
    // Loading halves spares the shuffles across them, which are the dear ones.
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const __m256 halves = _mm256_loadu2_m128(row(4 + (i % 4)) + (i & 4), row(i % 4) + (i & 4));
      __builtin_memcpy(square + i, &halves, sizeof halves);
    }
    return transpose<float, 2>(square);
  }
#endif
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<float>; ++i) square[i] = load(row(i));
  transpose<float>(square);
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
