// The parts of modules and optimizers that run so often that Python is too slow for them.

#include "declare.h"

namespace surefoot::python {
namespace {

// All last as long as the process.
PyObject* hook_tables = nullptr;    // a tuple of attribute names
PyObject* global_tables = nullptr;  // a tuple of dicts
PyObject* forward_name = nullptr;
PyObject* compiled_name = nullptr;
PyObject* general_name = nullptr;

bool is_empty_dict(PyObject* object) {
  return object != nullptr && PyDict_Check(object) && PyDict_GET_SIZE(object) == 0;
}

/// Whether a call of `module` is certainly nothing but its `forward`.
bool is_plain(PyObject* module) {
  for (const nb::handle table : nb::borrow<nb::tuple>(global_tables)) {
    if (!is_empty_dict(table.ptr())) return false;
  }
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(module, nullptr));
  const nb::object compiled =
      nb::steal(attributes.is_valid() ? PyObject_GenericGetAttr(module, compiled_name) : nullptr);
  if (!compiled.is_valid()) PyErr_Clear();  // the general call will meet it again
  if (compiled.ptr() != Py_None) return false;
  for (const nb::handle name : nb::borrow<nb::tuple>(hook_tables)) {
    if (!is_empty_dict(PyDict_GetItem(attributes.ptr(), name.ptr()))) return false;
  }
  return true;
}

/// No destructor is pending while the user's code runs, which Python may unwind at shutdown.
PyObject* call_module(PyObject* module, PyObject* const* values, Py_ssize_t count,
                      PyObject* keywords) {
  PyObject* method = PyObject_GetAttr(module, is_plain(module) ? forward_name : general_name);
  if (method == nullptr) return nullptr;
  PyObject* result = PyObject_Vectorcall(method, values, count, keywords);
  Py_DECREF(method);
  return result;
}

void install_module_call(nb::handle type, nb::handle names, nb::handle tables) {
  require<TypeError>(
      PyType_Check(type.ptr()) && PyTuple_Check(names.ptr()) && PyTuple_Check(tables.ptr()),
      "the arguments must be a class and two tuples");
  static PyMethodDef definition{
      "__call__", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_module)),
      METH_FASTCALL | METH_KEYWORDS,
      "__call__($self, /, *args, **kwargs)\n--\n\nCall `forward`, with any hooks around it."};
  const auto interned = [](const char* name) {
    return checked(PyUnicode_InternFromString(name)).release().ptr();
  };
  forward_name = interned("forward");
  compiled_name = interned("_compiled_call_impl");
  general_name = interned("_wrapped_call_impl");
  hook_tables = names.inc_ref().ptr();
  global_tables = tables.inc_ref().ptr();
  nb::setattr(type, "__call__",
              checked(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &definition)));
}

bool is_like(nb::handle object, const Tensor& tensor) {
  return is_tensor(object.ptr()) && unwrap(object.ptr()).shape() == tensor.shape() &&
         unwrap(object.ptr()).dtype() == tensor.dtype();
}

const Declarations declarations([] {
  declare("_install_module_call(cls, hook_tables, global_tables)", kPrivate, install_module_call);
  declare("_is_like(candidate, tensor)", kPrivate, is_like);
});

}  // namespace
}  // namespace surefoot::python
