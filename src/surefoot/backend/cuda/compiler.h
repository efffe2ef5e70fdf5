#pragma once

#include <string>

#include "surefoot/backend/cuda/gpu.h"

namespace surefoot::cuda {

const LibraryStatus& nvrtc_status();
/// Loads the NVRTC of a major release of CUDA, if there is one, for another library's use.
void load_nvrtc_of(int64_t release);

/// A fault in generated source is a bug, and one in a user's source is their mistake.
enum class Author : uint8_t { Surefoot, User };

/// What the driver can load on a GPU of that compute capability, from the disk cache or NVRTC.
/// Surefoot's own source gets the prelude.
std::string cached_image(const std::string& source, int architecture, Author author);

}  // namespace surefoot::cuda
