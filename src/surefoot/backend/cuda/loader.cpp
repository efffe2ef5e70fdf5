#include "surefoot/backend/cuda/loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include "surefoot/core/system.h"
#include "surefoot/core/text.h"

namespace surefoot::cuda {
namespace {

constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;

std::vector<std::string>& package_roots() {
  static auto* roots = new std::vector<std::string>;
  return *roots;
}

/// Each ends in a slash, but for an empty one, which stands for the system's loader.
std::vector<std::string> folders(const char* package) {
  std::vector<std::string> found;
  if (const auto chosen = environment("SUREFOOT_CUDA_PATH")) {
    for (std::string_view rest = *chosen; !rest.empty();) {
      const std::string_view folder = rest.substr(0, rest.find(':'));
      if (!folder.empty()) found.push_back(text(folder, "/"));
      rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    }
    return found;
  }
  if (package == nullptr) return {""};
  for (const std::string& root : package_roots()) {
    found.push_back(text(root, "/nvidia/cu13/lib/"));
    found.push_back(text(root, "/nvidia/", package, "/lib/"));
  }
  found.emplace_back();
  found.push_back(text(environment("CUDA_HOME").value_or("/usr/local/cuda"), "/lib64/"));
  return found;
}

}  // namespace

void set_package_roots(std::vector<std::string> roots) { package_roots() = std::move(roots); }

void Library::open(const std::vector<std::string>& files, const char* package, const char* advice) {
  std::string names;
  std::string refusal;
  for (const std::string& file : files) names += text(names.empty() ? "" : " or ", file);
  for (const std::string& folder : folders(package)) {
    for (const std::string& file : files) {
      status.path = folder + file;
      if (!folder.empty() && access(status.path.c_str(), F_OK) != 0) continue;
      handle_ = dlopen(status.path.c_str(), kFlags);
      if (handle_ != nullptr) return;
      const std::string said = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
      if (!said.starts_with(file + ": cannot open")) refusal = said;
    }
  }
  status.path.clear();
  status.problem = refusal.empty() ? text(names, " was not found; ", advice)
                                   : text(names, " could not be loaded: ", refusal);
}

void Library::open_neighbour(const std::string& file) const {
  const size_t slash = status.path.rfind('/');
  if (slash != std::string::npos) dlopen((status.path.substr(0, slash + 1) + file).c_str(), kFlags);
}

void* Library::symbol(const char* name) {
  if (!is_usable()) return nullptr;
  void* address = dlsym(handle_, name);
  Dl_info place{};
  if (address == nullptr) {
    status.problem = text(status.path, " is too old, as it lacks ", name);
  } else if (!status.path.starts_with('/') && dladdr(address, &place) != 0) {
    status.path = place.dli_fname;
  }
  return address;
}

}  // namespace surefoot::cuda
