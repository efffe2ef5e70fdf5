#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "machine.h"

namespace emulator {
namespace {

enum Result : uint16_t {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidHandle = 400,
  kNotFound = 500,
  kNotReady = 600,
};

constexpr int64_t kDeviceBytes = int64_t{256} << 20;
constexpr int64_t kArenaBytes = int64_t{1} << 34;
constexpr int64_t kGranule = 64;

struct Context {
  int device;
  int64_t used = 0;
};

struct Machine {
  pid_t owner = 0;
  Context contexts[2] = {{0}, {1}};
  char* arena = reserve(kArenaBytes, PROT_NONE);
  /// For each granule of the arena: 1 + its device, or 0 if it is not allocated.
  char* owners = reserve(kArenaBytes / kGranule, PROT_READ | PROT_WRITE);
  int64_t top = 4096;
  std::map<char*, int64_t> blocks;
  std::multimap<int64_t, char*> spare;
  std::map<char*, int64_t, std::greater<>> pinned;
  std::vector<std::pair<int, std::function<void()>>> queue;
  int64_t finished = 0;
  int running_on = -1;
  std::map<std::string, int64_t> calls;
  std::map<std::string, std::pair<int, int>> faults;

  static char* reserve(int64_t bytes, int access) {
    return static_cast<char*>(
        mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  }

  void drain() {
    if (queue.empty()) return;
    mprotect(arena, top, PROT_READ | PROT_WRITE);
    for (const auto& [device, work] : queue) {
      running_on = device;
      work();
      ++finished;
    }
    queue.clear();
    mprotect(arena, top, PROT_NONE);
  }
};

Machine& machine = *new Machine;
thread_local std::vector<Context*> stack;

struct Function {
  void (*run)(void*);
  size_t argument_bytes;
  int device;
};

struct Event {
  int device;
  bool has_time;
  int64_t place = -1;
  std::chrono::steady_clock::time_point time;
};

}  // namespace

void check_access(uintptr_t address, int64_t bytes) {
  const uintptr_t at = address - reinterpret_cast<uintptr_t>(machine.arena);
  if (at >= kArenaBytes) return;  // a thread's own stack, shared memory or the arguments
  const char owner = static_cast<char>(1 + machine.running_on);
  expect(machine.owners[at / kGranule] == owner &&
             machine.owners[(at + bytes - 1) / kGranule] == owner,
         "a kernel stays within live memory of its device");
}

void die(const std::string& message) {
  std::fprintf(stderr, "emulator: %s\n", message.c_str());
  std::abort();
}

int current_device() {
  expect(machine.owner == getpid(), "the driver was started, and by this process");
  expect(!stack.empty(), "a context is current");
  return stack.back()->device;
}

void enqueue(Work work, void* stream) {
  if (is_captured(stream, work)) return;
  const Lock lock(mutex);
  machine.queue.emplace_back(current_device(), std::move(work));
  if (machine.queue.size() >= 1024) machine.drain();
}

void expect_on_device(const void* data, int64_t bytes) {
  const Lock lock(mutex);
  char* start = static_cast<char*>(const_cast<void*>(data));
  auto block = machine.blocks.upper_bound(start);
  expect(block != machine.blocks.begin(), "a pointer is to device memory");
  --block;
  expect(start + bytes <= block->first + block->second, "an operand lies within one allocation");
  expect(machine.owners[(start - machine.arena) / kGranule] == 1 + current_device(),
         "an operand is on the current device");
}

int enter(const char* name) {
  const Lock lock(mutex);
  ++machine.calls[name];
  auto& [status, times] = machine.faults[name];
  return times > 0 && times-- > 0 ? status : 0;
}

EXPORT int64_t emulator_calls(const char* name) { return machine.calls[name]; }
EXPORT void emulator_fail(const char* name, int status, int times) {
  machine.faults[name] = {status, times};
}
EXPORT int emulator_context_depth() { return static_cast<int>(stack.size()); }

// The compiler puts one of these before each access that a kernel makes through a pointer.
#define CHECKS(n)                                                               \
  EXPORT void __asan_load##n##_noabort(uintptr_t at) { check_access(at, (n)); } \
  EXPORT void __asan_store##n##_noabort(uintptr_t at) { check_access(at, (n)); }
// clang-format off
CHECKS(1) CHECKS(2) CHECKS(4) CHECKS(8) CHECKS(16)
EXPORT void __asan_loadN_noabort(uintptr_t at, int64_t bytes) { check_access(at, bytes); }
// clang-format on
EXPORT void __asan_storeN_noabort(uintptr_t at, int64_t bytes) { check_access(at, bytes); }
EXPORT void __asan_handle_no_return() {}
EXPORT void __asan_before_dynamic_init(const char*) {}
EXPORT void __asan_after_dynamic_init() {}

EXPORT int cuDriverGetVersion(int* version) {
  *version = setting("EMULATED_DRIVER", 13000);
  return 0;
}

EXPORT int cuInit(unsigned flags) {
  if (flags != 0) return kInvalidValue;
  if (setting("EMULATED_GPUS", 2) == 0) return kNoDevice;
  if (machine.owner != 0 && machine.owner != getpid()) return kNotInitialized;
  machine.owner = getpid();
  Dl_info self{};  // kernels find their threads and checks here
  dladdr(reinterpret_cast<void*>(&check_access), &self);
  dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  return 0;
}

EXPORT int cuGetErrorName(int result, const char** name) {
  *name = result == kInvalidValue ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_ERROR_UNKNOWN";
  return 0;
}
EXPORT int cuGetErrorString(int, const char** meaning) {
  *meaning = "emulated";
  return 0;
}

EXPORT int cuDeviceGetCount(int* count) {
  *count = std::min(setting("EMULATED_GPUS", 2), 2);
  return machine.owner == getpid() ? 0 : kNotInitialized;
}
EXPORT int cuDeviceGet(int* device, int index) {
  *device = index;
  return index >= 0 && index < 2 ? 0 : kInvalidDevice;
}
EXPORT int cuDeviceGetName(char* name, int length, int) {
  std::snprintf(name, length, "Emulated GPU");
  return 0;
}
/// One multiprocessor keeps grids small, so that kernels must loop.
EXPORT int cuDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> known{{16, 1}, {75, 9}, {76, 0}};
  if (!known.contains(attribute)) return kInvalidValue;
  *value = known.at(attribute);
  return 0;
}
EXPORT int cuDeviceTotalMem_v2(size_t* bytes, int) {
  *bytes = kDeviceBytes;
  return 0;
}

EXPORT int cuDevicePrimaryCtxRetain(Context** context, int device) {
  *context = &machine.contexts[device];
  return enter(__func__);
}
EXPORT int cuCtxGetCurrent(Context** context) {
  *context = stack.empty() ? nullptr : stack.back();
  return 0;
}
EXPORT int cuCtxPushCurrent_v2(Context* context) {
  stack.push_back(context);
  return 0;
}
EXPORT int cuCtxPopCurrent_v2(Context** context) {
  *context = &machine.contexts[current_device()];
  stack.pop_back();
  return 0;
}

/// An eighth of the memory is taken, as if by the driver or another process.
EXPORT int cuMemGetInfo_v2(size_t* free, size_t* total) {
  *total = kDeviceBytes;
  *free = (kDeviceBytes / 8 * 7) - machine.contexts[current_device()].used;
  return 0;
}

EXPORT int cuMemAlloc_v2(char** data, size_t wanted) {
  expect_no_strict_capture();
  const Lock lock(mutex);
  const auto bytes = static_cast<int64_t>(wanted);
  Context& context = machine.contexts[current_device()];
  if (const int fault = enter("cuMemAlloc")) return fault;
  if (bytes == 0) return kInvalidValue;
  if (bytes > (kDeviceBytes / 8 * 7) - context.used) return kOutOfMemory;
  if (const auto spare = machine.spare.find(bytes); spare != machine.spare.end()) {
    *data = spare->second;
    machine.spare.erase(spare);
  } else {
    *data = machine.arena + machine.top;
    machine.top += (bytes + 511) / 256 * 256;
    expect(machine.top < kArenaBytes, "the arena lasts");
  }
  context.used += bytes;
  machine.blocks[*data] = bytes;
  std::memset(machine.owners + ((*data - machine.arena) / kGranule), 1 + context.device,
              (bytes + kGranule - 1) / kGranule);
  // As NaN, so that a result that is not written cannot pass.
  enqueue([start = *data, bytes] { std::memset(start, 0xff, std::min<int64_t>(bytes, 1 << 22)); });
  return 0;
}

/// Does not wait for queued work, which the real one does not promise either.
EXPORT int cuMemFree_v2(char* data) {
  expect_no_strict_capture();
  const Lock lock(mutex);
  expect_on_device(data, 1);
  const int64_t bytes = machine.blocks.at(data);
  std::memset(machine.owners + ((data - machine.arena) / kGranule), 0,
              (bytes + kGranule - 1) / kGranule);
  machine.contexts[current_device()].used -= bytes;
  machine.blocks.erase(data);
  machine.spare.emplace(bytes, data);
  return 0;
}

EXPORT int cuMemHostAlloc(char** data, size_t bytes, unsigned) {
  const Lock lock(mutex);
  current_device();
  *data = static_cast<char*>(std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096));
  machine.pinned[*data] = static_cast<int64_t>(bytes);
  return 0;
}
EXPORT int cuMemFreeHost(char* data) {
  const Lock lock(mutex);
  expect(machine.pinned.erase(data) == 1, "pinned memory is freed once");
  std::free(data);
  return 0;
}

