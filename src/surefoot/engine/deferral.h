#pragma once

#include "surefoot/engine/value.h"

/// When a map runs, and how much may wait. Needs the engine's lock.
namespace surefoot::engine {

/// The Value whose element `i` is `function` at step `i`; pending if that is worthwhile.
ValuePtr make_value(const ir::FunctionPtr& function, int64_t steps, Device device, Sources sources);

/// A pending Value that combines each row of `source`, whose dtype is `dtype`, in the hope that its
/// consumer goes over the same rows. Null if it is better computed at once.
ValuePtr defer_fold(const Source& source, DType dtype, int64_t rows, Pending::Fold fold);

/// Whether what this thread issues is hot.
bool is_hot();

/// Computes the pending Values that read `value` directly.
void realize_readers(const Value& value);

/// Computes every pending Value that a storage holds.
void realize_all();

}  // namespace surefoot::engine
