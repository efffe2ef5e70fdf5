#include "surefoot/backend/cuda/cudnn_graph.h"

#include <algorithm>

namespace surefoot::cuda {

using namespace abi;

namespace {

constexpr int kLink = CUDNN_TYPE_BACKEND_DESCRIPTOR;
constexpr int kFloat = CUDNN_DATA_FLOAT;

CudnnGraph::Sizes dense_strides(const CudnnGraph::Sizes& sizes) {
  CudnnGraph::Sizes strides(sizes.size(), 1);
  for (int d = sizes.size() - 1; d > 0; --d) strides[d - 1] = strides[d] * sizes[d];
  return strides;
}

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
  const int status = std::ranges::all_of(settings, set) ? cudnn().cudnnBackendFinalize(made.get())
                                                        : CUDNN_STATUS_NOT_SUPPORTED;
  // Finalizing a plan compiles it, and whatever else stops that is a reason to try the next.
  if (status != 0 && !is_refusal(status)) require_memory(status, "cudnnBackendFinalize");
  if (status != 0) made.reset();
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
               {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes.data(), sizes.size()},
               {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides.data(), strides.size()},
               {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, &id},
               {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, &alignment},
               {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &is_virtual},
               {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &by_value}})};
}

CudnnGraph::Tensor CudnnGraph::memory(int type, const Sizes& sizes, const Sizes& strides) {
  return tensor(type, sizes, strides, false, false);
}

CudnnGraph::Tensor CudnnGraph::memory(int type, const Sizes& sizes) {
  return memory(type, sizes, dense_strides(sizes));
}

CudnnGraph::Tensor CudnnGraph::number() {
  return tensor(kFloat, {1, 1, 1, 1}, {1, 1, 1, 1}, false, true);
}

CudnnGraph::Tensor CudnnGraph::value(const Sizes& sizes, int type) {
  return tensor(type, sizes, dense_strides(sizes), true, false);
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
  Tensor result = tensor(type, turned(input.sizes), turned(input.strides), true, false);
  operations_.push_back(add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                            {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, kLink, &input.descriptor},
                             {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, kLink, &result.descriptor}}));
  return result;
}

void CudnnGraph::convolve(ConvolutionProblem::Pass pass, int precision,
                          const std::array<Tensor, 3>& tensors, const Steps& steps) {
  const int64_t rank = steps.stride.size();
  Handle function = add(
      CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &precision},
       {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &CUDNN_CROSS_CORRELATION},
       {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, &rank},
       {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, steps.before.data(), rank},
       {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, steps.after.data(), rank},
       {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, steps.dilation.data(), rank},
       {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, steps.stride.data(), rank}});
#define SUREFOOT_PORT(pass, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name
#define SUREFOOT_PASS(kind, pass, x, w, y)                                              \
  std::array {                                                                          \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR, SUREFOOT_PORT(pass, x),    \
        SUREFOOT_PORT(pass, w), SUREFOOT_PORT(pass, y), SUREFOOT_PORT(pass, CONV_DESC), \
        SUREFOOT_PORT(pass, ALPHA), SUREFOOT_PORT(pass, BETA)                           \
  }
  constexpr std::array kPasses{SUREFOOT_PASS(FORWARD, FORWARD, X, W, Y),
                               SUREFOOT_PASS(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                               SUREFOOT_PASS(BACKWARD_FILTER, BWD_FILTER, X, DW, DY)};
#undef SUREFOOT_PASS
#undef SUREFOOT_PORT
  const auto [kind, input, weight, output, how, alpha, beta] = kPasses[static_cast<int>(pass)];
  const float one = 1;
  const float zero = 0;
  operations_.push_back(add(kind, {{input, kLink, &tensors[0].descriptor},
                                   {weight, kLink, &tensors[1].descriptor},
                                   {output, kLink, &tensors[2].descriptor},
                                   {how, kLink, &function},
                                   {alpha, CUDNN_TYPE_FLOAT, &one},
                                   {beta, CUDNN_TYPE_FLOAT, &zero}}));
}

