#pragma once

#include <cstdint>

#include "surefoot/core/convert.h"

/// What the opcodes mean for single numbers. The float32 functions are branch-free, so loops over
/// them vectorise, and are accurate to a few units in the last place. Every fused multiply-add is
/// explicit: built with `-ffp-contract=off`, a vector lane and a scalar give the same bits.
namespace surefoot::ir::math {

using convert::bits_of;
using convert::from_bits;

SUREFOOT_INLINE float mul_add(float a, float b, float c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return __builtin_fmaf(a, b, c);
#else
  return (a * b) + c;
#endif
}

/// Coefficients in rising order.
template <class... Rest>
SUREFOOT_INLINE float polynomial(float x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return mul_add(polynomial(x, rest...), x, first);
  }
}

/// Keeps NaN.
SUREFOOT_INLINE float clamp(float x, float low, float high) {
  const float raised = low > x ? low : x;
  return high < raised ? high : raised;
}

// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;
constexpr float kInfinity = __builtin_inff();

/// e^x = 2^exponent * (1 + excess)
struct Exponential {
  int32_t exponent;
  float excess;
};

SUREFOOT_INLINE Exponential split_exponential(float x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const float shifted = mul_add(x, 1.44269504F, kRounder);
  const float n = shifted - kRounder;
  const float r = mul_add(n, -kLn2Low, mul_add(n, -kLn2High, x));
  const float tail =
      polynomial(r, 0.5F, 0.16666545F, 0.0416662917F, 0.00836636499F, 0.00139460329F);
  return {static_cast<int32_t>(bits_of(shifted) - bits_of(kRounder)), mul_add(r * r, tail, r)};
}

SUREFOOT_INLINE float power_of_two(int32_t n) {
  return from_bits((static_cast<uint32_t>(n) + 127U) << 23);
}

SUREFOOT_INLINE float exp(float x) {
  // Arithmetic that underflows is slow on many CPUs, and masked attention is full of it.
  const bool vanishes = x < -104.0F;
  const Exponential e = split_exponential(vanishes ? 0.0F : (89.0F < x ? 89.0F : x));
  // Two factors reach the subnormals and infinity, which one exponent field cannot.
  const uint32_t biased = static_cast<uint32_t>(e.exponent) + 254U;
  const uint32_t half = (biased >> 1) << 23;
  const float result =
      mul_add(e.excess, from_bits(half), from_bits(half)) * from_bits((biased << 23) - half);
  return vanishes ? 0.0F : result;
}

SUREFOOT_INLINE float expm1(float x) {
  const Exponential e = split_exponential(clamp(x, -20.0F, 89.0F));
  const float half_scale = power_of_two(e.exponent - 1);
  return e.exponent == 0 ? (x == 0 ? x : e.excess)
                         : 2.0F * mul_add(half_scale, e.excess, half_scale - 0.5F);
}

SUREFOOT_INLINE float tanh(float x) {
  const float magnitude = __builtin_fabsf(x);
  const Exponential e = split_exponential(2.0F * (10.0F < magnitude ? 10.0F : magnitude));
  const float scale = power_of_two(e.exponent);
  const float grown = mul_add(scale, e.excess, scale - 1.0F);
  return __builtin_copysignf(grown / (grown + 2.0F), x);
}

