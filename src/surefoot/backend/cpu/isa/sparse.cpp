#include "surefoot/backend/cpu/isa/sparse.h"

#include "surefoot/backend/cpu/isa/simd.h"

// One row of `c` is summed at a time, so each multiply-add has a load of its own. That is as quick
// as a tile if the rows of `b` are in the first-level cache, and long enough to hide the latency.
namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using Floats = Vector<float>;
constexpr int kAll = kLanes<float>;
constexpr int kMostVectors = 12;
constexpr int64_t kMostColumns = int64_t{kMostVectors} * kAll;
/// The depth of a stratum, a block of `b` that stays in the cache.
constexpr int64_t kStratum = 64;
/// The rows of a transposed `a` that are turned at a time: a cache line's worth.
constexpr int64_t kTurned = 16;

/// The elements of `a` that are not zero, by stratum and then by row.
struct Entries {
  float* values;
  uint8_t* depths;  ///< within the stratum
  uint8_t* counts;
};

#if defined(__AVX2__) && !defined(__AVX512F__)
/// For each set of lanes, their numbers in rising order, a byte each.
struct Compactions {
  constexpr Compactions() {
    for (int set = 0; set < 256; ++set) {
      for (int lane = 7; lane >= 0; --lane) {
        if ((set >> lane & 1) != 0) of[set] = of[set] << 8 | lane;
      }
    }
  }
  uint64_t of[256] = {};
};
constexpr Compactions kCompactions;
#endif

/// Appends a row of a stratum. It may write a vector beyond the end.
SUREFOOT_INLINE void append(const float* row, int64_t length, Entries& to) {
  float* const values = to.values;
  uint8_t* const depths = to.depths;
  int64_t count = 0;
  int64_t at = 0;
#if defined(__AVX2__) && !defined(__AVX512F__)
  for (; at + kAll <= length; at += kAll) {
    const __m256 some = _mm256_loadu_ps(row + at);
    const int set = _mm256_movemask_ps(_mm256_cmp_ps(some, __m256{}, _CMP_NEQ_UQ));
    const uint64_t* lanes = &kCompactions.of[set];
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(lanes));
    _mm256_storeu_ps(values + count, _mm256_permutevar8x32_ps(some, order));
    const uint64_t places = *lanes + (at * 0x0101010101010101);
    __builtin_memcpy(depths + count, &places, sizeof places);
    count += __builtin_popcount(set);
  }
#endif
  for (; at < length; ++at) {
    values[count] = row[at];
    depths[count] = static_cast<uint8_t>(at);
    count += row[at] != 0 ? 1 : 0;
  }
  *to.counts++ = static_cast<uint8_t>(count);
  to.values += count;
  to.depths += count;
}

/// `to[j * to_pitch + i] = from[i * pitch + j]`, for `i < rows` and `j < columns`.
SUREFOOT_INLINE void turn(const float* from, int64_t pitch, int64_t rows, int64_t columns,
                          float* to, int64_t to_pitch) {
  if (rows < kAll || columns < kAll) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[(j * to_pitch) + i] = from[(i * pitch) + j];
    }
    return;
  }
  for (int64_t row = 0; row < rows; row += kAll) {
    const int64_t i = lesser(row, rows - kAll);
    for (int64_t column = 0; column < columns; column += kAll) {
      const int64_t j = lesser(column, columns - kAll);
      Floats square[kAll];
      load_transposed(square, [&](int r) { return from + ((i + r) * pitch) + j; });
#pragma GCC unroll 16
      for (int r = 0; r < kAll; ++r) store(to + ((j + r) * to_pitch) + i, square[r]);
    }
  }
}

SUREFOOT_INLINE void fetch(const float* data, int64_t offset) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(data) + (4 * offset);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

void list_entries(const SparseProduct& p, Entries to) {
  const auto [a, row_pitch, depth_pitch] = p.a;
  for (int64_t first = 0; first < p.depth; first += kStratum) {
    const int64_t length = lesser(kStratum, p.depth - first);
    for (int64_t i = 0; i < p.rows && depth_pitch == 1; ++i) {
      for (int64_t l = 0; l < kStratum; l += 16) fetch(a, ((i + 6) * row_pitch) + first + l);
      append(a + (i * row_pitch) + first, length, to);
    }
    for (int64_t i = 0; i < p.rows && depth_pitch != 1; i += kTurned) {
      alignas(64) float rows[kTurned * kStratum];
      const int64_t count = lesser(kTurned, p.rows - i);
      turn(a + (first * depth_pitch) + i, depth_pitch, length, count, rows, kStratum);
      for (int64_t r = 0; r < count; ++r) {
        for (int64_t l = r; l < length; l += kTurned)
          fetch(a, ((first + l) * depth_pitch) + i + kTurned);
        append(rows + (r * kStratum), length, to);
      }
    }
  }
}

/// Fetches the next block of `b`, a few cache lines before each row of this one.
class Fetcher {
 public:
  Fetcher(const ProductOperand& b, int64_t column, int64_t depth, int64_t rows)
      : data_(b.data),
        at_((column * b.outer_stride) + (depth * b.depth_stride)),
        pitch_(b.outer_stride == 1 ? b.depth_stride : b.outer_stride),
        length_(b.outer_stride == 1 ? kMostColumns : kStratum),
        left_(b.outer_stride == 1 ? kStratum : kMostColumns),
        each_((left_ + rows - 1) / rows) {}

