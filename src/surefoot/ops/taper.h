#pragma once

#include "surefoot/ops/creation.h"

/// The window functions of signal processing. A periodic window is the symmetric one that is one
/// longer, without its last element.
namespace surefoot {

Tensor hann_window(int64_t window_length, bool periodic = true, const TensorOptions& options = {});
Tensor hamming_window(int64_t window_length, bool periodic = true, double alpha = 0.54,
                      double beta = 0.46, const TensorOptions& options = {});
Tensor blackman_window(int64_t window_length, bool periodic = true,
                       const TensorOptions& options = {});
Tensor bartlett_window(int64_t window_length, bool periodic = true,
                       const TensorOptions& options = {});
Tensor kaiser_window(int64_t window_length, bool periodic = true, double beta = 12,
                     const TensorOptions& options = {});

}  // namespace surefoot
