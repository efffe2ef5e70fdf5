#pragma once

#include <nanobind/nanobind.h>

#include <memory>

/// Living with the Python interpreter: its exceptions, its lock and its shutdown.
namespace surefoot::python {

namespace nb = nanobind;

/// Sets the Python exception that stands for `error`.
void set_error(std::exception& error);

/// Runs `body` for a function of the C API, which must report failure by value.
template <class Result = PyObject*, class Body>
Result guarded(const Body& body, Result failure = {}) {
  try {
    return body();
  } catch (std::exception& error) {
    set_error(error);
    return failure;
  }
}

/// Takes a new reference from the C API, which is null if an exception is set.
inline nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

/// Calls the user's code from inside an op. Its errors then carry their own ops' names.
nb::object call_user(nb::handle function, nb::handle arguments);

/// A reference to `object` that may be dropped with or without the GIL.
std::shared_ptr<void> keep_alive(nb::handle object);

/// An attribute of one of the package's Python modules. Never released, so it may be cached.
nb::handle package_attribute(const char* module, const char* name);

/// Makes long kernels release the GIL and notice Ctrl-C, and C++ errors become Python's.
void connect_interpreter();

}  // namespace surefoot::python
