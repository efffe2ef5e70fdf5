#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/ir/math.h"

// An output may be an input, but element i depends on elements i alone.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"  // a few loops have no vector form
#define SUREFOOT_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SUREFOOT_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using ir::Combine;
using ir::Opcode;
namespace math = ir::math;
using Bool = uint8_t;

template <class R, class A, class B, class C, class F>
Loop ternary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void* c, int count) {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] = static_cast<R>(F()(
          static_cast<const A*>(a)[i], static_cast<const B*>(b)[i], static_cast<const C*>(c)[i]));
    }
  };
}

template <class R, class A, class F>
Loop binary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] =
          static_cast<R>(F()(static_cast<const A*>(a)[i], static_cast<const A*>(b)[i]));
    }
  };
}

template <class R, class A, class F>
Loop unary(F /*function*/) {
  return [](void* out, const void* a, const void*, const void*, int count) {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] = static_cast<R>(F()(static_cast<const A*>(a)[i]));
    }
  };
}

/// The opcodes that every register type has.
template <class T>
Loop find_common(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Select: return ternary<T, Bool, T, T>([](Bool c, T a, T b) { return c != 0 ? a : b; });
    case Opcode::Max: return binary<T, T>([](T a, T b) { return math::maximum(a, b); });
    case Opcode::Min: return binary<T, T>([](T a, T b) { return math::minimum(a, b); });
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

template <class T, T kOnes>
Loop find_bitwise(Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case Opcode::Not: return unary<T, T>([](T x) { return x ^ kOnes; });
    case Opcode::And: return binary<T, T>([](T a, T b) { return a & b; });
    case Opcode::Or: return binary<T, T>([](T a, T b) { return a | b; });
    case Opcode::Xor: return binary<T, T>([](T a, T b) { return a ^ b; });
    default: return nullptr;
      // clang-format on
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
    case Opcode::Guard: return ternary<T, T, U, U>([](T at, U i, U n) { return i < n ? at : -1; });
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

// A format says how a dtype lies in memory, and how it goes to and from its register type.
template <class M, class R>
struct Plain {
  using Memory = M;
  using Register = R;
  static R load(M x) { return static_cast<R>(x); }
  static M store(R x) { return static_cast<M>(x); }
};
struct Truth : Plain<Bool, Bool> {
  static Bool load(Bool x) { return x != 0 ? 1 : 0; }  // other libraries may store any byte
};
struct Half : Plain<uint16_t, float> {
  static float load(uint16_t x) { return convert::from_float16(x); }
  static uint16_t store(float x) { return convert::to_float16(x); }
};
struct Brain : Plain<uint16_t, float> {
  static float load(uint16_t x) { return convert::from_bfloat16(x); }
  static uint16_t store(float x) { return convert::to_bfloat16(x); }
};

template <class Visit>
auto with_format(DType dtype, Visit visit) {
  switch (dtype) {
      // clang-format off
    case DType::Bool: return visit(Truth());
    case DType::UInt8: return visit(Plain<uint8_t, int64_t>());
    case DType::Int8: return visit(Plain<int8_t, int64_t>());
    case DType::Int16: return visit(Plain<int16_t, int64_t>());
    case DType::UInt16: return visit(Plain<uint16_t, int64_t>());
    case DType::Int32: return visit(Plain<int32_t, int64_t>());
    case DType::Int64: return visit(Plain<int64_t, int64_t>());
    case DType::Float16: return visit(Half());
    case DType::BFloat16: return visit(Brain());
    case DType::Float32: return visit(Plain<float, float>());
    default: return visit(Plain<double, double>());
      // clang-format on
  }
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
    default:  // narrowing: what a store and a load would do to the value
      return with_format(to, []<class Format>(Format) {
        using R = typename Format::Register;
        return unary<R, R>([](R x) { return Format::load(Format::store(x)); });
      });
  }
}

Loop find(Opcode opcode, DType result, DType argument) {
  if (opcode == Opcode::Random) return find_random(result);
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

#ifdef __AVX__
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
struct Vector {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kWidth = kVectorBytes / sizeof(T);

  /// From any address.
  static Type load(const T* from) {
    Type group;
    __builtin_memcpy(&group, from, sizeof(group));
    return group;
  }
};

/// Sets `to[i...]` to the vector `group(i)`, for a row of at least one vector. Rows are often
/// short, so the last vector overlaps the one before it, in place of a tail of single elements.
template <class T, class Group>
[[gnu::always_inline]] inline void fill_row(T* to, int length, const Group& group) {
  const auto put = [&](int i) {
    const auto values = group(i);
    __builtin_memcpy(to + i, &values, sizeof(values));
  };
  const int last = length - Vector<T>::kWidth;
#pragma GCC unroll 4
  for (int i = 0; i < last; i += Vector<T>::kWidth) put(i);
  put(last);
}

template <class Format>
struct Access {
  using M = typename Format::Memory;
  using R = typename Format::Register;

  using V = typename Vector<R>::Type;
  /// Whether a value has the same bytes in memory and in a register.
  static constexpr bool kIsNative = sizeof(M) == sizeof(R) && sizeof(R) > 1;

  static void copy_row(void* to, const void* from, int length) {
    fill_row(static_cast<R*>(to), length,
             [from](int i) { return Vector<R>::load(static_cast<const R*>(from) + i); });
  }

  static void load(void* out, const void* memory, const Patch& given) {
    const Patch patch = given;
    const bool wide = patch.columns >= Vector<R>::kWidth;
    R* __restrict to = static_cast<R*>(out);
    for (int row = 0; row < patch.rows; ++row, to += patch.columns) {
      const M* from = static_cast<const M*>(memory) + patch.start + (row * patch.row_stride);
      if (patch.column_stride == 0 && wide) {
        const V value = Format::load(*from) - V{};  // subtracting 0 keeps the sign of -0
        fill_row(to, patch.columns, [&value](int) { return value; });
      } else if (patch.column_stride == 1 && wide && kIsNative) {
        copy_row(to, from, patch.columns);
      } else if (patch.column_stride == 1) {
        for (int i = 0; i < patch.columns; ++i) to[i] = Format::load(from[i]);
      } else {
        for (int i = 0; i < patch.columns; ++i) to[i] = Format::load(from[i * patch.column_stride]);
      }
    }
  }

  static void store(void* memory, const void* values, const Patch& given) {
    const Patch patch = given;
    const R* from = static_cast<const R*>(values);
    for (int row = 0; row < patch.rows; ++row, from += patch.columns) {
      M* to = static_cast<M*>(memory) + patch.start + (row * patch.row_stride);
      if (patch.column_stride == 1 && patch.columns >= Vector<R>::kWidth && kIsNative) {
        copy_row(to, from, patch.columns);
      } else if (patch.column_stride == 1) {
        SUREFOOT_INDEPENDENT
        for (int i = 0; i < patch.columns; ++i) to[i] = Format::store(from[i]);
      } else {
        for (int i = 0; i < patch.columns; ++i)
          to[i * patch.column_stride] = Format::store(from[i]);
      }
    }
  }

  static void gather(void* out, const void* table, int64_t size, const int64_t* positions,
                     const void* fill, int count) {
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] = holds(size, positions[i])
                                    ? Format::load(static_cast<const M*>(table)[positions[i]])
                                    : static_cast<const R*>(fill)[i];
    }
  }

  static void assign(void* table, int64_t size, const int64_t* positions, const void* values,
                     int count) {
    for (int i = 0; i < count; ++i) {
      if (!holds(size, positions[i])) continue;
      static_cast<M*>(table)[positions[i]] = Format::store(static_cast<const R*>(values)[i]);
    }
  }

  static bool holds(int64_t size, int64_t position) {
    return static_cast<uint64_t>(position) < static_cast<uint64_t>(size);
  }
};

