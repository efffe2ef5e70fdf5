#include <algorithm>
#include <bit>
#include <unordered_map>

#include "surefoot/graph/file.h"
#include "surefoot/graph/format.h"

namespace surefoot::graph {
namespace {

using namespace format;

class Writer {
 public:
  /// Seven bits to a byte, lowest first, with the sign in the lowest bit of all.
  void number(int64_t value) {
    auto bits = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
    for (; bits >= 0x80; bits >>= 7) bytes += static_cast<char>(bits | 0x80);
    bytes += static_cast<char>(bits);
  }
  void size(int64_t value) { number(value); }
  void count(size_t value, int64_t most, const char* what) {
    require<ValueError>(value <= static_cast<size_t>(most), "a saved graph must have at most ",
                        most, " ", what, ", got ", value);
    number(static_cast<int64_t>(value));
  }
  void given(const void* address) { number(address != nullptr ? 1 : 0); }
  void fixed(uint64_t value, int length) {
    for (int i = 0; i < length; ++i) bytes += static_cast<char>(value >> (8 * i));
  }
  template <class T, size_t N>
  void choice(T value, const std::array<T, N>& choices) {
    const auto* found = std::ranges::find(choices, value);
    require<NotImplementedError>(found != choices.end(), "a saved graph cannot hold ",
                                 std::same_as<T, DType> ? "complex numbers" : "this op");
    number(found - choices.begin());
  }
  void text(std::string_view letters) {
    letters = letters.substr(0, kLongestText);
    number(std::ssize(letters));
    bytes += letters;
  }
  void shape(const Shape& sizes) {
    number(sizes.rank());
    for (const int64_t size : sizes) number(size);
  }
  void view(const View& elements) {
    choice(elements.dtype, kDTypes);
    shape(elements.shape);
    for (const int64_t stride : elements.strides) number(stride);
    number(elements.offset);
  }

  std::string bytes;
};

std::string encoded(const ir::Program& program) {
  Writer out;
  out.count(program.inputs.size(), kMostOperands, "operands in a map");
  for (const ir::Input& input : program.inputs) {
    out.choice(input.kind, kInputKinds);
    out.choice(input.dtype, kDTypes);
  }
  out.count(program.code.size(), kMostInstructions, "instructions in a map");
  for (const ir::Instruction& instruction : program.code) {
    out.choice(instruction.dtype, kDTypes);
    out.choice(instruction.opcode, kOpcodes);
    for (const ir::Id arg : instruction.args) out.number(arg);
    out.number(instruction.immediate);
  }
  out.number(program.results[0]);
  return out.bytes;
}

/// Buffers are numbered anew, in the order of their definition.
class TapeWriter : public Writer {
 public:
  explicit TapeWriter(const Tape& tape) : numbers_(tape.buffers.size(), kNoBuffer) {}

  void define(int buffer) { numbers_[buffer] = defined_++; }
  void buffer(int which) { number(numbers_[which]); }

  void node(const Node& node, const Tape& tape) {
    text(node.op);
    if (const auto* map = std::get_if<Map>(&node.action)) {
      begin(Action::Map);
      operands(*map, node);
    } else if (const auto* solve = std::get_if<Solve>(&node.action)) {
      begin(Action::Solve);
      Problem problem = solve->problem;
      number(static_cast<int64_t>(problem.index()));
      transfer(*this, problem);
    } else if (const auto* reduce = std::get_if<Reduce>(&node.action)) {
      begin(Action::Reduce);
      choice(reduce->sizes.combine, kCombines);
      for (const int64_t each : {reduce->sizes.outer, reduce->sizes.length, reduce->sizes.inner})
        size(each);
    } else if (const auto* scatter = std::get_if<Scatter>(&node.action)) {
      begin(Action::Scatter);
      choice(scatter->combine, kCombines);
      size(scatter->groups);
    } else if (const auto* check = std::get_if<Check>(&node.action)) {
      begin(Action::Check);
      choice(check->kind, kErrorKinds);
      text(check->message);
    } else if (node.is<Allocate>()) {
      begin(Action::Allocate);
      number(tape.buffers[node.outputs[0]].bytes);
    } else {
      invariant(node.is<Write>(), "a portable recording has no tuned kernel");
      begin(Action::Write);
    }
    for (size_t i = 0; i < node.views.size(); ++i) {
      buffer(node.inputs[i]);
      node.is<Solve>() ? number(node.views[i].offset) : view(node.views[i]);
    }
    for (const int output : node.outputs) define(output);
  }

