#pragma once

#include <optional>
#include <string>
#include <string_view>

/// Whole files. These report failure and never throw, as the JIT carries on without a disk.
namespace surefoot::cpu::jit {

/// Nothing unless `path` is a regular file of a plausible size for compiled code.
std::optional<std::string> read_file(const std::string& path);
bool write_all(int descriptor, std::string_view bytes);
/// Creates `path`, for its owner alone.
bool write_file(const std::string& path, std::string_view bytes);

}  // namespace surefoot::cpu::jit
