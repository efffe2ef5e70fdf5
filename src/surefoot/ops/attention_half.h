#pragma once

#include "surefoot/ops/attention_forms.h"

namespace surefoot {

/// Attention without a mask or dropout, in the operands' own half precision, for arguments that are
/// checked and have the same batch and heads. Undefined unless the device has a kernel for them.
Tensor half_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                      const AttentionOptions& options);

}  // namespace surefoot
