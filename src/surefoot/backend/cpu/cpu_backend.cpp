#include "surefoot/backend/cpu/cpu_backend.h"

#include <cstring>

#include "surefoot/backend/cpu/interpreter/run.h"
#include "surefoot/backend/cpu/jit/source.h"
#include "surefoot/backend/cpu/lanes.h"
#include "surefoot/backend/cpu/tuned/tuned.h"

namespace surefoot::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  BinAllocator& allocator() override { return host_allocator(); }
  void upload(void* target, const void* host, int64_t bytes) override {
    std::memcpy(target, host, bytes);
  }
  void download(void* host, const void* source, int64_t bytes) override {
    std::memcpy(host, source, bytes);
  }

  void run(const ir::Kernel& kernel) override { interpret(kernel); }
  std::string source(const ir::Kernel& kernel) const override {
    return jit::listing(kernel.program);
  }
  void run(const MatmulProblem& problem) override { matmul(problem); }
  void run(const ConvolutionProblem& problem) override { convolution(problem); }
  void run(const ScanProblem& problem) override { scan(problem); }
  void run(const SortProblem& problem) override { sort(problem); }
  DType contraction_dtype(DType dtype) const override { return math_dtype(dtype); }

  bool has_max_pool(DType dtype) const override { return dtype == DType::Float32; }
  void run(const MaxPoolProblem& problem) override { max_pool(problem); }
};

}  // namespace

Backend& backend() {
  static auto* instance = new CpuBackend;  // never destroyed: other threads may outlive `main`
  return *instance;
}

}  // namespace surefoot::cpu
