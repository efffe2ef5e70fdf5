#include <nanobind/stl/string.h>

#include <exception>
#include <set>
#include <unordered_set>

#include "declare.h"
#include "module.h"
#include "surefoot/core/function_ref.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/backward.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {
namespace {

/// What `grad_fn` gives.
struct NodeHandle {
  std::shared_ptr<Node> node;
};

struct HookHandle {
  std::weak_ptr<Node> node;
  std::weak_ptr<Hook> hook;

  void remove() const {
    const std::shared_ptr<Hook> doomed = hook.lock();
    if (const auto owner = node.lock()) std::erase(owner->hooks, doomed);
  }
};

nb::object handle_of(const std::shared_ptr<Node>& node) {
  return node ? nb::cast(NodeHandle{node}) : nb::none();
}

/// As in "CrossEntropyBackward".
std::string class_name(const Node& node) {
  std::string name;
  bool capital = true;
  for (const char letter : std::string_view(node.name)) {
    if (letter != '_')
      name += capital && letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A')
                                                        : letter;
    capital = letter == '_';
  }
  return node.is_accumulator() ? name : name + "Backward";
}

/// Whatever is no tensor becomes an undefined one.
TensorList tensors_in(nb::handle sequence) {
  TensorList tensors;
  for (const nb::handle item : sequence)
    tensors.push_back(is_tensor(item.ptr()) ? unwrap(item.ptr()) : Tensor());
  return tensors;
}

template <class Tensors>
nb::list objects_of(const Tensors& tensors) {
  nb::list objects;
  for (const Tensor& tensor : tensors) objects.append(wrap(tensor));
  return objects;
}

bool holds(const TensorList& tensors, const Tensor& wanted) {
  return std::ranges::any_of(tensors, [&](const Tensor& tensor) { return tensor.is(wanted); });
}

std::shared_ptr<Hook> hook_for(nb::handle function) {
  require<TypeError>(PyCallable_Check(function.ptr()) != 0, "hook must be callable, got ",
                     Py_TYPE(function.ptr())->tp_name);
  return std::make_shared<Hook>(Hook{.host_object = function.ptr()});
}

/// Calls the user's function. One that is `kLast` sees a gradient after all others have changed it.
template <bool kLast>
struct PostAccumulate {
  std::shared_ptr<void> owner;

