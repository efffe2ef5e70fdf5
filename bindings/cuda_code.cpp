// The launches of a user's `cuda_src`.

#include "declare.h"
#include "surefoot/backend/cuda/gpu.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/foreign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {
namespace {

struct Launch {
  std::string kernel;
  cuda::Grid grid;
};

/// From a kernel's name and seven numbers: the blocks, the threads and the shared bytes.
Launch launch_of(nb::handle pair) {
  Launch launch{nb::str(nb::object(pair[0])).c_str(), {}};
  const auto number = [&](int at) {
    const auto value = nb::cast<int64_t>(pair[1][at]);
    require<ValueError>(value >= 0 && value <= INT32_MAX, "each size in the launch of ",
                        launch.kernel, " must be in [0, 2**31), got ", value);
    return static_cast<uint32_t>(value);
  };
  launch.grid = {{number(0), number(1), number(2)}, {number(3), number(4), number(5)}, number(6)};
  return launch;
}

/// Each kernel's one parameter holds the address of every tensor, and then all their sizes. The
/// results have the shapes and dtypes of `like`, and start as zeros.
TensorList run_cuda_code(std::string_view source, nb::handle given, const TensorList& inputs,
                         const TensorList& like) {
  std::vector<Launch> launches;
  for (const nb::handle pair : given) launches.push_back(launch_of(pair));
  const Device device = resolve(inputs.empty() ? Device{DeviceType::Cuda} : inputs[0].device());
  require<ValueError>(device.type == DeviceType::Cuda, "inputs[0] must be on a GPU, got '", device,
                      "'");
  std::vector<View> views;
  for (const Tensor& input : inputs) {
    require_same_device(inputs[0], input);
    views.push_back(row_major(input.detach()).view());
  }
  TensorList results;
  for (const Tensor& model : like) {
    results.emplace_back(views.emplace_back(engine::allocate(model.dtype(), model.numel(), device),
                                            model.dtype(), model.shape()));
  }
  cuda::Gpu& gpu = cuda::gpu(device.index);
  engine::call_foreign(views, [&](void* const* addresses) {
    std::vector<int64_t> words;
    for (size_t i = 0; i < views.size(); ++i) {
      words.push_back(reinterpret_cast<intptr_t>(addresses[i]));
      if (i >= inputs.size())
        gpu.zero(addresses[i], views[i].shape.numel() * itemsize(views[i].dtype));
    }
    for (const View& view : views) words.insert(words.end(), view.shape.begin(), view.shape.end());
    void* argument = words.data();
    for (const auto& [kernel, grid] : launches) {
      // An empty tensor asks for no blocks, which the driver would refuse.
      if (std::ranges::min(grid.blocks) > 0)
        gpu.launch(std::string(source), kernel.c_str(), grid, &argument);
    }
  });
  return results;
}

const Declarations declarations([] {
  declare("_run_cuda_code(source, launches, inputs, like)", kPrivate, run_cuda_code);
});

}  // namespace
}  // namespace surefoot::python
