#pragma once

#include <optional>
#include <vector>

#include "surefoot/backend/cuda/cudnn_library.h"

namespace surefoot::cuda {

/// Operations on tensors of four dimensions, which cuDNN runs as one if it knows their pattern.
class CudnnGraph {
 public:
  using Sizes = std::array<int64_t, 4>;
  struct Tensor {
    Sizes sizes;
    Sizes strides;
    abi::Handle descriptor = nullptr;
  };

  /// Memory on the GPU, or a float on the host. `run` takes their addresses in this order.
  Tensor memory(int type, const Sizes& sizes, const Sizes& strides);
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

  /// False if cuDNN has no engine for the graph.
  bool plan(abi::Handle handle);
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

  std::vector<Descriptor> descriptors_;
  std::vector<abi::Handle> operations_;
  std::vector<int64_t> memory_ids_;
  bool is_declined_ = false;
  abi::Handle plan_ = nullptr;
  int64_t workspace_bytes_ = 0;
};

}  // namespace surefoot::cuda