bool CudnnGraph::has_note(Handle configuration, uint32_t notes) {
  if (notes == 0) return false;
  const Descriptor engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  Handle filled = engine.get();
  int64_t count = 0;
  SUREFOOT_CUDNN(cudnnBackendGetAttribute, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, kLink, 1,
                 &count, static_cast<void*>(&filled));
  SUREFOOT_CUDNN(cudnnBackendGetAttribute, filled, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                 CUDNN_TYPE_NUMERICAL_NOTE, 0, &count, nullptr);
  if (count == 0) return false;
  std::vector<int> found(count);
  SUREFOOT_CUDNN(cudnnBackendGetAttribute, filled, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                 CUDNN_TYPE_NUMERICAL_NOTE, count, &count, found.data());
  return std::ranges::any_of(found,
                             [&](int note) { return note < 32 && (notes >> note) % 2 == 1; });
}

bool CudnnGraph::choose(Handle handle, Handle graph, int heuristic, uint32_t unwanted,
                        int64_t most_workspace) {
  const Descriptor ranking =
      finalized(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                std::array{Setting{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kLink, &graph},
                           Setting{CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &heuristic}});
  int64_t count = 0;
  const auto rank = [&](int64_t most, Handle* results) {
    return SUREFOOT_ACCEPTS(cudnnBackendGetAttribute, ranking.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                            kLink, most, &count, static_cast<void*>(results));
  };
  if (!ranking || !rank(0, nullptr) || count == 0) return false;
  std::vector<Descriptor> owners;
  std::vector<Handle> engines(count);
  for (Handle& engine : engines)
    engine = owners.emplace_back(create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).get();
  if (!rank(count, engines.data())) return false;

  for (int64_t i = 0; i < std::min(count, std::ssize(engines)); ++i) {
    if (has_note(engines[i], unwanted)) continue;
    Descriptor plan =
        finalized(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                  std::array{Setting{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle},
                             Setting{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kLink, &engines[i]}});
    if (!plan) continue;
    int64_t one = 0;
    SUREFOOT_CUDNN(cudnnBackendGetAttribute, plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                   CUDNN_TYPE_INT64, 1, &one, &workspace_bytes_);
    if (workspace_bytes_ > most_workspace) continue;
    descriptors_.push_back(std::move(owners[i]));
    plan_ = std::move(plan);
    return true;
  }
  return false;
}

CudnnPlan CudnnGraph::plan(Context& context, FunctionRef<void(CudnnGraph&)> describe,
                           uint32_t unwanted, int64_t most_workspace) {
  Handle handle = cudnn_handle(context);
  CudnnPlan planned;
  context.with_room([&] {
    const auto made = std::make_shared<CudnnGraph>();
    describe(*made);
    const std::vector<Handle>& operations = made->operations_;
    Handle graph = made->add(
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle},
         {CUDNN_ATTR_OPERATIONGRAPH_OPS, kLink, operations.data(), std::ssize(operations)}});
    const auto choose = [&](int heuristic) {
      return made->choose(handle, graph, heuristic, unwanted, most_workspace);
    };
    if (graph != nullptr && (choose(CUDNN_HEUR_MODE_A) || choose(CUDNN_HEUR_MODE_FALLBACK)))
      planned = made;
  });
  return planned;
}

/// A plan owns the kernels that it compiled, which may still be queued. A failure to wait means
/// that the context is lost, and the next use of it says so.
CudnnGraph::~CudnnGraph() {
  if (plan_) driver().cuStreamSynchronize(nullptr);
}

bool CudnnGraph::run(Context& context, std::span<const void* const> addresses) const {
  const Scratch workspace = context.scratch(std::max<int64_t>(workspace_bytes_, 1));
  const void* scratch = workspace.data();
  const std::array settings{
      Setting{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, memory_ids_.data(),
              std::ssize(memory_ids_)},
      Setting{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.data(),
              std::ssize(addresses)},
      Setting{CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &scratch}};
  Descriptor made = finalized(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, settings);
  if (!made) return false;
  return context.submit([self = shared_from_this(), pack = std::shared_ptr<void>(std::move(made)),
                         handle = cudnn_handle(context)](CUstream stream) {
    SUREFOOT_CUDNN(cudnnSetStream, handle, stream);
    const int status = cudnn().cudnnBackendExecute(handle, self->plan_.get(), pack.get());
    return accepted(status, "cudnnBackendExecute");
  });
}

}  // namespace surefoot::cuda
