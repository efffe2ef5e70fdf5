#pragma once

#include <span>

#include "interpreter.h"
#include "surefoot/engine/trace.h"

namespace surefoot::python {

/// Gives the event of a call its name and the shapes of its arguments.
void describe_call(const engine::Span& span, const char* name,
                   std::span<PyObject* const> arguments);

}  // namespace surefoot::python
