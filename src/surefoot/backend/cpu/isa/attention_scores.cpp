#include "surefoot/backend/cpu/isa/attention_scores.h"

#include "surefoot/ir/math.h"

namespace surefoot::cpu::SUREFOOT_ISA::strips {
namespace {

template <class T>
Strided<T> mask_at(const Queries& q, int64_t key) {
  const HeadMatrices<const void>& mask = q.p.mask;
  const HeadMatrices<const T> typed{static_cast<const T*>(mask.data), mask.batch, mask.head,
                                    mask.row};
  return {row_of(typed, q.item, q.head, q.first) + (key * mask.column), mask.row, mask.column};
}

/// Returns how many keys there are up to the last that the mask leaves to any query.
int64_t load_mask(const Queries& q, int64_t key, int64_t keys, float* strip) {
  if (q.p.mask.row == 0) {
    copy_mask(q, 1, key, keys, strip, kWidth);
    for (float* row = strip; row < strip + (keys * kWidth); row += kWidth) fill(row, kWidth, *row);
  } else {
    if (q.count < kWidth) fill(strip, keys * kWidth, -kInfinity);
    copy_mask(q, q.count, key, keys, strip, kWidth);
  }
  for (; keys > 0; --keys) {
    const float* row = strip + ((keys - 1) * kWidth);
    const Mask<float> open = (load(row) != -kInfinity) | (load(row + kFloats) != -kInfinity);
    if (sum_of_lanes<int32_t>(open) != 0) break;
  }
  return keys;
}

}  // namespace

void copy_mask(const Queries& q, int64_t rows, int64_t key, int64_t keys, float* to,
               int64_t pitch) {
  if (q.p.mask_is_bool) {
    copy_transposed(mask_at<uint8_t>(q, key), rows, keys, to, pitch);
  } else {
    copy_transposed(mask_at<float>(q, key), rows, keys, to, pitch);
  }
}

int64_t score(const Queries& q, const float* scaled, Strided<float> block, int64_t key,
              int64_t keys, float* scores) {
  const bool masked = q.p.mask.data != nullptr;
  keys = masked ? load_mask(q, key, keys, scores) : q.visible(key, keys);
  if (keys <= 0) return 0;
  q.product(block, keys, q.p.depth, scaled, scores, masked ? ones() : nullptr);
  for (int64_t j = keys - 1; q.p.is_causal && j >= 0 && key + j > q.first; --j) {
    for (int64_t i = 0; i < q.count; i += kFloats) {
      float* at = scores + (j * kWidth) + i;
      store(at,
            select<float>(lanes_from<float>(key + j - q.first - i), load(at), splat(-kInfinity)));
    }
  }
  return keys;
}

void draw_dropout(const Queries& q, int64_t key, int64_t keys, float* factors) {
  const AttentionProblem::Dropout dropout = q.p.dropout;
  alignas(64) float rows[kWidth * kBlock];
  for (int64_t i = 0; i < q.count; ++i) {
    const uint64_t first =
        dropout.first + static_cast<uint64_t>(((q.index() + i) * q.p.keys) + key);
    for (int64_t j = 0; j < keys; ++j) {
      const bool drops = ir::math::random_float(dropout.key, first + j) < dropout.chance;
      rows[(i * kBlock) + j] = drops ? 0.0F : dropout.scale;
    }
  }
  if (q.count < kWidth) fill(factors, keys * kWidth, 0);
  copy_transposed<float>({rows, kBlock, 1}, q.count, keys, factors, kWidth);
}

Strided<float> gathered(const HeadMatrices<const float>& from, int64_t item, int64_t head,
                        int64_t first, int64_t rows, int64_t depth, float* room) {
  const float* data = row_of(from, item, head, first);
  if (from.row <= padded(depth)) return {data, from.row, 1};
  copy_padded(data, from.row, rows, depth, room, padded(depth));
  return {room, padded(depth), 1};
}

}  // namespace surefoot::cpu::SUREFOOT_ISA::strips
