#pragma once

#include <optional>
#include <vector>

#include "surefoot/backend/cuda/cudnn_library.h"

namespace surefoot::cuda {

class CudnnGraph;
using CudnnPlan = std::shared_ptr<const CudnnGraph>;

/// Operations on tensors, which cuDNN runs as one if it knows their pattern.
class CudnnGraph : public std::enable_shared_from_this<CudnnGraph> {
 public:
  using Sizes = SmallVector<int64_t, 5>;
  struct Tensor {
    Sizes sizes;
    Sizes strides;
    abi::Handle descriptor = nullptr;
  };

  struct Steps {
    Sizes stride;
    Sizes dilation;
    Sizes before;
    Sizes after;
  };

  /// What `describe` adds to a graph, with the best engine that has none of the `unwanted`
  /// numerical notes (as bits) and whose workspace fits. Null if there is none.
  static CudnnPlan plan(Context& context, FunctionRef<void(CudnnGraph&)> describe,
                        uint32_t unwanted = 0, int64_t most_workspace = INT64_MAX);
  CudnnGraph() = default;
  ~CudnnGraph();
  CudnnGraph(const CudnnGraph&) = delete;
  CudnnGraph& operator=(const CudnnGraph&) = delete;

  /// Memory on the GPU, or a float on the host. `run` takes their addresses in this order.
  Tensor memory(int type, const Sizes& sizes, const Sizes& strides);
  Tensor memory(int type, const Sizes& sizes);
  Tensor number();
  /// A dense value that need never be in memory.
  Tensor value(const Sizes& sizes, int type = abi::CUDNN_DATA_FLOAT);

  /// Each returns `result`. An `axis` is for generating indices.
  Tensor pointwise(int mode, std::initializer_list<Tensor> operands, const Tensor& result,
                   std::optional<int64_t> axis = {});
  Tensor reduce(int how, const Tensor& input, const Tensor& result);
  Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& result);
  /// A view with the last two dimensions exchanged.
  Tensor transposed(const Tensor& input, int type);
  /// Computes one of the input, the weight and the output from the other two.
  void convolve(ConvolutionProblem::Pass pass, int precision, const std::array<Tensor, 3>& tensors,
                const Steps& steps);

  int64_t workspace_bytes() const { return workspace_bytes_; }
  /// False if cuDNN declines.
  bool run(Context& context, std::span<const void* const> addresses) const;

 private:
  /// One value of an attribute.
  struct Setting {
    int attribute;
    int type;
    const void* values;
    int64_t count = 1;
  };

  static Descriptor create(int kind);
  /// Null if cuDNN declines it, and then so does `plan`.
  static Descriptor finalized(int kind, std::span<const Setting> settings);
  abi::Handle add(int kind, std::initializer_list<Setting> settings);
  abi::Handle add(int kind, std::span<const Setting> settings);
  Tensor tensor(int type, const Sizes& sizes, const Sizes& strides, bool is_virtual, bool by_value);
  static bool has_note(abi::Handle configuration, uint32_t notes);
  bool choose(abi::Handle handle, abi::Handle graph, int heuristic, uint32_t unwanted,
              int64_t most_workspace);

  std::vector<Descriptor> descriptors_;
  std::vector<abi::Handle> operations_;
  std::vector<int64_t> memory_ids_;
  bool is_declined_ = false;
  Descriptor plan_{nullptr, nullptr};
  int64_t workspace_bytes_ = 0;
};

}  // namespace surefoot::cuda
