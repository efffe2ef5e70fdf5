#include <algorithm>
#include <limits>
#include <numbers>

#include "surefoot/graph/optimise.h"
#include "surefoot/ir/expr.h"
#include "surefoot/ops/softmax_tuned.h"

namespace surefoot::graph {
namespace {

using cpu::Epilogue;
using ir::Expr;
using Activation = Epilogue::Activation;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// The inputs of a formula: the product's result, the operand, and two numbers.
struct Terms {
  Expr x;
  Expr y;
  Expr first;
  Expr second;
};
constexpr int kTerms = 4;

/// A map that an epilogue can stand for, instruction for instruction.
struct Pattern {
  Pattern(Epilogue epilogue, Expr (*formula)(const Terms&)) : epilogue(epilogue) {
    const auto term = [&](ir::InputKind kind) { return ir::input(program, kind, DType::Float32); };
    program.results = {formula({term(ir::InputKind::Tensor), term(ir::InputKind::Tensor),
                                term(ir::InputKind::Scalar), term(ir::InputKind::Scalar)})
                           .id()};
  }
  Pattern(Activation activation, Expr (*formula)(const Terms&))
      : Pattern({.activation = activation, .numbers = {-kInfinity, kInfinity}}, formula) {}

  Epilogue epilogue;
  ir::Program program;
};

Expr bounded(const Expr& x, const Expr& low, const Expr& high) {
  return minimum(maximum(x, low), high);
}

const std::vector<Pattern>& patterns() {
  using enum Activation;
  using T = const Terms&;
  static const auto* all = new std::vector<Pattern>{
      {{Epilogue::Operand::Residual}, [](T t) { return t.x + t.y; }},
      {{Epilogue::Operand::Residual}, [](T t) { return t.y + t.x; }},
      {{Epilogue::Operand::Gate}, [](T t) { return select(t.y <= 0, 0, t.x); }},
      {Relu, [](T t) { return relu(t.x); }},
      {Clamp, [](T t) { return maximum(t.first, t.x); }},
      {Clamp, [](T t) { return minimum(t.second, t.x); }},
      {Clamp, [](T t) { return minimum(t.second, maximum(t.first, t.x)); }},
      {Hardtanh, [](T t) { return bounded(t.x, t.first, t.second); }},
      {LeakyRelu, [](T t) { return select(t.x > 0, t.x, t.first * t.x); }},
      {Hardswish, [](T t) { return t.x * bounded(t.x + 3, 0, 6) / 6; }},
      {Sigmoid, [](T t) { return sigmoid(t.x); }},
      {Tanh, [](T t) { return tanh(t.x); }},
      {Silu, [](T t) { return t.x * sigmoid(t.x); }},
      {ComposedGelu, [](T t) { return 0.5 * t.x * (1 + erf(t.x * (1 / std::numbers::sqrt2))); }}};
  return *all;
}

/// Finds which input of a program each term of a pattern is.
class Match {
 public:
  Match(const ir::Program& pattern, const ir::Program& program)
      : pattern_(pattern), program_(program) {}

  bool holds() { return same(pattern_.results[0], program_.results[0]); }

  std::array<int64_t, kTerms> inputs{-1, -1, -1, -1};

 private:
  /// It recurses no deeper than the pattern.
  bool same(ir::Id wanted, ir::Id given) {  // NOLINT(misc-no-recursion)
    if (wanted == ir::kNone || given == ir::kNone) return wanted == given;
    const ir::Instruction& a = pattern_.code[wanted];
    const ir::Instruction& b = program_.code[given];
    if (a.opcode != b.opcode || a.dtype != b.dtype) return false;
    if (a.opcode != ir::Opcode::Input) {
      return a.immediate == b.immediate && same(a.args[0], b.args[0]) &&
             same(a.args[1], b.args[1]) && same(a.args[2], b.args[2]);
    }
    int64_t& input = inputs[a.immediate];
    if (input < 0) input = b.immediate;
    return input == b.immediate && pattern_.inputs[static_cast<int>(a.immediate)].kind ==
                                       program_.inputs[static_cast<int>(input)].kind;
  }

  const ir::Program& pattern_;
  const ir::Program& program_;
};

bool takes_epilogue(const Problem& problem) {
  if (const auto* p = std::get_if<MatmulProblem>(&problem)) return p->dtype == DType::Float32;
  const auto* p = std::get_if<ConvolutionProblem>(&problem);
  return p != nullptr && p->dtype == DType::Float32 &&
         p->pass != ConvolutionProblem::Pass::WeightGradient;
}

/// A product stays where it is on the tape, so it takes only an operand that is there before it.
class Fuser {
 public:
  explicit Fuser(Tape& tape)
      : tape_(tape), uses_(reader_counts(tape)), makers_(tape.buffers.size(), -1) {}

