#pragma once

#include "surefoot/engine/value.h"

/// When a map runs, and how much may wait. Needs the engine's lock.
namespace surefoot::engine {

/// The Value whose element `i` is `function` at step `i`; pending if that is worthwhile.
ValuePtr make_value(const ir::FunctionPtr& function, int64_t steps, Device device, Sources sources);

/// Computes the pending Values that read `value` directly.
void realize_readers(const Value& value);

/// Computes every pending Value that a storage holds.
void realize_all();

}  // namespace surefoot::engine
