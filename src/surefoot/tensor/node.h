#pragma once

#include <algorithm>
#include <functional>

#include "surefoot/core/recycling.h"
#include "surefoot/tensor/tensor.h"

/// The autograd graph, and how an op adds to it.
namespace surefoot {

/// Sets, for this thread and scope, whether ops record their history.
class EnableGrad {
 public:
  explicit EnableGrad(bool enabled) : previous_(std::exchange(enabled_, enabled)) {}
  ~EnableGrad() { enabled_ = previous_; }
  EnableGrad(const EnableGrad&) = delete;
  EnableGrad& operator=(const EnableGrad&) = delete;

  static bool is_on() { return enabled_; }
  static void set(bool enabled) { enabled_ = enabled; }

 private:
  static constinit inline thread_local bool enabled_ = true;
  bool previous_;
};

struct NoGrad : EnableGrad {
  NoGrad() : EnableGrad(false) {}
};

/// A borrowed tensor, or none.
struct TensorRef {
  TensorRef() = default;
  TensorRef(const Tensor& given) : tensor(given.defined() ? &given : nullptr) {}
  TensorRef(const OptionalTensor& given) : tensor(given ? &*given : nullptr) {}
  const Tensor* tensor = nullptr;
};
using TensorRefs = SmallVector<TensorRef, 4>;

/// One for each input of a node. An undefined one counts as zero. A gradient may still have the
/// broadcast shape and promoted dtype of the op; the backward pass fits it to its input.
using Gradients = SmallVector<Tensor, 3>;

/// What a gradient rule sees.
struct Backward {
  /// Of the first output, which for most ops is the only one.
  const Tensor& grad() const { return grads[0]; }
  bool needs(int input) const { return needed[input]; }
  /// The tensor at that place in the list given to `record`.
  Tensor saved(int slot) const;

  Node& node;
  const Gradients& grads;  ///< of the outputs; at least one is defined
  SmallVector<bool, 8> needed;
};

/// Computes the gradients of an op's inputs with ops, which gives it gradients of its own. It must
/// not capture tensors: it saves them, which checks their versions and frees them in time.
using GradientRule = std::function<Gradients(const Backward&)>;

/// Sees the gradient of a tensor, and returns one to use instead or an undefined tensor.
struct Hook {
  std::function<Tensor(const Tensor&)> call;
  void* host_object = nullptr;  ///< what `call` owns, for the host's garbage collector
  int output = 0;
  std::weak_ptr<TensorState> retained;  ///< if set, the hook stores the gradient there instead
  /// If set, in place of `call`, sees a leaf each time that its `grad()` has been added to.
  std::function<void(const Tensor& leaf)> accumulated;
};

class Node : public std::enable_shared_from_this<Node> {
 public:
  struct Output {
    Shape shape;
    DType dtype;
    Device device;
  };

  /// Becomes the history of those `outputs` that are defined and can have a gradient.
  static std::shared_ptr<Node> create(const TensorRefs& outputs, const TensorRefs& inputs,
                                      const TensorRefs& saved, GradientRule rule);
  static std::shared_ptr<Node> accumulator(const Tensor& leaf);

  bool is_accumulator() const { return !rule; }
  void describe_output(int output, const Tensor& tensor);

  /// Throws if a saved tensor was freed or has been written to.
  void require_saved_intact() const;
  /// Undefined if nothing was saved in `slot`.
  Tensor saved(int slot);
  void release_saved();

  /// Gives back a tensor that was packed, with its shape, dtype and device.
  using Unpack = std::function<Tensor()>;
  /// Lets go of each saved tensor, and keeps what `pack` makes of it instead.
  void pack_saved(const std::function<Unpack(const Tensor&)>& pack);

