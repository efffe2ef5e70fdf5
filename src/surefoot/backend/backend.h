#pragma once

#include "surefoot/backend/problems.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/device.h"
#include "surefoot/ir/kernel.h"

namespace surefoot {

/// All that the layers above know of a device. Every op is composed from these calls, so a new
/// device is one more implementation. Pointers are the device's own, and calls take effect in
/// order.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual BinAllocator& allocator() = 0;
  virtual void upload(void* target, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* source, int64_t bytes) = 0;

  virtual void run(const ir::Kernel& kernel) = 0;
  /// The source code that it would compile for `kernel`, less the shared math functions.
  virtual std::string source(const ir::Kernel& kernel) const = 0;
  virtual void run(const MatmulProblem& problem) = 0;
  virtual void run(const ConvolutionProblem& problem) = 0;
  virtual void run(const ScanProblem& problem) = 0;
  virtual void run(const SortProblem& problem) = 0;
  /// The dtype in which it multiplies or convolves real tensors of `dtype`.
  virtual DType contraction_dtype(DType dtype) const = 0;

  /// Tuned kernels are optional: without one, an op uses its composed definition.
  virtual bool has_max_pool(DType /*dtype*/) const { return false; }
  virtual void run(const MaxPoolProblem& problem);
};

/// Throws if there is no such device. `meta` has no data, and so no back end.
Backend& backend(Device device);

/// The spelling under which tensors on `device` report it. Throws if there is no such device.
Device resolve(Device device);

}  // namespace surefoot
