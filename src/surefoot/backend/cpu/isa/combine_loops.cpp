#include "surefoot/backend/cpu/isa/loop_parts.h"
#include "surefoot/ir/math.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using ir::Combine;
namespace math = ir::math;

/// `Quick` is `F` for numbers that are not NaN.
template <class T, class F, class Quick>
struct Combiner {
  /// For sums, the same on every instruction set, so that they have the same bits on each.
  static constexpr int kParts = sizeof(T) < 4 ? kLanes<T> : 32;

  static T both(T a, T b) { return static_cast<T>(F()(a, b)); }

  template <int Half, class G>
  SUREFOOT_INLINE T fold_lanes(Vector<T> v) {
    if constexpr (Half == 0) {
      return v[0];
    } else {
      return fold_lanes<Half / 2, G>(G()(v, shuffle<[](int i) { return i ^ Half; }>(v, v)));
    }
  }

  /// Part `i` takes elements `i, i + kParts, ...`; then the upper half of the parts goes into the
  /// lower, again and again.
  template <class G>
  static T fold_row(const T* row, int length) {
    constexpr int kVectors = kParts / kLanes<T>;
    constexpr bool kMissesNan = !__is_same(G, F);
    T result = row[0];
    int done = 1;
    if (length >= kParts) {
      Vector<T> parts[kVectors];
      Vector<T> sum{};  // NaN if any element is
      for (int v = 0; v < kVectors; ++v) parts[v] = load(row + (v * kLanes<T>));
      for (int v = 0; kMissesNan && v < kVectors; ++v) sum += parts[v];
      for (done = kParts; done + kParts <= length; done += kParts) {
        Vector<T> next[kVectors];
        for (int v = 0; v < kVectors; ++v) next[v] = load(row + done + (v * kLanes<T>));
        for (int v = 0; v < kVectors; ++v) parts[v] = G()(parts[v], next[v]);
        for (int v = 1; kMissesNan && v < kVectors; ++v) next[0] += next[v];
        if constexpr (kMissesNan) sum += next[0];
      }
      if (kMissesNan && any_lane(sum != sum)) return fold_row<F>(row, length);
      for (int half = kVectors / 2; half > 0; half /= 2) {
        for (int v = 0; v < half; ++v) parts[v] = G()(parts[v], parts[v + half]);
      }
      result = fold_lanes<kLanes<T> / 2, G>(parts[0]);
    }
    T sum = result;
    for (int i = done; i < length; ++i) {
      result = static_cast<T>(G()(result, row[i]));
      if constexpr (kMissesNan) sum += row[i];
    }
    return kMissesNan && sum != sum ? fold_row<F>(row, length) : result;
  }

  static void fold(void* out, const void* values, int rows, int length) {
    const T* row = static_cast<const T*>(values);
    for (int i = 0; i < rows; ++i, row += length)
      static_cast<T*>(out)[i] = fold_row<Quick>(row, length);
  }

  static void accumulate(void* out, const void* values, int count) {
    T* total = static_cast<T*>(out);
    const T* terms = static_cast<const T*>(values);
    int i = 0;
#pragma GCC unroll 4
    for (; i + kLanes<T> <= count; i += kLanes<T>)
      store<T>(total + i, F()(load(total + i), load(terms + i)));
    for (; i < count; ++i) total[i] = both(total[i], terms[i]);
  }

  static void scatter(void* table, int64_t size, const int64_t* positions, const void* values,
                      int count) {
    for (int i = 0; i < count; ++i) {
      if (!holds(size, positions[i])) continue;
      T& element = static_cast<T*>(table)[positions[i]];
      element = both(element, static_cast<const T*>(values)[i]);
    }
  }
};

template <class T, class F, class Quick = F>
CombineLoops combiner(F /*function*/, Quick /*quick*/ = {}) {
  using C = Combiner<T, F, Quick>;
  return {C::fold, C::accumulate, C::scatter};
}

template <class T, class F, class Quick>
CombineLoops extreme(F function, Quick quick) {
  if constexpr (static_cast<T>(0.5) == 0) {
    return combiner<T>(quick);
  } else {
    return combiner<T>(function, quick);
  }
}

/// Each function serves both numbers and vectors of them.
template <class T, class W>
CombineLoops combine_as(Combine how) {
  switch (how) {
      // clang-format off
    case Combine::Add: return combiner<W>([](auto a, auto b) { return a + b; });
    case Combine::Multiply: return combiner<W>([](auto a, auto b) { return a * b; });
    case Combine::Maximum: return extreme<T>([](auto a, auto b) { return math::maximum(a, b); },
                                             [](auto a, auto b) { return a > b ? a : b; });
    default: return extreme<T>([](auto a, auto b) { return math::minimum(a, b); },
                               [](auto a, auto b) { return a < b ? a : b; });
      // clang-format on
  }
}

template <class T>
CombineLoops narrow_extreme(Combine how) {
  return how == Combine::Maximum ? combiner<T>([](auto a, auto b) { return a > b ? a : b; })
                                 : combiner<T>([](auto a, auto b) { return a < b ? a : b; });
}

}  // namespace

CombineLoops combine_loops(Combine how, DType dtype) {
  if (dtype == DType::UInt8) return narrow_extreme<uint8_t>(how);
  if (dtype == DType::Int8) return narrow_extreme<int8_t>(how);
  if (dtype == DType::UInt16) return narrow_extreme<uint16_t>(how);
  if (dtype == DType::Int16) return narrow_extreme<int16_t>(how);
  if (dtype == DType::Int32) return narrow_extreme<int32_t>(how);
  if (dtype == DType::Float32) return combine_as<float, float>(how);
  if (dtype == DType::Float64) return combine_as<double, double>(how);
  if (dtype == DType::Int64) return combine_as<int64_t, uint64_t>(how);
  if (how == Combine::Add || how == Combine::Maximum) {
    return combiner<Bool>([](auto a, auto b) { return a | b; });
  }
  return combiner<Bool>([](auto a, auto b) { return a & b; });
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
