#include "surefoot/backend/cpu/isa/elementwise.h"
#include "surefoot/ir/math.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using ir::Opcode;

/// For a result that is the same whether or not `U`, an unsigned type, stands for a signed one.
template <class U>
Loop find_unsigned(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Neg: return unary<U, U>([](uint32_t x) { return -x; });
    case Opcode::Add: return binary<U, U>([](uint32_t a, uint32_t b) { return a + b; });
    case Opcode::Sub: return binary<U, U>([](uint32_t a, uint32_t b) { return a - b; });
    case Opcode::Mul: return binary<U, U>([](uint32_t a, uint32_t b) { return a * b; });
    case Opcode::Equal: return binary<Bool, U>([](U a, U b) { return a == b; });
    case Opcode::NotEqual: return binary<Bool, U>([](U a, U b) { return a != b; });
    case Opcode::Select: return ternary<U, Bool, U, U>([](Bool c, U a, U b) { return b ^ ((a ^ b) & -uint32_t{c}); });
    default: return find_bitwise<U, static_cast<U>(-1)>(opcode);
      // clang-format on
  }
}

template <class T, class U>
Loop find_integer(Opcode opcode, DType result, DType argument) {
  switch (opcode) {
      // clang-format off
    case Opcode::Abs: return unary<U, T>([](T x) { return x > 0 ? x : -static_cast<uint32_t>(x); });
    case Opcode::Relu: return unary<T, T>([](T x) { return x > 0 ? x : T{0}; });
    case Opcode::Max: return binary<T, T>([](T a, T b) { return a > b ? a : b; });
    case Opcode::Min: return binary<T, T>([](T a, T b) { return a < b ? a : b; });
    case Opcode::Less: return binary<Bool, T>([](T a, T b) { return a < b; });
    case Opcode::LessEqual: return binary<Bool, T>([](T a, T b) { return a <= b; });
    // clang-format on
    case Opcode::Cast:
      if (argument == DType::Float32) return truncate<U>;
      if (argument == DType::Bool) return unary<U, Bool>([](Bool x) { return x; });
      if (result == DType::Bool) return unary<Bool, U>([](U x) { return x != 0; });
      return unary<float, T>([](T x) { return x; });
    default:
      return find_unsigned<U>(opcode);
  }
}

// A format turns a vector's worth of bytes into two vectors of floats, in any order, and back.
using Floats = Vector<float>;
using Words = Vector<uint32_t>;
struct Pair {
  Floats first;
  Floats second;
};

struct Brain {
  static float widen(uint16_t x) { return convert::from_bfloat16(x); }
  static uint16_t round(float x) { return convert::to_bfloat16(x); }

  SUREFOOT_INLINE Pair widen(const uint16_t* from) {
    const auto words = Words(load(from));
    return {Floats(words << 16), Floats(words & 0xffff0000U)};
  }
  SUREFOOT_INLINE void round(uint16_t* to, Pair pair) {
    const auto high = [](Floats x) {
      const auto bits = Words(x);
      return x != x ? 0x7fc00000U : bits + 0x7fffU + ((bits >> 16) & 1U);
    };
    store(to, Vector<uint16_t>((high(pair.first) >> 16) | (high(pair.second) & 0xffff0000U)));
  }
};

struct Half {
  static float widen(uint16_t x) { return convert::from_float16(x); }
  static uint16_t round(float x) { return convert::to_float16(x); }

  SUREFOOT_INLINE Pair widen(const uint16_t* from) {
    return {some(from), some(from + kLanes<float>)};
  }
  SUREFOOT_INLINE void round(uint16_t* to, Pair pair) {
    put(to, pair.first);
    put(to + kLanes<float>, pair.second);
  }

 private:
  SUREFOOT_INLINE Floats some(const uint16_t* from) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(0xffff,
                                 _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif defined(__F16C__)
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#else
    Floats x;
    for (int i = 0; i < kLanes<float>; ++i) x[i] = widen(from[i]);
    return x;
#endif
  }

  SUREFOOT_INLINE void put(uint16_t* to, Floats x) {
    // The hardware would keep a NaN's payload, which `convert` drops.
    x = Floats(Words(x) & ~(Words(x != x) & 0x003fffffU));
#if defined(__AVX512F__)
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_maskz_cvtps_ph(0xffff, x, 0));
#elif defined(__F16C__)
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x, 0));
#else
    for (int i = 0; i < kLanes<float>; ++i) to[i] = round(x[i]);
#endif
  }
};

/// An operand in `Format`.
template <class Format>
struct Packed {
  explicit Packed(const void* values) : data(static_cast<const uint16_t*>(values)) {}
  Pair pair(int i) const { return Format::widen(data + i); }
  float one(int i) const { return Format::widen(data[i]); }

  const uint16_t* data;
};

/// A float32 operand that is the same throughout.
struct Uniform {
  explicit Uniform(const void* values) : value(*static_cast<const float*>(values)) {}
  Pair pair(int /*i*/) const { return {splat(value), splat(value)}; }
  float one(int /*i*/) const { return value; }

  float value;
};

template <class Format, class A, class B, class F>
void round_each(void* out, const void* first, const void* second, const void* /*c*/, int count) {
  auto* to = static_cast<uint16_t*>(out);
  const A a(first);
  const B b(second);
  int i = 0;
  for (; i + kLanes<uint16_t> <= count; i += kLanes<uint16_t>) {
    const Pair x = a.pair(i);
    const Pair y = b.pair(i);
    Format::round(to + i, {F()(x.first, y.first), F()(x.second, y.second)});
  }
#pragma GCC unroll 1
  for (; i < count; ++i) to[i] = Format::round(F()(a.one(i), b.one(i)));
}

template <class Format>
Loop find_half(Opcode opcode, DType first, DType second) {
  const auto loop = [&]<class F>(F) -> Loop {
    using P = Packed<Format>;
    if (first == DType::Float32) return round_each<Format, Uniform, P, F>;
    if (second == DType::Float32) return round_each<Format, P, Uniform, F>;
    return round_each<Format, P, P, F>;
  };
  switch (opcode) {
      // clang-format off
    case Opcode::Add: return loop([](auto a, auto b) { return a + b; });
    case Opcode::Sub: return loop([](auto a, auto b) { return a - b; });
    case Opcode::Mul: return loop([](auto a, auto b) { return a * b; });
    default: return loop([](auto a, auto b) { return a / b; });
      // clang-format on
  }
}

}  // namespace

Loop find_narrow_loop(Opcode opcode, DType narrow, DType result, DType first, DType second) {
  switch (narrow) {
      // clang-format off
    case DType::UInt8: return find_integer<uint8_t, uint8_t>(opcode, result, first);
    case DType::Int8: return find_integer<int8_t, uint8_t>(opcode, result, first);
    case DType::UInt16: return find_integer<uint16_t, uint16_t>(opcode, result, first);
    case DType::Int16: return find_integer<int16_t, uint16_t>(opcode, result, first);
    case DType::Int32: return find_integer<int32_t, uint32_t>(opcode, result, first);
    case DType::Float16: return find_half<Half>(opcode, first, second);
    default: return find_half<Brain>(opcode, first, second);
      // clang-format on
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
