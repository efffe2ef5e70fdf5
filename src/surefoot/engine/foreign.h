#pragma once

#include <vector>

#include "surefoot/core/function_ref.h"
#include "surefoot/engine/view.h"

namespace surefoot::engine {

/// Calls code that is not ours with the address of the first element of each view, and without
/// the lock. It may write only to storages fresh from `allocate`, and must keep no address.
void call_foreign(const std::vector<View>& views, FunctionRef<void(void* const*)> run);

/// As `borrow`, for memory of any device.
StoragePtr borrow_on(Device device, void* data, int64_t bytes, std::shared_ptr<void> lender,
                     bool read_only);

}  // namespace surefoot::engine
