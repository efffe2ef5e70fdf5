#include "surefoot/backend/cuda/chain.h"

#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/core/error.h"

namespace surefoot::cuda {
namespace {

Graph owned(CUgraph graph) {
  return graph != nullptr ? Graph(graph, driver().cuGraphDestroy) : nullptr;
}

/// Calls `use` with the description of a node, which the driver copies.
template <class Use>
CUresult with_parameters(KernelCall& call, const Use& use) {
  void* arguments = call.words.begin();
  CUDA_KERNEL_NODE_PARAMS parameters{};
  parameters.func = call.function;
  parameters.gridDimX = call.blocks;
  parameters.blockDimX = kThreads;
  parameters.gridDimY = parameters.gridDimZ = parameters.blockDimY = parameters.blockDimZ = 1;
  parameters.kernelParams = &arguments;
  return use(&parameters);
}

}  // namespace

/// The default stream cannot be captured, and could not be used meanwhile if this one were
/// blocking. The relaxed mode lets a library load a kernel, and other threads allocate.
Graph capture(Context& context, const LibraryCall& call) {
  static constinit std::array<CUstream, kMostDevices> streams{};
  CUstream& stream = streams[context.index()];
  const Driver& api = driver();
  if (stream == nullptr && api.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
    return nullptr;
  if (api.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS)
    return nullptr;
  bool is_done = false;
  try {
    is_done = call(stream);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The caller makes the call again outside a capture, and so learns of a real fault.
  }
  CUgraph made = nullptr;
  if (api.cuStreamEndCapture(stream, &made) != CUDA_SUCCESS) return nullptr;
  Graph graph = owned(made);
  return is_done ? graph : nullptr;
}

void Chain::clear() {
  executable_.reset();
  graph_.reset();
}

CUresult Chain::build(std::span<Link* const> links) {
  clear();
  const Driver& api = driver();
  CUgraph graph = nullptr;
  CUresult result = api.cuGraphCreate(&graph, 0);
  if (result != CUDA_SUCCESS) return result;
  graph_ = owned(graph);
  const CUgraphNode* last = nullptr;
  for (Link* link : links) {
    const size_t count = last != nullptr ? 1 : 0;
    const auto add_kernel = [&](const CUDA_KERNEL_NODE_PARAMS* parameters) {
      return api.cuGraphAddKernelNode(&link->node, graph, last, count, parameters);
    };
    result = link->captured ? api.cuGraphAddChildGraphNode(&link->node, graph, last, count,
                                                           link->captured.get())
                            : with_parameters(link->kernel, add_kernel);
    if (result != CUDA_SUCCESS) return result;
    last = &link->node;
  }
  CUgraphExec executable = nullptr;
  result = api.cuGraphInstantiateWithFlags(&executable, graph, 0);
  if (result == CUDA_SUCCESS) executable_.reset(executable, api.cuGraphExecDestroy);
  return result;
}

bool Chain::update(Link& link) {
  const Driver& api = driver();
  if (link.captured) {
    return api.cuGraphExecChildGraphNodeSetParams(executable_.get(), link.node,
                                                  link.captured.get()) == CUDA_SUCCESS;
  }
  return with_parameters(link.kernel, [&](const CUDA_KERNEL_NODE_PARAMS* parameters) {
           return api.cuGraphExecKernelNodeSetParams(executable_.get(), link.node, parameters);
         }) == CUDA_SUCCESS;
}

CUresult Chain::launch() { return driver().cuGraphLaunch(executable_.get(), nullptr); }

}  // namespace surefoot::cuda
