#include <algorithm>

#include "surefoot/graph/optimise.h"

namespace surefoot::graph {
namespace {

using ir::Layout;
using ir::Opcode;

Layout layout_of(int64_t offset, std::initializer_list<Layout::Axis> axes) {
  Layout layout(offset);
  for (const auto& [size, stride] : axes) layout.append(size, stride);
  return layout;
}

/// A product whose result is (outer, channels, inner), and whose weights are (channels, taps).
struct Product {
  DType dtype;
  int64_t outer;
  int64_t channels;
  int64_t inner;
  int64_t taps;
  int64_t channel_stride;
  int64_t tap_stride;
};

std::optional<Product> as_product(const Problem& problem) {
  if (const auto* p = std::get_if<ConvolutionProblem>(&problem)) {
    if (p->pass != ConvolutionProblem::Pass::Forward) return std::nullopt;
    int64_t places = 1;
    int64_t taps = p->in_channels / p->groups;
    for (const WindowAxis& axis : p->window) {
      places *= axis.output;
      taps *= axis.kernel;
    }
    return Product{p->dtype, p->batch, p->out_channels, places, taps, taps, 1};
  }
  const auto* p = std::get_if<MatmulProblem>(&problem);
  if (p == nullptr || p->batch.numel() != 1) return std::nullopt;
  return Product{p->dtype, p->m, p->n, 1, p->k, p->b.column_stride, p->b.row_stride};
}

/// If `program` is `a * x + b` of its input `x`, the program for `a * x`.
std::optional<ir::Program> linear_part(ir::Program program, int x, DType dtype, bool& scales) {
  std::vector<bool> varies;
  for (ir::Instruction& instruction : program.code) {
    auto& [opcode, type, args, immediate] = instruction;
    const auto depends = [&](ir::Id id) { return id != ir::kNone && varies[id]; };
    varies.push_back(opcode == Opcode::Input ? immediate == x : std::ranges::any_of(args, depends));
    if (!varies.back() || opcode == Opcode::Input) continue;
    const bool first = depends(args[0]);
    if (type != dtype || (first && depends(args[1]))) return std::nullopt;
    if (opcode == Opcode::Add || opcode == Opcode::Sub) {
      opcode = first || opcode == Opcode::Add ? Opcode::Detach : Opcode::Neg;
      args = {args[first ? 0 : 1], ir::kNone, ir::kNone};
    } else if (opcode != Opcode::Mul && opcode != Opcode::Neg &&
               (opcode != Opcode::Div || !first)) {
      return std::nullopt;
    }
    scales = scales || opcode != Opcode::Detach;
  }
  return varies[program.results[0]] ? std::optional(std::move(program)) : std::nullopt;
}

class Folder {
 public:
  Folder(Tape& tape, std::vector<bool>& steady)
      : tape_(tape),
        steady_(steady),
        uses_(reader_counts(tape)),
        makers_(tape.buffers.size(), -1) {}

  void fold() {
    for (Node& node : std::exchange(tape_.nodes, {})) {
      if (node.is<Map>()) fold_map(node);
      if (node.is<Solve>()) makers_[node.outputs[0]] = static_cast<int>(tape_.nodes.size());
      tape_.nodes.push_back(std::move(node));
    }
  }

 private:
  int add_steady(Map map, std::vector<int> inputs, Device device, const std::string& op) {
    const int buffer = tape_.add_buffer(map.steps * itemsize(map.function->result_dtype()), device);
    steady_.resize(tape_.buffers.size(), true);
    tape_.nodes.push_back({std::move(map), std::move(inputs), {}, {buffer}, op});
    return buffer;
  }

  /// The stride along the channels of each operand but `x`, if they vary along nothing else.
  static std::optional<Ints> channel_strides(const Node& node, int x, const Product& product) {
    const Map& map = std::get<Map>(node.action);
    Ints strides(static_cast<int>(map.operands.size()));
    for (int i = 0; i < strides.size(); ++i) {
      const ir::InputKind kind = map.function->source().inputs[i].kind;
      const Layout& layout = map.operands[i].layout;
      if (map.operands[i].role != Role::Fixed) return std::nullopt;
      if (i == x || kind == ir::InputKind::Scalar) continue;
      for (const Layout::Axis& axis : layout.axes()) strides[i] += axis.stride;
      const Layout expected =
          layout_of(layout.offset(),
                    {{product.outer, 0}, {product.channels, strides[i]}, {product.inner, 0}});
      if (kind != ir::InputKind::Tensor || layout != expected) return std::nullopt;
    }
    return strides;
  }

