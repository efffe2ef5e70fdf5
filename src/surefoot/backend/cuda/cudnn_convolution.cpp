// Convolutions through cuDNN's graph interface.

#include <algorithm>
#include <map>

#include "surefoot/backend/cuda/cudnn_graph.h"
#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/core/error.h"

namespace surefoot::cuda {
namespace {

using namespace abi;
using Pass = ConvolutionProblem::Pass;
using Sizes = CudnnGraph::Sizes;

constexpr size_t kMostPlans = 1024;
/// Earlier ones count elements in 32 bits.
constexpr int64_t kOldestForHugeTensors = 90300;

/// The padding after the input from which cuDNN derives the size of the output; negative if there
/// is none. Most engines want it to equal that before.
int64_t padding_after(const WindowAxis& axis) {
  const int64_t least = ((axis.output - 1) * axis.stride) + (axis.dilation * (axis.kernel - 1)) +
                        1 - axis.input - axis.padding;
  return std::clamp(axis.padding, least, least + axis.stride - 1);
}

bool is_expressible(const ConvolutionProblem& p) {
  for (const WindowAxis& axis : p.window) {
    const auto& [input, output, kernel, stride, padding, dilation] = axis;
    if (padding < 0 || std::max({input, output, kernel, stride, padding, dilation}) > (1 << 29) ||
        padding_after(axis) < 0) {
      return false;
    }
  }
  return cudnn().status.version >= kOldestForHugeTensors ||
         std::ranges::max(element_counts(p)) <= INT32_MAX;
}

/// Its memory is the problem's `first`, `second` and `result`. cuDNN has no convolution over one
/// dimension, so that becomes one of height 1.
void describe(CudnnGraph& graph, const ConvolutionProblem& p) {
  const WindowAxis& depth = p.window[0];
  const bool is_flat =
      depth.input == 1 && depth.output == 1 && depth.kernel == 1 && depth.padding == 0;
  const std::span axes = std::span(p.window).subspan(is_flat ? 1 : 0);
  const auto sizes = [&](Sizes all, auto field) {
    for (const WindowAxis& axis : axes) all.push_back(std::invoke(field, axis));
    return all;
  };
  const std::array shapes{sizes({p.batch, p.in_channels}, &WindowAxis::input),
                          sizes({p.out_channels, p.in_channels / p.groups}, &WindowAxis::kernel),
                          sizes({p.batch, p.out_channels}, &WindowAxis::output)};
  constexpr std::array<std::array<int, 3>, 3> kOrders{{{0, 1, 2}, {2, 1, 0}, {0, 2, 1}}};
  std::array<CudnnGraph::Tensor, 3> tensors;
  for (const int role : kOrders[static_cast<int>(p.pass)])
    tensors[role] = graph.memory(cudnn_type(p.dtype), shapes[role]);
  graph.convolve(p.pass, cudnn_type(math_dtype(p.dtype)), tensors,
                 {sizes({}, &WindowAxis::stride), sizes({}, &WindowAxis::dilation),
                  sizes({}, &WindowAxis::padding), sizes({}, padding_after)});
}

/// The numerical notes that rule an engine out, as bits.
uint32_t unwanted_notes(DType dtype) {
  uint32_t notes = 1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
  if (itemsize(dtype) > 2) notes |= 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
  if (dtype == DType::Float32 && !settings.convolution_tf32)
    notes |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
  if (settings.deterministic || settings.deterministic_cudnn)
    notes |= 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
  return notes;
}

}  // namespace

bool convolve_with_cudnn(Context& context, const ConvolutionProblem& p) {
  if (!settings.cudnn || !cudnn().is_usable() || !is_expressible(p)) return false;
  using Plans = std::map<std::vector<int64_t>, CudnnPlan>;
  static auto* all = new std::array<Plans, kMostDevices>;  // each guarded by its context's scope
  Plans& plans = (*all)[context.index()];
  if (plans.size() >= kMostPlans) plans.clear();
  const uint32_t unwanted = unwanted_notes(p.dtype);
  // clang-format off
  std::vector<int64_t> key{static_cast<int64_t>(p.pass), static_cast<int64_t>(p.dtype), unwanted,
                           p.batch, p.in_channels, p.out_channels, p.groups};
  // clang-format on
  for (const auto& [input, output, kernel, stride, padding, dilation] : p.window)
    key.insert(key.end(), {input, output, kernel, stride, padding, dilation});
  const auto plan_within = [&](int64_t most_workspace) {
    return CudnnGraph::plan(
        context, [&](CudnnGraph& graph) { describe(graph, p); }, unwanted, most_workspace);
  };
  auto found = plans.find(key);
  if (found == plans.end()) found = plans.emplace(key, plan_within(INT64_MAX)).first;

  const std::array<const void*, 3> addresses{p.first, p.second, p.result};
  for (CudnnPlan& plan = found->second; plan != nullptr;) {
    try {
      return plan->run(context, addresses);
    } catch (const OutOfMemoryError&) {
      const int64_t bytes = plan->workspace_bytes();
      CudnnPlan smaller = bytes > 0 ? plan_within(bytes / 2) : nullptr;
      if (smaller == nullptr) throw;
      plan = std::move(smaller);
    }
  }
  return false;
}

}  // namespace surefoot::cuda
