#pragma once

#include <cstdint>

/// Conversions between number formats, defined for every input. They are branch-free so that loops
/// over them vectorise, and always inlined so that each instruction set gets its own copy.
#define SUREFOOT_INLINE [[gnu::always_inline]] static inline

namespace surefoot::convert {

SUREFOOT_INLINE uint32_t bits_of(float x) { return __builtin_bit_cast(uint32_t, x); }
SUREFOOT_INLINE float from_bits(uint32_t bits) { return __builtin_bit_cast(float, bits); }

SUREFOOT_INLINE float from_bfloat16(uint16_t bits) { return from_bits(uint32_t{bits} << 16); }

SUREFOOT_INLINE uint16_t to_bfloat16(float x) {
  const uint32_t bits = bits_of(x);
  const uint32_t nearest_even = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  return static_cast<uint16_t>(x != x ? 0x7fc0U : nearest_even);
}

SUREFOOT_INLINE float from_float16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t normal = (magnitude << 13) + (112U << 23);
  const uint32_t subnormal =
      bits_of(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t finite = magnitude < 0x400U ? subnormal : normal;
  const uint32_t result = magnitude >= 0x7c00U ? normal + (112U << 23) : finite;
  return from_bits(result | ((bits & 0x8000U) << 16));
}

SUREFOOT_INLINE uint16_t to_float16(float x) {
  const uint32_t magnitude = bits_of(x) & 0x7fffffffU;
  const uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  // Beside 0.5 a float's last place is 2^-24, so the addition rounds to a subnormal's precision.
  const uint32_t subnormal = bits_of(from_bits(magnitude) + 0.5F) - bits_of(0.5F);
  const uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
  const uint32_t special = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const uint32_t result = magnitude >= (143U << 23) ? special : finite;
  return static_cast<uint16_t>(result | ((bits_of(x) >> 16) & 0x8000U));
}

/// Truncates. NaN and values beyond 64 bits give the smallest integer, as x86 does.
template <class Float>
SUREFOOT_INLINE int64_t to_integer(Float x) {
  const auto limit = static_cast<Float>(0x1p63);
  return static_cast<int64_t>(x > -limit && x < limit ? x : -limit);
}

}  // namespace surefoot::convert
