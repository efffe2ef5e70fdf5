#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// What the machine and the environment allow this process.
namespace surefoot {

/// Nothing if the variable is unset or empty.
std::optional<std::string_view> environment(const char* variable);

/// The CPUs that this process may use, by its affinity mask and its cgroup's quota.
int usable_cpus();

/// The smaller of physical memory and the cgroup's limit, in bytes.
int64_t usable_memory();

}  // namespace surefoot
