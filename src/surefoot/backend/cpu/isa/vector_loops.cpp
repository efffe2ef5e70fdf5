#include "surefoot/backend/cpu/isa/elementwise.h"
#include "surefoot/ir/math.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using ir::Opcode;
namespace math = ir::math;

/// For a function that also takes vectors, and that compilers vectorise badly.
template <class T, class F>
Loop by_vectors(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    T* to = static_cast<T*>(out);
    const T* x = static_cast<const T*>(a);
    const T* y = static_cast<const T*>(b);
    int i = 0;
#pragma GCC unroll 4
    for (; i + kLanes<T> <= count; i += kLanes<T>) store<T>(to + i, F()(load(x + i), load(y + i)));
    for (; i < count; ++i) to[i] = F()(x[i], y[i]);
  };
}

/// A maximum or minimum whose first argument is the same throughout, as a bound of `clamp` is.
/// Unless that is NaN, `F` is one instruction, and keeps a NaN in the second.
template <class T, class F>
Loop bounded(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    const T bound = *static_cast<const T*>(a);
    T* to = static_cast<T*>(out);
    if (bound != bound) {
      for (int i = 0; i < count; ++i) to[i] = bound;
      return;
    }
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) to[i] = F()(bound, static_cast<const T*>(b)[i]);
  };
}

Loop find_bounded(Opcode opcode) {
  return opcode == Opcode::Max ? bounded<float>([](float a, float b) { return a > b ? a : b; })
                               : bounded<float>([](float a, float b) { return a < b ? a : b; });
}

/// On the bits, or the compiler would read only the chosen element, by a slow masked load.
template <class T>
Loop choice() {
  using Bits = decltype(+Mask<T>{}[0]);
  return ternary<T, Bool, T, T>([](Bool c, T a, T b) {
    if constexpr (sizeof(T) == 1) {
      return b ^ ((a ^ b) & c);
    } else {
      const auto other = __builtin_bit_cast(Bits, b);
      return __builtin_bit_cast(T, other ^ ((__builtin_bit_cast(Bits, a) ^ other) & -Bits{c}));
    }
  });
}

/// The opcodes that every register type has.
template <class T>
Loop find_common(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Select: return choice<T>();
    case Opcode::Max: return by_vectors<T>([](auto a, auto b) { return math::maximum(a, b); });
    case Opcode::Min: return by_vectors<T>([](auto a, auto b) { return math::minimum(a, b); });
    case Opcode::Equal: return binary<Bool, T>([](T a, T b) { return a == b; });
    case Opcode::NotEqual: return binary<Bool, T>([](T a, T b) { return a != b; });
    case Opcode::Less: return binary<Bool, T>([](T a, T b) { return a < b; });
    case Opcode::LessEqual: return binary<Bool, T>([](T a, T b) { return a <= b; });
    default: return nullptr;
      // clang-format on
  }
}

/// `W` is `T`, made unsigned if it is an integer so that it wraps.
template <class T, class W>
Loop find_arithmetic(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Neg: return unary<W, W>([](W x) { return -x; });
    case Opcode::Add: return binary<W, W>([](W a, W b) { return a + b; });
    case Opcode::Sub: return binary<W, W>([](W a, W b) { return a - b; });
    case Opcode::Mul: return binary<W, W>([](W a, W b) { return a * b; });
    case Opcode::Abs: return unary<T, T>([](T x) { return math::abs(x); });
    case Opcode::Relu: return unary<T, T>([](T x) { return x < 0 ? 0 : x; });
    default: return find_common<T>(opcode);
      // clang-format on
  }
}

/// The vector code serves unless the block holds an angle too large for it.
template <int kQuarterTurns>
void sine(void* out, const void* a, const void* b, const void* c, int count) {
  int large = 0;
  for (int i = 0; i < count; ++i) large |= math::is_large_angle(static_cast<const float*>(a)[i]);
  const Loop loop =
      large != 0 ? unary<float, float>([](float x) { return math::any_sine(x, kQuarterTurns); })
                 : unary<float, float>([](float x) { return math::sine(x, kQuarterTurns); });
  loop(out, a, b, c, count);
}

