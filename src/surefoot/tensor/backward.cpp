#include "surefoot/tensor/backward.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "surefoot/core/host.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/trace.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reduce.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

constinit std::atomic<bool> nan_is_checked{false};

Tensor sum_of(const Tensor& a, const Tensor& b) {
  return map([](Expr x, Expr y) { return x + y; }, a, b);
}

/// Undoes the broadcasting and promotion of the op that `grad` has come back through.
Tensor fit(Tensor grad, const Node::Output& input, const Node& from, int position) {
  if (grad.shape() == input.shape && grad.dtype() == input.dtype && grad.device() == input.device)
    return grad;
  require<AutogradError>(broadcasts_to(input.shape, grad.shape()), "the gradient that ", from.name,
                         " returns for its input ", position, " must have shape ", input.shape,
                         ", got ", grad.shape());
  return transfer(cast(sum_to(std::move(grad), input.shape), input.dtype), input.device);
}

void accumulate(const Tensor& tensor, const Tensor& grad) {
  require<AutogradError>(grad.shape() == tensor.shape(), "a tensor must keep its shape ",
                         grad.shape(), " until its gradient is computed, got ", tensor.shape());
  const Tensor addend = cast(grad, tensor.dtype());
  Tensor total;                   // declared first, since freeing a tensor may call the host
  const engine::Lock atomically;  // another thread may be adding to the same gradient
  total = tensor.grad();
  if (!total.defined()) {
    tensor.state().grad =
        copy(addend, tensor.is_contiguous() ? Ints() : tensor.view().memory_order());
  } else if (EnableGrad::is_on() || total.dtype() != addend.dtype() || !is_writable(total)) {
    tensor.state().grad = sum_of(total, addend);
  } else {
    assign(total, sum_of(total, addend));
  }
}

void run_accumulated_hooks(const Node& accumulator, const Tensor& leaf) {
  const auto hooks = accumulator.hooks;  // a hook may remove itself
  for (const auto& hook : hooks) {
    if (hook->accumulated) hook->accumulated(leaf);
  }
}

void require_no_nan(const Tensor& grad, const Node& from, int position) {
  if (grad.device().is_meta() || grad.numel() == 0) return;
  const NoGrad unrecorded;
  const Tensor is_nan = map([](Expr x) { return x != x; }, grad);
  const int64_t count = sum_to(cast(is_nan, DType::Int64), {}).item().integer();
  if (count == 0) return;
  fail<AutogradError>("the gradient of ", from.name, " returned nan values for its input ",
                      position, " (", count, " of ", grad.numel(), ")",
                      from.origin ? *from.origin : "");
}

Tensor seed(const Tensor& output, const Tensor& given, size_t position) {
  require<AutogradError>(output.requires_grad(), "output ", position,
                         " does not require grad and does not have a grad_fn");
  if (!given.defined()) {
    require<AutogradError>(output.numel() == 1 && !is_complex(output.dtype()),
                           "a gradient must be given unless the output is a real scalar, got a ",
                           output.dtype(), " output of shape ", output.shape());
    return filled(output.shape(), 1, output.dtype(), output.device());
  }
  require<ValueError>(given.shape() == output.shape(), "the gradient of output ", position,
                      " must have shape ", output.shape(), ", got ", given.shape());
  require<TypeError>(is_complex(given.dtype()) == is_complex(output.dtype()),
                     "the gradient of output ", position, " must have a dtype like ",
                     output.dtype(), ", got ", given.dtype());
  return transfer(cast(given, output.dtype()), output.device());
}

