#pragma once

#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// `query` is (..., L, E), `key` (..., S, E) and `value` (..., S, V). A bool `attn_mask` is true
/// where a query may attend, and a floating one is added to the scores. A query that may attend to
/// nothing gives zeros. With `enable_gqa`, groups of query heads share a head of keys and values.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const OptionalTensor& attn_mask = {}, double dropout_p = 0,
                                    bool is_causal = false, std::optional<double> scale = {},
                                    bool enable_gqa = false);

}  // namespace surefoot
