#pragma once

#include "surefoot/engine/view.h"

namespace surefoot::engine {

/// A storage on another `device` with the elements of `source`, in row-major order.
StoragePtr copy_to(Device device, const View& source);

}  // namespace surefoot::engine
