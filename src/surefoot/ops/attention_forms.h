#pragma once

#include "surefoot/tensor/generator.h"
#include "surefoot/tensor/tensor.h"

/// The two ways to compute `scaled_dot_product_attention`, for arguments that it has checked and
/// brought to their math dtype. Keys and values may have fewer heads, and the mask may be
/// undefined.
namespace surefoot {

struct AttentionOptions {
  double dropout_scale() const { return dropout_p < 1 ? 1 / (1 - dropout_p) : 0; }

  double scale;
  double dropout_p;
  bool is_causal;
  bool grouped;
  Generator::Draw draw;  ///< a number for each score, so that both forms drop the same
};

Tensor composed_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                          const Tensor& mask, const AttentionOptions& options);

/// For (batch, heads, length, depth), none of them empty, and a mask that needs no gradient.
Tensor tuned_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                       const Tensor& mask, const AttentionOptions& options);

}  // namespace surefoot
