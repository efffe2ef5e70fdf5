// The two graphs that cuDNN documents as fused flash attention, forwards and backwards.

#include <algorithm>
#include <limits>
#include <map>

#include "surefoot/backend/cuda/cudnn_graph.h"
#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/backend/cuda/warning.h"
#include "surefoot/core/text.h"

namespace surefoot::cuda {
namespace {

using namespace abi;
using Role = HalfAttention::Role;
using Sizes = CudnnGraph::Sizes;
using Tensor = CudnnGraph::Tensor;

/// Earlier ones have known faults in attention, or need more of the caller.
constexpr int64_t kOldestCudnn = 91200;
constexpr size_t kMostGraphs = 256;

/// Describes a pass to a graph.
class Pass {
 public:
  explicit Pass(const HalfAttention& problem)
      : p_(problem),
        type_(cudnn_type(p_.dtype)),
        scores_{p_.batch, p_.heads, p_.queries, p_.keys},
        rows_{p_.batch, p_.heads, p_.queries, 1},
        outputs_{p_.batch, p_.heads, p_.queries, p_.depth} {}

  /// Its memory is the four tensors, the log-sums, the scale and, if causal, minus infinity.
  void forward(CudnnGraph& g) const {
    const Tensor query = operand(g, p_.tensors, Role::Query);
    const Tensor key = operand(g, p_.tensors, Role::Key, true);
    const Tensor value = operand(g, p_.tensors, Role::Value);
    const Tensor output = operand(g, p_.tensors, Role::Output);
    const Tensor log_sums = g.memory(CUDNN_DATA_FLOAT, rows_);
    const Tensor scale = g.number();

    const Tensor products = g.matmul(query, key, g.value(scores_));
    const Tensor scores = masked(g, map(g, CUDNN_POINTWISE_MUL, {products, scale}));
    const Tensor largest = g.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, g.value(rows_));
    const Tensor powers =
        map(g, CUDNN_POINTWISE_EXP, {map(g, CUDNN_POINTWISE_SUB, {scores, largest})});
    const Tensor sums = g.reduce(CUDNN_REDUCE_TENSOR_ADD, powers, g.value(rows_));
    g.pointwise(CUDNN_POINTWISE_ADD, {largest, map(g, CUDNN_POINTWISE_LOG, {sums})}, log_sums);
    g.matmul(g.pointwise(CUDNN_POINTWISE_DIV, {powers, sums}, g.value(scores_, type_)), value,
             output);
  }

  /// Its memory is the four gradients, floats for each query and for each of its elements, the
  /// number 1, and then as in `forward`.
  void backward(CudnnGraph& g) const {
    const Tensor to_query = operand(g, p_.gradients, Role::Query);
    const Tensor to_key = operand(g, p_.gradients, Role::Key);
    const Tensor to_value = operand(g, p_.gradients, Role::Value);
    const Tensor incoming = operand(g, p_.gradients, Role::Output);
    const Tensor means = g.memory(CUDNN_DATA_FLOAT, rows_);
    const Tensor query_sums = g.memory(CUDNN_DATA_FLOAT, outputs_);
    const Tensor one = g.number();
    const Tensor query = operand(g, p_.tensors, Role::Query);
    const Tensor key = operand(g, p_.tensors, Role::Key, true);
    const Tensor value = operand(g, p_.tensors, Role::Value, true);
    const Tensor output = operand(g, p_.tensors, Role::Output);
    const Tensor log_sums = g.memory(CUDNN_DATA_FLOAT, rows_);
    const Tensor scale = g.number();

    const Tensor overlaps = map(g, CUDNN_POINTWISE_MUL, {incoming, output});
    g.pointwise(CUDNN_POINTWISE_MUL,
                {g.reduce(CUDNN_REDUCE_TENSOR_ADD, overlaps, g.value(rows_)), one}, means);
    const Tensor scores =
        map(g, CUDNN_POINTWISE_MUL, {g.matmul(query, key, g.value(scores_)), scale});
    const Tensor shares =
        map(g, CUDNN_POINTWISE_EXP, {masked(g, map(g, CUDNN_POINTWISE_SUB, {scores, log_sums}))});
    g.matmul(g.transposed(shares, type_), incoming, to_value);

    const Tensor to_shares = g.matmul(incoming, value, g.value(scores_));
    const Tensor centred = map(g, CUDNN_POINTWISE_SUB, {to_shares, means});
    const Tensor to_scores =
        map(g, CUDNN_POINTWISE_MUL, {map(g, CUDNN_POINTWISE_MUL, {centred, shares}), scale});
    g.matmul(g.transposed(to_scores, type_), query, to_key);
    g.matmul(to_scores, g.transposed(key, CUDNN_DATA_FLOAT), query_sums);
    g.pointwise(CUDNN_POINTWISE_IDENTITY, {query_sums}, to_query);
  }

 private:
  Tensor operand(CudnnGraph& g, const std::array<HalfAttention::Operand, 4>& all, Role role,
                 bool transposed = false) const {
    const int64_t rows = role == Role::Key || role == Role::Value ? p_.keys : p_.queries;
    const auto [batch, head, row] = all[role].strides;
    if (transposed)
      return g.memory(type_, {p_.batch, p_.heads, p_.depth, rows}, {batch, head, 1, row});
    return g.memory(type_, {p_.batch, p_.heads, rows, p_.depth}, {batch, head, row, 1});
  }

