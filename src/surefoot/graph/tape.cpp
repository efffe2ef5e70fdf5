#include "surefoot/graph/tape.h"

#include <algorithm>

#include "surefoot/ir/expr.h"

namespace surefoot::graph {

std::vector<int> Tape::results() const {
  std::vector<int> all = outputs;
  for (const Update& update : updates) all.push_back(update.buffer);
  return all;
}

Map zero_fill(DType dtype, int64_t count) {
  ir::Program program;
  program.results = {ir::input(program, ir::InputKind::Scalar, dtype).id()};
  return {std::make_shared<ir::Function>(std::move(program)), count, {Map::Operand{}}};
}

View geometry_of(const View& view) {
  View geometry = view;
  geometry.storage = nullptr;
  return geometry;
}

int64_t span_of(const View& view) {
  if (view.shape.numel() == 0) return 0;
  int64_t last = 0;
  for (int dim = 0; dim < view.shape.rank(); ++dim)
    last += (view.shape[dim] - 1) * view.strides[dim];
  return (last + 1) * itemsize(view.dtype);
}

std::vector<int> last_uses(const Tape& tape) {
  std::vector<int> last(tape.buffers.size(), -1);
  const auto count = static_cast<int>(tape.nodes.size());
  for (int at = 0; at < count; ++at) {
    for (const int input : tape.nodes[at].inputs) {
      if (input != kNoBuffer) last[input] = at;
    }
  }
  for (const int result : tape.results()) last[result] = count;
  return last;
}

void drop_dead_nodes(Tape& tape) {
  std::vector<bool> needed(tape.buffers.size());
  for (const int result : tape.results()) needed[result] = true;
  std::vector<Node> kept;
  for (auto node = tape.nodes.rbegin(); node != tape.nodes.rend(); ++node) {
    const auto is_needed = [&](int buffer) -> bool { return needed[buffer]; };
    if (!node->is<Check>() && std::ranges::none_of(node->outputs, is_needed)) continue;
    for (const int input : node->inputs) {
      if (input != kNoBuffer) needed[input] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  tape.nodes = std::move(kept);
}

}  // namespace surefoot::graph
