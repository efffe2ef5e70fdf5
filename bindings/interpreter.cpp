#include "interpreter.h"

#include <unistd.h>

#include <array>

#include "surefoot/core/error.h"
#include "surefoot/core/host.h"

namespace surefoot::python {
namespace {

/// In the order of `ErrorKind`.
constexpr std::array kErrorNames{"ValueError",          "IndexError",        "TypeError",
                                 "OverflowError",       "ZeroDivisionError", "OutOfMemoryError",
                                 "NotImplementedError", "AutogradError",     "InternalError"};
std::array<PyObject*, kErrorNames.size()> error_classes;

/// At shutdown Python ends a daemon thread that asks for the GIL by unwinding it, which would
/// terminate the process at our first destructor. Such a thread sleeps here instead.
template <class Call>
void sleep_if_shut_down(const Call& call) {
  struct Trap {
    ~Trap() {
      while (armed) pause();
    }
    bool armed = true;
  } trap;
  call();
  trap.armed = false;
}

class WithGil {
 public:
  WithGil() {
    sleep_if_shut_down([&] { state_ = PyGILState_Ensure(); });
  }
  ~WithGil() { PyGILState_Release(state_); }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_{};
};

void raise_as(ErrorKind kind, const std::string& message) {
  // A message may quote bytes of the user's that are not UTF-8.
  const nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (text.is_valid()) PyErr_SetObject(error_classes[static_cast<int>(kind)], text.ptr());
}

}  // namespace

void set_error(std::exception& error) {
  if (auto* ours = dynamic_cast<Error*>(&error)) return raise_as(ours->kind(), ours->what());
  if (auto* theirs = dynamic_cast<nb::python_error*>(&error)) return theirs->restore();
  if (dynamic_cast<std::bad_alloc*>(&error) != nullptr ||
      dynamic_cast<std::length_error*>(&error) != nullptr) {
    return raise_as(ErrorKind::OutOfMemory, "out of memory");
  }
  raise_as(ErrorKind::Internal, error.what());
}

nb::object call_user(nb::handle function, nb::handle arguments) {
  const Op::Suspend outside;
  PyObject* result = nullptr;
  sleep_if_shut_down([&] { result = PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  return checked(result);
}

std::shared_ptr<void> keep_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* owned) {
            if (Py_IsInitialized() == 0) return;
            const WithGil gil;
            sleep_if_shut_down([&] { Py_DECREF(owned); });
          }};
}

nb::handle package_attribute(const char* module, const char* name) {
  return nb::object(nb::module_::import_(text("surefoot.", module).c_str()).attr(name)).release();
}

void connect_interpreter() {
  for (size_t i = 0; i < kErrorNames.size(); ++i)
    error_classes[i] = package_attribute("errors", kErrorNames[i]).ptr();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (Error& error) {
      set_error(error);
    }
  });
  set_host({
      .pause = []() -> void* { return PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr; },
      .resume =
          [](void* token) {
            if (token != nullptr)
              sleep_if_shut_down([&] { PyEval_RestoreThread(static_cast<PyThreadState*>(token)); });
          },
      .check_interrupt =
          [] {
            const WithGil gil;
            const Op::Suspend outside;
            if (PyErr_CheckSignals() != 0) throw nb::python_error();
          },
  });
}

}  // namespace surefoot::python