MemoryLoops memory(DType dtype) {
  return with_format(dtype, []<class Format>(Format) {
    using A = Access<Format>;
    return MemoryLoops{A::load, A::store, A::gather, A::assign};
  });
}

void positions(void* out, const void* /*unused*/, const Patch& given) {
  const Patch patch = given;
  auto* to = static_cast<uint64_t*>(out);
  for (int row = 0; row < patch.rows; ++row, to += patch.columns) {
    uint64_t position = patch.start + (row * static_cast<uint64_t>(patch.row_stride));
    for (int i = 0; i < patch.columns; ++i, position += patch.column_stride) to[i] = position;
  }
}

template <class T, class F>
struct Combiner {
  /// The same on every instruction set, so that a sum has the same bits on each.
  static constexpr int kLanes = 32;

  static T both(T a, T b) { return static_cast<T>(F()(a, b)); }

  /// Lane `i` takes elements `i, i + kLanes, ...`; then the upper half of the lanes goes into the
  /// lower, again and again.
  static T fold_row(const T* row, int length) {
    using V = typename Vector<T>::Type;
    constexpr int kWidth = Vector<T>::kWidth;
    constexpr int kVectors = kLanes / kWidth;
    T result = row[0];
    int done = 1;
    if (length >= kLanes) {
      const auto at = [row](int first) { return Vector<T>::load(row + first); };
      V lanes[kVectors];
      for (int v = 0; v < kVectors; ++v) lanes[v] = at(v * kWidth);
      for (done = kLanes; done + kLanes <= length; done += kLanes) {
        for (int v = 0; v < kVectors; ++v) lanes[v] = F()(lanes[v], at(done + (v * kWidth)));
      }
      for (int half = kVectors / 2; half > 0; half /= 2) {
        for (int v = 0; v < half; ++v) lanes[v] = F()(lanes[v], lanes[v + half]);
      }
      T last[kWidth];
      __builtin_memcpy(last, lanes, sizeof(last));
      for (int half = kWidth / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; ++i) last[i] = both(last[i], last[i + half]);
      }
      result = last[0];
    }
    for (; done < length; ++done) result = both(result, row[done]);
    return result;
  }

  static void fold(void* out, const void* values, int rows, int length) {
    const T* row = static_cast<const T*>(values);
    for (int i = 0; i < rows; ++i, row += length) static_cast<T*>(out)[i] = fold_row(row, length);
  }

  static void accumulate(void* out, const void* values, int count) {
    T* total = static_cast<T*>(out);
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) total[i] = both(total[i], static_cast<const T*>(values)[i]);
  }

  static void scatter(void* table, int64_t size, const int64_t* positions, const void* values,
                      int count) {
    for (int i = 0; i < count; ++i) {
      if (!Access<Truth>::holds(size, positions[i])) continue;
      T& element = static_cast<T*>(table)[positions[i]];
      element = both(element, static_cast<const T*>(values)[i]);
    }
  }
};

