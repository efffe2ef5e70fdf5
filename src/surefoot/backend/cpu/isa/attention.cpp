#include "surefoot/backend/cpu/isa/attention.h"

#include "surefoot/backend/cpu/isa/strips.h"
#include "surefoot/core/host.h"
#include "surefoot/ir/math.h"

/// Scores are held transposed, in strips with a row for each key and a lane for each query. The
/// softmax then needs no sum across lanes, and keys and values need no transposing.
namespace surefoot::cpu::SUREFOOT_ISA::strips {
namespace {

constexpr int64_t kBlock = 64;  ///< keys in a strip of scores

int64_t padded(int64_t count) { return (count + kFloats - 1) / kFloats * kFloats; }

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

template <class T>
Strided<T> mask_at(const Queries& q, int64_t key) {
  const HeadMatrices<const void>& mask = q.p.mask;
  const HeadMatrices<const T> typed{static_cast<const T*>(mask.data), mask.batch, mask.head,
                                    mask.row};
  return {row_of(typed, q.item, q.head, q.first) + (key * mask.column), mask.row, mask.column};
}

void copy_mask(const Queries& q, int64_t rows, int64_t key, int64_t keys, float* to,
               int64_t pitch) {
  if (q.p.mask_is_bool) {
    copy_transposed(mask_at<uint8_t>(q, key), rows, keys, to, pitch);
  } else {
    copy_transposed(mask_at<float>(q, key), rows, keys, to, pitch);
  }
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

/// Fills `scores` for a block of keys, and returns how many of those matter.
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

/// What dropout multiplies each probability by.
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

/// Rows that lie far apart fall into the same few cache sets, so they are copied.
Strided<float> gathered(const HeadMatrices<const float>& from, int64_t item, int64_t head,
                        int64_t first, int64_t rows, int64_t depth, float* room) {
  const float* data = row_of(from, item, head, first);
  if (from.row <= padded(depth)) return {data, from.row, 1};
  copy_padded(data, from.row, rows, depth, room, padded(depth));
  return {room, padded(depth), 1};
}

/// What scores are measured from. With every key hidden, the greatest would make them NaN.
Floats origin(Floats greatest) { return greatest == -kInfinity ? Floats{} : greatest; }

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

void deliver(const float* from, int64_t rows, int64_t depth, float* to, int64_t stride,
             bool accumulate) {
  for (int64_t i = 0; i < rows; ++i) {
    const float* row = from + (i * padded(depth));
    float* target = to + (i * stride);
    int64_t j = 0;
    for (; j + kFloats <= depth; j += kFloats)
      store(target + j, accumulate ? load(target + j) + load(row + j) : load(row + j));
    for (; j < depth; ++j) target[j] = accumulate ? target[j] + row[j] : row[j];
  }
}

/// Adds the product of a strip, which is (keys, queries), and the queries' padded `rows`.
void add_to_keys(const float* strip, int64_t keys, int64_t queries, const float* rows,
                 int64_t depth, float* sums) {
  const int64_t pitch = padded(depth);
  for (int64_t j = 0; j < depth; j += kWidth) {
    multiply({{strip, kWidth, 1},
              rows + j,
              pitch,
              sums + j,
              pitch,
              keys,
              queries,
              lesser(kWidth, depth - j),
              ones()});
  }
}

/// The gradients that pass between one range of keys and any queries.
class KeyRange {
 public:
  KeyRange(const AttentionProblem& p, const AttentionGradients& grads, const AttentionTile& tile,
           bool accumulate)
      : p_(p), grads_(grads), tile_(tile), accumulate_(accumulate), arena_{tile.scratch} {
    fill(key_sums_, tile.keys * padded(p.depth), 0);
    fill(value_sums_, tile.keys * padded(p.value_depth), 0);
  }

  void meet(const Queries& q) {
    prepare(q);
    for (int64_t j = 0; j < tile_.keys; j += kBlock) {
      const int64_t key = tile_.first_key + j;
      const Strided<float> block{keys_.data + (j * keys_.row), keys_.row, 1};
      const int64_t keys = score(q, scaled_, block, key, lesser(kBlock, tile_.keys - j), scores_);
      if (keys == 0) continue;
      q.product({values_.data + (j * values_.row), values_.row, 1}, keys, p_.value_depth, incoming_,
                slopes_, nullptr);
      if (p_.dropout.chance > 0) draw_dropout(q, key, keys, factors_);
      for (int64_t v = 0; v < q.count; v += kFloats) through_softmax(v, keys);
      q.product({block.data, 1, block.row}, p_.depth, keys, slopes_, query_sums_, ones());
      add_to_keys(slopes_, keys, q.count, query_rows_, p_.depth,
                  key_sums_ + (j * padded(p_.depth)));
      add_to_keys(scores_, keys, q.count, incoming_rows_, p_.value_depth,
                  value_sums_ + (j * padded(p_.value_depth)));
    }
    copy_transposed<float>({query_sums_, kWidth, 1}, p_.depth, q.count, query_rows_,
                           padded(p_.depth));
    deliver(query_rows_, q.count, p_.depth, row_of(grads_.query, q.item, q.head, q.first),
            grads_.query.row, accumulate_);
  }

  void finish() const {
    deliver(key_sums_, tile_.keys, p_.depth, row_of(grads_.key, tile_.item, head_, tile_.first_key),
            grads_.key.row, accumulate_);
    deliver(value_sums_, tile_.keys, p_.value_depth,
            row_of(grads_.value, tile_.item, head_, tile_.first_key), grads_.value.row,
            accumulate_);
  }

 private:
  void prepare(const Queries& q) {
    q.scale_into(scaled_);
    q.transpose(grads_.output, p_.value_depth, incoming_);
    // The mean slope of a query's probabilities is its output times the gradient of that.
    q.transpose(p_.output, p_.value_depth, incoming_rows_);
    for (int64_t v = 0; v < kWidth; v += kFloats) {
      Floats sum{};
      for (int64_t at = v; at < p_.value_depth * kWidth; at += kWidth)
        sum = multiply_add(load(incoming_ + at), load(incoming_rows_ + at), sum);
      store(mean_slope_ + v, sum);
    }
    copy_padded(row_of(p_.query, q.item, q.head, q.first), p_.query.row, q.count, p_.depth,
                query_rows_, padded(p_.depth));
    copy_padded(row_of(grads_.output, q.item, q.head, q.first), grads_.output.row, q.count,
                p_.value_depth, incoming_rows_, padded(p_.value_depth));
    fill(statistics_, 2 * kWidth, 0);
    copy_transposed<float>({p_.statistics + (2 * q.index()), 2, 1}, q.count, 2, statistics_,
                           kWidth);
    fill(query_sums_, p_.depth * kWidth, 0);
  }

  /// Turns scores into probabilities after dropout, and their slopes into those of the products.
  void through_softmax(int64_t v, int64_t keys) {
    const Floats zero = load(statistics_ + v);
    const Floats share = load(statistics_ + kWidth + v);
    const Floats mean = load(mean_slope_ + v);
    const Floats scale = splat(p_.scale);
    const bool drops = p_.dropout.chance > 0;
    for (int64_t at = v; at < keys * kWidth; at += kWidth) {
      const Floats probability = decay(load(scores_ + at) - zero) * share;
      const Floats slope = drops ? load(slopes_ + at) * load(factors_ + at) : load(slopes_ + at);
      store(scores_ + at, drops ? probability * load(factors_ + at) : probability);
      store(slopes_ + at, probability * ((slope - mean) * scale));
    }
  }

  Strided<float> own(const HeadMatrices<const float>& from, int64_t depth) {
    return gathered(from, tile_.item, head_, tile_.first_key, tile_.keys, depth,
                    arena_.take(tile_.keys * padded(depth)));
  }

  alignas(64) float scores_[kBlock * kWidth];
  float slopes_[kBlock * kWidth];
  float factors_[kBlock * kWidth];
  float statistics_[2 * kWidth];
  float mean_slope_[kWidth];
  const AttentionProblem& p_;
  const AttentionGradients& grads_;
  const AttentionTile& tile_;
  bool accumulate_;
  Arena arena_;
  int64_t head_ = tile_.head / p_.group;
  Strided<float> keys_ = own(p_.key, p_.depth);
  Strided<float> values_ = own(p_.value, p_.value_depth);
  float* key_sums_ = arena_.take(tile_.keys * padded(p_.depth));
  float* value_sums_ = arena_.take(tile_.keys * padded(p_.value_depth));
  float* scaled_ = arena_.take(kWidth * p_.depth);
  float* query_sums_ = arena_.take(kWidth * p_.depth);
  float* query_rows_ = arena_.take(kWidth * padded(p_.depth));
  float* incoming_ = arena_.take(kWidth * p_.value_depth);
  float* incoming_rows_ = arena_.take(kWidth * padded(p_.value_depth));
};

void backward(const AttentionProblem& p, const AttentionGradients& grads, const AttentionTile& tile,
              bool accumulate) {
  KeyRange range(p, grads, tile, accumulate);
  const int64_t end = tile.first_query + tile.queries;
  for (int64_t head = tile.head; head < tile.head + p.group; ++head) {
    for (int64_t i = tile.first_query; i < end; i += kWidth)
      range.meet({p, tile.item, head, i, lesser(kWidth, end - i)});
  }
  range.finish();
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

constexpr AttentionKernels kAttention{kFloats, scratch_floats, forward, backward, decode};

}  // namespace
}  // namespace surefoot::cpu::SUREFOOT_ISA::strips

namespace surefoot::cpu::SUREFOOT_ISA {
const AttentionKernels& attention_kernels() { return strips::kAttention; }
}  // namespace surefoot::cpu::SUREFOOT_ISA
