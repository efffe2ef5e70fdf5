#include "surefoot/graph/optimise.h"

#include <algorithm>

namespace surefoot::graph {
namespace {

/// A larger pattern of positions, such as a mask, is cheaper to compute again than to keep.
constexpr int64_t kLargestPattern = int64_t{4} << 20;

bool is_steady(const Node& node, const std::vector<bool>& steady, bool draws) {
  const auto* map = std::get_if<Map>(&node.action);
  const auto is_random = [](const Map::Operand& operand) { return operand.role >= Role::Key; };
  if (map != nullptr ? std::ranges::any_of(map->operands, is_random) : node.is<Tuned>() && draws)
    return false;
  return std::ranges::all_of(node.inputs,
                             [&](int input) { return input == kNoBuffer || steady[input]; });
}

void mark_steady(const Tape& tape, std::vector<bool>& steady, bool draws) {
  steady.resize(tape.buffers.size());
  for (const Node& node : tape.nodes) {
    const bool is = is_steady(node, steady, draws);
    for (const int output : node.outputs) steady[output] = is;
  }
}

/// Of each buffer, roughly the bytes that computing it within a fused kernel would read.
std::vector<double> footprints(const Tape& tape) {
  std::vector<double> footprint;
  footprint.reserve(tape.buffers.size());
  for (const Buffer& buffer : tape.buffers) footprint.push_back(static_cast<double>(buffer.bytes));
  for (const Node& node : tape.nodes) {
    const auto* map = std::get_if<Map>(&node.action);
    if (map == nullptr) continue;
    const int output = node.outputs[0];
    const bool counts = std::ranges::count(map->function->source().inputs, ir::InputKind::Index,
                                           &ir::Input::kind) > 0;
    double total = counts && tape.buffers[output].bytes <= kLargestPattern ? footprint[output] : 0;
    for (const int input : node.inputs) total += input == kNoBuffer ? 0 : footprint[input];
    footprint[output] = std::min(total, footprint[output]);
  }
  return footprint;
}

Tape split_off_steady_work(Tape& tape, const std::vector<bool>& steady, bool draws) {
  Tape folding{tape.buffers, {}, tape.inputs};
  const std::vector<double> footprint = footprints(tape);
  std::vector<bool> needed(tape.buffers.size());
  std::vector<bool> overwritten(tape.buffers.size());
  for (const int result : tape.results()) needed[result] = true;
  // What only spreads a little memory out, or is about to be written to, is not worth keeping.
  const auto is_cheap = [&](const Node& node) {
    if (node.outputs.empty()) return false;
    const int output = node.outputs[0];
    return node.is<Allocate>() || (node.mutates() && overwritten[output]) ||
           footprint[output] * 4 < static_cast<double>(tape.buffers[output].bytes);
  };
  std::vector<Node> each_time;
  for (auto node = tape.nodes.rbegin(); node != tape.nodes.rend(); ++node) {
    if (is_steady(*node, steady, draws)) {
      folding.nodes.push_back(*node);
      if (!is_cheap(*node)) {
        std::ranges::copy_if(node->outputs, std::back_inserter(folding.outputs),
                             [&](int output) -> bool { return needed[output]; });
        continue;
      }
      if (!needed[node->outputs[0]]) continue;
    }
    for (const int input : node->inputs) {
      if (input != kNoBuffer) needed[input] = true;
    }
    if (node->mutates()) overwritten[node->inputs[0]] = true;
    each_time.push_back(std::move(*node));
  }
  std::ranges::reverse(each_time);
  std::ranges::reverse(folding.nodes);
  tape.nodes = std::move(each_time);
  tape.inputs.insert(tape.inputs.end(), folding.outputs.begin(), folding.outputs.end());
  drop_dead_nodes(folding);
  return folding;
}

}  // namespace

Tape optimise(Tape& tape, std::vector<bool> steady, bool draws) {
  drop_dead_nodes(tape);
  share_common_nodes(tape);
  mark_steady(tape, steady, draws);
  fold_into_weights(tape, steady);
  drop_dead_nodes(tape);
  Tape folding = split_off_steady_work(tape, steady, draws);
  fuse_epilogues(tape);
  return folding;
}

}  // namespace surefoot::graph
