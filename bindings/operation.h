#pragma once

#include "declare.h"

namespace surefoot::python {

struct Overload {
  /// What becomes of the function's result.
  enum class Mode : uint8_t {
    Return,
    InPlace,      ///< it overwrites the first argument
    InPlaceFlag,  ///< the same, if the last argument is true
    Out,          ///< it is written to the last argument, unless that is None
    Mutate,       ///< there is none: the first argument has been changed, and is returned
    MutateClone,
  };

  Signature signature;
  Native native;
  Mode mode;
  std::string annotation;
  PyTypeObject* named_tuple = nullptr;
};

/// The dtype that autocast gives an op's operands.
enum class Autocast : uint8_t { None, Low, Full, FullOnCpu, FullOnGpu, Widest, Einsum, Pad };

/// The Python callable for an op. It lives as long as the process.
struct Operation {
  std::string name;
  std::string module;  ///< where users find it; empty for a method
  std::string doc;
  std::vector<Overload> overloads;
  bool overridable = true;  ///< by `__torch_function__`
  Autocast autocast = Autocast::None;
};

nb::object create_operation(Operation operation);
/// Null if `object` is something else.
Operation* as_operation(nb::handle object);

}  // namespace surefoot::python
