#include "signature.h"

#include <algorithm>

namespace surefoot::python {
namespace {

/// Defaults live as long as the process.
PyObject* literal(std::string_view spelling) {
  if (spelling == "None") return Py_None;
  if (spelling == "True") return Py_True;
  if (spelling == "False") return Py_False;
  if (spelling == "()") return PyTuple_New(0);
  if (spelling.starts_with('\''))
    return PyUnicode_FromStringAndSize(spelling.data() + 1, std::ssize(spelling) - 2);
  const std::string word(spelling);
  if (word.ends_with("_format")) return package_attribute("_types", word.c_str()).ptr();
  const nb::str digits(word.c_str());
  const bool whole = word.find_first_of(".e") == std::string::npos;
  return checked(whole ? PyNumber_Long(digits.ptr()) : PyNumber_Float(digits.ptr()))
      .release()
      .ptr();
}

/// NumPy's names for some parameters, which PyTorch accepts too.
bool is_synonym(PyObject* keyword, std::string_view name) {
  const auto is = [&](const char* synonym) {
    return PyUnicode_CompareWithASCIIString(keyword, synonym) == 0;
  };
  return (name == "dim" && is("axis")) || (name == "keepdim" && is("keepdims")) ||
         (name == "input" && (is("x") || is("a")));
}

}  // namespace

Signature::Signature(std::string_view parameters, std::span<const ArgumentKind> kinds) {
  std::string rest(parameters);
  if (const size_t at = rest.find("**options"); at != std::string::npos)
    rest.replace(at, 9, Argument<TensorOptions>::kParameters);
  bool keyword_only = false;
  while (!rest.empty()) {
    const size_t comma = rest.find(", ");
    std::string entry = rest.substr(0, comma);
    rest.erase(0, comma == std::string::npos ? comma : comma + 2);
    const bool starred = entry.starts_with('*');
    if (starred) entry.erase(0, 1);
    if (!entry.empty()) {
      require<InternalError>(parameters_.size() < kinds.size(), "too many parameters in (",
                             parameters, ")");
      const size_t equals = entry.find('=');
      const std::string name = entry.substr(0, equals);
      parameters_.push_back(
          {name, PyUnicode_InternFromString(name.c_str()),
           equals == std::string::npos ? nullptr : literal(entry.substr(equals + 1)),
           kinds[parameters_.size()]});
      if (!keyword_only) ++positional_;
      variadic_ = variadic_ || starred;
    }
    keyword_only = keyword_only || starred;
  }
  require<InternalError>(parameters_.size() == kinds.size() && size() <= kMostParameters,
                         "too few parameters in (", parameters, ")");
}

int Signature::find(PyObject* keyword) const {
  for (int i = 0; i < size(); ++i) {
    if (parameters_[i].interned == keyword) return i;
  }
  for (int i = 0; i < size(); ++i) {
    if (PyUnicode_Compare(parameters_[i].interned, keyword) == 0 ||
        is_synonym(keyword, parameters_[i].name))
      return i;
  }
  return -1;
}

bool Signature::match(const Call& call, Match& match, Mismatch* why) const {
  const auto refuse = [&](int progress, const auto& explain) {
    if (why != nullptr && progress > why->progress) *why = {progress, explain()};
    return false;
  };
  const int named = variadic_ ? positional_ - 1 : positional_;
  if (!variadic_ && call.positional > named) {
    return refuse(named, [&] {
      return text("takes at most ", named, " positional arguments, got ", call.positional);
    });
  }
  for (int i = 0; i < size(); ++i) {
    match.given[i] = {i < positional_ && i < call.positional ? call.values[i] : nullptr,
                      parameters_[i].name.c_str()};
  }
  for (Py_ssize_t k = 0; call.keywords != nullptr && k < PyTuple_GET_SIZE(call.keywords); ++k) {
    PyObject* keyword = PyTuple_GET_ITEM(call.keywords, k);
    const int at = find(keyword);
    if (at < 0 || match.given[at].object != nullptr) {
      return refuse(kMostParameters + static_cast<int>(k), [&] {
        return text(at < 0 ? "got an unexpected keyword argument " : "got multiple values for ",
                    nb::repr(keyword).c_str());
      });
    }
    match.given[at].object = call.values[call.positional + k];
  }
  if (variadic_ && (call.positional > positional_ || match.given[named].object == nullptr)) {
    const Py_ssize_t count = std::max<Py_ssize_t>(call.positional - named, 0);
    match.packed = checked(PyTuple_New(count));
    for (Py_ssize_t i = 0; i < count; ++i)
      PyTuple_SET_ITEM(match.packed.ptr(), i, Py_NewRef(call.values[named + i]));
    match.given[named].object = match.packed.ptr();
  }

  for (int i = 0; i < size(); ++i) {
    const Parameter& parameter = parameters_[i];
    const ArgumentKind& kind = parameter.kind;
    PyObject*& object = match.given[i].object;
    const int progress = 4 * (kMostParameters + i);
    if (object == nullptr) {
      object = parameter.fallback;
      if (object == nullptr)
        return refuse(progress - 5,
                      [&] { return text("missing the argument '", parameter.name, "'"); });
    } else if (!(kind.optional && object == Py_None) && !kind.accepts(object)) {
      return refuse(progress, [&] {
        return text(parameter.name, " must be ", kind.description, kind.optional ? " or None" : "",
                    ", got ", type_name(object));
      });
    }
  }
  return true;
}

std::string Signature::spelling(bool annotated, bool as_method) const {
  std::string out = as_method ? "self" : "";
  for (int i = as_method ? 1 : 0; i < size(); ++i) {
    const Parameter& parameter = parameters_[i];
    const bool starred = variadic_ && i == positional_ - 1;
    out += text(out.empty() ? "" : ", ", i == positional_ && !variadic_ ? "*, " : "",
                starred ? "*" : "", parameter.name);
    if (annotated)
      out += text(": ", parameter.kind.annotation, parameter.kind.optional ? " | None" : "");
    if (parameter.fallback != nullptr)
      out += annotated ? std::string(" = ...") : text("=", nb::repr(parameter.fallback).c_str());
  }
  return out;
}

}  // namespace surefoot::python
