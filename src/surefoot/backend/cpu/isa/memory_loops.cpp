#include "surefoot/backend/cpu/isa/loop_parts.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

/// Below this a loop along a row spends its time getting started.
constexpr int kShortRow = 8;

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

/// These convert a row in hardware if they can, and say whether they did.
template <class Format, class To, class From>
bool convert_row(Format /*format*/, To* /*to*/, const From* /*from*/, int /*length*/) {
  return false;
}
template <class Format, class R>
bool round_row(Format /*format*/, R* /*to*/, const R* /*from*/, int /*length*/) {
  return false;
}

#ifdef __F16C__
/// `step(i)` converts eight elements and returns them as floats. The hardware gives NaNs other bits
/// than `convert` does, and so than compiled kernels do, so a row with one must be converted again.
template <class Step>
bool by_eights(int length, Step step) {
  if (length < 8) return false;
  __m256 nans{};
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + 16 <= length; i += 16)
    nans = _mm256_or_ps(nans, _mm256_cmp_ps(step(i), step(i + 8), _CMP_UNORD_Q));
  if (i < length)
    nans = _mm256_or_ps(nans,
                        _mm256_cmp_ps(step(lesser(i, length - 8)), step(length - 8), _CMP_UNORD_Q));
  return _mm256_movemask_ps(nans) == 0;
}

bool convert_row(Half /*format*/, float* to, const uint16_t* from, int length) {
  return by_eights(length, [=](int64_t i) {
    const __m256 x = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
    _mm256_storeu_ps(to + i, x);
    return x;
  });
}

bool convert_row(Half /*format*/, uint16_t* to, const float* from, int length) {
  return by_eights(length, [=](int64_t i) {
    const __m256 x = _mm256_loadu_ps(from + i);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), _mm256_cvtps_ph(x, 0));
    return x;
  });
}

bool round_row(Half /*format*/, float* to, const float* from, int length) {
  return by_eights(length, [=](int64_t i) {
    const __m256 x = _mm256_loadu_ps(from + i);
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm256_cvtps_ph(x, 0)));
    return x;
  });
}
#endif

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

/// Sets `to[i...]` to the vector `group(i)`, for a row of at least one vector. Rows are often
/// short, so the last vector overlaps the one before it, in place of a tail of single elements.
template <class T, class Group>
[[gnu::always_inline]] inline void fill_row(T* to, int length, const Group& group) {
  const auto put = [&](int i) {
    const auto values = group(i);
    __builtin_memcpy(to + i, &values, sizeof(values));
  };
  const int last = length - kLanes<T>;
#pragma GCC unroll 4
  for (int i = 0; i < last; i += kLanes<T>) put(i);
  put(last);
}

template <class Format>
struct Access {
  using M = typename Format::Memory;
  using R = typename Format::Register;

  using V = Vector<R>;
  /// Whether a value has the same bytes in memory and in a register.
  static constexpr bool kIsNative = __is_same(M, R) && sizeof(R) >= 4;

  static void copy_row(void* to, const void* from, int length) {
    fill_row(static_cast<R*>(to), length,
             [from](int i) { return SUREFOOT_ISA::load(static_cast<const R*>(from) + i); });
  }

  /// Calls `row(registers, memory)` for each row of a patch.
  template <class Register, class Memory, class Row>
  SUREFOOT_INLINE void each_row(Register* registers, Memory* memory, const Patch& patch, Row row) {
    for (int64_t i = 0; i < patch.rows; ++i)
      row(registers + (i * patch.columns), memory + patch.start + (i * patch.row_stride));
  }

  static void load(void* out, const void* memory, const Patch& given) {
    const Patch patch = given;
    const int length = patch.columns;
    const auto rows = [&](auto row) {
      each_row(static_cast<R*>(out), static_cast<const M*>(memory), patch, row);
    };
    const auto spaced = [&](int64_t stride) __attribute__((always_inline)) {
      rows([=](R* __restrict to, const M* from) __attribute__((always_inline)) {
        for (int i = 0; i < length; ++i) to[i] = Format::load(from[i * stride]);
      });
    };
    if (length < kShortRow) {
      for (int i = 0; i < length; ++i)
        rows([&](R* to, const M* from) { to[i] = Format::load(from[i * patch.column_stride]); });
    } else if (patch.column_stride == 0 && length >= kLanes<R>) {
      rows([=](R* to, const M* from) {
        const V value = splat(Format::load(*from));
        fill_row(to, length, [&value](int) { return value; });
      });
    } else if (patch.column_stride == 1 && length >= kLanes<R> && kIsNative) {
      rows([=](R* to, const M* from) { copy_row(to, from, length); });
    } else if (patch.column_stride == 1) {
      rows([=](R* __restrict to, const M* from) {
        if (convert_row(Format(), to, from, length)) return;
        for (int i = 0; i < length; ++i) to[i] = Format::load(from[i]);
      });
    } else if (kIsNative && patch.column_stride == -1) {
      spaced(-1);
    } else if (kIsNative && patch.column_stride == 2) {
      spaced(2);
    } else if (kIsNative && patch.column_stride == 3) {
      spaced(3);
    } else {
      spaced(patch.column_stride);
    }
  }

