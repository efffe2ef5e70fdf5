#include "surefoot/backend/cpu/isa/few_rows.h"

#include "surefoot/backend/cpu/isa/simd.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using Floats = Vector<float>;
using Words = Vector<uint32_t>;
constexpr int kStreams = 4;

SUREFOOT_INLINE Words widen(const uint16_t* from) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (kVectorBytes == 32) {  // the compiler would widen each half by itself
    const __m256i wide =
        _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
    Words words{};
    __builtin_memcpy(&words, &wide, sizeof wide);
    return words;
  }
#endif
  using Narrow [[gnu::vector_size(kVectorBytes / 2)]] = uint16_t;
  Narrow narrow;
  __builtin_memcpy(&narrow, from, sizeof narrow);
  return __builtin_convertvector(narrow, Words);
}

/// The vector at element `at`.
template <class T, Format Kind>
SUREFOOT_INLINE Vector<T> read(const void* data, int64_t at) {
  if constexpr (Kind == Format::Plain) {
    return load(static_cast<const T*>(data) + at);
  } else if constexpr (Kind == Format::BFloat16) {
    return Floats(widen(static_cast<const uint16_t*>(data) + at) << 16);
  } else {
#if defined(__AVX2__)
    if constexpr (sizeof(Vector<T>) == 32) {  // F16C, which every CPU with AVX2 has
      Vector<T> wide;
      const auto* from = reinterpret_cast<const __m128i*>(static_cast<const uint16_t*>(data) + at);
      asm("vcvtph2ps %1, %0" : "=x"(wide) : "x"(_mm_loadu_si128(from)));
      return wide;
    }
#endif
    const Words bits = widen(static_cast<const uint16_t*>(data) + at);
    const auto magnitude = Mask<float>(bits & 0x7fffU);
    const Mask<float> normal =
        (magnitude << 13) + (112 << 23) + ((magnitude > 0x7bff) & (112 << 23));
    const Floats subnormal = __builtin_convertvector(magnitude, Floats) * 0x1p-24F;
    return Floats(Words(magnitude < 0x400 ? subnormal : Floats(normal)) | ((bits & 0x8000U) << 16));
  }
}

/// Rows `[i, p.m)` against `columns`. An element's bits do not depend on its neighbours.
template <class T, Format Kind, int Rows = 3>
void dot(const FewRows<T>& p, int64_t i, const int64_t* columns) {
  // Bounds the growth of rounding errors.
  constexpr int64_t kDepth = 2048;
  for (; i + Rows <= p.m; i += Rows) {
    const T* a = p.a + (i * p.a_pitch);
    for (int64_t l = 0; l < p.k;) {
      const bool first = l == 0;
      Vector<T> sum[Rows][kStreams] = {};
      const auto add = [&](int64_t at, auto keep) __attribute__((always_inline)) {
        Vector<T> row[Rows];
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) row[r] = keep(load(a + (r * p.a_pitch) + at));
#pragma GCC unroll 4
        for (int s = 0; s < kStreams; ++s) {
          const Vector<T> column = keep(read<T, Kind>(p.b, (columns[s] * p.b_pitch) + at));
#pragma GCC unroll 4
          for (int r = 0; r < Rows; ++r) add_product(sum[r][s], row[r], column);
        }
      };
      const int64_t end = lesser(p.k, l + kDepth);
      for (; l + kLanes<T> <= end; l += kLanes<T>) add(l, [](Vector<T> v) { return v; });
      if (l < end) {
        const Mask<T> fresh = lanes_from<T>(l + kLanes<T> - end);
        add(end - kLanes<T>, [&](Vector<T> v) { return select<T>(fresh, v, Vector<T>{}); });
        l = end;
      }
#pragma GCC unroll 4
      for (int r = 0; r < Rows; ++r) {
        T* c = p.c + ((i + r) * p.c_pitch);
        const T* before = first ? p.bias : c;
        T totals[kStreams];
#pragma GCC unroll 4
        for (int s = 0; s < kStreams; ++s) {
          totals[s] = sum_of_lanes<T>(sum[r][s]) + (before != nullptr ? before[columns[s]] : 0);
        }
#pragma GCC unroll 4
        for (int s = 0; s < kStreams; ++s) c[columns[s]] = totals[s];
      }
    }
  }
  if constexpr (Rows > 1) {
    if (i < p.m) dot<T, Kind, Rows - 1>(p, i, columns);
  }
}