  void operator()(const Tensor& leaf) const {
    const nb::object result =
        call_user(static_cast<PyObject*>(owner.get()), nb::make_tuple(wrap(leaf)));
    if (!result.is_none())
      fail<TypeError>("a post-accumulate hook must return None, got ", type_name(result.ptr()));
  }
};

template <bool kLast>
nb::object register_post_accumulate_grad_hook(const Tensor& tensor, nb::handle function) {
  require<AutogradError>(tensor.is_leaf(), "the tensor must be a leaf, got the result of an op");
  const auto hook = hook_for(function);
  hook->accumulated = PostAccumulate<kLast>{keep_alive(function)};
  const std::shared_ptr<Node> node = add_hook(tensor, hook);
  std::ranges::stable_partition(node->hooks, [](const std::shared_ptr<Hook>& each) {
    return each->accumulated.target<PostAccumulate<true>>() == nullptr;
  });
  return nb::cast(HookHandle{node, hook});
}

nb::object register_hook(const Tensor& tensor, nb::handle function) {
  const auto hook = hook_for(function);
  hook->call = [owner = keep_alive(function)](const Tensor& grad) {
    const nb::object result =
        call_user(static_cast<PyObject*>(owner.get()), nb::make_tuple(wrap(grad)));
    if (result.is_none()) return Tensor();
    require<TypeError>(is_tensor(result.ptr()), "a hook must return a tensor or None, got ",
                       Py_TYPE(result.ptr())->tp_name);
    return unwrap(result.ptr());
  };
  return nb::cast(HookHandle{add_hook(tensor, hook), hook});
}

/// A tensor to give a custom function's history to. One that shares an input's memory is copied,
/// or a later write to either would leave the other's history stale. That costs nothing until then.
Tensor fresh_output(const Tensor& output, const TensorList& inputs) {
  const bool aliases = std::ranges::any_of(inputs, [&](const Tensor& input) {
    return input.defined() && input.view().storage == output.view().storage;
  });
  return aliases ? clone(output.detach()) : output.detach();
}

/// Records a call of an `autograd.Function`, and returns the tensors to hand out for its outputs.
/// `backward` takes lists of the saved tensors, the inputs that need a gradient, and the outputs'
/// gradients.
nb::object record_function(std::string_view name, nb::handle backward, nb::handle input_list,
                           nb::handle output_list, nb::handle saved_list, nb::handle dirty_list) {
  static auto* names = new std::set<std::string>;  // nodes keep pointers to them
  const Op::Suspend unnamed;
  const Op op{names->emplace(name).first->c_str()};
  const TensorList inputs = tensors_in(input_list);
  const TensorList given = tensors_in(output_list);
  const TensorList dirty = tensors_in(dirty_list);
  TensorList saved = tensors_in(saved_list);
  // `forward` may have written through NumPy or a pointer, which no version counts.
  for (const Tensor& tensor : dirty) tensor.view().storage->bump_version();
  TensorList outputs;
  for (const Tensor& output : given) {
    const bool overwritten = output.defined() && holds(dirty, output);
    if (overwritten) require_history_can_change(output, true);
    outputs.push_back(!output.defined()
                          ? output
                          : (overwritten ? output.detach() : fresh_output(output, inputs)));
    for (Tensor& tensor : saved) {
      if (tensor.is(output) && (overwritten || !holds(inputs, output))) tensor = outputs.back();
    }
  }

  const auto rule = [owner = keep_alive(backward), count = saved.size()](const Backward& context) {
    TensorList restored;
    for (size_t slot = 0; slot < count; ++slot)
      restored.push_back(context.saved(static_cast<int>(slot)));
    nb::list needed;
    for (const bool need : context.needed) needed.append(need);
    const TensorList grads = tensors_in(
        call_user(static_cast<PyObject*>(owner.get()),
                  nb::make_tuple(objects_of(restored), needed, objects_of(context.grads))));
    return Gradients(grads.begin(), grads.end());
  };
  Node::create({outputs.begin(), outputs.end()}, {inputs.begin(), inputs.end()},
               {saved.begin(), saved.end()}, rule)
      ->host_object = backward.ptr();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!given[i].defined() || !holds(dirty, given[i])) continue;
    if (outputs[i].requires_grad()) take_history(given[i], outputs[i]);
    outputs[i] = given[i];
  }
  return objects_of(outputs);
}

/// Keeps the object for the gradient, and with it that object's class and attributes.
nb::object grad_object(nb::handle self) {
  require<TypeError>(is_tensor(self.ptr()), "input must be a tensor");
  nb::object grad = wrap(unwrap(self.ptr()).grad());
  Py_XSETREF(tensor_object(self.ptr()).grad, grad.inc_ref().ptr());
  return grad;
}

/// A call of `backward` or `grad`, with all the passes that its hooks and rules start.
struct OutermostPass {
  const TensorList& outputs;
  bool fills_every_leaf;
  std::vector<nb::object> callbacks;
};
constinit thread_local OutermostPass* outermost = nullptr;