template <class T, class F>
CombineLoops combiner(F /*function*/) {
  return {Combiner<T, F>::fold, Combiner<T, F>::accumulate, Combiner<T, F>::scatter};
}

/// Each function serves both numbers and vectors of them.
template <class T, class W>
CombineLoops combine_as(Combine how) {
  switch (how) {
      // clang-format off
    case Combine::Add: return combiner<W>([](auto a, auto b) { return a + b; });
    case Combine::Multiply: return combiner<W>([](auto a, auto b) { return a * b; });
    case Combine::Maximum: return combiner<T>([](auto a, auto b) { return math::maximum(a, b); });
    default: return combiner<T>([](auto a, auto b) { return math::minimum(a, b); });
      // clang-format on
  }
}

CombineLoops combine(Combine how, DType dtype) {
  if (dtype == DType::Float32) return combine_as<float, float>(how);
  if (dtype == DType::Float64) return combine_as<double, double>(how);
  if (dtype == DType::Int64) return combine_as<int64_t, uint64_t>(how);
  if (how == Combine::Add || how == Combine::Maximum) {
    return combiner<Bool>([](auto a, auto b) { return a | b; });
  }
  return combiner<Bool>([](auto a, auto b) { return a & b; });
}

}  // namespace

const LoopTable kLoops{find, memory, combine, positions};

}  // namespace surefoot::cpu::SUREFOOT_ISA