  static Tensor map(CudnnGraph& g, int mode, std::initializer_list<Tensor> operands) {
    return g.pointwise(mode, operands, g.value(operands.begin()->sizes));
  }

  Tensor masked(CudnnGraph& g, const Tensor& scores) const {
    if (!p_.is_causal) return scores;
    const auto index = [&](int64_t axis) {
      return g.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, g.value(scores_, CUDNN_DATA_INT32),
                         axis);
    };
    const Tensor row = index(2);
    const Tensor column = index(3);
    const Tensor is_open =
        g.pointwise(CUDNN_POINTWISE_CMP_GE, {row, column}, g.value(scores_, CUDNN_DATA_BOOLEAN));
    return map(g, CUDNN_POINTWISE_BINARY_SELECT, {scores, g.number(), is_open});
  }

  const HalfAttention& p_;
  int type_;
  Sizes scores_;
  Sizes rows_;
  Sizes outputs_;
};

CudnnPlan plan_for(Context& context, const HalfAttention& p, bool backward) {
  using Graphs = std::map<std::vector<int64_t>, CudnnPlan>;
  static auto* all = new std::array<Graphs, kMostDevices>;  // each guarded by its context's scope
  Graphs& graphs = (*all)[context.index()];
  std::vector<int64_t> key{
      static_cast<int64_t>(p.dtype), p.batch, p.heads, p.queries, p.keys, p.depth, p.is_causal};
  for (const auto& group : {p.tensors, p.gradients}) {
    for (const auto& [data, strides] : group) key.insert(key.end(), strides.begin(), strides.end());
  }
  if (const auto found = graphs.find(key); found != graphs.end()) return found->second;
  if (graphs.size() >= kMostGraphs) graphs.clear();
  const auto describe = [&](CudnnGraph& graph) {
    backward ? Pass(p).backward(graph) : Pass(p).forward(graph);
  };
  return graphs.emplace(std::move(key), CudnnGraph::plan(context, describe)).first->second;
}

/// A graph's input may lie at another offset in each replay.
Scratch align(Context& context, const HalfAttention& p, HalfAttention::Operand& read, Role role) {
  if (word_of(read.data) % 16 == 0) return {};
  const int64_t rows = role == Role::Key || role == Role::Value ? p.keys : p.queries;
  const auto [batch, head, row] = read.strides;
  const int64_t span =
      ((p.batch - 1) * batch) + ((p.heads - 1) * head) + ((rows - 1) * row) + p.depth;
  Scratch copy = packed(context, p.dtype, read.data, ir::Layout::dense(span), span);
  read.data = copy.data();
  return copy;
}

bool declined(const HalfAttention& p, const std::string& reason) {
  static constinit Warning warning;
  warning.give([&] {
    return text("attention of ", p.queries, " queries to ", p.keys, " keys of depth ", p.depth,
                " is composed from slower kernels, as ", reason);
  });
  return false;
}

}  // namespace

bool attend(Context& context, HalfAttention p) {
  // A fused kernel may scale the maximum of a row, which is right only for a positive scale.
  const bool is_plain = p.scale > 0 && p.scale < std::numeric_limits<float>::infinity();
  if (!is_plain || context.properties().major < 8) return false;
  if (!cudnn().is_usable()) return declined(p, cudnn().status.problem);
  if (cudnn().status.version < kOldestCudnn) return declined(p, "cuDNN is older than 9.12");
  alignas(16) static constexpr float kOne = 1;
  alignas(16) static constexpr float kHidden = -std::numeric_limits<float>::infinity();
  alignas(16) const float scale = p.scale;

  const bool backward = p.gradients[0].strides[0] != 0;
  const CudnnPlan plan = plan_for(context, p, backward);
  if (plan == nullptr) return declined(p, "cuDNN declines it");
  if (p.log_sums == nullptr) return true;

  std::array<Scratch, 4> copies;
  for (const Role role : {Role::Query, Role::Key, Role::Value})
    copies[role] = align(context, p, p.tensors[role], role);
  if (backward) copies[Role::Output] = align(context, p, p.gradients[Role::Output], Role::Output);
  const int64_t row_bytes = backward ? p.batch * p.heads * p.queries * 4 : 0;
  const Scratch means = context.scratch(row_bytes);
  const Scratch query_sums = context.scratch(row_bytes * p.depth);
  std::vector<const void*> addresses;
  if (backward) {
    for (const auto& gradient : p.gradients) addresses.push_back(gradient.data);
    addresses.insert(addresses.end(), {means.data(), query_sums.data(), &kOne});
  }
  for (const auto& tensor : p.tensors) addresses.push_back(tensor.data);
  addresses.insert(addresses.end(), {p.log_sums, &scale});
  if (p.is_causal) addresses.push_back(&kHidden);
  if (std::ranges::any_of(addresses, [](const void* at) { return word_of(at) % 16 != 0; }))
    return false;
  return plan->run(context, addresses) || declined(p, "cuDNN declines it");
}

}  // namespace surefoot::cuda
