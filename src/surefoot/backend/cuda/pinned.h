#pragma once

#include <memory>

#include "surefoot/backend/cuda/context.h"

namespace surefoot::cuda {

/// See `Gpu::allocate_pinned`. Every GPU regards the memory as pinned.
std::shared_ptr<void> allocate_pinned(Context& context, int64_t bytes);

}  // namespace surefoot::cuda
