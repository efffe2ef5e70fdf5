#pragma once

#include "surefoot/engine/view.h"
#include "surefoot/ir/function.h"
#include "surefoot/ir/kernel.h"

/// Short cuts for small tensors that have been computed, which need no plan. Each gives the bits
/// that the general way would, and declines what it cannot do.
namespace surefoot::engine {

/// Up to here a result stays in the L1 cache, and planning would cost more than fusion saves.
inline constexpr int64_t kLargestEager = 4096;
inline constexpr int kMostSmallOperands = 12;

/// A tensor, a number, or with neither an index, over steps that form a matrix.
struct MatrixOperand {
  const Storage* storage;
  const Scalar* scalar;
  int64_t start;
  int64_t row_stride;
  int64_t column_stride;
};

/// `map` on the CPU, for 1 to `kLargestEager` steps. Null if it declines.
StoragePtr map_small(const ir::Function& function, int rows, int columns,
                     const MatrixOperand* operands);

/// Writes by sharing the memory of `source`, if both are whole storages in row-major order.
bool write_whole(const View& target, const View& source);
/// Writes in place, if nothing else needs the target's memory. The caller holds the lock.
bool write_small(const View& target, const View& source);

/// Fills in `reduction.result`. The caller holds the lock.
bool reduce_small(const View& source, const ir::Reduction& reduction);

}  // namespace surefoot::engine
