// Recording and replay for `nn.Graph`.

#include "graph_plan.h"
#include "surefoot/engine/lock.h"
#include "surefoot/graph/file.h"
#include "surefoot/graph/recording.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/node.h"

namespace surefoot::python {

bool Watched::is_unchanged() const {
  const Tensor now(tensor.lock());
  if (!now.defined()) return false;
  const View& view = now.view();
  return !view.storage.owner_before(storage) && !storage.owner_before(view.storage) &&
         view.offset == geometry.offset && view.dtype == geometry.dtype &&
         view.shape == geometry.shape && view.strides == geometry.strides &&
         now.requires_grad() == requires_grad;
}

namespace {

using engine::Recorder;

bool has_data(const Tensor& tensor) {
  const engine::Lock lock;
  return tensor.view().storage->value() != nullptr;
}

/// Whether a recording has made all of them, and those of one storage fit in it side by side.
bool are_apart(const TensorList& tensors) {
  std::unordered_map<const engine::Storage*, int64_t> taken;
  return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
    const View& view = tensor.view();
    if (has_data(tensor)) return false;
    const int64_t bytes = std::min(tensor.numel(), graph::span_of(view) / itemsize(view.dtype)) *
                          itemsize(view.dtype);
    return (taken[view.storage.get()] += bytes) <= view.storage->bytes();
  });
}

/// Turns `tensor.data = ...` into a write to its former `view`, which a replay can repeat.
void write_back(const Tensor& tensor, const View& view) {
  const Tensor former(view);
  if (tensor.view().storage == view.storage || has_data(tensor) || !is_writable(former) ||
      tensor.shape() != view.shape || tensor.dtype() != view.dtype ||
      tensor.device() != former.device()) {
    return;
  }
  engine::write(view, tensor.view());
  tensor.set_data(former);
}

class PythonRecording final : public graph::Recording {
 public:
  explicit PythonRecording(nb::handle locate) : locate_(nb::borrow(locate)) {}

  void watch(const TensorList& watched) {
    for (const Tensor& tensor : watched) {
      before_.emplace_back(tensor, tensor.view());
      watched_.push_back({tensor.shared_state(), tensor.view().storage,
                          graph::geometry_of(tensor.view()), tensor.requires_grad()});
    }
  }

  Tensor stand_in(const Tensor& example) {
    requires_grad_.push_back(example.requires_grad());
    const Tensor made = argument(example).set_requires_grad(example.requires_grad());
    stand_ins_.emplace_back(made, made.view());
    return made;
  }

  nb::object during(nb::handle function) {
    engine::require_not_recording("the recording of another graph");
    const graph::RecorderScope scope(this);
    nb::object result = call_user(function, nb::tuple());
    for (const auto& [tensor, view] : std::exchange(stand_ins_, {})) write_back(tensor, view);
    for (const auto& [tensor, view] : before_) write_back(tensor, view);
    return result;
  }

  void roll_back() {
    restore_generators();
    for (const auto& [tensor, view] : before_) {
      if (tensor.view().storage != view.storage) tensor.set_data(Tensor(view));
    }
  }

  bool is_unchanged() const { return std::ranges::all_of(watched_, &Watched::is_unchanged); }

  std::unique_ptr<GraphPlan> plan() {
    auto plan = std::make_unique<GraphPlan>(finish());
    plan->watched = watched_;
    plan->requires_grad = requires_grad_;
    plan->generators = generators_;
    return plan;
  }

 private:
  std::string location() override { return nb::str(call_user(locate_, nb::tuple())).c_str(); }
  void retain(Generator& generator) override {
    if (const nb::object owner = nb::find(generator)) generators_.push_back(keep_alive(owner));
  }

  nb::object locate_;
  std::vector<std::pair<Tensor, View>> before_;
  std::vector<std::pair<Tensor, View>> stand_ins_;
  std::vector<Watched> watched_;
  std::vector<bool> requires_grad_;
  std::vector<std::shared_ptr<void>> generators_;
};

PythonRecording& recording(nb::handle object) { return from_capsule<PythonRecording>(object); }

bool is_same(PyObject* now, PyObject* before) {
  if (now == before || before == Py_NotImplemented) return true;
  const bool plain = PyFloat_CheckExact(now) || PyLong_CheckExact(now) || PyUnicode_CheckExact(now);
  return plain && Py_TYPE(now) == Py_TYPE(before) &&
         PyObject_RichCompareBool(now, before, Py_EQ) == 1;
}

std::span<const std::shared_ptr<Hook>> hooks_of(const Tensor& tensor) {
  const Node* node = tensor.edge().node.get();
  return node != nullptr ? std::span(node->hooks) : std::span<const std::shared_ptr<Hook>>();
}

PyObject* function_of(const std::shared_ptr<Hook>& hook) {
  return hook->host_object != nullptr ? static_cast<PyObject*>(hook->host_object) : Py_None;
}

