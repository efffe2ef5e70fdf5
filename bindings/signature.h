#pragma once

#include <span>
#include <string>
#include <vector>

#include "argument.h"

namespace surefoot::python {

/// The arguments of a vectorcall.
struct Call {
  PyObject* const* values;
  Py_ssize_t positional;
  PyObject* keywords;  ///< a tuple of the names of the values after the positional ones, or null
};

/// The Python parameters of one overload of an op.
class Signature {
 public:
  static constexpr int kMostParameters = 16;

  /// A call's arguments in the order of the parameters, with defaults filled in.
  struct Match {
    std::array<Given, kMostParameters> given;
    nb::object packed;  ///< owns the tuple of a `*size` parameter
  };
  struct Mismatch {
    int progress = -1;  ///< how nearly it matched, to choose between overloads' complaints
    std::string message;
  };

  /// `parameters` is as in a Python `def`, with literal defaults, and has one for each of `kinds`.
  Signature(std::string_view parameters, std::span<const ArgumentKind> kinds);

  int size() const { return static_cast<int>(parameters_.size()); }
  /// If the call does not match and `why` is given, says why there.
  bool match(const Call& call, Match& match, Mismatch* why = nullptr) const;
  /// As for a stub or for `inspect`. A method's first parameter is called `self`.
  std::string spelling(bool annotated, bool as_method) const;

 private:
  struct Parameter {
    std::string name;
    PyObject* interned;
    PyObject* fallback;  ///< null if it is required
    ArgumentKind kind;
  };

  int find(PyObject* keyword) const;

  std::vector<Parameter> parameters_;
  int positional_ = 0;
  bool variadic_ = false;  ///< the last positional parameter takes all remaining arguments
};

}  // namespace surefoot::python
