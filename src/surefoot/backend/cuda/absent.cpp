// All that is compiled of this folder in a build that did not find NVIDIA's `cuda.h`.

#include "surefoot/backend/cuda/gpu.h"
#include "surefoot/backend/cuda/replay.h"
#include "surefoot/core/error.h"

#ifndef SUREFOOT_CUDA
namespace surefoot::cuda {
namespace {

[[noreturn]] void refuse() { fail<NotImplementedError>("there must be a GPU, but ", absence()); }

}  // namespace

void set_package_roots(std::vector<std::string> /*roots*/) {}
int built_version() { return 0; }
int device_count() { return 0; }
std::string absence() {
  return "this build of Surefoot has no CUDA back end, as it did not find NVIDIA's cuda.h";
}
bool is_initialized() { return false; }
bool is_forked() { return false; }
void empty_caches() {}
int current_device() { refuse(); }
void set_current_device(int /*index*/) { refuse(); }
int checked_index(int /*index*/) { refuse(); }
Properties properties(int /*index*/) { refuse(); }
Gpu& gpu(int /*index*/) { refuse(); }
std::unique_ptr<Replay> make_replay(int /*device*/) { refuse(); }
bool is_pinned(const void* /*address*/) { return false; }
LibraryStatus library_status(std::string_view /*name*/) { return {{}, 0, absence()}; }
std::string compile_kernel(const std::string& /*source*/, int /*architecture*/) { refuse(); }

}  // namespace surefoot::cuda
#endif
