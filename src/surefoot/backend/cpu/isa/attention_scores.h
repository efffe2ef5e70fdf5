#pragma once

#include "surefoot/backend/cpu/isa/attention.h"
#include "surefoot/backend/cpu/isa/strips.h"

/// Scores are held transposed, in strips with a row for each key and a lane for each query. The
/// softmax then needs no sum across lanes, and keys and values need no transposing.
namespace surefoot::cpu::SUREFOOT_ISA::strips {

inline constexpr int64_t kBlock = 64;  ///< keys in a strip of scores

inline int64_t padded(int64_t count) { return (count + kFloats - 1) / kFloats * kFloats; }

template <class T>
T* row_of(const HeadMatrices<T>& matrices, int64_t item, int64_t head, int64_t row) {
  return matrices.data + (item * matrices.batch) + (head * matrices.head) + (row * matrices.row);
}

/// Hands out the scratch memory.
struct Arena {
  float* take(int64_t count) {
    next += padded(count);
    return next - padded(count);
  }
  float* next;
};

/// Up to `kWidth` queries of one head.
struct Queries {
  /// How many of `most` keys from `key` on any of them may see.
  int64_t visible(int64_t key, int64_t most) const {
    return p.is_causal ? lesser(most, first + count - key) : most;
  }
  int64_t index() const { return (((item * p.heads) + head) * p.queries) + first; }

  template <class T>
  void transpose(const HeadMatrices<T>& from, int64_t depth, float* strip) const {
    if (count < kWidth) fill(strip, depth * kWidth, 0);
    copy_transposed<float>({row_of(from, item, head, first), from.row, 1}, count, depth, strip,
                           kWidth);
  }
  void scale_into(float* strip) const {
    transpose(p.query, p.depth, strip);
    for (int64_t i = 0; i < p.depth * kWidth; i += kFloats)
      store(strip + i, load(strip + i) * p.scale);
  }
  /// `c = a b` for strips of these queries.
  void product(Strided<float> a, int64_t m, int64_t k, const float* b, float* c,
               const float* keep) const {
    multiply({a, b, kWidth, c, kWidth, m, k, count, keep});
  }

  const AttentionProblem& p;
  int64_t item;
  int64_t head;
  int64_t first;
  int64_t count;
};

/// Writes the mask of the first `rows` queries as numbers, with a row for each key.
void copy_mask(const Queries& q, int64_t rows, int64_t key, int64_t keys, float* to, int64_t pitch);
/// Fills `scores` for a block of keys, and returns how many of those matter.
int64_t score(const Queries& q, const float* scaled, Strided<float> block, int64_t key,
              int64_t keys, float* scores);
/// What dropout multiplies each probability by.
void draw_dropout(const Queries& q, int64_t key, int64_t keys, float* factors);
/// Rows that lie far apart fall into the same few cache sets, so they are copied.
Strided<float> gathered(const HeadMatrices<const float>& from, int64_t item, int64_t head,
                        int64_t first, int64_t rows, int64_t depth, float* room);

/// What scores are measured from. With every key hidden, the greatest would make them NaN.
inline Floats origin(Floats greatest) { return greatest == -kInfinity ? Floats{} : greatest; }

void attention_backward(const AttentionProblem& p, const AttentionGradients& grads,
                        const AttentionTile& tile, bool accumulate);

}  // namespace surefoot::cpu::SUREFOOT_ISA::strips