nb::object hook_functions(const Tensor& tensor) {
  nb::list functions;
  for (const auto& hook : hooks_of(tensor)) functions.append(nb::handle(function_of(hook)));
  return functions;
}

/// Null if `owner` lacks it.
nb::object entry_of(PyObject* owner, PyObject* key) {
  nb::object found = PyDict_Check(owner) ? nb::borrow(PyDict_GetItemWithError(owner, key))
                                         : nb::steal(PyObject_GetAttr(owner, key));
  if (!found) PyErr_Clear();
  return found;
}

bool holds(PyObject* container, PyObject* items) {
  const Py_ssize_t count = PyTuple_GET_SIZE(items);
  if (PyTuple_Check(container) && PyTuple_GET_SIZE(container) == 2) {
    const nb::object now = entry_of(PyTuple_GET_ITEM(container, 0), PyTuple_GET_ITEM(container, 1));
    return now ? count == 1 && is_same(now.ptr(), PyTuple_GET_ITEM(items, 0)) : count == 0;
  }
  if (PyList_Check(container)) {
    if (PyList_GET_SIZE(container) != count) return false;
    for (Py_ssize_t i = 0; i < count; ++i) {
      if (!is_same(PyList_GET_ITEM(container, i), PyTuple_GET_ITEM(items, i))) return false;
    }
    return true;
  }
  if (!PyDict_Check(container)) {
    return is_tensor(container) &&
           std::ranges::equal(hooks_of(unwrap(container)),
                              std::span(PySequence_Fast_ITEMS(items), count), {}, function_of);
  }
  if (2 * PyDict_GET_SIZE(container) != count) return false;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t i = 0, position = 0; i < count; i += 2) {
    if (PyDict_Next(container, &position, &key, &value) == 0 ||
        !is_same(key, PyTuple_GET_ITEM(items, i)) ||
        !is_same(value, PyTuple_GET_ITEM(items, i + 1)))
      return false;
  }
  return true;
}

/// `snapshot` alternates an object with a tuple of what it held: a list's items, a dict's keys and
/// values, a tensor's hooks, or the one value, if any, of an (owner, key). `NotImplemented` matches
/// any value.
bool is_unchanged(nb::handle snapshot) {
  PyObject* all = snapshot.ptr();
  require<TypeError>(PyTuple_Check(all), "snapshot must be a tuple");
  for (Py_ssize_t i = 0; i + 1 < PyTuple_GET_SIZE(all); i += 2) {
    PyObject* items = PyTuple_GET_ITEM(all, i + 1);
    if (!PyTuple_Check(items) || !holds(PyTuple_GET_ITEM(all, i), items)) return false;
  }
  return true;
}

/// Ctrl-C during a step that was completed. It waits for Python to do its part of that step.
thread_local PyObject* late_interrupt = nullptr;

