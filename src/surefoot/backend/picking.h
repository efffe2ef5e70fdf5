#pragma once

#include <array>

#include "surefoot/ir/kernel.h"

/// Tuned gathers and scatters, on the devices that `has_selection` names. They give the bits that
/// a fused kernel would, but compute no positions beyond reading their indices.
namespace surefoot {

/// Pairs each step of a domain, which is not empty, with one of some values and with an element of
/// a table. That element is found by the coordinates of the step and by int64 indices; there is
/// none if an index is outside its dimension.
struct PickProblem {
  static constexpr int kMostIndices = 3;
  using Indices = std::array<const int64_t*, kMostIndices>;

  /// A dimension of the domain, and the stride of each operand along it.
  struct Axis {
    int64_t size = 1;
    int64_t table = 0;
    int64_t values = 0;
    std::array<int64_t, kMostIndices> indices{};
  };
  /// The dimension of the table that an index counts along.
  struct Dimension {
    int64_t size;
    int64_t stride;
  };

  /// Adds an innermost axis, which is merged with the one before it if every operand allows.
  void append(const Axis& axis);

  DType dtype;
  SmallVector<Axis, 4> axes;
  SmallVector<Dimension, kMostIndices> indexed;
  int64_t offset = 0;  ///< in the table
};

/// Sets each value to its element, or to `fill`.
void run_gather(const PickProblem& problem, const void* table, const PickProblem::Indices& indices,
                const Scalar& fill, void* values);

/// Combines each value into its element, in the order of the steps; `groups` is as in
/// `ir::Scatter`. Only `Assign` takes other dtypes than int64, float32 and float64. The table must
/// not overlap another operand.
void run_scatter(const PickProblem& problem, void* table, const PickProblem::Indices& indices,
                 const void* values, ir::Combine combine, int64_t groups);

/// Sums rows of a float32 table into bags, in order. `numbers` holds the bag of each entry, and
/// never decreases. An entry is left out if its row is `skipped` or is not in the table.
struct BagProblem {
  int64_t rows;
  int64_t width;
  int64_t entries;
  int64_t bags;
  int64_t skipped;
};
void run_bag_sums(const BagProblem& problem, const float* table, const int64_t* indices,
                  const int64_t* numbers, float* sums);

/// In float32, `sums[n, c, p] = sum over t of weights[n, t, p] * table[n, c, places[n, t, p]]`,
/// where a place that is out of range holds 0. All but the table are contiguous, and none is empty.
struct BlendProblem {
  int64_t batch;
  int64_t channels;
  int64_t size;
  int64_t taps;
  int64_t points;
  std::array<int64_t, 3> table_strides;
};
void run_blend(const BlendProblem& problem, const float* table, const int64_t* places,
               const float* weights, float* sums);
/// The gradients of its table, which is then contiguous, and of its weights.
void run_blend_table_gradient(const BlendProblem& problem, const float* grad, const int64_t* places,
                              const float* weights, float* table);
void run_blend_weight_gradient(const BlendProblem& problem, const float* grad,
                               const int64_t* places, const float* table, float* weights);

}  // namespace surefoot
