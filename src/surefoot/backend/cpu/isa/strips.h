#pragma once

#include "surefoot/backend/cpu/isa/simd.h"

/// What the attention and recurrent kernels are made of. A strip is a float matrix whose rows are
/// two vectors wide, so that a tile of a product with it stays in registers.
namespace surefoot::cpu::SUREFOOT_ISA::strips {

using Floats = Vector<float>;
inline constexpr int64_t kFloats = kLanes<float>;
inline constexpr int64_t kWidth = 2 * kFloats;
inline constexpr float kInfinity = __builtin_inff();

template <class T>
struct Strided {
  const T* data;
  int64_t row;
  int64_t column;
};

/// `c = a b`, where `a` is (m, k) and is read where it lies.
struct StripProduct {
  Strided<float> a;
  const float* b;
  int64_t b_pitch;
  float* c;
  int64_t c_pitch;
  int64_t m;
  int64_t k;
  int64_t columns;  ///< at most `kWidth`; whole vectors are read and written
  /// If set, what `c` held is multiplied by one of these for each column, and added.
  const float* keep;
};
void multiply(const StripProduct& product);
/// The `keep` of a product that adds to `c`.
const float* ones();

/// `to[j * pitch + i] = from(i, j)`. A bool gives 0 if it is set, and minus infinity otherwise.
template <class T>
void copy_transposed(Strided<T> from, int64_t rows, int64_t columns, float* to, int64_t pitch);
/// Fills each row of `to` up to `pitch` with zeros.
void copy_padded(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to,
                 int64_t pitch);

SUREFOOT_INLINE void fill(float* to, int64_t count, float value) {
  for (int64_t i = 0; i < count; ++i) to[i] = value;
}

/// Rows that lie far apart defeat the hardware's prefetcher. Call it just before a product, during
/// which they arrive.
SUREFOOT_INLINE void prefetch(const float* data, int64_t stride, int64_t rows, int64_t columns) {
  asm volatile("");  // or GCC finds that the caller has no effect, and drops the call
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += 16) __builtin_prefetch(data + (i * stride) + j, 0, 2);
  }
}

/// Ignores a NaN in `x`.
SUREFOOT_INLINE Floats greater(Floats x, Floats best) { return x > best ? x : best; }

/// `e^x = power * (1 + excess)`, for `x` in [-87, 88], by the steps of `ir::math::exp`.
struct Exponential {
  Floats power;
  Floats excess;
};

SUREFOOT_INLINE Exponential split_exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23F + 127;  // leaves a biased exponent in the low bits
  const Floats shifted = multiply_add(x, splat(1.44269504F), splat(kRounder));
  const Floats n = shifted - kRounder;
  const Floats r = multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x));
  Floats tail = multiply_add(splat(0.00139460329F), r, splat(0.00836636499F));
  tail = multiply_add(tail, r, splat(0.0416662917F));
  tail = multiply_add(tail, r, splat(0.16666545F));
  tail = multiply_add(tail, r, splat(0.5F));
  return {Floats(Vector<uint32_t>(shifted) << 23), multiply_add(r * r, tail, r)};
}

/// `e^x` for `x` that is not positive. It drops to zero before slow subnormal numbers arise.
SUREFOOT_INLINE Floats decay(Floats x) {
  const Mask<float> vanishes = x < -80.0F;
  const Exponential e = split_exponential(Floats(Mask<float>(x) & ~vanishes));
  return Floats(Mask<float>(multiply_add(e.power, e.excess, e.power)) & ~vanishes);
}

SUREFOOT_INLINE Floats magnitude(Floats x) { return Floats(Mask<float>(x) & INT32_MAX); }

SUREFOOT_INLINE Floats sigmoid(Floats x) {
  const Floats small = decay(-magnitude(x));
  return (x < 0.0F ? small : splat(1.0F)) / (1.0F + small);
}

SUREFOOT_INLINE Floats tanh(Floats x) {
  const Floats size = magnitude(x);
  const Exponential e = split_exponential(2.0F * (size > 10.0F ? splat(10.0F) : size));
  const Floats grown = multiply_add(e.power, e.excess, e.power - 1.0F);
  return Floats(Mask<float>(grown / (grown + 2.0F)) | (Mask<float>(x) & INT32_MIN));
}

}  // namespace surefoot::cpu::SUREFOOT_ISA::strips
