#include "tensor_object.h"

#include <structmember.h>

#include <array>

#include "surefoot/tensor/node.h"

namespace surefoot::python {

PyTypeObject* tensor_base = nullptr;

namespace {

PyObject* tensor_class = nullptr;

/// With these in the base, `Tensor` adds no field and needs no deallocator of Python's.
struct WholeObject {
  TensorObject object;
  PyObject* attributes;
  PyObject* weak_references;
};

WholeObject& whole_object(PyObject* self) { return *reinterpret_cast<WholeObject*>(self); }

/// Dead objects of `tensor_class`, with every field null, kept for reuse. The GIL guards them.
std::array<PyObject*, 64> spares;
size_t spare_count = 0;

/// Reports the hooks and custom functions that only this object keeps alive, so that a cycle
/// through one of them can be collected.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  const TensorObject& object = tensor_object(self);
  Py_VISIT(object.grad);
  Py_VISIT(whole_object(self).attributes);
  const auto& state = object.tensor.shared_state();
  if (state.use_count() != 1 || state->edge.node.use_count() != 1) return 0;
  const Node& node = *state->edge.node;
  Py_VISIT(static_cast<PyObject*>(node.host_object));
  for (const auto& hook : node.hooks) Py_VISIT(static_cast<PyObject*>(hook->host_object));
  return 0;
}

int clear(PyObject* self) {
  Py_CLEAR(whole_object(self).attributes);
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
  // For any other class, Python has run `__del__` already.
  const bool is_plain = Py_TYPE(self)->tp_dealloc == deallocate;
  const bool has_finalizer = Py_TYPE(self)->tp_finalize != nullptr;
  if (is_plain && has_finalizer && PyObject_CallFinalizerFromDealloc(self) < 0) return;
  PyObject_GC_UnTrack(self);
  if (whole_object(self).weak_references != nullptr) PyObject_ClearWeakRefs(self);
  clear(self);
  PyTypeObject* type = Py_TYPE(self);
  if (reinterpret_cast<PyObject*>(type) == tensor_class && is_plain && !has_finalizer &&
      spare_count < spares.size()) {
    spares[spare_count++] = self;
  } else {
    type->tp_free(self);
  }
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
  TensorState& state = tensor.state();
  nb::object object;
  if (cls == tensor_class && spare_count > 0) {
    object = nb::steal(PyObject_Init(spares[--spare_count], type));
    PyObject_GC_Track(object.ptr());
  } else {
    object = checked(type->tp_alloc(type, 0));
  }
  state.binding = object.ptr();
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
  static std::array<PyMemberDef, 3> members{
      {{"__dictoffset__", T_PYSSIZET, offsetof(WholeObject, attributes), READONLY},
       {"__weaklistoffset__", T_PYSSIZET, offsetof(WholeObject, weak_references), READONLY}}};
  static std::array<PyGetSetDef, 2> accessors{
      {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}}};
  slots.push_back({Py_tp_members, members.data()});
  slots.push_back({Py_tp_getset, accessors.data()});
  slots.push_back({0, nullptr});
  PyType_Spec spec{"surefoot._C.TensorBase", sizeof(WholeObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  tensor_class = type.inc_ref().ptr();
  tensor_base = reinterpret_cast<PyTypeObject*>(tensor_class);
  return type;
}

void set_tensor_class(nb::handle type) {
  require_subclass(type);
  auto* chosen = reinterpret_cast<PyTypeObject*>(type.ptr());
  require<TypeError>(chosen->tp_basicsize == sizeof(WholeObject), "cls must have no slots");
  chosen->tp_dealloc = deallocate;
  tensor_class = type.inc_ref().ptr();
}

}  // namespace surefoot::python
