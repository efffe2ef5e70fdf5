#include "surefoot/backend/cpu/isa/attention.h"

#include "surefoot/backend/cpu/isa/attention_scores.h"
#include "surefoot/core/host.h"

namespace surefoot::cpu::SUREFOOT_ISA::strips {
namespace {

/// Turns scores into weights relative to the greatest so far. `keep` rescales earlier weights.
void weigh(float* scores, int64_t keys, float* greatest, float* total, float* keep) {
  Floats best[2] = {load(greatest), load(greatest)};
  for (int64_t j = 0; j < keys; j += 2) {
    best[0] = greater(load(scores + (j * kWidth)), best[0]);
    best[1] = greater(load(scores + (lesser(j + 1, keys - 1) * kWidth)), best[1]);
  }
  const Floats top = greater(best[0], best[1]);
  const Floats zero = origin(top);
  Floats sum{};
  for (int64_t j = 0; j < keys; ++j) {
    const Floats weight = decay(load(scores + (j * kWidth)) - zero);
    store(scores + (j * kWidth), weight);
    sum += weight;
  }
  const Floats shrink = decay(load(greatest) - zero);
  store(keep, shrink);
  store(total, multiply_add(load(total), shrink, sum));
  store(greatest, top);
}

void forward(const AttentionProblem& p, const AttentionTile& tile) {
  constexpr int64_t kQueries = AttentionTile::kQueries;
  Arena arena{tile.scratch};
  float* const scaled = arena.take(kQueries * p.depth);
  float* const mixed = arena.take(kQueries * p.value_depth);
  float* const key_room = arena.take(kBlock * padded(p.depth));
  float* const value_room = arena.take(kBlock * padded(p.value_depth));
  alignas(64) float scores[kBlock * kWidth];
  alignas(64) float factors[kBlock * kWidth];
  alignas(64) float greatest[kQueries];
  alignas(64) float total[kQueries];
  alignas(64) float keep[kWidth];
  const auto from = [&](int64_t i) {
    return Queries{p, tile.item, tile.head, tile.first_query + i, lesser(kWidth, tile.queries - i)};
  };
  fill(greatest, kQueries, -kInfinity);
  fill(total, kQueries, 0);
  for (int64_t i = 0; i < tile.queries; i += kWidth) {
    from(i).scale_into(scaled + (i * p.depth));
    fill(mixed + (i * p.value_depth), kWidth * p.value_depth, 0);
  }

  const int64_t end = p.is_causal ? lesser(p.keys, tile.first_query + tile.queries) : p.keys;
  const int64_t head = tile.head / p.group;
  for (int64_t key = 0; key < end; key += kBlock) {
    if (key > 0 && key % (256 * kBlock) == 0) poll_interrupt();
    const int64_t count = lesser(kBlock, end - key);
    const Strided<float> block = gathered(p.key, tile.item, head, key, count, p.depth, key_room);
    const Strided<float> values =
        gathered(p.value, tile.item, head, key, count, p.value_depth, value_room);
    for (int64_t i = 0; i < tile.queries; i += kWidth) {
      const Queries q = from(i);
      const int64_t keys = score(q, scaled + (i * p.depth), block, key, count, scores);
      if (keys == 0) continue;
      if (p.dropout.chance > 0) draw_dropout(q, key, keys, factors);
      for (int64_t v = 0; v < q.count; v += kFloats) {
        weigh(scores + v, keys, greatest + i + v, total + i + v, keep + v);
        for (int64_t at = v; p.dropout.chance > 0 && at < keys * kWidth; at += kWidth)
          store(scores + at, load(scores + at) * load(factors + at));
      }
      q.product({values.data, 1, values.row}, p.value_depth, keys, scores,
                mixed + (i * p.value_depth), keep);
    }
  }

  for (int64_t i = 0; i < tile.queries; i += kWidth) {
    const Queries q = from(i);
    float* const strip = mixed + (i * p.value_depth);
    for (int64_t v = 0; v < q.count; v += kFloats) {
      const Floats sum = load(total + i + v);
      const Floats share = sum == 0.0F ? Floats{} : 1.0F / sum;
      const Floats zero = origin(load(greatest + i + v));
      for (int64_t at = v; at < p.value_depth * kWidth; at += kWidth)
        store(strip + at, sum == 0.0F ? Floats{} : load(strip + at) * share);
      if (p.statistics == nullptr) continue;
      for (int64_t lane = 0; lane < lesser(kFloats, q.count - v); ++lane) {
        p.statistics[2 * (q.index() + v + lane)] = zero[lane];
        p.statistics[(2 * (q.index() + v + lane)) + 1] = share[lane];
      }
    }
    copy_transposed<float>({strip, kWidth, 1}, p.value_depth, q.count,
                           row_of(p.output, q.item, q.head, q.first), p.output.row);
  }
}

int64_t scratch_floats(const AttentionProblem& p, int64_t keys) {
  constexpr int64_t kForward = AttentionTile::kQueries + kBlock;
  const int64_t rows = (2 * keys) + (3 * kWidth);
  return (rows > kForward ? rows : kForward) * (padded(p.depth) + padded(p.value_depth));
}

/// Covers columns `[j, depth)` of the weighted sum of `values`, `Vectors` at a time.
template <int Vectors = 8>
void mix(const float* weights, int64_t keys, Strided<float> values, int64_t j, int64_t depth,
         float* result) {
  for (; j + (Vectors * kFloats) <= depth; j += Vectors * kFloats) {
    Floats sum[Vectors] = {};
    for (int64_t key = 0; key < keys; ++key) {
      const float* row = values.data + (key * values.row) + j;
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        sum[v] = multiply_add(splat(weights[key]), load(row + (v * kFloats)), sum[v]);
    }
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) store(result + j + (v * kFloats), sum[v]);
  }
  if constexpr (Vectors > 1) mix<Vectors / 2>(weights, keys, values, j, depth, result);
}

void decode(const AttentionProblem& p, const AttentionTile& tile, float* partial) {
  const Queries q{p, tile.item, tile.head, tile.first_query, 1};
  alignas(64) float scores[AttentionTile::kKeys];
  int64_t keys = q.visible(tile.first_key, tile.keys);
  if (p.mask.data != nullptr) {
    copy_mask(q, 1, tile.first_key, keys, scores, 1);
    while (keys > 0 && scores[keys - 1] == -kInfinity) --keys;
  } else {
    keys = keys < 0 ? 0 : keys;
    fill(scores, keys, 0);
  }
  fill(scores + keys, padded(keys) - keys, -kInfinity);

  const float* query = row_of(p.query, q.item, q.head, q.first);
  const float* block = row_of(p.key, q.item, q.head / p.group, tile.first_key);
  Floats best = splat(-kInfinity);
  for (int64_t j = 0; j < keys; j += kFloats) {
    const float* rows[kFloats];
    Floats sums[kFloats] = {};
#pragma GCC unroll 16
    for (int r = 0; r < kFloats; ++r) rows[r] = block + (lesser(j + r, keys - 1) * p.key.row);
    for (int64_t d = 0; d < p.depth; d += kFloats) {
      const Floats factor = load(query + d) * p.scale;
#pragma GCC unroll 16
      for (int r = 0; r < kFloats; ++r) sums[r] = multiply_add(factor, load(rows[r] + d), sums[r]);
    }
    transpose<float>(sums);
#pragma GCC unroll 16
    for (int r = kFloats - 1; r > 0; --r) sums[r / 2] += sums[r];
    store(scores + j, load(scores + j) + sums[0]);
    best = greater(load(scores + j), best);
  }
  float greatest = -kInfinity;
  for (int lane = 0; lane < kFloats; ++lane)
    greatest = best[lane] > greatest ? best[lane] : greatest;
  Floats total{};
  for (int64_t j = 0; j < keys; j += kFloats) {
    store(scores + j, decay(load(scores + j) - origin(splat(greatest))));
    total += load(scores + j);
  }
  partial[0] = greatest;
  partial[1] = sum_of_lanes<float>(total);
  mix(scores, keys, {row_of(p.value, q.item, q.head / p.group, tile.first_key), p.value.row, 1}, 0,
      p.value_depth, partial + 2);
}

constexpr AttentionKernels kAttention{kFloats, scratch_floats, forward, attention_backward, decode};

}  // namespace
}  // namespace surefoot::cpu::SUREFOOT_ISA::strips

namespace surefoot::cpu::SUREFOOT_ISA {
const AttentionKernels& attention_kernels() { return strips::kAttention; }
}  // namespace surefoot::cpu::SUREFOOT_ISA
