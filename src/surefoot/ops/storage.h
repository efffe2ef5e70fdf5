#pragma once

#include "surefoot/ops/memory.h"

/// The ops that point an existing tensor at other memory.
namespace surefoot {

/// Makes `input` a dense view of `size` from its present offset. If the storage is too small, the
/// tensor moves to a larger copy of it that ends in zeros, and other views stay with the old one.
void resize_(const Tensor& input, const Ints& size, MemoryFormat format = MemoryFormat::Preserve);

/// Makes `input` view what `source` views.
void set_(const Tensor& input, const Tensor& source);
/// Makes `input` a view of the storage of `source`, with the offset counted from that of `source`.
void set_(const Tensor& input, const Tensor& source, int64_t storage_offset, const Ints& size,
          const std::optional<Ints>& stride = {});

/// Moves the storage, and with it all its views, to memory that forked processes share.
void share_memory_(const Tensor& input);
bool is_shared(const Tensor& input);

}  // namespace surefoot
