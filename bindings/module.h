#pragma once

#include "interpreter.h"

namespace surefoot::python {

void bind_autograd_types(nb::module_& module);
void bind_generator(nb::module_& module);

}  // namespace surefoot::python
