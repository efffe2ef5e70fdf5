#pragma once

#include <array>
#include <cstdint>

#include "surefoot/core/device.h"
#include "surefoot/core/dtype.h"

/// Attention on float16 or bfloat16 operands, which never holds the matrix of scores.
namespace surefoot {

/// `output = softmax(scale * query key^T) value`, for tensors of (batch, heads, rows, depth).
struct HalfAttention {
  /// The depth is dense. The other strides are positive multiples of 8.
  struct Operand {
    const void* data = nullptr;
    std::array<int64_t, 3> strides{};
  };
  enum Role : uint8_t { Query, Key, Value, Output };

  DType dtype;
  int64_t batch;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  float scale;
  bool is_causal;
  /// The forward pass writes the output and `log_sums`, a float for each query.
  std::array<Operand, 4> tensors;
  const void* log_sums;
  /// Given for the backward pass, which writes the first three. The last lies as the output does.
  std::array<Operand, 4> gradients;
};

bool has_half_attention(Device device, DType dtype, int64_t queries, int64_t keys, int64_t depth);
/// False if the device declines after all, and has written nothing.
bool run_half_attention(Device device, const HalfAttention& problem);

}  // namespace surefoot