  [[gnu::always_inline]] void advance() {
    for (int64_t run = 0; run < each_ && left_ > 0; ++run, --left_, at_ += pitch_) {
      for (int64_t i = 0; i < length_; i += 16) fetch(data_, at_ + i);
    }
  }

 private:
  const float* data_;
  int64_t at_;
  int64_t pitch_;
  int64_t length_;
  int64_t left_;
  int64_t each_;
};

/// `Vectors` vectors of columns, from `column` on.
template <int Vectors>
class Strip {
 public:
  static bool multiply(const SparseProduct& p, int64_t column, Entries entries, float* block,
                       float* sums) {
    static constexpr float kZeros[kColumns] = {};
    const float* const bias = p.bias != nullptr ? p.bias + column : kZeros;
    for (int64_t first = 0; first < p.depth; first += kStratum) {
      const int64_t depth = lesser(kStratum, p.depth - first);
      if (!pack(p.b, column, first, depth, block)) return false;
      const bool last = first + depth == p.depth;
      Fetcher fetcher(p.b, last ? column + kColumns : column, last ? 0 : first + depth, p.rows);
      for (int64_t i = 0; i < p.rows; ++i) {
        float* const partial = sums + (i * kColumns);
        float* const c = p.c + (i * p.c_pitch) + column;
        fetcher.advance();
        for (int64_t j = 0; j < kColumns && last; j += 16) __builtin_prefetch(c + j);
        Floats sum[Vectors];
        each([&](int v) { sum[v] = first > 0 ? load(partial + (v * kAll)) : Floats{}; });
        add_row(entries, block, sum);
        if (!last) {
          each([&](int v) { store(partial + (v * kAll), sum[v]); });
          continue;
        }
        const float* addend = p.accumulate ? c : bias;
        each([&](int v) { store(c + (v * kAll), sum[v] + load(addend + (v * kAll))); });
      }
    }
    return true;
  }

 private:
  static constexpr int64_t kColumns = int64_t{Vectors} * kAll;

  [[gnu::always_inline]] static void each(auto visit) {
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) visit(v);
  }

  /// Returns whether all was finite.
  static bool pack(const ProductOperand& b, int64_t column, int64_t first, int64_t depth,
                   float* block) {
    const float* from = b.data + (column * b.outer_stride) + (first * b.depth_stride);
    const bool copies = b.outer_stride == 1;
    if (!copies) turn(from, b.outer_stride, kColumns, depth, block, kColumns);
    Mask<float> doubt{};
    for (int64_t l = 0; l < depth; ++l) {
      float* const to = block + (l * kColumns);
      const float* const row = copies ? from + (l * b.depth_stride) : to;
      each([&](int v) {
        const Floats some = load(row + (v * kAll));
        if (copies) store(to + (v * kAll), some);
        doubt |= Mask<float>(some - some);
      });
    }
    return sum_of_lanes<float>(Floats(doubt)) == 0;
  }

  [[gnu::always_inline]] static void add_row(Entries& entries, const float* block, Floats* sum) {
    const int64_t count = *entries.counts++;
    entries.values += count;
    entries.depths += count;
#pragma GCC unroll 1
    for (int64_t e = -count; e != 0; ++e) {
      const Floats factor = splat(entries.values[e]);
      const float* row = keep_in_register(block + (entries.depths[e] * kColumns));
      each([&](int v) { sum[v] = multiply_add(factor, load(row + (v * kAll)), sum[v]); });
    }
  }
};

int64_t entry_floats(int64_t rows, int64_t depth) { return ((rows * depth) + 31) & -16; }

}  // namespace

int64_t sparse_scratch(int64_t rows, int64_t depth) {
  const int64_t entries = entry_floats(rows, depth);
  return ((kStratum + rows) * kMostColumns) + entries + (entries / 4) +
         (rows * ((depth / kStratum) + 1));
}

int64_t multiply_sparse(const SparseProduct& p) {
  constexpr int64_t kLeastVectors = 8;
  int64_t left = p.columns / (2 * kAll) * 2;
  if (left < kLeastVectors) return 0;
  float* const block = p.scratch;
  float* const sums = block + (kStratum * kMostColumns);
  float* const values = sums + (p.rows * kMostColumns);
  auto* const depths = reinterpret_cast<uint8_t*>(values + entry_floats(p.rows, p.depth));
  const Entries entries{values, depths, depths + entry_floats(p.rows, p.depth)};
  list_entries(p, entries);
  int64_t column = 0;
  while (left >= kLeastVectors) {
    // The strips are made nearly equal, so that none is too short.
    const int64_t strips = (left + kMostVectors - 1) / kMostVectors;
    const int64_t vectors =
        left < strips * kLeastVectors ? kMostVectors : ((left / strips) + 1) & -2;
    const auto multiply = vectors == 12   ? Strip<12>::multiply
                          : vectors == 10 ? Strip<10>::multiply
                                          : Strip<8>::multiply;
    if (!multiply(p, column, entries, block, sums)) break;
    column += vectors * kAll;
    left -= vectors;
  }
  return column;
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
