#include "surefoot/backend/cpu/isa/elementary.h"

#include "surefoot/backend/cpu/isa/loop_parts.h"
#include "surefoot/ir/math.h"

/// Branch-free float32 functions, which are accurate to a few units in the last place. Compiled
/// kernels call the interpreter for these opcodes, so there is no second copy to agree with.
namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using ir::Opcode;
namespace math = ir::math;
using math::mul_add;
using math::polynomial;

constexpr float kHalfPi = 1.57079633F;
constexpr float kLn2 = 0.693147181F;

SUREFOOT_INLINE float with_sign(float size, float sign) { return __builtin_copysignf(size, sign); }
SUREFOOT_INLINE bool is_negative(float x) { return static_cast<int32_t>(math::bits_of(x)) < 0; }

/// `quick` is right wherever `is_usual`, and the other elements go to `exact`. A unary function
/// ignores its second argument.
template <int kArguments, class Quick, class Usual, class Exact>
Loop guarded(Quick /*quick*/, Usual /*is_usual*/, Exact /*exact*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    constexpr int kBatch = 128;
    for (int start = 0; start < count; start += kBatch) {
      const auto length = static_cast<int>(lesser(kBatch, count - start));
      const float* x = static_cast<const float*>(a) + start;
      const float* y = kArguments == 2 ? static_cast<const float*>(b) + start : x;
      float values[kBatch];  // `out` may be an argument
      int unusual = 0;
      for (int i = 0; i < length; ++i) values[i] = Quick()(x[i], y[i]);
      for (int i = 0; i < length; ++i) unusual |= Usual()(x[i], y[i]) ? 0 : 1;
      for (int i = 0; unusual != 0 && i < length; ++i) {
        if (!Usual()(x[i], y[i])) values[i] = Exact()(x[i], y[i]);
      }
      __builtin_memcpy(static_cast<float*>(out) + start, values, length * sizeof(float));
    }
  };
}

template <float (*kFunction)(float)>
void each(void* out, const void* a, const void* /*b*/, const void* /*c*/, int count) {
  SUREFOOT_INDEPENDENT
  for (int i = 0; i < count; ++i)
    static_cast<float*>(out)[i] = kFunction(static_cast<const float*>(a)[i]);
}

template <float (*kFunction)(float, float)>
void each_pair(void* out, const void* a, const void* b, const void* /*c*/, int count) {
  SUREFOOT_INDEPENDENT
  for (int i = 0; i < count; ++i) {
    static_cast<float*>(out)[i] =
        kFunction(static_cast<const float*>(a)[i], static_cast<const float*>(b)[i]);
  }
}

/// The angle in [0, pi / 2] of the point (x, y), neither of which is negative.
SUREFOOT_INLINE float first_quadrant(float y, float x) {
  const bool steep = y > x;
  const float ratio = (steep ? x : y) / (steep ? y : x);
  const float z = ratio * ratio;
  const float angle =
      mul_add(ratio * z,
              polynomial(z, -0.33333167F, 0.199941369F, -0.142142063F, 0.106789289F, -0.0758055328F,
                         0.0435532403F, -0.0165809973F, 0.00297454319F),
              ratio);
  return steep ? kHalfPi - angle : angle;
}

SUREFOOT_INLINE float atan(float x) { return with_sign(first_quadrant(math::abs(x), 1), x); }

SUREFOOT_INLINE float atan2(float y, float x) {
  const float rise = math::abs(y);
  const float reach = math::abs(x);
  // Two zeros or two infinities have no ratio.
  const float level = rise == 0 ? 0 : kHalfPi / 2;
  const float angle = rise == reach ? level : first_quadrant(rise, reach);
  return with_sign(is_negative(x) ? (2 * kHalfPi) - angle : angle, y);
}

/// The inverse sine of `size` up to a half, and beyond that half of its inverse cosine.
SUREFOOT_INLINE float small_arc(float size) {
  const float z = size > 0.5F ? 0.5F * (1 - size) : size * size;
  const float root = size > 0.5F ? math::sqrt(z) : size;
  return mul_add(
      root * z,
      polynomial(z, 0.166667539F, 0.0749524178F, 0.0454770971F, 0.0241476118F, 0.0422185462F),
      root);
}

