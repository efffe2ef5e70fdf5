#pragma once

#include <string>

namespace surefoot::cuda {

/// In each block of a generated kernel.
inline constexpr int kThreads = 256;

/// What comes before every generated kernel: the shared math in NVRTC's dialect, and the
/// functions that load, store and combine.
const std::string& prelude();

/// The start of a kernel that takes `words` arguments, up to its opening brace.
std::string kernel_heading(int words);

}  // namespace surefoot::cuda
