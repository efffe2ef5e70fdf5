#include "surefoot/backend/cuda/cudnn_graph.h"

#include <algorithm>

namespace surefoot::cuda {

using namespace abi;

namespace {

constexpr int kLink = CUDNN_TYPE_BACKEND_DESCRIPTOR;
constexpr int kFloat = CUDNN_DATA_FLOAT;

}  // namespace

Descriptor CudnnGraph::create(int kind) {
  Handle made = nullptr;
  SUREFOOT_CUDNN(cudnnBackendCreateDescriptor, kind, &made);
  return {made, cudnn().cudnnBackendDestroyDescriptor};
}

Descriptor CudnnGraph::finalized(int kind, std::span<const Setting> settings) {
  Descriptor made = create(kind);
  const auto set = [&](const Setting& s) {
    return SUREFOOT_ACCEPTS(cudnnBackendSetAttribute, made.get(), s.attribute, s.type, s.count,
                            s.values);
  };
  // Finalizing a plan compiles it, and whatever stops that is a reason to try the next.
  if (!std::ranges::all_of(settings, set) || cudnn().cudnnBackendFinalize(made.get()) != 0)
    made.reset();
  return made;
}

Handle CudnnGraph::add(int kind, std::span<const Setting> settings) {
  if (is_declined_) return nullptr;
  Handle made = descriptors_.emplace_back(finalized(kind, settings)).get();
  is_declined_ = made == nullptr;
  return made;
}

Handle CudnnGraph::add(int kind, std::initializer_list<Setting> settings) {
  return add(kind, std::span(settings));
}

CudnnGraph::Tensor CudnnGraph::tensor(int type, const Sizes& sizes, const Sizes& strides,
                                      bool is_virtual, bool by_value) {
  const int64_t id = std::ssize(descriptors_) + 1;
  const int64_t alignment = 16;
  if (!is_virtual) memory_ids_.push_back(id);
  return {sizes, strides,
          add(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
              {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type},
               {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes.data(), 4},
               {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides.data(), 4},
               {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, &id},
               {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, &alignment},
               {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &is_virtual},
               {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &by_value}})};
}

CudnnGraph::Tensor CudnnGraph::memory(int type, const Sizes& sizes, const Sizes& strides) {
  return tensor(type, sizes, strides, false, false);
}

CudnnGraph::Tensor CudnnGraph::number() {
  return tensor(kFloat, {1, 1, 1, 1}, {1, 1, 1, 1}, false, true);
}

CudnnGraph::Tensor CudnnGraph::value(const Sizes& sizes, int type) {
  const int64_t matrix = sizes[2] * sizes[3];
  return tensor(type, sizes, {sizes[1] * matrix, matrix, sizes[3], 1}, true, false);
}

CudnnGraph::Tensor CudnnGraph::pointwise(int mode, std::initializer_list<Tensor> operands,
                                         const Tensor& result, std::optional<int64_t> axis) {
  const int precision = mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : kFloat;
  std::vector<Setting> settings{{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode},
                                {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, &precision}};
  if (axis) settings.push_back({CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, &*axis});
  Handle function = add(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, settings);

  const float one = 1;
  settings = {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kLink, &function},
              {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, kLink, &result.descriptor},
              {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, &one},
              {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, &one}};
  const std::array ports{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                         CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  const auto* port = ports.begin();
  for (const Tensor& operand : operands) settings.push_back({*port++, kLink, &operand.descriptor});
  operations_.push_back(add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, settings));
  return result;
}

CudnnGraph::Tensor CudnnGraph::reduce(int how, const Tensor& input, const Tensor& result) {
  Handle function =
      add(CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
          {{CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kFloat},
           {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &how}});
  operations_.push_back(add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                            {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, kLink, &function},
                             {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, kLink, &input.descriptor},
                             {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, kLink, &result.descriptor}}));
  return result;
}

CudnnGraph::Tensor CudnnGraph::matmul(const Tensor& a, const Tensor& b, const Tensor& result) {
  Handle function = add(CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                        {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kFloat}});
  operations_.push_back(add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                            {{CUDNN_ATTR_OPERATION_MATMUL_ADESC, kLink, &a.descriptor},
                             {CUDNN_ATTR_OPERATION_MATMUL_BDESC, kLink, &b.descriptor},
                             {CUDNN_ATTR_OPERATION_MATMUL_CDESC, kLink, &result.descriptor},
                             {CUDNN_ATTR_OPERATION_MATMUL_DESC, kLink, &function}}));
  return result;
}

CudnnGraph::Tensor CudnnGraph::transposed(const Tensor& input, int type) {
  const auto turned = [](const Sizes& s) { return Sizes{s[0], s[1], s[3], s[2]}; };
  const Tensor result = tensor(type, turned(input.sizes), turned(input.strides), true, false);
  operations_.push_back(add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                            {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, kLink, &input.descriptor},
                             {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, kLink, &result.descriptor}}));
  return result;
}

bool CudnnGraph::plan(Handle handle) {
  Handle graph =
      add(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
          {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle},
           {CUDNN_ATTR_OPERATIONGRAPH_OPS, kLink, operations_.data(), std::ssize(operations_)}});
  Handle ranking = add(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                       {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kLink, &graph},
                        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &CUDNN_HEUR_MODE_A}});
  if (is_declined_) return false;

  std::array<Handle, 4> engines{};
  for (Handle& engine : engines)
    engine = descriptors_.emplace_back(create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).get();
  int64_t found = 0;
  if (!SUREFOOT_ACCEPTS(cudnnBackendGetAttribute, ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS, kLink,
                        std::ssize(engines), &found, engines.data())) {
    return false;
  }
  for (int64_t i = 0; i < std::min(found, std::ssize(engines)) && plan_ == nullptr; ++i) {
    is_declined_ = false;
    plan_ = add(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle},
                 {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kLink, &engines[i]}});
  }
  if (plan_ == nullptr) return false;
  SUREFOOT_CUDNN(cudnnBackendGetAttribute, plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                 CUDNN_TYPE_INT64, 1, &found, &workspace_bytes_);
  return true;
}

bool CudnnGraph::run(Context& context, std::span<const void* const> addresses) const {
  if (plan_ == nullptr) return false;
  const Block workspace = context.allocator().allocate(std::max<int64_t>(workspace_bytes_, 1));
  const void* scratch = workspace.data();
  const std::array settings{
      Setting{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, memory_ids_.data(),
              std::ssize(memory_ids_)},
      Setting{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.data(),
              std::ssize(addresses)},
      Setting{CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &scratch}};
  const Descriptor pack = finalized(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, settings);
  return pack && SUREFOOT_ACCEPTS(cudnnBackendExecute, cudnn_handle(context), plan_, pack.get());
}

}  // namespace surefoot::cuda
