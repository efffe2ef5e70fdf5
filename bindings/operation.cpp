#include "operation.h"

#include <structmember.h>

#include "modes.h"
#include "profiling.h"
#include "surefoot/tensor/assign.h"

namespace surefoot::python {
namespace {

using Mode = Overload::Mode;

struct OperationObject {
  PyObject_HEAD vectorcallfunc call;
  Operation* operation;
};

PyTypeObject* function_type = nullptr;
PyTypeObject* method_type = nullptr;

const Operation& operation_of(PyObject* self) {
  return *reinterpret_cast<OperationObject*>(self)->operation;
}

nb::object finish(Result result, const Overload& overload) {
  if (auto* tensor = std::get_if<Tensor>(&result)) return wrap(std::move(*tensor));
  auto* list = std::get_if<TensorList>(&result);
  if (list == nullptr) return std::get<nb::object>(std::move(result));
  nb::object tuple =
      checked(overload.named_tuple != nullptr ? PyStructSequence_New(overload.named_tuple)
                                              : PyTuple_New(std::ssize(*list)));
  for (Py_ssize_t i = 0; i < std::ssize(*list); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, wrap(std::move((*list)[i])).release().ptr());
  return tuple;
}

Result written_to(const Given& out, Result result) {
  if (const auto* tensor = std::get_if<Tensor>(&result)) {
    write_out(unwrap(out.object), *tensor);
    return unwrap(out.object);
  }
  TensorList targets = Argument<TensorList>::convert(&out);
  write_out(targets, std::get<TensorList>(result));
  return targets;
}

nb::object run(const Overload& overload, Given* given) {
  const auto invoke = [&] { return overload.native.invoke(overload.native.function, given); };
  if (overload.mode == Mode::Return) return finish(invoke(), overload);
  const Given& last = given[overload.signature.size() - 1];
  if (overload.mode == Mode::Out)
    return finish(last.object == Py_None ? invoke() : written_to(last, invoke()), overload);
  if (overload.mode == Mode::InPlaceFlag && !Argument<bool>::convert(&last))
    return finish(invoke(), overload);

  require<TypeError>(is_tensor(given->object), given->name, " must be a tensor, got ",
                     Py_TYPE(given->object)->tp_name);
  nb::object target = overload.mode == Mode::MutateClone
                          ? wrap(clone(unwrap(given->object), MemoryFormat::Contiguous))
                          : nb::borrow(given->object);
  given->object = target.ptr();
  if (overload.mode == Mode::Mutate || overload.mode == Mode::MutateClone) {
    invoke();
  } else {
    update(unwrap(target.ptr()), [&] { return std::get<Tensor>(invoke()); });
  }
  return target;
}

[[gnu::noinline]] nb::object run_in_modes(const Operation& operation, const Overload& overload,
                                          Given* matched) {
  const std::span given(matched, overload.signature.size());
  const bool has_out = !given.empty() && given.back().object != Py_None &&
                       std::string_view(given.back().name) == "out";
  const bool is_factory = operation.overridable && !given.empty() &&
                          overload.native.kinds[0].accepts != Argument<Tensor>::kinds[0].accepts;
  Observer observer;
  Replacements owned;
  if (!has_out) apply_autocast(operation.autocast, given, owned);
  if (!has_out && is_factory) apply_default_device(given, owned);
  nb::object result = run(overload, matched);
  observer.finish();
  return result;
}

/// A question such as `size()` is no work, and an event without a name is left out.
[[gnu::noinline]] void describe_span(const engine::Span& span, const Operation& operation,
                                     const Overload& overload, const Call& call) {
  const std::string_view returns = overload.native.annotation;
  const bool works =
      overload.mode != Mode::Return || returns.find("Tensor") != std::string_view::npos ||
      returns == "ValuesAndIndices" || operation.name == "item" || operation.name == "tolist";
  span->ops.clear();
  if (works && operation.name != "_grad")
    describe_call(span, operation.name.c_str(), {call.values, call.values + call.positional});
}

PyObject* call(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords) {
  return guarded([&] {
    const Operation& operation = operation_of(self);
    const Op op{operation.name.c_str()};
    const Call arguments{values, PyVectorcall_NARGS(count), keywords};
    const bool plain = modes_in_use == 0;
    if (!plain && operation.overridable && is_overridden(arguments))
      return call_override(self, arguments).release().ptr();
    Signature::Match match;
    for (const Overload& overload : operation.overloads) {
      if (!overload.signature.match(arguments, match)) continue;
      try {
        const engine::Span span(engine::Event::Kind::Op);
        if (span) describe_span(span, operation, overload, arguments);
        Given* given = match.given.data();
        return (plain ? run(overload, given) : run_in_modes(operation, overload, given))
            .release()
            .ptr();
      } catch (const std::bad_alloc&) {
        fail<OutOfMemoryError>("out of memory");
      }
    }
    if (operation.overridable && is_overridden(arguments, true))
      return call_override(self, arguments).release().ptr();
    Signature::Mismatch nearest;
    for (const Overload& overload : operation.overloads)
      overload.signature.match(arguments, match, &nearest);
    fail<TypeError>(nearest.message);
  });
}

PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr || !operation_of(self).module.empty() ? Py_NewRef(self)
                                                                   : PyMethod_New(self, instance);
}

std::string qualified_name(const Operation& operation) {
  return (operation.module.empty() ? "Tensor." : "") + operation.name;
}

std::string docstring(const Operation& operation) {
  std::string out;
  for (const Overload& overload : operation.overloads) {
    out += text(operation.name, "(", overload.signature.spelling(false, operation.module.empty()),
                ")\n");
  }
  return text(out, "\n", operation.doc);
}

/// One line for each overload.
std::string stub(const Operation& operation) {
  std::string out;
  for (const Overload& overload : operation.overloads) {
    out += text("def ", operation.name, "(",
                overload.signature.spelling(true, operation.module.empty()), ") -> ",
                overload.annotation, ":\n");
  }
  return out;
}

template <std::string (*kDescribe)(const Operation&)>
PyObject* describe(PyObject* self, void* /*closure*/ = nullptr) {
  return guarded([&] { return PyUnicode_FromString(kDescribe(operation_of(self)).c_str()); });
}

std::string name_of(const Operation& operation) { return operation.name; }
std::string module_of(const Operation& operation) {
  return operation.module.empty() ? "surefoot" : operation.module;
}
std::string repr_of(const Operation& operation) {
  return text("<op ", module_of(operation), ".", qualified_name(operation), ">");
}
std::string text_signature(const Operation& operation) {
  return text("(", operation.overloads[0].signature.spelling(false, operation.module.empty()), ")");
}

void create_types() {
  static std::array<PyGetSetDef, 7> attributes{{{"__name__", describe<name_of>},
                                                {"__qualname__", describe<qualified_name>},
                                                {"__module__", describe<module_of>},
                                                {"__doc__", describe<docstring>},
                                                {"__text_signature__", describe<text_signature>},
                                                {"_stub", describe<stub>}}};
  static std::array<PyMemberDef, 2> members{
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(OperationObject, call), READONLY}}};
  // A string makes `pickle` and `copy` treat it as the global of that name.
  static std::array<PyMethodDef, 2> methods{
      {{"__reduce__", [](PyObject* self, PyObject*) { return describe<qualified_name>(self); },
        METH_NOARGS}}};
  std::array<PyType_Slot, 7> slots{{{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                    {Py_tp_descr_get, reinterpret_cast<void*>(bind)},
                                    {Py_tp_repr, reinterpret_cast<void*>(+[](PyObject* self) {
                                       return describe<repr_of>(self);
                                     })},
                                    {Py_tp_getset, attributes.data()},
                                    {Py_tp_members, members.data()},
                                    {Py_tp_methods, methods.data()}}};
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  // Only a method may skip `bind`: a function stored on a class must not receive the instance.
  for (const bool method : {false, true}) {
    PyType_Spec spec{method ? "surefoot._C.TensorMethod" : "surefoot._C.Function",
                     sizeof(OperationObject), 0,
                     method ? kFlags | static_cast<unsigned>(Py_TPFLAGS_METHOD_DESCRIPTOR) : kFlags,
                     slots.data()};
    (method ? method_type : function_type) =
        reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
  }
}

}  // namespace

nb::object create_operation(Operation operation) {
  if (function_type == nullptr) create_types();
  PyTypeObject* type = operation.module.empty() ? method_type : function_type;
  nb::object object = checked(type->tp_alloc(type, 0));
  auto* self = reinterpret_cast<OperationObject*>(object.inc_ref().ptr());
  self->call = call;
  operation.autocast = autocast_of(operation.name);
  self->operation = new Operation(std::move(operation));
  return object;
}

Operation* as_operation(nb::handle object) {
  const PyTypeObject* type = Py_TYPE(object.ptr());
  return type == function_type || type == method_type
             ? reinterpret_cast<OperationObject*>(object.ptr())->operation
             : nullptr;
}

}  // namespace surefoot::python