  /// Replaces the map by its product, with new weights, if that can be done.
  void fold_map(Node& node) {
    const auto varies = [&](int input) { return input != kNoBuffer && !steady_[input]; };
    const auto x =
        static_cast<int>(std::ranges::find_if(node.inputs, varies) - node.inputs.begin());
    if (std::ranges::count_if(node.inputs, varies) != 1 || uses_[node.inputs[x]] != 1 ||
        makers_[node.inputs[x]] < 0) {
      return;
    }
    Node solve = tape_.nodes[makers_[node.inputs[x]]];
    Problem& problem = std::get<Solve>(solve.action).problem;
    const std::optional<Product> product = as_product(problem);
    const Map& map = std::get<Map>(node.action);
    const ir::Input& input = map.function->source().inputs[x];
    if (!product || !is_floating(product->dtype) || input.dtype != product->dtype ||
        input.kind != ir::InputKind::Tensor ||
        std::any_of(solve.inputs.begin() + 1, solve.inputs.end(), varies) ||
        map.operands[x].layout !=
            Layout::dense(product->outer * product->channels * product->inner)) {
      return;
    }
    const std::optional<Ints> strides = channel_strides(node, x, *product);
    bool scales = false;
    std::optional<ir::Program> linear = linear_part(map.function->source(), x, input.dtype, scales);
    auto* matmul = std::get_if<MatmulProblem>(&problem);
    // A second copy of a wide matrix is not worth a pass over a few rows.
    if (!strides || !linear || (matmul != nullptr && scales && matmul->k > 16 * matmul->m)) return;

    const auto [dtype, outer, channels, inner, taps, channel_stride, tap_stride] = *product;
    const Device device = tape_.buffers[node.outputs[0]].device;
    // Gives the solve, as operand `which`, `function` of a (channels, count) matrix in `buffer`.
    const auto replace = [&](size_t which, ir::FunctionPtr function, int buffer, Layout layout,
                             int64_t count) {
      Map remade{std::move(function), channels * count, map.operands};
      for (int i = 0; i < strides->size(); ++i) {
        Layout& other = remade.operands[i].layout;
        if (node.inputs[i] != kNoBuffer)
          other = layout_of(other.offset(), {{channels, (*strides)[i]}, {count, 0}});
      }
      remade.operands[x].layout = std::move(layout);
      std::vector<int> inputs = node.inputs;
      inputs[x] = buffer;
      solve.inputs[which] = add_steady(std::move(remade), std::move(inputs), device, node.op);
      solve.views[which].offset = 0;
    };
    if (scales) {
      replace(1, std::make_shared<ir::Function>(std::move(*linear)), solve.inputs[1],
              layout_of(solve.views[1].offset, {{channels, channel_stride}, {taps, tap_stride}}),
              taps);
      if (matmul != nullptr) matmul->b = {some_address(), matmul->b.batch_strides, 1, taps};
    }
    if (solve.inputs.size() == 2) {
      solve.inputs.push_back(add_steady(zero_fill(dtype, channels), {kNoBuffer}, device, node.op));
      solve.views.emplace_back().dtype = dtype;
      (matmul != nullptr ? matmul->bias : std::get<ConvolutionProblem>(problem).bias) =
          some_address();
    }
    replace(2, map.function, solve.inputs[2], Layout::dense(channels, solve.views[2].offset), 1);
    solve.outputs = node.outputs;
    solve.op += " + " + node.op;
    node = std::move(solve);
  }

  Tape& tape_;
  std::vector<bool>& steady_;
  std::vector<int> uses_;
  std::vector<int> makers_;  ///< of each buffer, the solve that fills it
};

}  // namespace

void fold_into_weights(Tape& tape, std::vector<bool>& steady) { Folder(tape, steady).fold(); }

}  // namespace surefoot::graph
