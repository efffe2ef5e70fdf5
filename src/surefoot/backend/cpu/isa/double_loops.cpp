#include "surefoot/backend/cpu/isa/loop_parts.h"
#include "surefoot/ir/math.h"

/// Loops that work in vectors of doubles on ordinary arguments, and leave each unusual one to a
/// scalar function. Compiled kernels call the interpreter for all that are not exact.
namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using ir::Opcode;
namespace math = ir::math;

constexpr int kWidth = kLanes<double>;
template <class T>
struct Lanes {
  using Type [[gnu::vector_size(kWidth * sizeof(T))]] = T;
};
using Doubles = Vector<double>;
using Floats = Lanes<float>::Type;
using Integers = Vector<int64_t>;
using Bits = Vector<uint64_t>;

/// Adding it to a number below 2^51 leaves the nearest integer in the low bits.
constexpr double kRounder = 0x1.8p52;
constexpr uint64_t kRounderBits = __builtin_bit_cast(uint64_t, kRounder);
constexpr uint64_t kSign = uint64_t{1} << 63;
// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

template <class V>
struct Attempt {
  V value;
  Mask<double> usual;  ///< the lanes in which `value` is right
};

/// `quick` takes two vectors and `exact` two numbers. A unary function ignores the second.
template <class R, class A, int kArguments, class Quick, class Exact>
Loop guarded(Quick /*quick*/, Exact /*exact*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    const auto run = [&](int at, int lanes) __attribute__((always_inline)) {
      const A* first = static_cast<const A*>(a) + at;
      const A* second = kArguments == 2 ? static_cast<const A*>(b) + at : first;
      typename Lanes<A>::Type x{};
      typename Lanes<A>::Type y{};
      __builtin_memcpy(&x, first, lanes * sizeof(A));
      __builtin_memcpy(&y, second, lanes * sizeof(A));
      const auto [value, usual] = Quick()(x, y);
      R* to = static_cast<R*>(out) + at;
      if (lanes == kWidth && !any_lane(~usual)) [[likely]] {
        __builtin_memcpy(to, &value, sizeof value);
        return;
      }
#pragma GCC unroll 1
      for (int i = 0; i < lanes; ++i)
        to[i] = usual[i] != 0 ? value[i] : Exact()(first[i], second[i]);
    };
    int at = 0;
    for (; at + kWidth <= count; at += kWidth) run(at, kWidth);
    if (at < count) run(at, count - at);
  };
}

SUREFOOT_INLINE Doubles magnitude(Doubles x) { return Doubles(Bits(x) & ~kSign); }
SUREFOOT_INLINE Doubles flipped(Doubles x, Bits signs) {
  return Doubles(Bits(x) ^ (signs & kSign));
}
SUREFOOT_INLINE Doubles plus(Doubles x, Doubles y, double factor) {
  return multiply_add(y, splat(factor), x);
}

/// Coefficients in rising order. The even and odd ones form two chains that run side by side.
template <int kCount>
SUREFOOT_INLINE Doubles polynomial(Doubles x, const double (&coefficients)[kCount]) {
  static_assert(kCount % 2 == 0);
  const Doubles square = x * x;
  Doubles even = splat(coefficients[kCount - 2]);
  Doubles odd = splat(coefficients[kCount - 1]);
  for (int i = kCount - 4; i >= 0; i -= 2) {
    even = multiply_add(even, square, splat(coefficients[i]));
    odd = multiply_add(odd, square, splat(coefficients[i + 1]));
  }
  return multiply_add(odd, x, even);
}

/// One over the factorial.
consteval double term(int n) {
  double factorial = 1;
  for (int i = 2; i <= n; ++i) factorial *= i;
  return 1 / factorial;
}

/// e^x = scale * (1 + excess)
struct Exponential {
  Doubles scale;
  Doubles excess;
  Mask<double> usual;
};

SUREFOOT_INLINE Exponential split_exponential(Doubles x) {
  const Doubles shifted = plus(splat(kRounder), x, 1.4426950408889634);
  const Doubles n = shifted - kRounder;
  const Doubles r = plus(plus(x, n, -kLn2High), n, -kLn2Low);
  const Doubles tail = polynomial(r, {term(2), term(3), term(4), term(5), term(6), term(7), term(8),
                                      term(9), term(10), term(11), term(12), term(13)});
  return {Doubles((Bits(shifted) + 1023) << 52), multiply_add(r * r, tail, r), magnitude(x) < 700};
}

SUREFOOT_INLINE Attempt<Doubles> exp(Doubles x) {
  const auto [scale, excess, usual] = split_exponential(x);
  const auto vanishes = x < -746;  // as much of a masked softmax does
  return {vanishes ? Doubles{} : (excess + 1) * scale, usual | vanishes};
}

SUREFOOT_INLINE Attempt<Doubles> expm1(Doubles x) {
  const auto [scale, excess, usual] = split_exponential(x);
  return {x == 0 ? x : multiply_add(scale, excess, scale - 1), usual};
}

SUREFOOT_INLINE Attempt<Doubles> tanh(Doubles x) {
  const Doubles size = magnitude(x);
  const auto [grown, usual] = expm1(size > 20 ? splat(40.0) : 2 * size);
  return {flipped(grown / (grown + 2), Bits(x)), usual};
}

SUREFOOT_INLINE Attempt<Doubles> sigmoid(Doubles x) {
  const auto [small, usual] = exp(-magnitude(x));
  return {(x < 0 ? small : splat(1.0)) / (1 + small), usual};
}

SUREFOOT_INLINE Attempt<Doubles> log(Doubles x) {
  // x = 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const Bits exponent = ((Bits(x) + (0x3ff0000000000000U - 0x3fe6a09e667f3bcdU)) >> 52) - 1023;
  const Doubles n = Doubles(exponent + kRounderBits) - kRounder;
  const Doubles f = Doubles(Bits(x) - (exponent << 52)) - 1;
  // log(1 + f) = 2 atanh(s), and 2s = f - fs.
  const Doubles s = f / (2 + f);
  const Doubles z = s * s;
  const Doubles tail = z * polynomial(z, {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13,
                                          2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21});
  return {plus(multiply_add(s, tail - f, n * kLn2Low) + f, n, kLn2High),
          (x >= 0x1p-1022) & (x < 0x1p1023)};
}

SUREFOOT_INLINE Attempt<Doubles> log1p(Doubles x) {
  const Doubles sum = 1 + x;
  const auto [rough, usual] = log(sum);
  // The quotient restores what the sum rounded off.
  return {sum == 1 ? x : rough + ((x - (sum - 1)) / sum), usual};
}

/// The sine of `x` plus some quarter turns.
SUREFOOT_INLINE Attempt<Doubles> sine(Doubles x, uint64_t quarter_turns) {
  const Doubles shifted = plus(splat(kRounder), x, 0.6366197723675814);
  const Doubles n = shifted - kRounder;
  const Doubles r =
      plus(plus(plus(x, n, -0x1.921fb544p0), n, -0x1.0b4611a6p-34), n, -0x1.3198a2e037073p-69);
  const Doubles z = r * r;
  const Doubles odd = multiply_add(r * z,
                                   polynomial(z, {-term(3), term(5), -term(7), term(9), -term(11),
                                                  term(13), -term(15), term(17)}),
                                   r);
  const Doubles even = multiply_add(z,
                                    polynomial(z, {-term(2), term(4), -term(6), term(8), -term(10),
                                                   term(12), -term(14), term(16)}),
                                    splat(1.0));
  const Bits quadrant = Bits(shifted) + quarter_turns;
  return {flipped((quadrant & 1) != 0 ? even : (x == 0 ? x : odd), quadrant << 62),
          magnitude(x) < 0x1p17};
}
SUREFOOT_INLINE Attempt<Doubles> sin(Doubles x) { return sine(x, 0); }
SUREFOOT_INLINE Attempt<Doubles> cos(Doubles x) { return sine(x, 1); }

SUREFOOT_INLINE Attempt<Doubles> to_double(Integers x) {
  return {Doubles(Bits(x) + kRounderBits) - kRounder, (Bits(x) + (uint64_t{1} << 50)) >> 51 == 0};
}

SUREFOOT_INLINE Doubles truncated(Doubles x) {
  const Doubles size = magnitude(x);
  const Doubles nearest = (size + kRounder) - kRounder;
  return flipped(nearest > size ? nearest - 1 : nearest, Bits(x));
}

SUREFOOT_INLINE Integers of_whole(Doubles x) { return Integers(Bits(x + kRounder) - kRounderBits); }

SUREFOOT_INLINE Attempt<Integers> to_integer(Doubles x) {
  return {of_whole(truncated(x)), magnitude(x) < 0x1p50};
}

/// A quotient of integers that doubles hold is never rounded up to the next integer.
SUREFOOT_INLINE Attempt<Integers> divide(Integers a, Integers b, bool wants_remainder) {
  const auto [x, x_fits] = to_double(a);
  const auto [y, y_fits] = to_double(b);
  const Doubles quotient = truncated(x / y);
  return {of_whole(wants_remainder ? x - (quotient * y) : quotient), x_fits & y_fits & (y != 0)};
}

Loop find_function(Opcode opcode) {
  switch (opcode) {
#define SUREFOOT_CASE(Name, name, exact)                                                      \
  case Opcode::Name:                                                                          \
    return guarded<double, double, 1>([](Doubles x, Doubles)                                  \
                                          __attribute__((always_inline)) { return name(x); }, \
                                      [](double x, double) { return exact(x); });
    SUREFOOT_CASE(Exp, exp, math::exp)
    SUREFOOT_CASE(Expm1, expm1, math::expm1)
    SUREFOOT_CASE(Tanh, tanh, math::tanh)
    SUREFOOT_CASE(Sigmoid, sigmoid, math::sigmoid)
    SUREFOOT_CASE(Log, log, math::log)
    SUREFOOT_CASE(Log1p, log1p, math::log1p)
    SUREFOOT_CASE(Sin, sin, __builtin_sin)
    SUREFOOT_CASE(Cos, cos, __builtin_cos)
#undef SUREFOOT_CASE
    default:
      return nullptr;
  }
}

Loop find_on_integers(Opcode opcode, DType result) {
  using T = int64_t;
  if (opcode == Opcode::Div) {
    return guarded<T, T, 2>([](Integers a, Integers b) { return divide(a, b, false); },
                            [](T a, T b) { return math::divide(a, b); });
  }
  if (opcode == Opcode::Mod) {
    return guarded<T, T, 2>([](Integers a, Integers b) { return divide(a, b, true); },
                            [](T a, T b) { return math::modulo(a, b); });
  }
  if (opcode == Opcode::Cast && result == DType::Float64) {
    return guarded<double, T, 1>([](Integers x, Integers) { return to_double(x); },
                                 [](T x, T) { return static_cast<double>(x); });
  }
  if (opcode != Opcode::Cast || result != DType::Float32) return nullptr;
  const auto to_float = [](Integers x, Integers) {
    const auto [value, usual] = to_double(x);
    return Attempt<Floats>{__builtin_convertvector(value, Floats), usual};
  };
  return guarded<float, T, 1>(to_float, [](T x, T) { return static_cast<float>(x); });
}

}  // namespace

Loop find_double_loop(Opcode opcode, DType result, DType argument) {
  if (argument == DType::Int64) return find_on_integers(opcode, result);
  if (argument != DType::Float64) return nullptr;
  if (opcode != Opcode::Cast || result != DType::Int64) return find_function(opcode);
  return guarded<int64_t, double, 1>([](Doubles x, Doubles) { return to_integer(x); },
                                     [](double x, double) { return convert::to_integer(x); });
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