SUREFOOT_INLINE float asin(float x) {
  const float arc = small_arc(math::abs(x));
  return with_sign(math::abs(x) > 0.5F ? mul_add(arc, -2, kHalfPi) : arc, x);
}

SUREFOOT_INLINE float acos(float x) {
  const float arc = with_sign(small_arc(math::abs(x)), x);
  return math::abs(x) > 0.5F ? mul_add(arc, 2, x < 0 ? 2 * kHalfPi : 0) : kHalfPi - arc;
}

/// e^x / 2, which overflows later than e^x does, for x that is not negative.
SUREFOOT_INLINE float half_exp(float x) {
  const math::Exponential e = math::split_exponential(89.5F < x ? 89.5F : x);
  return (1 + e.excess) * math::power_of_two(e.exponent - 2) * 2;
}

/// An inverse that would be subnormal is slow to find, and too small to count.
SUREFOOT_INLINE float half_inverse(float half) { return 0.25F / (1e10F < half ? 1e10F : half); }

SUREFOOT_INLINE float cosh(float x) {
  const float half = half_exp(math::abs(x));
  return half + half_inverse(half);
}

SUREFOOT_INLINE float sinh(float x) {
  const float size = math::abs(x);
  const float half = half_exp(size);
  const float z = size * size;
  const float near =
      mul_add(size * z, polynomial(z, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880), size);
  return with_sign(size < 1 ? near : half - half_inverse(half), x);
}

/// Beyond this, the 1 in `x * x + 1` is lost.
constexpr float kFar = 0x1p13F;

SUREFOOT_INLINE float asinh(float x) {
  const float size = math::abs(x);
  const float square = size * size;
  const float excess = size > kFar ? size - 1 : size + (square / (1 + math::sqrt(1 + square)));
  return with_sign(math::log1p(excess) + (size > kFar ? kLn2 : 0), x);
}

SUREFOOT_INLINE float acosh(float x) {
  const float above = x - 1;
  const float excess = x > kFar ? above : above + math::sqrt(above * (x + 1));
  return x < 1 ? __builtin_nanf("") : math::log1p(excess) + (x > kFar ? kLn2 : 0);
}

SUREFOOT_INLINE float atanh(float x) {
  const float size = math::abs(x);
  return with_sign(0.5F * math::log1p(2 * size / (1 - size)), x);
}

/// x = 2^exponent * (1 + s) / (1 - s), with the quotient between the square roots of 1/2 and 2.
struct Logarithm {
  double exponent;
  double s;
};

/// For a normal number that is positive.
SUREFOOT_INLINE Logarithm split_logarithm(float x) {
  const int32_t exponent = static_cast<int32_t>(math::bits_of(x) - 0x3f3504f3U) >> 23;
  const double rest = math::from_bits(math::bits_of(x) - (static_cast<uint32_t>(exponent) << 23));
  return {static_cast<double>(exponent), (rest - 1) / (rest + 1)};
}

SUREFOOT_INLINE double wide_mul_add(double a, double b, double c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return __builtin_fma(a, b, c);
#else
  return (a * b) + c;
#endif
}

template <class... Rest>
SUREFOOT_INLINE double wide_polynomial(double x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return wide_mul_add(wide_polynomial(x, rest...), x, first);
  }
}

/// Good to some 45 bits, so that a float32 which is rounded from it is exact if it can be.
SUREFOOT_INLINE double wide_log2(float x) {
  const auto [exponent, s] = split_logarithm(x);
  return wide_mul_add(
      s,
      wide_polynomial(s * s, 2.885390081777848, 0.9617966941140087, 0.5770779424420179,
                      0.4122092311646749, 0.3199068907973818, 0.282880085722812),
      exponent);
}

SUREFOOT_INLINE bool is_normal_and_positive(float x) {
  return math::bits_of(x) - 0x00800000U < 0x7f000000U;
}

