#include "tensor_object.h"

#include "surefoot/tensor/node.h"

namespace surefoot::python {

PyTypeObject* tensor_base = nullptr;

namespace {

PyObject* tensor_class = nullptr;

/// Reports the hooks and custom functions that only this object keeps alive, so that a cycle
/// through one of them can be collected.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  const TensorObject& object = tensor_object(self);
  Py_VISIT(object.grad);
  const auto& state = object.tensor.shared_state();
  if (state.use_count() != 1 || state->edge.node.use_count() != 1) return 0;
  const Node& node = *state->edge.node;
  Py_VISIT(static_cast<PyObject*>(node.host_object));
  for (const auto& hook : node.hooks) Py_VISIT(static_cast<PyObject*>(hook->host_object));
  return 0;
}

int clear(PyObject* self) {
  TensorObject& object = tensor_object(self);
  const Tensor tensor = std::move(object.tensor);
  if (tensor.defined() && tensor.shared_state()->binding == self)
    tensor.shared_state()->binding = nullptr;
  // Gradients can have gradients, to any depth, so that chain is freed by a loop.
  for (PyObject* grad = std::exchange(object.grad, nullptr); grad != nullptr;) {
    const bool dies = Py_REFCNT(grad) == 1 && is_tensor(grad);
    PyObject* next = dies ? std::exchange(tensor_object(grad).grad, nullptr) : nullptr;
    Py_DECREF(grad);
    grad = next;
  }
  return 0;
}

void deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  clear(self);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

void require_subclass(nb::handle type) {
  require<TypeError>(
      PyType_Check(type.ptr()) &&
          PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type.ptr()), tensor_base) != 0,
      "cls must be a subclass of Tensor, got ", nb::repr(type).c_str());
}

nb::object create(PyObject* cls, Tensor tensor) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls);
  nb::object object = checked(type->tp_alloc(type, 0));
  tensor.state().binding = object.ptr();
  new (&tensor_object(object.ptr()).tensor) Tensor(std::move(tensor));
  return object;
}

}  // namespace

nb::object wrap(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  auto* existing = static_cast<PyObject*>(tensor.state().binding);
  // A weak reference's callback runs while its object is half destroyed.
  if (existing != nullptr && Py_REFCNT(existing) > 0) return nb::borrow(existing);
  return create(tensor_class, std::move(tensor));
}

nb::object wrap_as(nb::handle type, Tensor tensor) {
  require_subclass(type);
  return create(type.ptr(), std::move(tensor));
}

nb::object create_tensor_base(std::vector<PyType_Slot> slots) {
  slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(deallocate)});
  slots.push_back({Py_tp_traverse, reinterpret_cast<void*>(traverse)});
  slots.push_back({Py_tp_clear, reinterpret_cast<void*>(clear)});
  slots.push_back({0, nullptr});
  PyType_Spec spec{"surefoot._C.TensorBase", sizeof(TensorObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  tensor_class = type.inc_ref().ptr();
  tensor_base = reinterpret_cast<PyTypeObject*>(tensor_class);
  return type;
}

void set_tensor_class(nb::handle type) {
  require_subclass(type);
  tensor_class = type.inc_ref().ptr();
}

}  // namespace surefoot::python
