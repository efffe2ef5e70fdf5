#include "surefoot/ops/storage.h"

#include "surefoot/core/checked.h"
#include "surefoot/engine/sharing.h"
#include "surefoot/ops/checks.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The storage of `input` if it holds `needed` elements, else a copy that does.
engine::StoragePtr with_capacity(const Tensor& input, int64_t needed) {
  const engine::StoragePtr& storage = input.view().storage;
  const DType dtype = input.dtype();
  const int64_t capacity = storage->bytes() / itemsize(dtype);
  if (needed <= capacity) return storage;
  require<ValueError>(!engine::is_borrowed(*storage), "size must fit the ", capacity,
                      " elements of a storage that is shared or borrowed, got ", needed);
  engine::StoragePtr larger = filled({needed}, 0, dtype, input.device()).view().storage;
  assign(Tensor(View(larger, dtype, {capacity})), Tensor(View(storage, dtype, {capacity})));
  return larger;
}

}  // namespace

void resize_(const Tensor& input, const Ints& size, MemoryFormat format) {
  const Op op{"resize_"};
  const Shape shape(size);
  const bool keeps_layout = format == MemoryFormat::Preserve;
  if (shape == input.shape() && keeps_layout) return;
  require<AutogradError>(!input.requires_grad(),
                         "the tensor must not require grad; use reshape() or detach()");
  const Ints order = memory_order(filled(shape, 0, DType::Bool, Device{DeviceType::Meta}),
                                  keeps_layout ? MemoryFormat::Contiguous : format);
  const int64_t offset = input.view().offset;
  const int64_t needed = shape.numel() == 0 ? 0 : checked_add(offset, shape.numel());
  become_view(input, Tensor(View(with_capacity(input, needed), input.dtype(), shape,
                                 strides_in_order(shape, order), offset)));
}

void set_(const Tensor& input, const Tensor& source) {
  const Op op{"set_"};
  require_like_input("source", source, input);
  require<AutogradError>(!needs_history({input, source}),
                         "neither the tensor nor source may require grad; do it under no_grad()");
  input.set_data(source);
}

void set_(const Tensor& input, const Tensor& source, int64_t storage_offset, const Ints& size,
          const std::optional<Ints>& stride) {
  const Op op{"set_"};
  const View& from = source.view();
  require<ValueError>(source.is_contiguous(), "source must be contiguous, got shape ", from.shape,
                      " with stride ", from.strides);
  require<ValueError>(storage_offset >= 0, "storage_offset must be at least 0, got ",
                      storage_offset);
  const Shape shape(size);
  set_(input,
       restride(source, View(from.storage, from.dtype, shape,
                             stride && !stride->empty() ? *stride : shape.contiguous_strides(),
                             checked_add(from.offset, storage_offset, "storage_offset"))));
}

void share_memory_(const Tensor& input) {
  const Op op{"share_memory_"};
  require<ValueError>(input.device().is_cpu(), "the tensor must be on the CPU, got one on '",
                      input.device(), "'");
  engine::share(input.view().storage);
}

bool is_shared(const Tensor& input) { return engine::is_shared(*input.view().storage); }

}  // namespace surefoot
