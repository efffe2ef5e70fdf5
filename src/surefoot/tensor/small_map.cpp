#include "surefoot/tensor/small_map.h"

#include <algorithm>

#include "surefoot/engine/small.h"

namespace surefoot {
namespace {

using engine::MatrixOperand;

/// How far `operand` moves along a dimension of `shape` behind which lie `inner` steps.
int64_t stride_of(const MapOperand& operand, const Shape& shape, int dim, int64_t inner) {
  if (operand.tensor == nullptr) return operand.kind == MapOperand::Kind::Step ? inner : 0;
  const View& view = operand.tensor->view();
  const int own = dim - (shape.rank() - view.shape.rank());
  return own >= 0 && view.shape[own] != 1 ? view.strides[own] : 0;
}

/// Merges the dimensions into columns and rows, and fills in the strides. Returns the number of
/// columns, or 0 if there would be a third axis.
int64_t arrange(MapOperands operands, const Shape& shape, MatrixOperand* matrices) {
  int64_t columns = 1;
  int64_t rows = 1;
  for (int dim = shape.rank() - 1; dim >= 0; --dim) {
    if (shape[dim] == 1) continue;
    bool joins_columns = rows == 1;
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t stride = stride_of(operands[i], shape, dim, rows * columns);
      MatrixOperand& matrix = matrices[i];
      if (columns == 1) matrix.column_stride = stride;
      if (rows == 1) matrix.row_stride = stride;
      if (stride != rows * matrix.row_stride) return 0;
      joins_columns = joins_columns && stride == columns * matrix.column_stride;
    }
    (joins_columns ? columns : rows) *= shape[dim];
  }
  return columns;
}

}  // namespace

Tensor evaluate_small(const ir::Function& function, MapOperands operands, const Shape& shape) {
  const int64_t steps = shape.numel();
  if (steps == 0 || steps > engine::kLargestEager || operands.size() > engine::kMostSmallOperands)
    return {};
  std::array<MatrixOperand, engine::kMostSmallOperands> matrices;
  bool is_flat = true;
  bool has_order = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    const MapOperand& operand = operands[i];
    if (operand.tensor == nullptr) {
      matrices[i] = operand.kind == MapOperand::Kind::Step
                        ? MatrixOperand{nullptr, nullptr, operand.scalar.integer(), 0, 1}
                        : MatrixOperand{nullptr, &operand.scalar, 0, 0, 0};
      continue;
    }
    const View& view = operand.tensor->view();
    if (!view.storage->device().is_cpu()) return {};
    const bool is_full = view.shape.numel() == steps;
    if (is_full && !view.is_contiguous()) {
      // The result lies as the first operand of its shape does.
      if (!has_order && !std::ranges::is_sorted(view.memory_order())) return {};
      is_flat = false;
    }
    has_order = has_order || (is_full && view.shape.rank() == shape.rank());
    is_flat = is_flat && (is_full || view.shape.numel() == 1);
    matrices[i] = {view.storage.get(), nullptr, view.offset, 0, is_full ? 1 : 0};
  }
  const auto columns =
      static_cast<int>(is_flat ? steps : arrange(operands, shape, matrices.data()));
  if (columns == 0) return {};
  engine::StoragePtr storage = engine::map_small(
      function, is_flat ? 1 : static_cast<int>(steps) / columns, columns, matrices.data());
  return storage ? Tensor(std::move(storage), function.result_dtype(), shape) : Tensor();
}

}  // namespace surefoot
