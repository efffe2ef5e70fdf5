#pragma once

#include <initializer_list>
#include <span>

#include "surefoot/core/function_ref.h"
#include "surefoot/ops/memory.h"

namespace surefoot {

/// What a factory makes. Left out, the dtype is the op's natural one and the device is the CPU, or
/// both are those of the tensor in a `_like` op.
struct TensorOptions {
  std::optional<DType> dtype;
  std::optional<Device> device;
  bool requires_grad = false;

  /// With the gaps filled from `model`.
  TensorOptions like(const Tensor& model) const {
    return {dtype.value_or(model.dtype()), device.value_or(model.device()), requires_grad};
  }
  /// Returns `made`, requiring a gradient if that was asked for.
  Tensor finish(const Tensor& made) const { return made.set_requires_grad(requires_grad); }
};

Tensor full(const Ints& size, const Scalar& fill_value, const TensorOptions& options = {});
Tensor zeros(const Ints& size, const TensorOptions& options = {});
Tensor ones(const Ints& size, const TensorOptions& options = {});

Tensor full_like(const Tensor& input, const Scalar& fill_value, const TensorOptions& options = {},
                 MemoryFormat format = MemoryFormat::Preserve);
Tensor zeros_like(const Tensor& input, const TensorOptions& options = {},
                  MemoryFormat format = MemoryFormat::Preserve);
Tensor ones_like(const Tensor& input, const TensorOptions& options = {},
                 MemoryFormat format = MemoryFormat::Preserve);

/// A tensor with the shape of `input`, laid out as `format` asks, whose elements `make` provides in
/// whatever order they lie in memory.
Tensor made_like(const Tensor& input, const TensorOptions& options, MemoryFormat format,
                 FunctionRef<Tensor(const Ints&, const TensorOptions&)> make);

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step = 1,
              const TensorOptions& options = {});
Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps,
                const TensorOptions& options = {});
/// `base` to the power of each element of `linspace`.
Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps, double base = 10,
                const TensorOptions& options = {});
Tensor eye(int64_t n, std::optional<int64_t> m = std::nullopt, const TensorOptions& options = {});

/// `0, 1, 2, ...` as int64 along dimension `dim` of a shape of `rank` dimensions that are
/// otherwise 1.
Tensor positions_along(int64_t size, int dim, int rank, Device device);

/// Copies `values`, which are in row-major order. The dtype is by default the one that holds them
/// all.
Tensor tensor(std::span<const Scalar> values, const Shape& shape,
              const TensorOptions& options = {});
inline Tensor tensor(std::initializer_list<Scalar> values, const TensorOptions& options = {}) {
  return tensor(std::span(values), Shape{std::ssize(values)}, options);
}

}  // namespace surefoot