SUREFOOT_INLINE float pow(float base, float exponent) {
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const double free = exponent * wide_log2(math::abs(base));
  const double raised = -300 > free ? -300 : free;
  const double power = 300 < raised ? 300 : raised;
  const double shifted = power + kRounder;
  const double scale = math::double_from_bits((__builtin_bit_cast(uint64_t, shifted) + 1023) << 52);
  const auto size = static_cast<float>(
      wide_polynomial(power - (shifted - kRounder), 1.0, 0.693147180559945, 0.240226506958131,
                      0.0555041086648159, 0.00961812915937219, 0.00133335581669461,
                      0.000154034558789971, 1.5252695098318e-05, 1.32552184691181e-06,
                      1.0201379249192e-07) *
      scale);
  const uint32_t odd = math::bits_of(exponent + 0x1.8p23F) << 31;
  const float value = math::from_bits(math::bits_of(size) | (math::bits_of(base) & odd));
  return base == 0 ? with_sign(0, value) : value;
}

SUREFOOT_INLINE bool is_usual_power(float base, float exponent) {
  const int is_whole = int{(exponent + 0x1.8p23F) - 0x1.8p23F == exponent};
  const int has_logarithm = int{is_normal_and_positive(math::abs(base))};
  return (int{math::abs(exponent) < 0x1p22F} & (int{!is_negative(base)} | is_whole) &
          (has_logarithm | (int{base == 0} & int{exponent > 0}))) != 0;
}

/// Exact: a quotient below 2^22 is rounded to at most one past its whole part, and its product
/// with the divisor fits a double.
SUREFOOT_INLINE float fmod(float a, float b) {
  const float size = math::abs(a);
  const float unit = math::abs(b);
  const float times = ((size / unit) + 0x1p23F) - 0x1p23F;
  const double rest = size - (double{times} * unit);
  return with_sign(static_cast<float>(rest + (rest < 0 ? double{unit} : 0.0)), a);
}

SUREFOOT_INLINE float hypot(float a, float b) {
  const bool is_endless = math::abs(a) == math::kInfinity || math::abs(b) == math::kInfinity;
  const auto length = static_cast<float>(math::sqrt((double{a} * a) + (double{b} * b)));
  return is_endless ? math::kInfinity : length;
}

}  // namespace

#define SUREFOOT_PAIR(value)                             \
  []([[maybe_unused]] float x, [[maybe_unused]] float y) \
      __attribute__((always_inline)) { return value; }

Loop find_elementary_loop(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Asin: return each<asin>;
    case Opcode::Acos: return each<acos>;
    case Opcode::Atan: return each<atan>;
    case Opcode::Sinh: return each<sinh>;
    case Opcode::Cosh: return each<cosh>;
    case Opcode::Asinh: return each<asinh>;
    case Opcode::Acosh: return each<acosh>;
    case Opcode::Atanh: return each<atanh>;
    case Opcode::Atan2: return each_pair<atan2>;
    case Opcode::Hypot: return each_pair<hypot>;
    case Opcode::CopySign: return each_pair<with_sign>;
    // clang-format on
    case Opcode::Tan:
      return guarded<1>(SUREFOOT_PAIR(math::sine(x, 0) / math::sine(x, 1)),
                        SUREFOOT_PAIR(!math::is_large_angle(x)), SUREFOOT_PAIR(__builtin_tanf(x)));
    case Opcode::Log2:
      return guarded<1>(SUREFOOT_PAIR(static_cast<float>(wide_log2(x))),
                        SUREFOOT_PAIR(is_normal_and_positive(x)),
                        SUREFOOT_PAIR(__builtin_log2f(x)));
    case Opcode::Log10:
      return guarded<1>(SUREFOOT_PAIR(static_cast<float>(wide_log2(x) * 0.3010299956639812)),
                        SUREFOOT_PAIR(is_normal_and_positive(x)),
                        SUREFOOT_PAIR(__builtin_log10f(x)));
    case Opcode::Pow:
      return guarded<2>(SUREFOOT_PAIR(pow(x, y)), SUREFOOT_PAIR(is_usual_power(x, y)),
                        SUREFOOT_PAIR(__builtin_powf(x, y)));
    case Opcode::Mod:
      return guarded<2>(SUREFOOT_PAIR(fmod(x, y)),
                        SUREFOOT_PAIR((int{math::abs(x) < math::abs(y) * 0x1p22F} &
                                       int{math::abs(y) < math::kInfinity}) != 0),
                        SUREFOOT_PAIR(__builtin_fmodf(x, y)));
    default:
      return nullptr;
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