  static void load_across(void* out, int64_t pitch, const void* memory, const Patch& given) {
    const Patch patch = given;
    R* to = static_cast<R*>(out);
    const M* from = static_cast<const M*>(memory) + patch.start;
    if constexpr (kIsNative) {
      constexpr int kSide = kLanes<R>;
      if (patch.rows >= kSide && patch.columns >= kSide) {
        // The last square of each dimension overlaps the one before it.
        for (int next_column = 0; next_column < patch.columns; next_column += kSide) {
          const int64_t column = lesser(next_column, patch.columns - kSide);
          for (int next_row = 0; next_row < patch.rows; next_row += kSide) {
            const int64_t row = lesser(next_row, patch.rows - kSide);
            V square[kSide];
            for (int i = 0; i < kSide; ++i)
              square[i] = SUREFOOT_ISA::load(from + ((column + i) * patch.column_stride) + row);
            transpose<R>(square);
            for (int i = 0; i < kSide; ++i)
              SUREFOOT_ISA::store(to + ((row + i) * pitch) + column, square[i]);
          }
        }
        return;
      }
    }
    if (patch.rows < kShortRow) {
      for (int row = 0; row < patch.rows; ++row)
        load(to + (row * pitch), from, {row, 0, patch.column_stride, 1, patch.columns});
      return;
    }
    for (int column = 0; column < patch.columns; ++column, from += patch.column_stride) {
      for (int row = 0; row < patch.rows; ++row)
        to[(row * pitch) + column] = Format::load(from[row]);
    }
  }

  static void store(void* memory, const void* values, const Patch& given) {
    const Patch patch = given;
    const int length = patch.columns;
    const auto rows = [&](auto row) {
      each_row(static_cast<const R*>(values), static_cast<M*>(memory), patch, row);
    };
    if (patch.column_stride != 1 || length < kShortRow) {
      rows([&](const R* from, M* to) {
        for (int i = 0; i < length; ++i) to[i * patch.column_stride] = Format::store(from[i]);
      });
    } else if (length >= kLanes<R> && kIsNative) {
      rows([=](const R* from, M* to) { copy_row(to, from, length); });
    } else {
      rows([=](const R* from, M* to) {
        if (convert_row(Format(), to, from, length)) return;
        SUREFOOT_INDEPENDENT
        for (int i = 0; i < length; ++i) to[i] = Format::store(from[i]);
      });
    }
  }

  static void narrow(void* out, const void* values, const void* /*b*/, const void* /*c*/,
                     int count) {
    R* to = static_cast<R*>(out);
    const R* from = static_cast<const R*>(values);
    if (round_row(Format(), to, from, count)) return;
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) to[i] = Format::load(Format::store(from[i]));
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
};

}  // namespace

Loop narrowing_loop(DType dtype) {
  return with_format(dtype, []<class Format>(Format) -> Loop { return Access<Format>::narrow; });
}

MemoryLoops memory_loops(DType dtype) {
  return with_format(dtype, []<class Format>(Format) {
    using A = Access<Format>;
    return MemoryLoops{A::load, A::store, A::gather, A::assign, A::load_across};
  });
}

MemoryLoops copying_loops(DType dtype) {
  const auto loops = []<class M>(M) {
    using A = Access<Plain<M, M>>;
    return MemoryLoops{.load = A::load, .store = A::store, .load_across = A::load_across};
  };
  if (itemsize(dtype) == 4) return loops(uint32_t{});
  return itemsize(dtype) == 1 ? loops(uint8_t{}) : loops(uint16_t{});
}

MemoryLoops floats_from(DType dtype) {
  const auto loads = []<class M>(M) {
    using A = Access<Plain<M, float>>;
    return MemoryLoops{.load = A::load, .load_across = A::load_across};
  };
  switch (dtype) {
      // clang-format off
    case DType::UInt8: return loads(uint8_t{});
    case DType::Int8: return loads(int8_t{});
    case DType::Int16: return loads(int16_t{});
    case DType::UInt16: return loads(uint16_t{});
    default: return loads(int32_t{});
      // clang-format on
  }
}

void load_positions(void* out, const void* /*unused*/, const Patch& given) {
  const Patch patch = given;
  auto* to = static_cast<uint64_t*>(out);
  for (int row = 0; row < patch.rows; ++row, to += patch.columns) {
    uint64_t position = patch.start + (row * static_cast<uint64_t>(patch.row_stride));
    for (int i = 0; i < patch.columns; ++i, position += patch.column_stride) to[i] = position;
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
