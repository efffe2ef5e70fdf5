// Storages in files that other processes can map, given a descriptor.

#include "declare.h"
#include "surefoot/engine/shared_file.h"

namespace surefoot::python {
namespace {

const Declarations declarations([] {
  declare("_open_file(descriptor, size)", kPrivate, [](int64_t descriptor, int64_t bytes) {
    const Shape shape{bytes};
    return Tensor(
        View(engine::open_shared_file(static_cast<int>(descriptor), bytes), DType::UInt8, shape));
  });
  declare("_move_to_file(input, descriptor)", kPrivate,
          [](const Tensor& input, int64_t descriptor) {
            require<ValueError>(input.device().is_cpu(),
                                "the tensor must be on the CPU, got one on '", input.device(), "'");
            return engine::share_in_file(input.view().storage, static_cast<int>(descriptor));
          });
  declare("_descriptor(input)", kPrivate,
          [](const Tensor& input) { return engine::descriptor_of(*input.view().storage); });
});

}  // namespace
}  // namespace surefoot::python