void raise_late_interrupt() {
  if (late_interrupt == nullptr) return;
  const nb::object error = nb::steal(std::exchange(late_interrupt, nullptr));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

nb::object run(nb::handle plan, const TensorList& arguments) {
  const Op::Suspend unnamed;
  nb::list results;
  for (Tensor& result : from_capsule<GraphPlan>(plan).graph.run(arguments))
    results.append(wrap(std::move(result)));
  if (PyErr_CheckSignals() != 0) {
    const nb::python_error error;
    Py_XSETREF(late_interrupt, error.value().inc_ref().ptr());
  }
  return results;
}

nb::object replay(nb::handle object, nb::handle snapshot, const TensorList& arguments) {
  const GraphPlan& plan = from_capsule<GraphPlan>(object);
  if (!plan.graph.accepts(arguments) || !is_unchanged(snapshot) ||
      !std::ranges::all_of(plan.watched, &Watched::is_unchanged) ||
      !std::ranges::equal(plan.requires_grad, arguments, {}, {}, &Tensor::requires_grad)) {
    return nb::none();
  }
  return run(object, arguments);
}

nb::object listing(const graph::Schedule& schedule) {
  nb::list steps;
  for (const graph::Step& step : schedule.steps) {
    std::string work = std::holds_alternative<graph::Tuned>(step.work) ? "tuned kernel" : "check";
    if (const auto* solve = std::get_if<graph::Solve>(&step.work))
      work = graph::summary(*solve) + (step.keeps_weight ? ", weights packed once" : "");
    if (const graph::Launch* launch = step.launch()) {
      const ir::Kernel& kernel = launch->kernel;
      const char* kind = std::array{"map", "reduce", "scatter"}[kernel.sink.index()];
      work = text(kernel.row_length > 0 ? "rows" : kind, " of ", kernel.steps);
    }
    nb::list ops;
    for (const std::string& op : step.ops) ops.append(nb::str(op.c_str()));
    const auto slots = [](const std::vector<graph::Access>& accesses) {
      nb::list found;
      for (const graph::Access& access : accesses) {
        if (access.slot != graph::kNoSlot) found.append(access.slot);
      }
      return found;
    };
    steps.append(nb::make_tuple(work.c_str(), ops, slots(step.reads), slots(step.writes)));
  }
  nb::list slots;
  for (const graph::Slot& slot : schedule.slots) {
    const char* kind = std::array{"temporary", "input", "output"}[static_cast<int>(slot.kind)];
    slots.append(nb::make_tuple(kind, slot.place, slot.bytes));
  }
  int64_t planned = 0;
  for (const graph::Buffer& arena : schedule.arenas) planned += arena.bytes;
  return nb::make_tuple(steps, slots, planned);
}

nb::object encode(nb::handle self, const TensorList& candidates) {
  const Op::Suspend unnamed;
  const Op op{"save"};
  const graph::Encoded encoded = graph::encode(recording(self).finish(), candidates);
  nb::list weights;
  for (const auto& [values, candidate] : encoded.weights)
    weights.append(nb::make_tuple(candidate, wrap(values)));
  return nb::make_tuple(weights, nb::bytes(encoded.program.data(), encoded.program.size()));
}

nb::object decode(nb::handle file, Device device) {
  const Op::Suspend unnamed;
  const Op op{"load"};
  require<TypeError>(PyBytes_Check(file.ptr()), "f must give bytes, got ", type_name(file.ptr()));
  const std::string_view bytes(PyBytes_AS_STRING(file.ptr()), PyBytes_GET_SIZE(file.ptr()));
  graph::Definition definition = graph::decode(bytes, device);
  nb::list arguments;
  for (const View& argument : definition.arguments)
    arguments.append(nb::make_tuple(to_python(argument.shape), to_python(argument.dtype)));
  const size_t results = definition.results.size();
  return nb::make_tuple(to_capsule(std::make_unique<GraphPlan>(std::move(definition))), arguments,
                        results);
}

const Declarations declarations([] {
  declare("_is_recording()", kPrivate, [] { return Recorder::current != nullptr; });
  declare("_graph_recording(locate, portable)", kPrivate, [](nb::handle locate, bool portable) {
    auto made = std::make_unique<PythonRecording>(locate);
    made->is_portable = portable;
    return to_capsule(std::move(made));
  });
  declare("_graph_watch(recording, tensors)", kPrivate,
          [](nb::handle self, const TensorList& tensors) { recording(self).watch(tensors); });
  declare("_graph_stand_in(recording, example)", kPrivate,
          [](nb::handle self, const Tensor& example) {
            const Op::Suspend unnamed;
            const Op op{"Graph"};
            return recording(self).stand_in(example);
          });
  declare("_graph_record(recording, function)", kPrivate,
          [](nb::handle self, nb::handle function) { return recording(self).during(function); });
  declare("_graph_number(recording, value) -> builtins.float", kPrivate,
          [](nb::handle self, const Tensor& value) -> nb::object {
            const Op::Suspend unnamed;
            return nb::float_(recording(self).number(value));
          });
  declare("_graph_uses_number(recording, earlier)", kPrivate,
          [](nb::handle self, int64_t earlier) { return recording(self).uses_number(earlier); });
  declare("_graph_add_result(recording, result)", kPrivate,
          [](nb::handle self, const Tensor& result) {
            const Op::Suspend unnamed;
            const Op op{"Graph"};
            recording(self).add_result(result);
          });
  declare("_graph_roll_back(recording)", kPrivate,
          [](nb::handle self) { recording(self).roll_back(); });
  declare("_graph_plan(recording)", kPrivate, [](nb::handle self) {
    const Op::Suspend unnamed;
    const Op op{"Graph"};
    return to_capsule(recording(self).plan());
  });
  declare("_graph_encode(recording, candidates)", kPrivate, encode);
  declare("_graph_decode(file, device)", kPrivate, decode);
  declare("_graph_run(plan, arguments) -> list[Tensor]", kPrivate, run);
  declare("_graph_replay(plan, snapshot, arguments) -> list[Tensor] | None", kPrivate, replay);
  declare("_graph_is_stale(plan)", kPrivate,
          [](nb::handle plan) { return from_capsule<GraphPlan>(plan).graph.is_stale(); });
  declare("_graph_is_unchanged(snapshot)", kPrivate, is_unchanged);
  declare("_graph_left_tensors_alone(recording)", kPrivate,
          [](nb::handle self) { return recording(self).is_unchanged(); });
  declare("_graph_raise_late_interrupt()", kPrivate, raise_late_interrupt);
  declare("_graph_are_apart(tensors)", kPrivate, are_apart);
  declare("_graph_hooks(tensor) -> list[object]", kPrivate, hook_functions);
  declare("_graph_listing(plan, folded)", kPrivate, [](nb::handle plan, bool folded) {
    const graph::Graph& graph = from_capsule<GraphPlan>(plan).graph;
    return listing(folded ? graph.folded_schedule() : graph.schedule());
  });
});

}  // namespace
}  // namespace surefoot::python
