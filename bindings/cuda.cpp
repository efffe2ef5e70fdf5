// What `surefoot.cuda` asks of the back end.

#include "declare.h"
#include "surefoot/backend/cuda/gpu.h"
#include "surefoot/backend/cuda/warning.h"
#include "surefoot/core/host.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/foreign.h"
#include "surefoot/tensor/node.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {
namespace {

constexpr const char* kEventName = "surefoot.cuda.Event";

nb::object decoded(const std::string& bytes) {
  return checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

/// -1 is the current device.
int index_of(int64_t index) {
  return cuda::checked_index(index == -1 ? -1 : Device{}.with_index(index).index);
}

cuda::Gpu& gpu_at(int64_t index) { return cuda::gpu(index_of(index)); }

/// Lets other Python threads run meanwhile.
void wait(FunctionRef<void()> until_done) {
  const Interruptible paused;
  until_done();
}

cuda::Event& event_in(nb::handle capsule) {
  require<TypeError>(PyCapsule_IsValid(capsule.ptr(), kEventName) != 0, "event must be an event");
  return *static_cast<cuda::Event*>(PyCapsule_GetPointer(capsule.ptr(), kEventName));
}

void look_for_packages_on_path() {
  std::vector<std::string> roots;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (!PyUnicode_Check(entry.ptr())) continue;
    const nb::object path = nb::steal(PyUnicode_EncodeFSDefault(entry.ptr()));
    if (!path.is_valid()) PyErr_Clear();
    if (path.is_valid() && *PyBytes_AS_STRING(path.ptr()) == '/')
      roots.emplace_back(PyBytes_AS_STRING(path.ptr()));
  }
  cuda::set_package_roots(std::move(roots));
}

/// Python cannot be called under the engine's lock, so it is asked to call back between ops.
void warn_soon(const std::string& message) {
  const auto warn = [](void* kept) {
    const std::unique_ptr<std::string> words(static_cast<std::string*>(kept));
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", words->c_str()) != 0)
      PyErr_WriteUnraisable(nullptr);
    return 0;
  };
  auto kept = std::make_unique<std::string>(message);
  if (Py_AddPendingCall(warn, kept.get()) == 0) std::ignore = kept.release();
}

nb::object memory_stats(int64_t index) {
  cuda::Gpu& gpu = gpu_at(index);
  const MemoryStats stats = gpu.allocator().stats();
  nb::dict all;
  all["allocated_bytes.all.current"] = stats.allocated_bytes;
  all["allocated_bytes.all.peak"] = stats.peak_allocated_bytes;
  all["reserved_bytes.all.current"] = stats.reserved_bytes;
  all["reserved_bytes.all.peak"] = gpu.peak_reserved();
  all["allocation.all.allocated"] = stats.allocations;
  all["num_device_alloc"] = stats.system_allocations;
  return all;
}

bool is_pinned(const Tensor& input) {
  if (!input.device().is_cpu() || !cuda::is_initialized()) return false;
  const void* address = nullptr;
  engine::call_foreign({View(input.view().storage, DType::UInt8, {0})},
                       [&](void* const* data) { address = data[0]; });
  return cuda::is_pinned(address);
}

Tensor pinned_copy(const Tensor& input) {
  const Op::Suspend unnamed;
  const Op op{"pin_memory"};
  require<TypeError>(input.device().is_cpu(), "the tensor must be on the CPU, got one on '",
                     input.device(), "'");
  const int64_t bytes = input.numel() * itemsize(input.dtype());
  const std::shared_ptr<void> memory = gpu_at(-1).allocate_pinned(bytes);
  const Tensor pinned(View(engine::borrow(memory.get(), bytes, memory, false), input.dtype(),
                           input.shape(),
                           strides_in_order(input.shape(), input.view().memory_order()), 0));
  engine::write(pinned.view(), input.view());
  return record(pinned, {input}, {},
                [](const Backward& context) { return Gradients{context.grad()}; });
}

const Declarations declarations([] {
  look_for_packages_on_path();
  cuda::warning_handler = warn_soon;
  declare("_cuda_built_version()", kPrivate, cuda::built_version);
  declare("_cuda_device_count()", kPrivate, cuda::device_count);
  declare("_cuda_is_initialized()", kPrivate, cuda::is_initialized);
  declare("_cuda_index(index)", kPrivate, index_of);
  declare("_cuda_set_device(index)", kPrivate,
          [](int64_t index) { cuda::set_current_device(index_of(index)); });
  declare("_cuda_library(name) -> tuple[str, builtins.int, str]", kPrivate,
          [](std::string_view name) -> nb::object {
            const cuda::LibraryStatus status = cuda::library_status(name);
            return nb::make_tuple(decoded(status.path), status.version, decoded(status.problem));
          });
  declare("_cuda_properties(index)", kPrivate, [](int64_t index) -> nb::object {
    const cuda::Properties found = cuda::properties(index_of(index));
    return nb::make_tuple(decoded(found.name), found.major, found.minor, found.total_memory,
                          found.multiprocessors);
  });
  declare("_cuda_compile(source, architecture) -> bytes", kPrivate,
          [](std::string_view source, int64_t architecture) -> nb::object {
            const std::string image = cuda::compile_kernel(
                std::string(source), static_cast<int>(std::clamp<int64_t>(architecture, 0, 999)));
            return nb::bytes(image.data(), image.size());
          });
  declare(
      "_cuda_configure(matmul_tf32, convolution_tf32, cudnn, cudnn_attention, "
      "deterministic_cudnn, deterministic)",
      kPrivate,
      [](bool matmul, bool convolution, bool cudnn, bool attention, bool of_cudnn, bool of_all) {
        cuda::settings.matmul_tf32 = matmul;
        cuda::settings.convolution_tf32 = convolution;
        cuda::settings.cudnn = cudnn;
        cuda::settings.cudnn_attention = attention;
        cuda::settings.deterministic_cudnn = of_cudnn;
        cuda::settings.deterministic = of_all;
      });
  declare("_cuda_set_wide_indices(wide)", kPrivate,
          [](bool wide) { cuda::settings.wide_indices = wide; });

  declare("_cuda_synchronize(index)", kPrivate, [](int64_t index) {
    cuda::Gpu& gpu = gpu_at(index);
    wait([&] { gpu.synchronize(); });
  });
  declare("_cuda_is_idle(index)", kPrivate, [](int64_t index) { return gpu_at(index).is_idle(); });
  declare("_cuda_event(index)", kPrivate, [](int64_t index) -> nb::object {
    return nb::capsule(gpu_at(index).make_event().release(), kEventName,
                       [](void* event) noexcept { delete static_cast<cuda::Event*>(event); });
  });
  declare("_cuda_record(event)", kPrivate, [](nb::handle event) { event_in(event).record(); });
  declare("_cuda_is_reached(event)", kPrivate,
          [](nb::handle event) { return event_in(event).is_reached(); });
  declare("_cuda_wait(event)", kPrivate, [](nb::handle capsule) {
    cuda::Event& event = event_in(capsule);
    wait([&] { event.wait(); });
  });
  declare("_cuda_elapsed(start, end) -> builtins.float", kPrivate,
          [](nb::handle start, nb::handle end) -> nb::object {
            return nb::float_(event_in(end).milliseconds_since(event_in(start)));
          });

  declare("_cuda_memory_stats(index) -> dict[str, builtins.int]", kPrivate, memory_stats);
  declare("_cuda_free_memory(index)", kPrivate,
          [](int64_t index) { return gpu_at(index).free_memory(); });
  declare("_cuda_reset_peaks(index)", kPrivate, [](int64_t index) { gpu_at(index).reset_peaks(); });
  declare("_cuda_set_memory_limit(index, bytes)", kPrivate,
          [](int64_t index, int64_t bytes) { gpu_at(index).allocator().set_limit(bytes); });
  declare("_cuda_empty_cache()", kPrivate, cuda::empty_caches);
  declare("_pinned_copy(input)", kPrivate, pinned_copy);
  declare("_is_pinned(input)", kPrivate, is_pinned);
});

}  // namespace
}  // namespace surefoot::python
