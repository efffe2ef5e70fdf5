#include "surefoot/backend/cuda/gpu.h"

#include <algorithm>

#include "surefoot/backend/cuda/cublas.h"
#include "surefoot/backend/cuda/cudnn_library.h"
#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/backend/cuda/launch.h"
#include "surefoot/backend/cuda/pinned.h"
#include "surefoot/core/error.h"
#include "surefoot/core/lazy.h"

namespace surefoot::cuda {
namespace {

using Current = Context::Current;
using Scope = Context::Scope;

constinit thread_local int chosen_device = 0;

/// Whether a query says that the work is done.
bool is_ready(CUresult result, const char* call) {
  if (result != CUDA_ERROR_NOT_READY) check(result, call);
  return result == CUDA_SUCCESS;
}

class DriverEvent final : public Event {
 public:
  explicit DriverEvent(Context& context) : context_(context) {
    const Current current(context_);
    SUREFOOT_DRIVER(cuEventCreate, &event_, CU_EVENT_DEFAULT);
  }
  ~DriverEvent() override {
    try {
      const Current current(context_);
      SUREFOOT_DRIVER(cuEventDestroy, event_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The context is lost or is a parent's, and the next use of it says so.
    }
  }
  DriverEvent(const DriverEvent&) = delete;
  DriverEvent& operator=(const DriverEvent&) = delete;

  void record() override {
    const Current current(context_);
    SUREFOOT_DRIVER(cuEventRecord, event_, nullptr);
  }
  bool is_reached() override {
    const Current current(context_);
    return is_ready(driver().cuEventQuery(event_), "cuEventQuery");
  }
  void wait() override {
    const Current current(context_);
    SUREFOOT_DRIVER(cuEventSynchronize, event_);
  }
  double milliseconds_since(Event& start) override {
    const auto& first = static_cast<DriverEvent&>(start);
    require<ValueError>(&first.context_ == &context_, "the events must be on one GPU");
    start.wait();
    wait();
    const Current current(context_);
    float elapsed = 0;
    SUREFOOT_DRIVER(elapsed_time, &elapsed, first.event_, event_);
    return elapsed;
  }

 private:
  Context& context_;
  CUevent event_ = nullptr;
};

Signature signature_of(const ir::Kernel& kernel) {
  Signature words;
  for (int i = 0; i < kernel.inputs.size(); ++i) {
    const ir::Input& input = kernel.program.inputs[i];
    const ir::Argument& argument = kernel.inputs[i];
    if (input.kind == ir::InputKind::Scalar) {
      argument.scalar.store(&words.emplace_back(0), input.dtype);
    } else {
      const bool is_index = input.kind == ir::InputKind::Index;
      words.push_back(is_index ? argument.layout.offset() : word_of(argument.data));
    }
  }
  for (const ir::Argument& store : kernel.stores) words.push_back(word_of(store.data));
  if (const auto* reduction = std::get_if<ir::Reduction>(&kernel.sink))
    words.push_back(word_of(reduction->result));
  if (const auto* scatter = std::get_if<ir::Scatter>(&kernel.sink))
    words.push_back(word_of(scatter->target));
  return words;
}
Signature signature_of(const MatmulProblem& p) {
  return {word_of(p.a.data), word_of(p.b.data), word_of(p.bias), word_of(p.result)};
}
Signature signature_of(const ConvolutionProblem& p) {
  return {word_of(p.first), word_of(p.second), word_of(p.bias), word_of(p.result)};
}
Signature signature_of(const ScanProblem& p) {
  return {word_of(p.lanes.input), word_of(p.factors), word_of(p.result)};
}
Signature signature_of(const SortProblem& p) { return {word_of(p.lanes.input), word_of(p.order)}; }

class CudaBackend final : public Gpu {
 public:
  explicit CudaBackend(Context& context) : context_(context) {}

  BinAllocator& allocator() override { return context_.allocator(); }
  void upload(void* target, const void* host, int64_t bytes) override {
    const Scope scope(context_);
    context_.upload(target, host, bytes);
  }
  void download(void* host, const void* source, int64_t bytes) override {
    const Current current(context_);
    if (bytes > 0) SUREFOOT_DRIVER(cuMemcpyDtoH, host, address_of(source), bytes);
  }

  void run(const ir::Kernel& kernel) override { queue(kernel); }
  std::string source(const ir::Kernel& kernel) const override { return Launch(kernel).source(); }
  void run(const MatmulProblem& problem) override { queue(problem); }
  void run(const ConvolutionProblem& problem) override { queue(problem); }
  void run(const ScanProblem& problem) override { queue(problem); }
  void run(const SortProblem& problem) override { queue(problem); }
  DType contraction_dtype(DType dtype) const override {
    return is_floating(dtype) ? dtype : math_dtype(dtype);
  }

