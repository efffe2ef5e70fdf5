// Streams that are captured, and graphs, with the restrictions that the driver documents.

#include <algorithm>
#include <list>
#include <set>
#include <utility>
#include <vector>

#include "machine.h"

namespace emulator {
namespace {

enum GraphResult : uint16_t {
  kBadValue = 1,
  kIllegalState = 401,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
};

struct GraphNode {
  std::vector<const GraphNode*> after;
  bool is_child;
  std::vector<Work> work;
};

struct Graph {
  int device;
  std::list<GraphNode> nodes;
};

/// Has its own copy of each node's work, in an order that honours the dependencies and no more.
struct Executable {
  const Graph* origin;
  int device;
  std::vector<std::pair<const GraphNode*, std::vector<Work>>> nodes;
};

struct Stream {
  int device;
  bool is_blocking;
  Graph* capture = nullptr;
  bool is_relaxed = false;
  bool is_invalidated = false;
};

struct KernelParameters {
  void* function;
  Dim3 blocks;
  Dim3 threads;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  void* kernel;
  void* context;
};

std::list<Stream> streams;
std::set<const Graph*> graphs;

Work work_of(const KernelParameters& p) {
  return kernel_work(p.function, p.blocks, p.threads, p.shared_bytes, p.arguments, p.extra);
}

std::vector<Work> work_of(const Graph& child) {
  std::vector<Work> all;
  for (const GraphNode& node : child.nodes)
    all.insert(all.end(), node.work.begin(), node.work.end());
  return all;
}

bool holds(const Graph* graph, const GraphNode* node) {
  return graphs.contains(graph) &&
         std::ranges::any_of(graph->nodes, [&](const GraphNode& own) { return &own == node; });
}

int add_node(GraphNode** made, Graph* graph, const GraphNode* const* after, size_t count,
             bool is_child, std::vector<Work> work) {
  const Lock lock(mutex);
  expect(graphs.contains(graph) && graph->device == current_device(), "a graph is live");
  if (!std::all_of(after, after + count, [&](auto* node) { return holds(graph, node); }))
    return kBadValue;
  *made = &graph->nodes.emplace_back(GraphNode{{after, after + count}, is_child, std::move(work)});
  return 0;
}

/// The topology cannot change.
int set_node(Executable* executable, const GraphNode* node, bool is_child, std::vector<Work> work) {
  const Lock lock(mutex);
  expect(holds(executable->origin, node), "a node is still in the graph that was instantiated");
  if (node->is_child != is_child || node->work.size() != work.size()) return kBadValue;
  for (auto& [name, own] : executable->nodes) {
    if (name == node) own = work;
  }
  return 0;
}

}  // namespace

bool is_captured(void* handle, const Work& work) {
  const Lock lock(mutex);
  auto* stream = static_cast<Stream*>(handle);
  if (stream == nullptr) {
    for (const Stream& other : streams)
      expect(!other.capture || !other.is_blocking, "no blocking stream is being captured");
    return false;
  }
  expect(stream->capture != nullptr && stream->device == current_device(),
         "another stream than the default is only for a capture, on its own device");
  stream->capture->nodes.push_back({{}, false, {work}});
  stream->is_invalidated = stream->is_invalidated || enter("unsafe in a capture") != 0;
  return true;
}

void expect_no_strict_capture() {
  const Lock lock(mutex);
  for (const Stream& stream : streams)
    expect(!stream.capture || stream.is_relaxed, "only a relaxed capture allows unsafe calls");
}

EXPORT int64_t emulator_live_graphs() { return std::ssize(graphs); }

EXPORT int cuStreamCreate(Stream** made, unsigned flags) {
  const Lock lock(mutex);
  *made = &streams.emplace_back(Stream{current_device(), flags == 0});
  return 0;
}

EXPORT int cuGraphCreate(Graph** made, unsigned flags) {
  const Lock lock(mutex);
  if (flags != 0) return kBadValue;
  graphs.insert(*made = new Graph{current_device()});
  return 0;
}
EXPORT int cuGraphDestroy(Graph* graph) {
  const Lock lock(mutex);
  current_device();
  expect(graphs.erase(graph) == 1, "a graph is destroyed once");
  return delete graph, 0;
}

EXPORT int cuStreamBeginCapture_v2(Stream* stream, int mode) {
  const Lock lock(mutex);
  if (const int fault = enter("cuStreamBeginCapture")) return fault;
  if (stream == nullptr) return kCaptureUnsupported;
  if (stream->capture != nullptr) return kIllegalState;
  stream->is_relaxed = mode == 2;
  stream->is_invalidated = false;
  return cuGraphCreate(&stream->capture, 0);
}
EXPORT int cuStreamEndCapture(Stream* stream, Graph** graph) {
  const Lock lock(mutex);
  if (stream == nullptr || stream->capture == nullptr) return kIllegalState;
  *graph = std::exchange(stream->capture, nullptr);
  if (!stream->is_invalidated) return 0;
  cuGraphDestroy(std::exchange(*graph, nullptr));
  return kCaptureInvalidated;
}

EXPORT int cuGraphAddKernelNode_v2(GraphNode** made, Graph* graph, const GraphNode* const* after,
                                   size_t count, const KernelParameters* parameters) {
  const Work work = work_of(*parameters);
  return work ? add_node(made, graph, after, count, false, {work}) : kBadValue;
}
EXPORT int cuGraphAddChildGraphNode(GraphNode** made, Graph* graph, const GraphNode* const* after,
                                    size_t count, Graph* child) {
  return add_node(made, graph, after, count, true, work_of(*child));
}

/// Of the nodes that are ready, the newest goes first.
EXPORT int cuGraphInstantiateWithFlags(Executable** made, Graph* graph, unsigned long long flags) {
  if (const int fault = enter("cuGraphInstantiate")) return fault;
  if (flags != 0) return kBadValue;
  *made = new Executable{graph, current_device()};
  for (std::set<const GraphNode*> done; done.size() < graph->nodes.size();) {
    const auto next = std::find_if(graph->nodes.rbegin(), graph->nodes.rend(), [&](auto& node) {
      return !done.contains(&node) &&
             std::ranges::all_of(node.after, [&](auto* other) { return done.contains(other); });
    });
    done.insert(&*next);
    (*made)->nodes.emplace_back(&*next, next->work);
  }
  return 0;
}
EXPORT int cuGraphExecDestroy(Executable* executable) {
  current_device();
  return delete executable, 0;
}

EXPORT int cuGraphExecKernelNodeSetParams_v2(Executable* executable, GraphNode* node,
                                             const KernelParameters* parameters) {
  if (const int fault = enter("cuGraphExecKernelNodeSetParams")) return fault;
  const Work work = work_of(*parameters);
  return work ? set_node(executable, node, false, {work}) : kBadValue;
}
EXPORT int cuGraphExecChildGraphNodeSetParams(Executable* executable, GraphNode* node,
                                              Graph* child) {
  if (const int fault = enter(__func__)) return fault;
  return set_node(executable, node, true, work_of(*child));
}

/// Later changes to the nodes do not reach this launch.
EXPORT int cuGraphLaunch(Executable* executable, void* stream) {
  if (const int fault = enter(__func__)) return fault;
  expect(executable->device == current_device(), "a graph is launched on its own device");
  for (const auto& [name, work] : executable->nodes) {
    for (const Work& each : work) enqueue(each, stream);
  }
  return 0;
}

}  // namespace emulator
