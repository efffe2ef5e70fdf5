#pragma once

#include "surefoot/engine/view.h"

/// Shared memory in a file, which any process that is given its descriptor can map. A storage takes
/// over the descriptor only if the call succeeds.
namespace surefoot::engine {

/// `share`, into the file. False if the storage was shared already, and so has not taken the file.
bool share_in_file(const StoragePtr& storage, int descriptor);
/// The first `bytes` of the file.
StoragePtr open_shared_file(int descriptor, int64_t bytes);
/// -1 if the storage is in no such file.
int descriptor_of(const Storage& storage);

}  // namespace surefoot::engine
