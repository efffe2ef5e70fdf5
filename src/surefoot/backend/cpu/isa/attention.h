#pragma once

#include "surefoot/backend/attention.h"
#include "surefoot/backend/cpu/isa.h"

namespace surefoot::cpu {

/// One thread's share of attention: a range of queries and one of keys.
struct AttentionTile {
  /// The most queries in a tile of the forward pass, and the most keys in any other.
  static constexpr int64_t kQueries = 64;
  static constexpr int64_t kKeys = 256;

  int64_t item;
  int64_t head;  ///< in the backward pass, the first of the group, all of which it takes
  int64_t first_query;
  int64_t queries;
  int64_t first_key;
  int64_t keys;
  float* scratch;
};

struct AttentionKernels {
  int64_t lanes;
  int64_t (*scratch_floats)(const AttentionProblem&, int64_t keys);
  /// Over all the keys. Vectors run along the queries.
  void (*forward)(const AttentionProblem&, const AttentionTile&);
  void (*backward)(const AttentionProblem&, const AttentionGradients&, const AttentionTile&,
                   bool accumulate);
  /// For one query, without dropout. Vectors run along the depths, which must be multiples of
  /// `lanes`. Leaves the greatest score, the sum of the weights, and the weighted sum of values.
  void (*decode)(const AttentionProblem&, const AttentionTile&, float* partial);
};

SUREFOOT_DECLARE_PER_ISA(const AttentionKernels& attention_kernels())

}  // namespace surefoot::cpu