template <class T, Format Kind>
void by_columns(const FewRows<T>& p) {
  const int64_t apart = (p.n + kStreams - 1) / kStreams;
  for (int64_t j = 0; j < apart; ++j) {
    int64_t columns[kStreams];
    for (int s = 0; s < kStreams; ++s) columns[s] = lesser(j + (s * apart), p.n - 1);
    dot<T, Kind>(p, 0, columns);
  }
}

/// Adds `Count` rows of `b`, `apart` from each other from row `l`, to rows `[i, p.m)` of `c`.
template <class T, Format Kind, int Count, int Rows = 2>
void add_rows(const FewRows<T>& p, int64_t i, int64_t l, int64_t apart) {
  const void* const b = p.b;
  const int64_t last = p.n - kLanes<T>;
  for (; i + Rows <= p.m; i += Rows) {
    Vector<T> factors[Rows][Count];
    T* c[Rows];
    int64_t starts[Count];
    for (int s = 0; s < Count; ++s) starts[s] = (l + (s * apart)) * p.b_pitch;
    for (int r = 0; r < Rows; ++r) {
      c[r] = p.c + ((i + r) * p.c_pitch);
      for (int s = 0; s < Count; ++s)
        factors[r][s] = splat(p.a[((i + r) * p.a_pitch) + l + (s * apart)]);
    }
    const auto sums_at = [&](int64_t j, Vector<T>* sums) __attribute__((always_inline)) {
      for (int r = 0; r < Rows; ++r) sums[r] = load(c[r] + j);
#pragma GCC unroll 4
      for (int s = 0; s < Count; ++s) {
        const Vector<T> row = read<T, Kind>(b, starts[s] + j);
        for (int r = 0; r < Rows; ++r) sums[r] = multiply_add(factors[r][s], row, sums[r]);
      }
    };
    // The last vector may overlap the one before, so both are read before either is written.
    Vector<T> sums[Rows];
    Vector<T> ends[Rows];
    int64_t j = 0;
    for (; j + kLanes<T> < last; j += kLanes<T>) {
      sums_at(j, sums);
      for (int r = 0; r < Rows; ++r) store(c[r] + j, sums[r]);
    }
    sums_at(j, sums);
    sums_at(last, ends);
    for (int r = 0; r < Rows; ++r) {
      store(c[r] + j, sums[r]);
      store(c[r] + last, ends[r]);
    }
  }
  if constexpr (Rows > 1) {
    if (i < p.m) add_rows<T, Kind, Count, 1>(p, i, l, apart);
  }
}

template <class T, Format Kind>
void by_rows(const FewRows<T>& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    T* c = p.c + (i * p.c_pitch);
    p.bias != nullptr ? __builtin_memcpy(c, p.bias, p.n * sizeof(T))
                      : __builtin_memset(c, 0, p.n * sizeof(T));
  }
  const int64_t apart = p.k / kStreams;
  for (int64_t l = 0; l < apart; ++l) add_rows<T, Kind, kStreams>(p, 0, l, apart);
  for (int64_t l = kStreams * apart; l < p.k; ++l) add_rows<T, Kind, 1, 1>(p, 0, l, 0);
}

template <class T, Format Kind>
constexpr FewRowsKernels<T> kKernels{by_columns<T, Kind>, by_rows<T, Kind>};

}  // namespace

template <class T>
const FewRowsKernels<T>& few_rows_kernels(Format format) {
  if constexpr (sizeof(T) == sizeof(float)) {
    if (format == Format::BFloat16) return kKernels<T, Format::BFloat16>;
    if (format == Format::Float16) return kKernels<T, Format::Float16>;
  }
  return kKernels<T, Format::Plain>;
}
template const FewRowsKernels<float>& few_rows_kernels(Format);
template const FewRowsKernels<double>& few_rows_kernels(Format);

}  // namespace surefoot::cpu::SUREFOOT_ISA