  void fuse() {
    for (Node& node : std::exchange(tape_.nodes, {})) {
      if (node.is<Map>() ? absorb_map(node) : absorb_gelu(node)) continue;
      for (const int output : node.outputs) makers_[output] = static_cast<int>(tape_.nodes.size());
      tape_.nodes.push_back(std::move(node));
    }
  }

 private:
  /// The product that fills `buffer`, if `reader` alone reads that and there is room in its
  /// epilogue.
  Solve* open_product(int buffer, const Node& reader) {
    if (buffer == kNoBuffer || makers_[buffer] < 0 || uses_[buffer] != 1) return nullptr;
    auto* solve = std::get_if<Solve>(&tape_.nodes[makers_[buffer]].action);
    const Buffer& result = tape_.buffers[buffer];
    const bool open = solve != nullptr && takes_epilogue(solve->problem) &&
                      result.device.is_cpu() && solve->epilogue.activation == Activation::None &&
                      tape_.buffers[reader.outputs[0]].bytes == result.bytes;
    return open ? solve : nullptr;
  }

  void take_place_of(const Node& reader, int buffer) {
    Node& product = tape_.nodes[makers_[reader.outputs[0]] = makers_[buffer]];
    product.outputs = reader.outputs;
    if (!product.op.ends_with(reader.op)) product.op += " + " + reader.op;
  }

  bool absorb_map(const Node& node) {
    const auto is_open = [&](int buffer) { return open_product(buffer, node) != nullptr; };
    return std::ranges::any_of(node.inputs, is_open) &&
           std::ranges::any_of(patterns(), [&](const Pattern& p) { return absorb(node, p); });
  }

  bool absorb(const Node& node, const Pattern& pattern) {
    const Map& map = std::get<Map>(node.action);
    Match match(pattern.program, map.function->source());
    if (!match.holds()) return false;
    const auto [x, y, first, second] = match.inputs;
    Solve* solve = open_product(node.inputs[x], node);
    if (solve == nullptr || map.operands[x].layout != ir::Layout::dense(map.steps)) return false;
    Epilogue epilogue = pattern.epilogue;
    for (int i = 0; i < 2; ++i) {
      const int64_t number = i == 0 ? first : second;
      if (number < 0) continue;
      if (map.operands[number].role != Role::Fixed) return false;
      map.operands[number].scalar.store(&epilogue.numbers[i], DType::Float32);
    }
    if (y < 0) {
      epilogue.operand = solve->epilogue.operand;
    } else {
      const ir::Layout& layout = map.operands[y].layout;
      if (solve->epilogue.operand != Epilogue::Operand::None ||
          layout != ir::Layout::dense(map.steps, layout.offset()) ||
          makers_[node.inputs[y]] >= makers_[node.inputs[x]] || is_deferred(node.inputs[y])) {
        return false;
      }
      Node& product = tape_.nodes[makers_[node.inputs[x]]];
      product.inputs.push_back(node.inputs[y]);
      View& view = product.views.emplace_back();
      view.dtype = DType::Float32;
      view.offset = layout.offset();
    }
    solve->epilogue = epilogue;
    take_place_of(node, node.inputs[x]);
    return true;
  }

  /// Whether it is a map that would be fused into its one reader, and so need no memory.
  bool is_deferred(int buffer) const {
    return uses_[buffer] == 1 && makers_[buffer] >= 0 && tape_.nodes[makers_[buffer]].is<Map>();
  }

  bool absorb_gelu(const Node& node) {
    const auto* tuned = std::get_if<Tuned>(&node.action);
    const GeluCall* gelu = tuned != nullptr ? tuned->run.target<GeluCall>() : nullptr;
    if (gelu == nullptr || gelu->backward) return false;
    const int buffer = node.inputs[0];
    Solve* solve = open_product(buffer, node);
    if (solve == nullptr) return false;
    solve->epilogue.activation = gelu->by_tanh ? Activation::TanhGelu : Activation::Gelu;
    take_place_of(node, buffer);
    return true;
  }

  Tape& tape_;
  std::vector<int> uses_;
  std::vector<int> makers_;  ///< of each buffer, the node that fills it
};

}  // namespace

void fuse_epilogues(Tape& tape) { Fuser(tape).fuse(); }

}  // namespace surefoot::graph
