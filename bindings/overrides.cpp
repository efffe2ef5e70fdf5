// Finds the calls that a `__torch_function__` must see. `surefoot._overrides` then makes them.

#include "modes.h"

namespace surefoot::python {
namespace {

constinit int subclasses = 0;
constinit bool subclasses_exist = false;
constinit thread_local bool overrides_enabled = true;
constinit thread_local bool has_function_mode = false;
/// The `__torch_function__` of a class that wants none.
constinit PyObject* disabled = nullptr;
constinit PyObject* attribute = nullptr;

bool overrides(PyObject* object, bool any_class) {
  const bool is_plain = Py_TYPE(object)->tp_base == tensor_base;
  if (is_plain || !(is_tensor(object) ? subclasses_exist : any_class)) return false;
  const nb::object method = nb::getattr(nb::handle(object).type(), attribute, nb::none());
  return !method.is_none() && method.ptr() != disabled;
}

const Declarations declarations([] {
  attribute = checked(PyUnicode_InternFromString("__torch_function__")).release().ptr();
  declare("_count_overriding_classes(added, disabled)", kPrivate,
          [](bool added, nb::handle marker) {
            subclasses += added ? 1 : -1;
            switch_mode(subclasses_exist, subclasses > 0);
            if (disabled == nullptr) disabled = marker.inc_ref().ptr();
          });
  declare("_overrides_apply()", kPrivate,
          [] { return (subclasses_exist || has_function_mode) && overrides_enabled; });
  declare("_overrides_enabled()", kPrivate, [] { return overrides_enabled; });
  declare("_set_function_mode(is_on)", kPrivate,
          [](bool is_on) { switch_mode(has_function_mode, is_on); });
  declare("_enable_overrides(enabled)", kPrivate,
          [](bool enabled) { return std::exchange(overrides_enabled, enabled); });
});

}  // namespace

bool is_overridden(const Call& call, bool any_class) {
  if ((!subclasses_exist && !any_class && !has_function_mode) || !overrides_enabled) return false;
  const Py_ssize_t named = call.keywords == nullptr ? 0 : PyTuple_GET_SIZE(call.keywords);
  if (has_function_mode) return call.positional + named > 0;  // a call with none reads a setting
  for (PyObject* value : std::span(call.values, call.positional + named)) {
    if (overrides(value, any_class)) return true;
    if (!is_list_or_tuple(value)) continue;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(value); ++i) {
      if (overrides(nb::borrow(PySequence_Fast_GET_ITEM(value, i)).ptr(), any_class)) return true;
    }
  }
  return false;
}

nb::object call_override(nb::handle function, const Call& call) {
  static constinit nb::handle dispatch;
  if (!dispatch) dispatch = package_attribute("_overrides", "dispatch");
  nb::list args;
  for (PyObject* value : std::span(call.values, call.positional)) args.append(nb::handle(value));
  const nb::dict kwargs;
  for (Py_ssize_t k = 0; call.keywords != nullptr && k < PyTuple_GET_SIZE(call.keywords); ++k)
    kwargs[nb::handle(PyTuple_GET_ITEM(call.keywords, k))] =
        nb::handle(call.values[call.positional + k]);
  return call_user(dispatch, nb::make_tuple(function, nb::tuple(args), kwargs));
}

}  // namespace surefoot::python
