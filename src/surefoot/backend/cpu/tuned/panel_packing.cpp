// The whole right operand of a product, packed ahead of its use.

#include "surefoot/backend/cpu/tuned/blocking.h"
#include "surefoot/backend/cpu/tuned/packed_product.h"

namespace surefoot::cpu {

Packing panel_packing(const Matrices<const float>& b) {
  const int64_t width = active_panel_kernels().width;
  const auto [k, row_stride] = b.rows.inner();
  const auto [n, column_stride] = b.columns.inner();
  return {Packing::Method::Panels,
          active_isa(),
          checked_mul(ceil_div(n, width) * width, k),
          {k, n, row_stride, column_stride}};
}

void pack_panels(const Matrices<const float>& b, float* panels) {
  constexpr int64_t kDepth = 1024;
  const PanelKernels& kernels = active_panel_kernels();
  const int64_t row_pitch = b.rows.inner().stride;
  const int64_t column_pitch = b.columns.inner().stride;
  const int64_t k = b.rows.size();
  const int64_t n = b.columns.size();
  const int64_t layers = ceil_div(k, kDepth);
  const int64_t grain = 4 * kDepth / std::min(k, kDepth);
  parallel_for(ceil_div(n, kernels.width) * layers, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t j = task / layers * kernels.width;
      const int64_t lanes = std::min(kernels.width, n - j);
      const Range depth = part_of({0, k}, layers, task % layers);
      const float* const from = b.data + (j * column_pitch) + (depth.first * row_pitch);
      float* const to = panels + (j * k) + (depth.first * kernels.width);
      if (column_pitch == 1) {
        kernels.deal(from, depth.count, row_pitch, lanes, to, 0);
      } else {
        kernels.interleave({from, lanes, column_pitch, depth.count}, to);
      }
    }
  });
}

}  // namespace surefoot::cpu
