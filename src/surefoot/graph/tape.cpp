#include "surefoot/graph/tape.h"

#include <algorithm>

#include "surefoot/ir/expr.h"

namespace surefoot::graph {

std::vector<int> Tape::results() const {
  std::vector<int> all = outputs;
  for (const Update& update : updates) all.push_back(update.buffer);
  return all;
}

std::string summary(const Solve& solve) {
  constexpr std::array kOperands{"", " + residual", " + relu gradient"};
  constexpr std::array kActivations{"",           "relu",      "clamp",   "hardtanh",
                                    "leaky_relu", "hardswish", "sigmoid", "tanh",
                                    "silu",       "gelu",      "gelu",    "gelu"};
  const char* activation = kActivations[static_cast<int>(solve.epilogue.activation)];
  return text(summary(solve.problem), kOperands[static_cast<int>(solve.epilogue.operand)],
              *activation != 0 ? " + " : "", activation);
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

std::vector<int> reader_counts(const Tape& tape) {
  std::vector<int> counts(tape.buffers.size());
  for (const Node& node : tape.nodes) {
    for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
      if (*input != kNoBuffer && std::find(node.inputs.begin(), input, *input) == input)
        ++counts[*input];
    }
  }
  for (const int result : tape.results()) ++counts[result];
  return counts;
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
