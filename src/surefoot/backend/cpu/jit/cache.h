#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace surefoot::cpu::jit {

/// Compiled code on disk, shared by a user's processes. Any fault is only a miss.
///
/// An entry holds a checksum, its whole key and the code. It appears by `rename`, so a reader sees
/// all of it or none. The least recently used go first.
class Cache {
 public:
  /// `SUREFOOT_CACHE_DIR`, else `surefoot` under `XDG_CACHE_HOME` or `~/.cache`, holding at most
  /// `SUREFOOT_CACHE_MB` mebibytes. Touches no file.
  static Cache from_environment();

  /// Empty if the environment names no home.
  const std::string& directory() const { return directory_; }
  /// Creates the directory if need be. Returns why it cannot be trusted, or nothing if it can.
  std::optional<std::string> prepare() const;

  std::optional<std::string> find(const std::string& key) const;
  void keep(const std::string& key, const std::string& code) const;

 private:
  std::string path_of(const std::string& key) const;
  void trim() const;

  std::string directory_;
  int64_t limit_ = 0;
};

}  // namespace surefoot::cpu::jit
