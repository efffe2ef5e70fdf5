// Addresses for MPI and NCCL. Unlike `data_ptr()`, they leave a user's tensor free to be fused.

#include "declare.h"
#include "surefoot/engine/foreign.h"
#include "surefoot/engine/recording.h"
#include "surefoot/tensor/assign.h"

namespace surefoot::python {
namespace {

/// The present elements, in a row. Later writes to `input` do not reach them.
Tensor snapshot(const Tensor& input) {
  engine::require_not_recording("communication between ranks");
  return Tensor(View(engine::copy(input.view()), input.dtype(), {input.numel()}));
}

Tensor allocate(int64_t numel, DType dtype, Device device) {
  engine::require_not_recording("communication between ranks");
  const Shape shape{numel};
  return Tensor(View(engine::allocate(dtype, numel, resolve(device)), dtype, shape));
}

/// Valid while `input` lives and no op writes to it.
int64_t address(const Tensor& input) {
  backend(input.device());
  int64_t found = 0;
  engine::call_foreign({input.view()}, [&](void* const* addresses) {
    found = reinterpret_cast<intptr_t>(addresses[0]);
  });
  return found;
}

/// Counts as a write, but is no part of any history. A whole storage takes over the memory.
void overwrite(const Tensor& target, const Tensor& source) {
  engine::require_not_recording("communication between ranks");
  require_distinct_elements(target);
  require<ValueError>(source.view().is_contiguous() && source.numel() == target.numel() &&
                          source.dtype() == target.dtype() && source.device() == target.device(),
                      "the tensor written to must keep its size, dtype and device until the "
                      "call is complete");
  View shaped(source.view().storage, source.dtype(), target.shape());
  shaped.offset = source.view().offset;
  engine::write(target.view(), shaped);
}

const Declarations declarations([] {
  declare("_transport_snapshot(input)", kPrivate, snapshot);
  declare("_transport_allocate(numel, dtype, device)", kPrivate, allocate);
  declare("_transport_address(input)", kPrivate, address);
  declare("_transport_overwrite(target, source)", kPrivate, overwrite);
  declare("_transport_is_writable(input)", kPrivate, is_writable);
});

}  // namespace
}  // namespace surefoot::python
