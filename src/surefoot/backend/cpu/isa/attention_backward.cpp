#include "surefoot/backend/cpu/isa/attention_scores.h"

namespace surefoot::cpu::SUREFOOT_ISA::strips {
namespace {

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

}  // namespace

void attention_backward(const AttentionProblem& p, const AttentionGradients& grads,
                        const AttentionTile& tile, bool accumulate) {
  KeyRange range(p, grads, tile, accumulate);
  const int64_t end = tile.first_query + tile.queries;
  for (int64_t head = tile.head; head < tile.head + p.group; ++head) {
    for (int64_t i = tile.first_query; i < end; i += kWidth)
      range.meet({p, tile.item, head, i, lesser(kWidth, end - i)});
  }
  range.finish();
}

}  // namespace surefoot::cpu::SUREFOOT_ISA::strips
