#pragma once

#include "surefoot/engine/view.h"

/// Memory that is not the engine's alone.
namespace surefoot::engine {

/// Moves a CPU storage to memory that this process shares with those it forks afterwards. An
/// address that was exposed before stays readable, but no longer follows the storage.
void share(const StoragePtr& storage);
bool is_shared(const Storage& storage);

/// Whether its memory is shared with other processes or lent by another library.
bool is_borrowed(const Storage& storage);

}  // namespace surefoot::engine
