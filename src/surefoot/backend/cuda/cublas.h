#pragma once

#include "surefoot/backend/cuda/context.h"

namespace surefoot::cuda {

const LibraryStatus& cublas_status();

/// A batch may become the third dimension of a grid, which has this limit.
inline constexpr int64_t kLargestBatch = 65535;

/// Equally spaced matrices. Unless `transposed` their rows are dense and `leading` elements apart;
/// otherwise their columns are.
struct Matrices {
  const void* data;
  bool transposed;
  int64_t leading;
  int64_t stride;  ///< 0 if they are all the same one
};

/// `batch` contiguous (m, n) results, each the product of an (m, k) and a (k, n) matrix.
struct Product {
  DType dtype;
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrices a;
  Matrices b;
  void* result;
  const void* bias;
};

/// Does nothing, and returns false, if cuBLASLt is missing or has no algorithm for it.
bool multiply_with_cublas(Context& context, const Product& product);

}  // namespace surefoot::cuda
