#pragma once

#include "surefoot/tensor/tensor.h"

/// Copies and conversions: the same values in other memory, another order or another dtype.
namespace surefoot {

enum class MemoryFormat : uint8_t { Preserve, Contiguous, ChannelsLast, ChannelsLast3d };

/// The dimensions of `input`, outermost first, as `format` lays them out.
Ints memory_order(const Tensor& input, MemoryFormat format);

bool is_contiguous(const Tensor& input, MemoryFormat format = MemoryFormat::Contiguous);
/// Returns `input` itself if it is laid out that way.
Tensor contiguous(const Tensor& input, MemoryFormat format = MemoryFormat::Contiguous);
Tensor clone(const Tensor& input, MemoryFormat format = MemoryFormat::Preserve);

/// Returns `input` itself if nothing is to change, unless `always_copy`.
Tensor to(const Tensor& input, std::optional<Device> device, std::optional<DType> dtype,
          bool always_copy = false, MemoryFormat format = MemoryFormat::Preserve);

/// The same bytes as another dtype. It has no gradient.
Tensor view_dtype(const Tensor& input, DType dtype);

Tensor real(const Tensor& input);
Tensor imag(const Tensor& input);
Tensor view_as_real(const Tensor& input);
Tensor view_as_complex(const Tensor& input);

}  // namespace surefoot
