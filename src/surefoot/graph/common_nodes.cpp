#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "surefoot/graph/optimise.h"

namespace surefoot::graph {
namespace {

/// A large result is not kept for a repeat that is further off than this: computing it again may be
/// the very point, as in activation checkpointing.
constexpr int kFurthest = 64;
constexpr int64_t kSmall = int64_t{64} << 10;
/// Of the nodes with the same inputs, only the latest few are compared.
constexpr int kMostCandidates = 16;

bool is_same(const ir::Function& a, const ir::Function& b) {
  const auto same_input = [](const ir::Input& x, const ir::Input& y) {
    return x.kind == y.kind && x.dtype == y.dtype;
  };
  return &a == &b ||
         (a.source().code == b.source().code && a.source().results == b.source().results &&
          std::ranges::equal(a.source().inputs, b.source().inputs, same_input));
}

bool is_same(const Window& a, const Window& b) {
  const auto fields = [](const WindowAxis& x) {
    return std::array{x.input, x.output, x.kernel, x.stride, x.padding, x.dilation};
  };
  return std::ranges::equal(a, b, {}, fields, fields);
}

/// Of problems whose operands are the same views. Scans and sorts are not compared.
bool is_same(const Problem& a, const Problem& b) {
  if (a.index() != b.index()) return false;
  if (const auto* x = std::get_if<ConvolutionProblem>(&a)) {
    const auto& y = std::get<ConvolutionProblem>(b);
    return x->pass == y.pass && x->groups == y.groups && is_same(x->window, y.window);
  }
  if (const auto* x = std::get_if<MaxPoolProblem>(&a))
    return is_same(x->window, std::get<MaxPoolProblem>(b).window);
  const auto* x = std::get_if<MatmulProblem>(&a);
  if (x == nullptr) return false;
  const auto fields = [](const MatmulProblem& p) {
    return std::tie(p.batch, p.m, p.n, p.k, p.a.batch_strides, p.a.row_stride, p.a.column_stride,
                    p.b.batch_strides, p.b.row_stride, p.b.column_stride);
  };
  return fields(*x) == fields(std::get<MatmulProblem>(b));
}

bool is_same(const Node& a, const Node& b) {
  const auto same_view = [](const View& x, const View& y) {
    return x.dtype == y.dtype && x.offset == y.offset && x.shape == y.shape &&
           x.strides == y.strides;
  };
  if (a.action.index() != b.action.index() || !std::ranges::equal(a.views, b.views, same_view))
    return false;
  if (const auto* map = std::get_if<Map>(&a.action)) {
    const Map& other = std::get<Map>(b.action);
    return map->steps == other.steps && map->operands == other.operands &&
           is_same(*map->function, *other.function);
  }
  if (const auto* reduce = std::get_if<Reduce>(&a.action)) {
    const ir::Reduction& x = reduce->sizes;
    const ir::Reduction& y = std::get<Reduce>(b.action).sizes;
    return x.combine == y.combine && x.outer == y.outer && x.length == y.length;
  }
  if (const auto* solve = std::get_if<Solve>(&a.action)) {
    return a.outputs.size() == b.outputs.size() &&
           is_same(solve->problem, std::get<Solve>(b.action).problem);
  }
  return a.is<Check>();  // a second check of the same place cannot fail
}

}  // namespace

void share_common_nodes(Tape& tape) {
  std::vector<int> last = last_uses(tape);
  std::vector<int> renamed(tape.buffers.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  std::map<std::vector<int>, std::vector<int>> by_inputs;
  std::vector<bool> is_repeat(tape.nodes.size());
  for (int at = 0; at < std::ssize(tape.nodes); ++at) {
    Node& node = tape.nodes[at];
    for (int& input : node.inputs) input = input == kNoBuffer ? input : renamed[input];
    // A fill costs nothing to repeat, and sharing one would make its writers copy it.
    if (std::ranges::count(node.inputs, kNoBuffer) == std::ssize(node.inputs) &&
        (node.outputs.empty() || tape.buffers[node.outputs[0]].bytes > kSmall)) {
      continue;
    }
    std::vector<int>& candidates = by_inputs[node.inputs];
    const auto serves = [&](int earlier) {
      const Node& other = tape.nodes[earlier];
      if (!is_same(node, other)) return false;
      if (node.outputs.empty()) return true;
      const Buffer& buffer = tape.buffers[other.outputs[0]];
      return buffer.device == tape.buffers[node.outputs[0]].device &&
             (buffer.bytes <= kSmall || last[other.outputs[0]] + kFurthest >= at);
    };
    const auto found = std::ranges::find_if(candidates, serves);
    if (found == candidates.end()) {
      if (candidates.size() == kMostCandidates) candidates.erase(candidates.begin());
      candidates.push_back(at);
      continue;
    }
    is_repeat[at] = true;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const int kept = renamed[node.outputs[i]] = tape.nodes[*found].outputs[i];
      last[kept] = std::max(last[kept], last[node.outputs[i]]);
    }
  }
  for (int& output : tape.outputs) output = renamed[output];
  for (Update& update : tape.updates) update.buffer = renamed[update.buffer];
  std::erase_if(tape.nodes,
                [&](const Node& node) -> bool { return is_repeat[&node - tape.nodes.data()]; });
}

}  // namespace surefoot::graph