  const char* name;   ///< of the op that the user called
  uint64_t sequence;  ///< greater than that of each input
  SmallVector<Edge, 2> inputs;
  SmallVector<Output, 1> outputs;
  GradientRule rule;
  void* host_object = nullptr;  ///< what `rule` owns, for the host's garbage collector
  std::vector<std::shared_ptr<Hook>> hooks;
  std::weak_ptr<TensorState> leaf;  ///< of an accumulator
  /// Where the user called the op, for messages, if the host has noted it.
  std::shared_ptr<const std::string> origin;

 private:
  /// Holds no Tensor, whose history may later come to include this node.
  struct Saved {
    int slot;
    View view;
    int64_t version;
    Edge edge;  ///< without a node if it is `own_output`, which would make a cycle
    bool own_output;
    std::shared_ptr<const Unpack> unpack;  ///< if set, `view` has no storage
  };

  Node();
  static std::shared_ptr<Node> make();
  static void destroy(Node* node);
  void require_intact(const Saved& saved) const;

  std::vector<Saved, Recycling<Saved>> saved_;
  bool released_ = false;
  Node* next_doomed_ = nullptr;
};

/// While one lives, it collects the nodes that this thread creates, unless a later one does.
class NewNodes {
 public:
  NewNodes() : outer_(std::exchange(current_, this)) {}
  ~NewNodes() { current_ = outer_; }
  NewNodes(const NewNodes&) = delete;
  NewNodes& operator=(const NewNodes&) = delete;

  static void note(const std::shared_ptr<Node>& node) {
    if (current_ != nullptr) current_->nodes.push_back(node);
  }

  std::vector<std::weak_ptr<Node>> nodes;

 private:
  static constinit inline thread_local NewNodes* current_ = nullptr;
  NewNodes* outer_;
};

/// Whether an op on these inputs must be recorded.
inline bool needs_history(const TensorRefs& inputs) {
  if (!EnableGrad::is_on()) return false;
  return std::ranges::any_of(
      inputs, [](TensorRef input) { return input.tensor && input.tensor->requires_grad(); });
}

/// Gives the fresh tensor `output` its history, if any input needs a gradient, and returns it.
/// `saved` may include `output`.
template <class Rule>
Tensor record(Tensor output, const TensorRefs& inputs, const TensorRefs& saved, Rule rule) {
  if (is_inexact(output.dtype()) && needs_history(inputs)) {
    Node::create({output}, inputs, saved, std::move(rule));
  }
  return output;
}

/// The rule of an op that only copies, broadcasts or converts its one input.
inline Gradients pass_through(const Backward& context) { return {context.grad()}; }

/// `tensor`, if the gradient of `input` will be wanted.
inline TensorRef save_for(const Tensor& input, const Tensor& tensor) {
  return input.requires_grad() ? TensorRef(tensor) : TensorRef();
}

/// While one lives, a tensor in `storage` is saved as a copy, because the op that saves it is about
/// to overwrite it.
class AboutToOverwrite {
 public:
  explicit AboutToOverwrite(const engine::Storage* storage)
      : previous_(std::exchange(storage_, storage)) {}
  ~AboutToOverwrite() { storage_ = previous_; }
  AboutToOverwrite(const AboutToOverwrite&) = delete;
  AboutToOverwrite& operator=(const AboutToOverwrite&) = delete;

  static bool concerns(const View& view) { return view.storage.get() == storage_; }

 private:
  static constinit inline thread_local const engine::Storage* storage_ = nullptr;
  const engine::Storage* previous_;
};

/// Points `tensor` at `edge`. A request to retain its gradient moves along.
void replace_history(const Tensor& tensor, Edge edge);

/// Calls `hook` with each gradient of `tensor`, until it is removed from the returned node.
std::shared_ptr<Node> add_hook(const Tensor& tensor, const std::shared_ptr<Hook>& hook);
/// Makes the backward pass fill in `grad()` of a tensor that is no leaf.
void retain_grad(const Tensor& tensor);
bool retains_grad(const Tensor& tensor);

}  // namespace surefoot