/// Runs `pass`, and if no other is running, then calls each function of `_after_pass` with whether
/// it succeeded. All are called whatever one of them throws, and the first error is kept.
void run_pass(const TensorList& outputs, bool fills_every_leaf, FunctionRef<void()> pass) {
  const Op::Suspend unnamed;
  if (outermost != nullptr) return pass();
  OutermostPass own{outputs, fills_every_leaf, {}};
  std::exception_ptr failure;
  const auto attempt = [&](FunctionRef<void()> work) {
    try {
      work();
    } catch (const std::exception&) {
      if (!failure) failure = std::current_exception();
    }
  };
  outermost = &own;
  attempt(pass);
  outermost = nullptr;
  const bool succeeded = !failure;
  for (const nb::object& callback : own.callbacks)
    attempt([&] { call_user(callback, nb::make_tuple(succeeded)); });
  if (failure) std::rethrow_exception(failure);
}

OutermostPass& running_pass() {
  require<AutogradError>(outermost != nullptr, "a backward pass must be running");
  return *outermost;
}

/// The leaves that the outputs of the running pass depend on.
nb::object leaves_of_pass() {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> waiting;
  const auto visit = [&](const Edge& edge) {
    if (edge.node && seen.insert(edge.node.get()).second) waiting.push_back(edge.node.get());
  };
  for (const Tensor& output : running_pass().outputs) visit(output.edge());
  TensorList leaves;
  while (!waiting.empty()) {
    const Node& node = *waiting.back();
    waiting.pop_back();
    for (const Edge& edge : node.inputs) visit(edge);
    if (auto leaf = node.leaf.lock()) leaves.emplace_back(std::move(leaf));
  }
  return objects_of(leaves);
}

const Declarations declarations([] {
  declare(
      "requires_grad(input)", kProperty, [](const Tensor& input) { return input.requires_grad(); },
      "Whether gradients are computed for this tensor.");
  declare("requires_grad(input, requires_grad)", kSetter,
          [](const Tensor& input, bool wanted) { input.set_requires_grad(wanted); });
  declare(
      "requires_grad_(input, requires_grad=True)", kMethod,
      [](const Tensor& input, bool wanted) { return input.set_requires_grad(wanted); },
      "Sets whether gradients are computed for this leaf, and returns it.");
  declare("grad|_grad(input) -> Tensor | None", kProperty, grad_object,
          "The gradient that `backward` has accumulated, or None.");
  declare("grad|_grad(input, grad)", kSetter, [](nb::handle self, const OptionalTensor& grad) {
    require<TypeError>(is_tensor(self.ptr()), "input must be a tensor");
    unwrap(self.ptr()).set_grad(grad.value_or(Tensor()));
    grad_object(self);
  });
  declare(
      "data(input)", kProperty,
      [](const Tensor& input) {
        View view = input.view();
        view.counts_writes = false;
        return Tensor(std::move(view));
      },
      "The same memory with no history; autograd does not notice writes to it. Assigning to it "
      "rebinds the tensor.");
  declare("data(input, data)", kSetter,
          [](const Tensor& input, const Tensor& data) { input.set_data(data); });
  declare(
      "is_leaf(input)", kProperty, [](const Tensor& input) { return input.is_leaf(); },
      "Whether it has no recorded history.");
  declare(
      "grad_fn(input) -> Node | None", kProperty,
      [](const Tensor& input) {
        const Op::Suspend unnamed;  // a view's node may be made now, and must not take this name
        return handle_of(input.is_leaf() ? nullptr : input.edge().node);
      },
      "The node of the op that made it, or None.");
  declare("retains_grad(input)", kProperty, retains_grad,
          "Whether `retain_grad` has been called on it.");
  declare("_base(input) -> Tensor | None", kProperty,
          [](const Tensor& input) { return input.state().base; });
  declare("_version(input)", kProperty,
          [](const Tensor& input) { return input.view().storage->version(); });
  declare(
      "detach(input)", kOp, [](const Tensor& input) { return input.detach(); },
      "The same memory with no history.");
  declare(
      "detach(input)", kOp | kMutates | kOnlyInPlace,
      [](const Tensor& input) {
        require<AutogradError>(!input.state().base.defined() || !input.requires_grad(),
                               "a view cannot be detached in place; use detach()");
        take_history(input, input.detach());
      },
      "Makes this tensor a leaf that requires no gradient.");
  declare("retain_grad(input)", kMethod, retain_grad,
          "Makes `backward` fill in `grad` though this is no leaf.");
  declare(
      "register_hook(input, hook) -> HookHandle", kMethod, register_hook,
      "Calls `hook(grad)` with each gradient of this tensor; it may return one to use instead.");
  declare("register_post_accumulate_grad_hook(input, hook) -> HookHandle", kMethod,
          register_post_accumulate_grad_hook<false>,
          "Calls `hook(tensor)` each time that `backward` has added to `grad` of this leaf.");
  declare("_register_last_grad_hook(input, hook) -> HookHandle", kPrivate,
          register_post_accumulate_grad_hook<true>);

  declare("is_grad_enabled()", kFunction, EnableGrad::is_on,
          "Whether ops on this thread record their history.");
  declare("_set_grad_enabled(mode)", kPrivate, EnableGrad::set);
  declare("_record_function(name, backward, inputs, outputs, saved, dirty)", kPrivate,
          record_function);
  declare("_backward(tensors, grad_tensors, retain_graph, create_graph, inputs)", kPrivate,
          [](const TensorList& outputs, nb::handle gradients, bool retain_graph, bool create_graph,
             const TensorList& inputs) {
            run_pass(outputs, inputs.empty(), [&] {
              backward(outputs, {tensors_in(gradients), retain_graph, create_graph}, inputs);
            });
          });
  declare("_grad(outputs, grad_outputs, retain_graph, create_graph, inputs, allow_unused)",
          kPrivate,
          [](const TensorList& outputs, nb::handle gradients, bool retain_graph, bool create_graph,
             const TensorList& inputs, bool allow_unused) {
            TensorList found;
            run_pass(outputs, false, [&] {
              found = grad(outputs, inputs, {tensors_in(gradients), retain_graph, create_graph},
                           allow_unused);
            });
            return found;
          });
  declare("_after_pass(callback)", kPrivate,
          [](nb::handle callback) { running_pass().callbacks.push_back(nb::borrow(callback)); });
  declare("_pass_fills_every_leaf()", kPrivate, [] { return running_pass().fills_every_leaf; });
  declare("_leaves_of_pass() -> list[Tensor]", kPrivate, leaves_of_pass);
});

}  // namespace

