#include <algorithm>

#include "surefoot/backend/cuda/cublas.h"
#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/backend/cuda/warning.h"
#include "surefoot/core/checked.h"

namespace surefoot::cuda {
namespace {

constexpr int64_t kTile = 16;
static_assert(kTile * kTile == kThreads);

/// For integers and whatever else cuBLASLt does not take. A block computes 16 by 16 results.
constexpr const char* kTiledProduct = R"source(
__shared__ V left_tile[16][17], right_tile[16][17];
const uint32_t y = threadIdx.x / 16, x = threadIdx.x % 16;
const int64_t down = (m + 15) / 16, across = (n + 15) / 16;
for (int64_t tile = blockIdx.x; tile < batch * down * across; tile += gridDim.x) {
  const int64_t item = tile / across / down;
  const int64_t row = tile / across % down * 16 + y, column = tile % across * 16 + x;
  V total = 0;
  for (int64_t depth = 0; depth < k; depth += 16) {
    left_tile[y][x] = row < m && depth + x < k
        ? load(left[item * left_item + row * left_row + (depth + x) * left_column]) : 0;
    right_tile[y][x] = column < n && depth + y < k
        ? load(right[item * right_item + (depth + y) * right_row + column * right_column]) : 0;
    __syncthreads();
    V sum = 0;
    for (int i = 0; i < 16; ++i) sum = Add::of(sum, Multiply::of(left_tile[y][i], right_tile[i][x]));
    total = Add::of(total, sum);
    __syncthreads();
  }
  if (row < m && column < n)
    result[(item * m + row) * n + column] = narrow(bias ? Add::of(total, load(bias[column])) : total);
}
)source";

void multiply_in_tiles(Context& context, const Product& p) {
  run_written(context, element_definitions(p.dtype), kTiledProduct,
              p.batch * ceil_div(p.m, kTile) * ceil_div(p.n, kTile) * kThreads,
              {{"batch", p.batch},
               {"m", p.m},
               {"n", p.n},
               {"k", p.k},
               {"const T*", "left", p.a.data},
               {"left_item", p.a.stride},
               {"left_row", p.a.transposed ? 1 : p.a.leading},
               {"left_column", p.a.transposed ? p.a.leading : 1},
               {"const T*", "right", p.b.data},
               {"right_item", p.b.stride},
               {"right_row", p.b.transposed ? 1 : p.b.leading},
               {"right_column", p.b.transposed ? p.b.leading : 1},
               {"const T*", "bias", p.bias},
               {"T*", "result", p.result}});
}

/// The operand where it lies if its strides allow, and otherwise as a dense `copy`.
Matrices matrices_of(Context& context, const MatmulProblem& problem,
                     const MatmulProblem::Operand& operand, int64_t rows, int64_t columns,
                     Scratch& copy) {
  ir::Layout layout(problem.batch, operand.batch_strides, 0);
  const int64_t stride = layout.axes().empty() ? 0 : layout.axes()[0].stride;
  if (layout.axes().size() <= 1) {
    // The stride of a dimension of size 1 means nothing, but cuBLAS would check it.
    if ((columns == 1 || operand.column_stride == 1) &&
        (rows == 1 || operand.row_stride >= columns))
      return {operand.data, false, rows == 1 ? columns : operand.row_stride, stride};
    if ((rows == 1 || operand.row_stride == 1) && (columns == 1 || operand.column_stride >= rows))
      return {operand.data, true, columns == 1 ? rows : operand.column_stride, stride};
  }
  const bool is_shared = layout.axes().size() <= 1 && stride == 0;
  if (is_shared) layout = {};
  layout.append(rows, operand.row_stride);
  layout.append(columns, operand.column_stride);
  copy = packed(context, problem.dtype, operand.data, layout,
                checked_mul(is_shared ? 1 : problem.batch.numel(), rows * columns));
  return {copy.data(), false, columns, is_shared ? 0 : rows * columns};
}

void multiply(Context& context, const Product& product) {
  if (multiply_with_cublas(context, product)) return;
  Product plain = product;
  plain.bias = nullptr;
  if (product.bias != nullptr && multiply_with_cublas(context, plain)) {
    return add_bias(context, product.dtype, product.result, product.bias, product.batch * product.m,
                    product.n, 1);
  }
  static constinit Warning warning;
  if (is_floating(product.dtype)) {
    warning.give([&] {
      const std::string& problem = cublas_status().problem;
      return text("a ", product.m, " by ", product.k, " by ", product.n, " product of ",
                  product.dtype, " runs on a slow kernel, as ",
                  problem.empty() ? "cuBLASLt declines it" : problem);
    });
  }
  multiply_in_tiles(context, product);
}

}  // namespace

void run(Context& context, const MatmulProblem& problem) {
  const auto& [dtype, batch, m, n, k, a, b, result, bias] = problem;
  Scratch left_copy;
  Scratch right_copy;
  const Matrices left = matrices_of(context, problem, a, m, k, left_copy);
  const Matrices right = matrices_of(context, problem, b, k, n, right_copy);
  for (int64_t first = 0; first < batch.numel(); first += kLargestBatch) {
    const int64_t skipped = first * itemsize(dtype);
    const auto rest = [&](Matrices matrices) {
      matrices.data = static_cast<const char*>(matrices.data) + (skipped * matrices.stride);
      return matrices;
    };
    multiply(context, {dtype, std::min(kLargestBatch, batch.numel() - first), m, n, k, rest(left),
                       rest(right), static_cast<char*>(result) + (skipped * m * n), bias});
  }
}

}  // namespace surefoot::cuda