EXPORT int cuMemcpyHtoDAsync_v2(char* target, char* host, size_t bytes, void* stream) {
  const Lock lock(mutex);
  const auto block = machine.pinned.lower_bound(host);
  expect(stream == nullptr && block != machine.pinned.end() &&
             host + bytes <= block->first + block->second,
         "an asynchronous copy is from pinned memory, on the default stream");
  expect_on_device(target, static_cast<int64_t>(bytes));
  enqueue([=] { std::memcpy(target, host, bytes); });
  return 0;
}
EXPORT int cuMemcpyDtoH_v2(char* host, char* source, size_t bytes) {
  const Lock lock(mutex);
  if (const int fault = enter("cuMemcpyDtoH")) return fault;
  expect_on_device(source, static_cast<int64_t>(bytes));
  enqueue([=] { std::memcpy(host, source, bytes); });
  machine.drain();
  return 0;
}
EXPORT int cuMemsetD8Async(char* data, unsigned char value, size_t bytes, void*) {
  expect_on_device(data, static_cast<int64_t>(bytes));
  enqueue([=] { std::memset(data, value, bytes); });
  return 0;
}

/// An image is its size and then a shared object for the host.
EXPORT int cuModuleLoadData(void** module, const char* image) {
  current_device();
  if (const int fault = enter(__func__)) return fault;
  size_t bytes = 0;
  std::memcpy(&bytes, image, sizeof bytes);
  std::string path = std::string(std::getenv("EMULATOR_FOLDER")) + "/module-XXXXXX";
  const int file = mkstemp(path.data());
  const bool written = write(file, image + sizeof bytes, bytes) == static_cast<ssize_t>(bytes);
  close(file);
  *module = written ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  unlink(path.c_str());
  if (*module == nullptr) std::fprintf(stderr, "emulator: %s\n", dlerror());
  return *module != nullptr ? 0 : kInvalidImage;
}
EXPORT int cuModuleGetFunction(Function** function, void* module, const char* name) {
  void* run = dlsym(module, (std::string("run_") + name).c_str());
  if (run == nullptr) return kNotFound;
  const void* bytes = dlsym(module, (std::string("bytes_") + name).c_str());
  *function = new Function{reinterpret_cast<void (*)(void*)>(run),
                           *static_cast<const size_t*>(bytes), current_device()};
  return 0;
}