 private:
  void begin(Action action) { number(static_cast<int64_t>(action)); }

  /// A function is written out where it is first used, after the number that it gets.
  void operands(const Map& map, const Node& node) {
    const ir::Program& program = map.function->source();
    const auto [function, is_new] = functions_.try_emplace(encoded(program), functions_.size());
    number(function->second);
    if (is_new) bytes += function->first;
    number(map.steps);
    for (int i = 0; i < program.inputs.size(); ++i) {
      const Map::Operand& operand = map.operands[i];
      const ir::InputKind kind = program.inputs[i].kind;
      if (kind == ir::InputKind::Tensor || kind == ir::InputKind::Table) {
        buffer(node.inputs[i]);
      } else {
        choice(operand.role, kRoles);
        if (operand.role != Role::Fixed) number(operand.stream);
        choice(operand.scalar.dtype(), kDTypes);
        number(is_floating(operand.scalar.dtype()) ? std::bit_cast<int64_t>(operand.scalar.real())
                                                   : operand.scalar.integer());
      }
      if (map.steps == 0 || (kind != ir::InputKind::Tensor && kind != ir::InputKind::Index))
        continue;
      number(operand.layout.offset());
      number(operand.layout.axes().size());
      for (const auto& [length, stride] : operand.layout.axes()) {
        size(length);
        number(stride);
      }
    }
  }

  std::vector<int> numbers_;
  int defined_ = 0;
  std::unordered_map<std::string, int64_t> functions_;
};

Encoded::Weight as_weight(const StoragePtr& storage, const TensorList& candidates) {
  invariant(storage != nullptr, "what a recording has captured lives as long as it does");
  for (int i = 0; i < std::ssize(candidates); ++i) {
    const View& view = candidates[i].view();
    if (view.storage == storage && view.is_contiguous() && span_of(view) == storage->bytes())
      return {candidates[i].detach(), i};
  }
  return {Tensor(View(storage, DType::UInt8, {storage->bytes()})), -1};
}

}  // namespace

Encoded encode(Definition definition, const TensorList& candidates) {
  Tape& tape = definition.tape;
  tape.outputs.resize(definition.results.size());  // the rest were kept by Python objects
  drop_dead_nodes(tape);
  std::vector<int> last = last_uses(tape);
  for (const Update& update : tape.updates) last[tape.inputs[update.input]] = 0;
  TapeWriter out(tape);

  out.count(definition.arguments.size(), kMostNodes, "inputs");
  for (size_t i = 0; i < definition.arguments.size(); ++i) {
    invariant(definition.arguments[i].is_contiguous(), "a saved graph takes contiguous tensors");
    out.choice(definition.arguments[i].dtype, kDTypes);
    out.shape(definition.arguments[i].shape);
    out.define(tape.inputs[i]);
  }
  std::vector<std::pair<Encoded::Weight, int>> weights;
  for (size_t i = 0; i < definition.captured.size(); ++i) {
    const int buffer = tape.inputs[definition.arguments.size() + i];
    if (last[buffer] >= 0)
      weights.emplace_back(as_weight(definition.captured[i].storage.lock(), candidates), buffer);
  }
  // The widest first, which aligns each one.
  std::ranges::stable_sort(weights, std::greater(), [](const auto& weight) {
    return itemsize(weight.first.values.dtype());
  });
  Encoded result;
  out.count(weights.size(), kMostNodes, "weights");
  for (auto& [weight, buffer] : weights) {
    out.number(tape.buffers[buffer].bytes);
    out.define(buffer);
    result.weights.push_back(std::move(weight));
  }
  out.count(definition.streams.size(), kMostOperands, "generators");
  for (const Definition::Draws& stream : definition.streams) out.number(stream.count);

  out.count(tape.nodes.size(), kMostNodes, "ops");
  for (const Node& node : tape.nodes) out.node(node, tape);
  out.count(definition.results.size(), kMostNodes, "results");
  for (const auto& [output, view] : definition.results) {
    out.buffer(tape.outputs[output]);
    out.view(view);
  }
  out.count(tape.updates.size(), kMostNodes, "tensors that it writes to");
  for (const Update& update : tape.updates) {
    out.buffer(tape.inputs[update.input]);
    out.buffer(update.buffer);
  }

  out.fixed(out.bytes.size(), 8);
  out.fixed(kVersion, 4);
  out.fixed(0, 4);
  result.program = std::move(out.bytes) + std::string(kMagic);
  return result;
}

}  // namespace surefoot::graph