  bool attend(const HalfAttention& problem) override {
    const Scope scope(context_);
    return cuda::attend(context_, problem);
  }

  void synchronize() override {
    const Current current(context_);
    SUREFOOT_DRIVER(cuStreamSynchronize, nullptr);
  }
  bool is_idle() override {
    const Current current(context_);
    return is_ready(driver().cuStreamQuery(nullptr), "cuStreamQuery");
  }
  int64_t free_memory() override {
    const Current current(context_);
    size_t free = 0;
    size_t total = 0;
    SUREFOOT_DRIVER(cuMemGetInfo, &free, &total);
    return static_cast<int64_t>(free);
  }
  int64_t peak_reserved() const override { return context_.peak_reserved; }
  void reset_peaks() override {
    allocator().reset_peak();
    context_.peak_reserved = allocator().stats().reserved_bytes;
  }
  std::unique_ptr<Event> make_event() override { return std::make_unique<DriverEvent>(context_); }
  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    return cuda::allocate_pinned(context_, bytes);
  }
  void zero(void* data, int64_t bytes) override {
    const Current current(context_);
    if (bytes > 0) SUREFOOT_DRIVER(cuMemsetD8Async, address_of(data), 0, bytes, nullptr);
  }

  void launch(const std::string& source, const char* name, const Grid& grid,
              void** arguments) override {
    const Scope scope(context_);
    CUfunction kernel = context_.function(
        text("user ", name, "\n", source), [&] { return source; }, name, Author::User);
    context_.with_room([&] {
      const auto& [blocks, threads, shared_bytes] = grid;
      const CUresult result =
          driver().cuLaunchKernel(kernel, blocks[0], blocks[1], blocks[2], threads[0], threads[1],
                                  threads[2], shared_bytes, nullptr, arguments, nullptr);
      require<ValueError>(
          result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
          "the launch of ", name, " must be within the GPU's limits, got ",
          Ints(blocks.begin(), blocks.end()), " blocks of ", Ints(threads.begin(), threads.end()),
          " threads and ", shared_bytes, " bytes of shared memory");
      check(result, "cuLaunchKernel");
    });
  }

 private:
  template <class Work>
  void queue(const Work& work) {
    const auto issue = [&] {
      const Scope scope(context_);
      cuda::run(context_, work);
    };
    Listener::current != nullptr ? Listener::current->step(signature_of(work), issue) : issue();
  }

  Context& context_;
};

}  // namespace

std::string absence() {
  return driver().is_usable() ? nvrtc_status().problem : driver().status.problem;
}

int device_count() {
  if (!driver().is_usable() || !nvrtc_status().problem.empty()) return 0;
  return std::min(driver().devices, kMostDevices);
}

bool is_initialized() {
  for (int index = 0; index < kMostDevices && !is_forked(); ++index) {
    if (Context::if_started(index) != nullptr) return true;
  }
  return false;
}

void empty_caches() {
  for (int index = 0; index < kMostDevices && !is_forked(); ++index) {
    if (Context* context = Context::if_started(index)) context->allocator().empty_cache();
  }
}

int checked_index(int index) {
  const int count = device_count();
  if (count == 0) fail<NotImplementedError>("there must be a GPU, but ", absence());
  require<ValueError>(index < count, "the index of a GPU must be in [0, ", count, "), got ", index);
  return index < 0 ? chosen_device : index;
}

int current_device() { return checked_index(-1); }
void set_current_device(int index) { chosen_device = checked_index(index); }

Properties properties(int index) {
  require_not_forked();
  return read_properties(checked_index(index));
}

Gpu& gpu(int index) {
  static const auto* backends = new std::array<Lazy<CudaBackend>, kMostDevices>;
  index = checked_index(index);
  Context& context = Context::of(index);
  return const_cast<CudaBackend&>(
      (*backends)[index].get([&] { return std::make_unique<CudaBackend>(context); }));
}

LibraryStatus library_status(std::string_view name) {
  if (name == "driver") return driver().status;
  if (name == "nvrtc") return nvrtc_status();
  if (name == "cublaslt") return cublas_status();
  require<ValueError>(name == "cudnn",
                      "name must be 'driver', 'nvrtc', 'cublaslt' or 'cudnn', got '", name, "'");
  return cudnn().status;
}

}  // namespace surefoot::cuda
