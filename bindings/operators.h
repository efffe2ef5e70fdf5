#pragma once

#include <vector>

#include "interpreter.h"

namespace surefoot::python {

/// The slots of `TensorBase` for arithmetic, comparison, conversion and indexing.
std::vector<PyType_Slot> operator_slots();

}  // namespace surefoot::python