void bind_autograd_types(nb::module_& module) {
  nb::class_<NodeHandle>(module, "Node", "One recorded op of the autograd graph.")
      .def(
          "name", [](const NodeHandle& self) { return class_name(*self.node); },
          "The name of the op, as in 'MulBackward'.")
      .def("__repr__",
           [](const NodeHandle& self) { return text("<", class_name(*self.node), ">"); })
      .def(
          "__eq__", [](const NodeHandle& a, const NodeHandle& b) { return a.node == b.node; },
          nb::is_operator())
      .def("__hash__", [](const NodeHandle& self) { return self.node->sequence; })
      .def_prop_ro(
          "variable",
          [](const NodeHandle& self) {
            if (!self.node->is_accumulator())
              throw nb::attribute_error("variable: only an AccumulateGrad node has a variable");
            return wrap(Tensor(self.node->leaf.lock()));
          },
          "The leaf of an `AccumulateGrad` node, or None if it has been freed.")
      .def_prop_ro(
          "next_functions",
          [](const NodeHandle& self) {
            nb::list edges;
            for (const Edge& edge : self.node->inputs)
              edges.append(nb::make_tuple(handle_of(edge.node), edge.output));
            return nb::tuple(edges);
          },
          "For each input of the op, its node or None, and which output of that node it is.");
  nb::class_<HookHandle>(module, "HookHandle",
                         "Removes a tensor's hook, by `remove()` or as a context manager.")
      .def("remove", &HookHandle::remove)
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](const HookHandle& self, const nb::args&) { self.remove(); });
}

}  // namespace surefoot::python