SUREFOOT_INLINE float log(float x) {
  const bool subnormal = x < 0x1p-126F;
  // x = 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const uint32_t bits = bits_of(subnormal ? x * 0x1p23F : x);
  const int32_t exponent = static_cast<int32_t>(bits - 0x3f3504f3U) >> 23;
  const float f = from_bits(bits - (static_cast<uint32_t>(exponent) << 23)) - 1.0F;
  const float n = static_cast<float>(exponent) - (subnormal ? 23.0F : 0.0F);
  // log(1 + f) = 2 atanh(s), and 2s = f - fs.
  const float s = f / (2.0F + f);
  const float z = s * s;
  const float tail = z * polynomial(z, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const float result = mul_add(n, kLn2High, mul_add(s, tail - f, n * kLn2Low) + f);
  const float special = x == 0 ? -kInfinity : (x < 0 ? __builtin_nanf("") : x);
  return x > 0 && x < kInfinity ? result : special;
}

SUREFOOT_INLINE float log1p(float x) {
  const float sum = 1.0F + x;
  const float rough = log(sum);
  const float refined = rough + ((x - (sum - 1.0F)) / sum);  // restores what the sum rounded off
  return sum == 1.0F ? x : (sum > 0 && sum < kInfinity ? refined : rough);
}

SUREFOOT_INLINE float erf(float x) {
  const float a = clamp(__builtin_fabsf(x), 0.0F, 4.0F);
  const float near =
      mul_add(a,
              polynomial(a * a, 0.128379166F, -0.37612626F, 0.112836003F, -0.0268544443F,
                         0.00518953521F, -0.000802084105F, 7.8891193e-05F),
              a);
  const Exponential rest = split_exponential(
      polynomial(a, 4.50884218e-05F, -1.12893796F, -0.63442117F, -0.107197985F, 0.0244837385F,
                 -0.00395369204F, 0.000394479866F, -1.8048866e-05F));
  const float far = 1.0F - ((rest.excess + 1.0F) * power_of_two(rest.exponent));
  return __builtin_copysignf(a >= 1.0F ? (a >= 4.0F ? 1.0F : far) : near, x);
}

SUREFOOT_INLINE bool is_large_angle(float x) { return __builtin_fabsf(x) > 0x1p17F; }

/// The sine of `x` plus some quarter turns, so that 1 gives the cosine, for an angle that is not
/// large.
SUREFOOT_INLINE float sine(float x, uint32_t quarter_turns) {
  constexpr float kRounder = 0x1.8p23F;
  const float shifted = mul_add(x, 0.636619772F, kRounder);
  // With pi / 2 in parts and exact products, as the difference can cancel nearly all of its digits.
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  const float n = shifted - kRounder;
  const float r =
      mul_add(n, 0x1.ee59dap-50F, mul_add(n, 0x1.777a5cp-25F, mul_add(n, -0x1.921fb6p0F, x)));
#else
  const double n = shifted - kRounder;
  const auto r = static_cast<float>((x - (n * 0x1.921fb544p0)) - (n * 0x1.0b4611a626331p-34));
#endif
  const float z = r * r;
  const float odd =
      mul_add(r * z, polynomial(z, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880), r);
  const float even =
      polynomial(z, 1.0F, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  const uint32_t quadrant = bits_of(shifted) + quarter_turns;
  const float magnitude = (quadrant & 1U) != 0 ? even : (x == 0 ? x : odd);
  return from_bits(bits_of(magnitude) ^ ((quadrant & 2U) << 30));
}

SUREFOOT_INLINE float any_sine(float x, uint32_t quarter_turns) {
  if (!is_large_angle(x)) return sine(x, quarter_turns);
  return quarter_turns == 0 ? __builtin_sinf(x) : __builtin_cosf(x);
}

#define SUREFOOT_FROM_LIBRARY(name, builtin) \
  SUREFOOT_INLINE double name(double x) { return __builtin_##builtin(x); }
#define SUREFOOT_BOTH_FROM_LIBRARY(name, builtin) \
  SUREFOOT_FROM_LIBRARY(name, builtin)            \
  SUREFOOT_INLINE float name(float x) { return __builtin_##builtin##f(x); }
SUREFOOT_FROM_LIBRARY(exp, exp)
SUREFOOT_FROM_LIBRARY(expm1, expm1)
SUREFOOT_FROM_LIBRARY(tanh, tanh)
SUREFOOT_FROM_LIBRARY(log, log)
SUREFOOT_FROM_LIBRARY(log1p, log1p)
SUREFOOT_FROM_LIBRARY(erf, erf)
SUREFOOT_BOTH_FROM_LIBRARY(abs, fabs)
SUREFOOT_BOTH_FROM_LIBRARY(sqrt, sqrt)
SUREFOOT_BOTH_FROM_LIBRARY(floor, floor)
SUREFOOT_BOTH_FROM_LIBRARY(ceil, ceil)
SUREFOOT_BOTH_FROM_LIBRARY(trunc, trunc)
SUREFOOT_BOTH_FROM_LIBRARY(round, nearbyint)
#undef SUREFOOT_BOTH_FROM_LIBRARY
#undef SUREFOOT_FROM_LIBRARY

template <class T>
SUREFOOT_INLINE T sigmoid(T x) {
  const T small = exp(-abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <class T>
SUREFOOT_INLINE T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
SUREFOOT_INLINE T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

SUREFOOT_INLINE double double_from_bits(uint64_t bits) { return __builtin_bit_cast(double, bits); }

/// On the bits, so that a compiler cannot move the sign, which would show in that of a NaN.
SUREFOOT_INLINE float negate(float x) { return from_bits(bits_of(x) ^ 0x80000000U); }
SUREFOOT_INLINE double negate(double x) {
  return double_from_bits(__builtin_bit_cast(uint64_t, x) ^ (uint64_t{1} << 63));
}
SUREFOOT_INLINE int64_t negate(int64_t x) {
  return static_cast<int64_t>(0U - static_cast<uint64_t>(x));
}
SUREFOOT_INLINE int64_t abs(int64_t x) { return x < 0 ? negate(x) : x; }
SUREFOOT_INLINE int64_t divide(int64_t a, int64_t b) {
  return b == 0 ? 0 : (b == -1 ? negate(a) : a / b);
}
SUREFOOT_INLINE int64_t modulo(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
SUREFOOT_INLINE uint64_t shift_left(uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; }
SUREFOOT_INLINE int64_t shift_right(int64_t a, int64_t b) {
  return a >> (static_cast<uint64_t>(b) < 64 ? b : 63);
}

SUREFOOT_INLINE int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1U) != 0) result *= square;
  }
  return static_cast<int64_t>(result);
}

/// Element `counter` of the SplitMix64 sequence that starts at `key`.
SUREFOOT_INLINE uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t z = key + ((counter + 1) * 0x9e3779b97f4a7c15U);
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

SUREFOOT_INLINE float random_float(uint64_t key, uint64_t counter) {
  return static_cast<float>(static_cast<int32_t>(random_bits(key, counter) >> 40)) * 0x1p-24F;
}

SUREFOOT_INLINE double random_double(uint64_t key, uint64_t counter) {
  return static_cast<double>(static_cast<int64_t>(random_bits(key, counter) >> 11)) * 0x1p-53;
}

}  // namespace surefoot::ir::math