template <class T>
Loop find_floating(Opcode opcode) {
  switch (opcode) {
#define SUREFOOT_CASE(Name, name) \
  case Opcode::Name:              \
    return unary<T, T>([](T x) { return math::name(x); });
    SUREFOOT_VECTOR_FUNCTIONS(SUREFOOT_CASE)
#undef SUREFOOT_CASE
    case Opcode::Div:
      return binary<T, T>([](T a, T b) { return a / b; });
    case Opcode::Sin:
      return sizeof(T) == sizeof(float) ? sine<0> : nullptr;
    case Opcode::Cos:
      return sizeof(T) == sizeof(float) ? sine<1> : nullptr;
    default:
      return find_arithmetic<T, T>(opcode);
  }
}

Loop find_integer(Opcode opcode) {
  using T = int64_t;
  using U = uint64_t;
  switch (opcode) {
      // clang-format off
    case Opcode::Div: return binary<T, T>([](T a, T b) { return math::divide(a, b); });
    case Opcode::Mod: return binary<T, T>([](T a, T b) { return math::modulo(a, b); });
    case Opcode::Pow: return binary<T, T>([](T a, T b) { return math::power(a, b); });
    case Opcode::ShiftLeft: return binary<U, U>([](U a, U b) { return math::shift_left(a, b); });
    case Opcode::ShiftRight: return binary<T, T>([](T a, T b) { return math::shift_right(a, b); });
    case Opcode::Guard: return ternary<T, T, U, U>([](T at, U i, U n) { return at | -T{i >= n}; });
    // clang-format on
    default:
      const Loop bitwise = find_bitwise<T, -1>(opcode);
      return bitwise != nullptr ? bitwise : find_arithmetic<T, U>(opcode);
  }
}

Loop find_random(DType dtype) {
  using U = uint64_t;
  if (dtype == DType::Float32) {
    return binary<float, U>([](U key, U counter) { return math::random_float(key, counter); });
  }
  if (dtype == DType::Float64) {
    return binary<double, U>([](U key, U counter) { return math::random_double(key, counter); });
  }
  return binary<U, U>([](U key, U counter) { return math::random_bits(key, counter); });
}

template <class T>
Loop find_cast(DType to) {
  switch (to) {
    case DType::Bool:
      return unary<Bool, T>([](T x) { return x != 0; });
    case DType::Int64:
      if constexpr (static_cast<T>(0.5) == 0) {
        return unary<int64_t, T>([](T x) { return x; });
      } else {
        return unary<int64_t, T>([](T x) { return convert::to_integer(x); });
      }
    case DType::Float32:
      return unary<float, T>([](T x) { return x; });
    case DType::Float64:
      return unary<double, T>([](T x) { return x; });
    default:
      return narrowing_loop(to);
  }
}

Loop find(Opcode opcode, DType result, DType argument) {
  if (opcode == Opcode::Random) return find_random(result);
  if (opcode == Opcode::Cast && argument == DType::Float32 && result == DType::Int64)
    return truncate<int64_t>;
  if (const Loop loop = find_double_loop(opcode, result, argument)) return loop;
  const bool cast = opcode == Opcode::Cast;
  switch (argument) {
    case DType::Bool: {
      const Loop bitwise = cast ? find_cast<Bool>(result) : find_bitwise<Bool, 1>(opcode);
      return bitwise != nullptr ? bitwise : find_common<Bool>(opcode);
    }
    case DType::Int64:
      return cast ? find_cast<int64_t>(result) : find_integer(opcode);
    case DType::Float32:
      return cast ? find_cast<float>(result) : find_floating<float>(opcode);
    default:
      return cast ? find_cast<double>(result) : find_floating<double>(opcode);
  }
}

}  // namespace

const LoopTable kLoops{find,          find_bounded, find_narrow_loop, memory_loops,
                       copying_loops, floats_from,  combine_loops,    load_positions};

}  // namespace surefoot::cpu::SUREFOOT_ISA