class Pass {
 public:
  Pass(const TensorList& outputs, const TensorList& inputs, const BackwardOptions& options)
      : options_(options), inputs_(inputs), found_(inputs.size()) {
    require<ValueError>(options.gradients.empty() || options.gradients.size() == outputs.size(),
                        "there must be one gradient for each of ", outputs.size(), " outputs, got ",
                        options.gradients.size());
    constexpr int kUsualNodes = 64;
    tasks_.reserve(kUsualNodes);
    order_.reserve(kUsualNodes);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor grad =
          seed(outputs[i], options.gradients.empty() ? Tensor() : options.gradients[i], i);
      deliver(task_of(outputs[i].edge().node), outputs[i].edge().output, grad);
    }
    discover();
    for (size_t i = 0; i < inputs.size(); ++i) {
      require<AutogradError>(inputs[i].requires_grad(), "input ", i, " does not require grad");
      const auto task = tasks_.find(inputs[i].edge().node.get());
      if (task != tasks_.end()) task->second.captures.push_back({i, inputs[i].edge().output});
    }
    select_tasks();
  }

  /// Whether the outputs depend on `input`.
  bool reaches(const Tensor& input) const { return tasks_.contains(input.edge().node.get()); }

  /// Returns the gradients of the inputs.
  TensorList run() {
    for (Task* task : order_) execute(*task);
    return std::move(found_);
  }

 private:
  struct Capture {
    size_t input;
    int output;
  };
  struct Task {
    explicit Task(std::shared_ptr<Node> node) : node(std::move(node)) {}

    std::shared_ptr<Node> node;
    Gradients grads;
    std::vector<Capture> captures;
    SmallVector<Task*, 4> targets;  ///< one for each input of the node, null without an edge
    int waiting = 0;                ///< consumers that have not run yet
    bool runs = false;              ///< its rule leads to something that is wanted

    bool is_wanted() const { return runs || !captures.empty(); }
  };

  Task& task_of(const std::shared_ptr<Node>& node) {
    const auto [entry, added] = tasks_.try_emplace(node.get(), node);
    if (added) order_.push_back(&entry->second);
    return entry->second;
  }

  void discover() {
    for (size_t i = 0; i < order_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
      for (const Edge& edge : order_[i]->node->inputs) {
        Task* target = edge.node ? &task_of(edge.node) : nullptr;
        if (target != nullptr) ++target->waiting;
        order_[i]->targets.push_back(target);
      }
    }
    std::ranges::sort(order_, std::greater(),
                      [](const Task* task) { return task->node->sequence; });
  }

  void select_tasks() {
    for (auto task = order_.rbegin(); task != order_.rend(); ++task) {
      const Node& node = *(*task)->node;
      (*task)->runs =
          inputs_.empty() || std::ranges::any_of((*task)->targets, [](const Task* target) {
            return target != nullptr && target->is_wanted();
          });
      if ((*task)->runs) node.require_saved_intact();
    }
  }

  static void deliver(Task& task, int output, Tensor grad) {
    task.grads.resize(task.node->outputs.size());
    Tensor& total = task.grads[output];
    total = total.defined() ? sum_of(total, grad) : std::move(grad);
  }

  void run_hooks(const Node& node, Gradients& grads) const {
    const auto hooks = node.hooks;  // a hook may remove itself
    for (const auto& hook : hooks) {
      Tensor& grad = grads[hook->output];
      if (!hook->call || !grad.defined()) continue;
      const Tensor replacement = hook->call(grad);
      if (!replacement.defined()) continue;
      require<AutogradError>(
          replacement.shape() == grad.shape() && replacement.dtype() == grad.dtype(),
          "a hook must return a ", grad.dtype(), " tensor of shape ", grad.shape(), ", got a ",
          replacement.dtype(), " tensor of shape ", replacement.shape());
      grad = replacement;
    }
    for (const auto& hook : hooks) {
      const Tensor retained(hook->retained.lock());
      if (retained.defined() && grads[hook->output].defined() && inputs_.empty()) {
        accumulate(retained, grads[hook->output]);
      }
    }
  }

  void execute(Task& task) {
    Gradients grads = std::move(task.grads);
    if (grads.empty()) return;
    check_interrupt();
    Node& node = *task.node;
    if (!node.hooks.empty()) run_hooks(node, grads);
    for (const auto& [input, output] : task.captures) found_[input] = grads[output];
    if (!task.runs) return;
    if (node.is_accumulator()) {
      const Tensor leaf(node.leaf.lock());
      if (!leaf.defined() || !leaf.requires_grad()) return;
      accumulate(leaf, grads[0]);
      run_accumulated_hooks(node, leaf);
      return;
    }

    Backward context{node, grads, {}};
    const auto& targets = task.targets;
    for (const Task* target : targets)
      context.needed.push_back(target != nullptr && target->is_wanted());
    const engine::Span span(engine::Event::Kind::Op);
    if (span) span->ops = {text(node.name, " backward")};
    Gradients results = node.rule(context);
    if (!options_.retain_graph) node.release_saved();
    results.resize(targets.size());
    for (int i = 0; i < targets.size(); ++i) {
      if (!context.needs(i)) continue;
      Task& target = *targets[i];
      const int output = node.inputs[i].output;
      if (results[i].defined()) {
        if (checks_for_nan()) require_no_nan(results[i], node, i);
        deliver(target, output, fit(std::move(results[i]), target.node->outputs[output], node, i));
      }
      // A leaf takes its gradient as soon as it is complete, not when its turn would come.
      if (--target.waiting == 0 && target.node->is_accumulator()) execute(target);
    }
  }

  const BackwardOptions& options_;
  const TensorList& inputs_;
  TensorList found_;
  std::unordered_map<const Node*, Task, std::hash<const Node*>, std::equal_to<>,
                     Recycling<std::pair<const Node* const, Task>>>
      tasks_;
  std::vector<Task*> order_;  ///< consumers before producers
};

}  // namespace

bool checks_for_nan() { return nan_is_checked.load(std::memory_order_relaxed); }
void set_checks_for_nan(bool enabled) { nan_is_checked = enabled; }

void backward(const TensorList& outputs, const BackwardOptions& options, const TensorList& inputs) {
  const Op op{"backward"};
  const engine::Span span(engine::Event::Kind::Op);
  const EnableGrad recording{options.create_graph};
  const TensorList found = Pass(outputs, inputs, options).run();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto same = [&](const Tensor& other) { return other.is(inputs[i]); };
    const bool repeated = std::any_of(inputs.data(), &inputs[i], same);
    if (!found[i].defined() || repeated) continue;
    accumulate(inputs[i], found[i]);
    if (const auto node = inputs[i].edge().node) run_accumulated_hooks(*node, inputs[i]);
  }
}

TensorList grad(const TensorList& outputs, const TensorList& inputs, const BackwardOptions& options,
                bool allow_unused) {
  const Op op{"grad"};
  const engine::Span span(engine::Event::Kind::Op);
  require<ValueError>(!inputs.empty(), "inputs must hold at least one tensor");
  const EnableGrad recording{options.create_graph};
  const auto require_used = [&](size_t input, bool used) {
    require<AutogradError>(allow_unused || used, "input ", input,
                           " appears to not have been used in the graph; pass allow_unused=True to "
                           "get None for it");
  };
  Pass pass(outputs, inputs, options);
  // Refuse before the pass frees anything; but only running it shows a rule that gives no gradient.
  for (size_t i = 0; i < inputs.size(); ++i) require_used(i, pass.reaches(inputs[i]));
  TensorList found = pass.run();
  for (size_t i = 0; i < found.size(); ++i) require_used(i, found[i].defined());
  return found;
}

}  // namespace surefoot
