#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "surefoot/backend/backend.h"
#include "surefoot/backend/half_attention.h"

/// NVIDIA's GPUs, as the layers above see them. No library is loaded until it is needed.
///
/// This back end has been compiled with NVRTC and run against an emulation of the driver and the
/// libraries. It has not run on a GPU.
namespace surefoot::cuda {

struct Settings {
  std::atomic<bool> matmul_tf32{false};
  std::atomic<bool> convolution_tf32{true};
  std::atomic<bool> cudnn{true};
  std::atomic<bool> cudnn_attention{true};
  std::atomic<bool> deterministic_cudnn{false};
  std::atomic<bool> deterministic{false};  ///< of scatters as well
  std::atomic<bool> wide_indices{false};   ///< lets small tests reach the code of huge tensors
};
inline constinit Settings settings;

struct Properties {
  std::string name;
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  int64_t total_memory = 0;
};

/// A place in a GPU's stream.
class Event {
 public:
  virtual ~Event() = default;
  virtual void record() = 0;
  virtual bool is_reached() = 0;
  virtual void wait() = 0;
  virtual double milliseconds_since(Event& start) = 0;
};

/// The shape of a launch of a user's kernel.
struct Grid {
  std::array<uint32_t, 3> blocks{1, 1, 1};
  std::array<uint32_t, 3> threads{1, 1, 1};
  uint32_t shared_bytes = 0;
};

/// All work goes to the legacy default stream of the device's primary context.
class Gpu : public Backend {
 public:
  /// See `run_half_attention`.
  virtual bool attend(const HalfAttention& problem) = 0;

  virtual void synchronize() = 0;
  virtual bool is_idle() = 0;
  virtual int64_t free_memory() = 0;
  virtual int64_t peak_reserved() const = 0;
  virtual void reset_peaks() = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
  /// Page-locked host memory, which is cached for reuse once it is dropped.
  virtual std::shared_ptr<void> allocate_pinned(int64_t bytes) = 0;
  virtual void zero(void* data, int64_t bytes) = 0;
  /// Compiles a user's `source` once, and launches its kernel `name`. `arguments` point to the
  /// value of each parameter.
  virtual void launch(const std::string& source, const char* name, const Grid& grid,
                      void** arguments) = 0;
};

/// Python's packages are looked for in these folders. Touches no file.
void set_package_roots(std::vector<std::string> roots);

/// The release of NVIDIA's headers that the build took, as in 13000; 0 if it had none.
int built_version();
/// 0 if anything that a GPU needs is missing.
int device_count();
/// What is missing, if `device_count` is 0.
std::string absence();
bool is_initialized();
/// Gives the cached memory of each GPU that has been used back to the driver.
void empty_caches();
/// Whether this process is a fork of one that had started the driver, and so cannot use it.
bool is_forked();

/// Each thread has its own. These throw if there is no such device.
int current_device();
void set_current_device(int index);
/// -1 stands for the current device.
int checked_index(int index);
Properties properties(int index);
Gpu& gpu(int index);

/// Whether `address` lies in memory from `Gpu::allocate_pinned`.
bool is_pinned(const void* address);

struct LibraryStatus {
  std::string path;
  int64_t version = 0;
  std::string problem;  ///< empty if it can be used
};
/// Of "driver", "nvrtc", "cublaslt" or "cudnn", which it loads.
LibraryStatus library_status(std::string_view name);

/// Machine code for a compute capability such as 90, from a kernel's source as `Backend::source`
/// gives it. Needs NVRTC but no GPU, and uses no cache.
std::string compile_kernel(const std::string& source, int architecture);

}  // namespace surefoot::cuda