/// Kernels have one parameter, which is copied now.
Work kernel_work(void* handle, Dim3 blocks, Dim3 threads, unsigned shared_bytes, void** arguments,
                 void** extra) {
  const auto* function = static_cast<Function*>(handle);
  const uint64_t count = uint64_t{threads.x} * threads.y * threads.z;
  if (function->device != current_device() || std::min({blocks.x, blocks.y, blocks.z}) == 0 ||
      blocks.x > INT32_MAX || blocks.y > 65535 || blocks.z > 65535 || threads.z > 64 ||
      count == 0 || count > 1024 || shared_bytes > 48 << 10 || extra != nullptr ||
      function->argument_bytes > 32764) {
    return {};
  }
  std::string argument(static_cast<const char*>(arguments[0]), function->argument_bytes);
  return [=]() mutable { run_grid(function->run, argument.data(), blocks, threads); };
}

EXPORT int cuLaunchKernel(Function* function, unsigned bx, unsigned by, unsigned bz, unsigned tx,
                          unsigned ty, unsigned tz, unsigned shared_bytes, void* stream,
                          void** arguments, void** extra) {
  if (const int fault = enter(__func__)) return fault;
  Work work = kernel_work(function, {bx, by, bz}, {tx, ty, tz}, shared_bytes, arguments, extra);
  if (!work) return kInvalidValue;
  enqueue(std::move(work), stream);
  return 0;
}

EXPORT int cuStreamSynchronize(void* stream) {
  expect(stream == nullptr, "a stream that is captured is not awaited or queried");
  const Lock lock(mutex);
  current_device();
  machine.drain();
  return enter(__func__);
}
/// Says that work is left, but then does it, so that a loop of queries ends.
EXPORT int cuStreamQuery(void* stream) {
  const Lock lock(mutex);
  const bool is_idle = machine.queue.empty();
  cuStreamSynchronize(stream);
  return is_idle ? 0 : kNotReady;
}

EXPORT int cuEventCreate(Event** event, unsigned flags) {
  *event = new Event{current_device(), (flags & 2) == 0};
  return 0;
}
EXPORT int cuEventDestroy_v2(Event* event) {
  enqueue([=] { delete event; });
  return 0;
}
EXPORT int cuEventRecord(Event* event, void*) {
  const Lock lock(mutex);
  if (event->device != current_device()) return kInvalidHandle;
  event->place = machine.finished + std::ssize(machine.queue);
  enqueue([=] { event->time = std::chrono::steady_clock::now(); });
  return 0;
}
EXPORT int cuEventSynchronize(Event* event) {
  const Lock lock(mutex);
  if (event->place >= machine.finished) machine.drain();
  return 0;
}
EXPORT int cuEventQuery(Event* event) {
  const Lock lock(mutex);
  const bool is_reached = event->place < machine.finished;
  machine.drain();
  return is_reached ? 0 : kNotReady;
}
EXPORT int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  if (std::min(start->place, end->place) < 0 || !start->has_time || !end->has_time)
    return kInvalidHandle;
  if (std::max(start->place, end->place) >= machine.finished) return kNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return 0;
}

}  // namespace emulator
