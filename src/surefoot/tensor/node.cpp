#include "surefoot/tensor/node.h"

#include <algorithm>
#include <atomic>

#include "surefoot/engine/engine.h"

namespace surefoot {
namespace {

constinit std::atomic<uint64_t> next_sequence{0};

auto retention_of(const Tensor& tensor) {
  return [&](const std::shared_ptr<Hook>& hook) {
    return hook->retained.lock() == tensor.shared_state();
  };
}

}  // namespace

Tensor Backward::saved(int slot) const { return node.saved(slot); }

Node::Node()
    : name(Op::current() != nullptr ? Op::current() : "view"),
      sequence(next_sequence.fetch_add(1, std::memory_order_relaxed)) {}

/// Freeing a node frees those before it, so they queue up here in place of recursing.
void Node::destroy(Node* node) {
  static constinit thread_local Node* doomed = nullptr;
  static constinit thread_local bool draining = false;
  node->next_doomed_ = std::exchange(doomed, node);
  if (std::exchange(draining, true)) return;
  while (doomed != nullptr) {
    node = doomed;
    doomed = node->next_doomed_;
    node->~Node();
    recycle(node, sizeof(Node));
  }
  draining = false;
}

std::shared_ptr<Node> Node::make() {
  return {new (take_recycled(sizeof(Node))) Node, destroy, Recycling<Node>()};
}

std::shared_ptr<Node> Node::create(const TensorRefs& outputs, const TensorRefs& inputs,
                                   const TensorRefs& saved, GradientRule rule) {
  SmallVector<Edge, 2> edges;  // first, as fetching an edge may make a node
  for (const TensorRef input : inputs)
    edges.push_back(input.tensor ? input.tensor->edge() : Edge{});
  std::shared_ptr<Node> node = make();
  node->inputs = std::move(edges);
  node->rule = std::move(rule);

  for (int slot = 0; slot < saved.size(); ++slot) {
    const Tensor* tensor = saved[slot].tensor;
    if (tensor == nullptr) continue;
    const auto* output = std::ranges::find_if(
        outputs, [&](TensorRef other) { return other.tensor && other.tensor->is(*tensor); });
    const bool own = output != outputs.end() && is_inexact(tensor->dtype());
    View view = tensor->view();
    if (AboutToOverwrite::concerns(view)) view = View(engine::copy(view), view.dtype, view.shape);
    const int64_t version = view.storage->version();
    node->saved_.reserve(saved.size() - slot);
    node->saved_.push_back(
        {slot, std::move(view), version,
         own ? Edge{nullptr, static_cast<int>(output - outputs.begin())} : tensor->edge(), own,
         nullptr});
  }

  node->outputs.resize(outputs.size());
  for (int i = 0; i < outputs.size(); ++i) {
    const Tensor* output = outputs[i].tensor;
    if (output == nullptr) continue;
    node->describe_output(i, *output);
    if (is_inexact(output->dtype())) output->state().edge = {node, i};
  }
  NewNodes::note(node);
  return node;
}

std::shared_ptr<Node> Node::accumulator(const Tensor& leaf) {
  std::shared_ptr<Node> node = make();
  node->name = "accumulate_grad";
  node->leaf = leaf.shared_state();
  node->outputs.resize(1);
  node->describe_output(0, leaf);
  return node;
}

void Node::describe_output(int output, const Tensor& tensor) {
  outputs[output] = {tensor.shape(), tensor.dtype(), tensor.device()};
}

void Node::require_intact(const Saved& saved) const {
  if (saved.unpack) return;
  const int64_t version = saved.view.storage->version();
  if (version == saved.version) return;
  fail<AutogradError>("a ", saved.view.dtype, " tensor of shape ", saved.view.shape, " that ", name,
                      " needs for its gradient has been modified by an inplace operation (it is "
                      "at version ",
                      version, ", and was saved at version ", saved.version,
                      "); change a clone() of it instead", origin ? *origin : "");
}

void Node::require_saved_intact() const {
  require<AutogradError>(!released_, "cannot go backward through the graph a second time: what ",
                         name, " saved has been freed; pass retain_graph=True the first time");
  for (const Saved& saved : saved_) require_intact(saved);
}

Tensor Node::saved(int slot) {
  if (released_) require_saved_intact();
  const auto saved = std::ranges::find(saved_, slot, &Saved::slot);
  if (saved == saved_.end()) return {};
  require_intact(*saved);
  const std::shared_ptr<Node> source = saved->own_output ? shared_from_this() : saved->edge.node;
  if (const auto unpack = saved->unpack) {
    const int output = saved->edge.output;  // the user's code may free `saved`
    Tensor tensor = (*unpack)().detach();
    tensor.state().edge = {source, output};
    return tensor;
  }
  // A leaf comes back as itself, so that user code finds its `grad` and attributes.
  if (const auto leaf = source ? source->leaf.lock() : nullptr) {
    const View& view = leaf->view;
    if (leaf->edge.node == source && view.storage == saved->view.storage &&
        view.shape == saved->view.shape && view.layout() == saved->view.layout()) {
      return Tensor(leaf);
    }
  }
  Tensor tensor(saved->view);
  tensor.state().edge = {source, saved->edge.output};
  return tensor;
}

void Node::release_saved() {
  released_ = released_ || !saved_.empty();
  const auto dropped = std::exchange(saved_, {});
}

void Node::pack_saved(const std::function<Unpack(const Tensor&)>& pack) {
  // By position, since the user's code may free what is saved.
  for (size_t i = 0; i < saved_.size(); ++i) {
    if (saved_[i].unpack || saved_[i].view.storage->version() != saved_[i].version) continue;
    const Tensor tensor(saved_[i].view);
    auto unpack = std::make_shared<const Unpack>(pack(tensor));
    if (i >= saved_.size()) return;
    saved_[i].unpack = std::move(unpack);
    saved_[i].view.storage = nullptr;
  }
}

void replace_history(const Tensor& tensor, Edge edge) {
  Edge& own = tensor.state().edge;
  const bool retained = own.node && std::erase_if(own.node->hooks, retention_of(tensor)) > 0;
  std::swap(own, edge);
  if (retained && own.node) retain_grad(tensor);
}

std::shared_ptr<Node> add_hook(const Tensor& tensor, const std::shared_ptr<Hook>& hook) {
  const Op op{"register_hook"};
  require<AutogradError>(tensor.requires_grad(), "the tensor must require a gradient");
  const Edge& edge = tensor.edge();
  hook->output = edge.output;
  edge.node->hooks.push_back(hook);
  return edge.node;
}

void retain_grad(const Tensor& tensor) {
  const Op op{"retain_grad"};
  if (tensor.requires_grad() && (tensor.is_leaf() || retains_grad(tensor))) return;
  add_hook(tensor, std::make_shared<Hook>(Hook{.retained = tensor.shared_state()}));
}

bool retains_grad(const Tensor& tensor) {
  return tensor.requires_grad() &&
         std::ranges::any_of(tensor.edge().node->hooks, retention_of(tensor));
}

}  // namespace surefoot
