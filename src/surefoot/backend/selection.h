#pragma once

#include <vector>

#include "surefoot/backend/problems.h"
#include "surefoot/core/device.h"

/// Tuned kernels that pick elements out of contiguous tensors. No operand is empty. Where a device
/// lacks them, ops compose the same results from `reindex`, the scan and the sort.
namespace surefoot {

bool has_selection(Device device);

/// `result[o, j, i] = input[o, index, i]`, or zero if there is no such element. The index is
/// `indices[o, j, i]` if `per_element`, and else `indices[j]`.
struct TakeProblem {
  Lanes lanes;  ///< of any dtype
  int64_t count;
  const int64_t* indices;
  bool per_element;
  void* result;
};
void run_take(const TakeProblem& problem);

/// Only the first `count` places of each lane's order, for `count` of at least 1.
void run_partial_sort(const SortProblem& problem, int64_t count);

/// For each of `count` values of each sorted lane, whose `inner` is 1, how many of the lane's
/// elements are less, or with `past_equal` not greater. NaN ranks above every number.
struct SearchProblem {
  Lanes lanes;  ///< of int64, float32 or float64, as the values are
  int64_t count;
  const void* values;
  bool past_equal;
  int64_t* places;
};
void run_search(const SearchProblem& problem);

/// A permutation of `[0, count)` from that many random numbers, which begin at counter `first`.
void run_shuffle(uint64_t key, uint64_t first, int64_t count, int64_t* order);

struct IndexRange {
  int64_t min;
  int64_t max;
};
IndexRange find_range(const int64_t* indices, int64_t count);

/// Lists the true elements of a bool tensor in two passes, as the first gives the result's size.
class TrueElements {
 public:
  TrueElements(const void* mask, Shape shape);
  int64_t count() const { return starts_.back(); }
  /// Writes a row of coordinates for each. The tensor may have moved since the first pass.
  void list(const void* mask, int64_t* coordinates) const;

 private:
  Shape shape_;
  std::vector<int64_t> starts_;  ///< how many come before each chunk
};

}  // namespace surefoot
