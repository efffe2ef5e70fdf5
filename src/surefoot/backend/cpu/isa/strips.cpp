#include "surefoot/backend/cpu/isa/strips.h"

namespace surefoot::cpu::SUREFOOT_ISA::strips {
namespace {

constexpr int kTileRows = kVectorBytes == 64 ? 8 : 6;

/// Covers rows `[i, m)` with tiles of `Rows`, and what is left with shorter ones. Very short
/// tiles wait on their own sums, so they are avoided.
template <int Vectors, int Rows = kTileRows>
[[gnu::noinline]] void multiply_rows(const StripProduct& p, int64_t i) {
  for (; i + Rows == p.m || i + Rows + lesser(4, Rows - 1) <= p.m; i += Rows) {
    const float* a[Rows];
    Floats sum[Rows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      a[r] = keep_in_register(p.a.data + ((i + r) * p.a.row));
      for (int v = 0; v < Vectors; ++v) sum[r][v] = Floats{};
    }
    int64_t a_column = 0;
    int64_t b_row = 0;
    const int64_t end = p.k * p.b_pitch;
    do {
      Floats b[Vectors];
      for (int v = 0; v < Vectors; ++v) b[v] = load(p.b + b_row + (v * kFloats));
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Floats factor = splat(a[r][a_column]);
        for (int v = 0; v < Vectors; ++v) sum[r][v] = multiply_add(factor, b[v], sum[r][v]);
      }
      a_column += p.a.column;
      b_row += p.b_pitch;
    } while (b_row != end);
    const int64_t pitch = p.c_pitch;
    float* const c = p.c + (i * pitch);
    if (const float* const keep = p.keep) {
#pragma GCC unroll 16
      for (int n = 0; n < Rows * Vectors; ++n) {
        const int64_t j = n / Rows * kFloats;
        Floats& total = sum[n % Rows][n / Rows];
        total = multiply_add(load(c + (n % Rows * pitch) + j), load(keep + j), total);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < Vectors; ++v) store(c + (r * pitch) + (v * kFloats), sum[r][v]);
    }
  }
  if constexpr (Rows > 1) {
    if (i < p.m) multiply_rows<Vectors, Rows - 1>(p, i);
  }
}

SUREFOOT_INLINE float number(float value) { return value; }
SUREFOOT_INLINE float number(uint8_t open) { return open != 0 ? 0.0F : -kInfinity; }

SUREFOOT_INLINE Floats numbers(const float* values) { return load(values); }
SUREFOOT_INLINE Floats numbers(const uint8_t* open) {
  // Each lane takes the word that holds its byte, and tests that byte.
  Mask<float> words{};
  Mask<float> bytes{};
#pragma GCC unroll 4
  for (int i = 0; i < kFloats; i += 4) {
    int32_t word = 0;
    __builtin_memcpy(&word, open + i, 4);
    words = select<int32_t>(lanes_from<float>(i), splat(word), words);
  }
#pragma GCC unroll 16
  for (int i = 0; i < kFloats; ++i) bytes[i] = static_cast<int32_t>(0xffU << (i % 4 * 8));
  return (words & bytes) != 0 ? Floats{} : splat(-kInfinity);
}

}  // namespace

void multiply(const StripProduct& product) {
  if (product.columns > kFloats) {
    multiply_rows<2>(product, 0);
  } else {
    multiply_rows<1>(product, 0);
  }
}

const float* ones() {
  struct Row {
    float values[kWidth];
  };
  static constexpr Row kOnes = [] {
    Row row{};
    for (float& value : row.values) value = 1;
    return row;
  }();
  return kOnes.values;
}

template <class T>
void copy_transposed(Strided<T> from, int64_t rows, int64_t columns, float* to, int64_t pitch) {
  const int64_t square_rows = rows / kFloats * kFloats;
  const int64_t square_columns = from.column == 1 ? columns / kFloats * kFloats : 0;
  for (int64_t i = 0; i < square_rows; i += kFloats) {
    for (int64_t j = 0; j < square_columns; j += kFloats) {
      Floats square[kFloats];
#pragma GCC unroll 16
      for (int r = 0; r < kFloats; ++r) square[r] = numbers(from.data + ((i + r) * from.row) + j);
      transpose<float>(square);
#pragma GCC unroll 16
      for (int r = 0; r < kFloats; ++r) store(to + ((j + r) * pitch) + i, square[r]);
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i < square_rows ? square_columns : 0; j < columns; ++j) {
      to[(j * pitch) + i] = number(from.data[(i * from.row) + (j * from.column)]);
    }
  }
}
template void copy_transposed(Strided<float>, int64_t, int64_t, float*, int64_t);
template void copy_transposed(Strided<uint8_t>, int64_t, int64_t, float*, int64_t);

void copy_padded(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to,
                 int64_t pitch) {
  for (int64_t i = 0; i < rows; ++i) {
    const float* row = from + (i * stride);
    int64_t j = 0;
    for (; j + kFloats <= columns; j += kFloats) store(to + (i * pitch) + j, load(row + j));
    for (; j < pitch; ++j) to[(i * pitch) + j] = j < columns ? row[j] : 0.0F;
  }
}

}  // namespace surefoot::cpu::SUREFOOT_ISA::strips
