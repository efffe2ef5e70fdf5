#include "surefoot/backend/cuda/context.h"

#include <algorithm>
#include <cstring>

#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/core/error.h"

namespace surefoot::cuda {
namespace {

constexpr int64_t kStageBytes = int64_t{8} << 20;
/// The driver takes 32,764 bytes of arguments.
constexpr int kMostWords = 4095;

constinit std::array<std::atomic<Context*>, kMostDevices> contexts{};

CUdevice device_at(int index) {
  CUdevice device = 0;
  SUREFOOT_DRIVER(cuDeviceGet, &device, index);
  return device;
}

}  // namespace

void require_not_forked() {
  require<NotImplementedError>(
      !is_forked(),
      "CUDA cannot be used in a process that was forked after the driver had started; use the "
      "'spawn' start method, or keep the child's tensors on the CPU");
}

Properties read_properties(int index) {
  const CUdevice device = device_at(index);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    SUREFOOT_DRIVER(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  SUREFOOT_DRIVER(cuDeviceGetName, name.data(), name.size() - 1, device);
  size_t bytes = 0;
  SUREFOOT_DRIVER(cuDeviceTotalMem, &bytes, device);
  return {name.data(), attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), static_cast<int64_t>(bytes)};
}

/// A source is a pair of plain functions, so each device has a pair of its own.
template <int... kIndices>
BinAllocator::Source Context::source_for(int index, std::integer_sequence<int, kIndices...>) {
  return std::array{BinAllocator::Source{
      [](int64_t bytes) { return if_started(kIndices)->acquire(bytes); },
      [](void* data, int64_t bytes) { if_started(kIndices)->release(data, bytes); }}...}[index];
}

Context::Context(int index)
    : index_(index),
      properties_(read_properties(index)),
      allocator_(source_for(index, std::make_integer_sequence<int, kMostDevices>()),
                 properties_.total_memory) {
  SUREFOOT_DRIVER(cuDevicePrimaryCtxRetain, &handle_, device_at(index));
}

Context* Context::if_started(int index) { return contexts[index]; }

Context& Context::of(int index) {
  require_not_forked();
  Context* known = contexts[index];
  if (known != nullptr) return *known;
  std::unique_ptr<Context> made(new Context(index));
  return contexts[index].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

Context::Current::Current(const Context& context) {
  require_not_forked();
  CUcontext before = nullptr;
  SUREFOOT_DRIVER(cuCtxGetCurrent, &before);
  if (before == context.handle_) return;
  SUREFOOT_DRIVER(cuCtxPushCurrent, context.handle_);
  pushed_ = true;
}

Context::Current::~Current() {
  CUcontext popped = nullptr;
  // It fails only once the driver has shut down, which the next call would report.
  if (pushed_) driver().cuCtxPopCurrent(&popped);
}

void* Context::acquire(int64_t bytes) {
  const Current current(*this);
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "cuMemAlloc");
  reserved_ += bytes;
  peak_reserved = std::max(peak_reserved.load(), reserved_);
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void Context::release(void* data, int64_t bytes) noexcept {
  reserved_ -= bytes;
  try {
    const Current current(*this);
    SUREFOOT_DRIVER(cuStreamSynchronize, nullptr);
    SUREFOOT_DRIVER(cuMemFree, address_of(data));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The context is lost or is a parent's, and the next use of it says so.
  }
}

void Context::with_room(FunctionRef<void()> attempt) {
  try {
    return attempt();
  } catch (const OutOfMemoryError&) {
    allocator_.empty_cache();
  }
  try {
    attempt();
  } catch (const OutOfMemoryError& error) {
    size_t free = 0;
    size_t total = 0;
    SUREFOOT_DRIVER(cuMemGetInfo, &free, &total);
    throw OutOfMemoryError(text(error.what(), ", with ",
                                Bytes{static_cast<double>(allocator_.stats().allocated_bytes)},
                                " in use and ", Bytes{static_cast<double>(free)}, " free of ",
                                Bytes{static_cast<double>(total)}));
  }
}

void Context::upload(void* target, const void* host, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    if (staged_ == kStageBytes) {
      SUREFOOT_DRIVER(cuEventRecord, stages_[stage_].drained, nullptr);
      stage_ = (stage_ + 1) % stages_.size();
      staged_ = 0;
    }
    Stage& stage = stages_[stage_];
    if (stage.drained == nullptr)
      SUREFOOT_DRIVER(cuEventCreate, &stage.drained, CU_EVENT_DISABLE_TIMING);
    if (stage.memory == nullptr) {
      void* memory = nullptr;
      SUREFOOT_DRIVER(cuMemHostAlloc, &memory, kStageBytes, 0);
      stage.memory = static_cast<char*>(memory);
    } else if (staged_ == 0) {
      SUREFOOT_DRIVER(cuEventSynchronize, stage.drained);
    }
    const int64_t count = std::min(bytes - done, kStageBytes - staged_);
    std::memcpy(stage.memory + staged_, static_cast<const char*>(host) + done, count);
    SUREFOOT_DRIVER(cuMemcpyHtoDAsync, address_of(target) + done, stage.memory + staged_, count,
                    nullptr);
    staged_ += (count + 255) / 256 * 256;
    done += count;
  }
}

CUfunction Context::function(const std::string& key, FunctionRef<std::string()> source,
                             const char* name, Author author) {
  if (const auto found = functions_.find(key); found != functions_.end()) return found->second;
  const std::string image =
      cached_image(source(), (10 * properties_.major) + properties_.minor, author);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  with_room([&] { SUREFOOT_DRIVER(cuModuleLoadData, &module, image.c_str()); });
  with_room([&] { SUREFOOT_DRIVER(cuModuleGetFunction, &kernel, module, name); });
  return functions_[key] = kernel;
}

void Context::launch(CUfunction kernel, int64_t blocks, const Words& words) {
  require<NotImplementedError>(words.size() <= kMostWords,
                               "the operands have too many dimensions in all for a GPU's kernel");
  const auto grid =
      static_cast<unsigned>(std::min(blocks, int64_t{64} * properties_.multiprocessors));
  KernelCall call{kernel, grid, words};
  Listener::current != nullptr ? Listener::current->launch(call) : start(call);
}

bool Context::submit(const LibraryCall& call) {
  return Listener::current != nullptr ? Listener::current->submit(call) : start(call);
}

Scratch Context::scratch(int64_t bytes) {
  if (bytes > 0 && Listener::current != nullptr) return Listener::current->scratch(bytes);
  return Scratch(allocator_.allocate(bytes));
}

/// A launch takes memory of its own if it must load the kernel or enlarge the threads' stacks.
void Context::start(KernelCall& call) {
  void* arguments = call.words.begin();
  with_room([&] {
    SUREFOOT_DRIVER(cuLaunchKernel, call.function, call.blocks, 1, 1, kThreads, 1, 1, 0, nullptr,
                    &arguments, nullptr);
  });
}

bool Context::start(const LibraryCall& call) {
  bool is_done = false;
  with_room([&] { is_done = call(nullptr); });
  return is_done;
}

}  // namespace surefoot::cuda
