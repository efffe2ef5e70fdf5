#include "surefoot/backend/cpu/jit/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <filesystem>
#include <vector>

#include "surefoot/backend/cpu/jit/files.h"
#include "surefoot/core/error.h"
#include "surefoot/core/system.h"

namespace surefoot::cpu::jit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigits = 16;

/// FNV-1a. It has accidents to catch, not forgeries: nobody else can write to the directory.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3U;
  std::string digits(kDigits, '0');
  for (char& digit : digits) {
    digit = "0123456789abcdef"[hash & 15U];
    hash >>= 4;
  }
  return digits;
}

std::string heading(const std::string& key) { return text(std::ssize(key), "\n", key); }

}  // namespace

Cache Cache::from_environment() {
  Cache cache;
  if (const auto chosen = environment("SUREFOOT_CACHE_DIR")) {
    cache.directory_ = *chosen;
  } else if (const auto caches = environment("XDG_CACHE_HOME")) {
    cache.directory_ = text(*caches, "/surefoot");
  } else if (const auto home = environment("HOME")) {
    cache.directory_ = text(*home, "/.cache/surefoot");
  }
  // A folder of its own, so that trimming can never reach a user's files.
  std::error_code error;
  if (!cache.directory_.empty()) cache.directory_ = fs::absolute(cache.directory_ + "/jit", error);

  const std::string_view size = environment("SUREFOOT_CACHE_MB").value_or("128");
  uint32_t mebibytes = 0;
  const auto [end, status] = std::from_chars(size.begin(), size.end(), mebibytes);
  require<ValueError>(status == std::errc() && end == size.end(),
                      "SUREFOOT_CACHE_MB must be a whole number of mebibytes, got '", size, "'");
  cache.limit_ = int64_t{mebibytes} << 20;
  return cache;
}

std::optional<std::string> Cache::prepare() const {
  if (directory_.empty()) return "HOME is not set";
  for (size_t end = 0; end != std::string::npos;) {
    end = directory_.find('/', end + 1);
    mkdir(directory_.substr(0, end).c_str(), 0700);
  }
  struct stat status{};
  if (stat(directory_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    return "it cannot be created";
  if (status.st_uid != geteuid()) return "it belongs to another user";
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return "other users can write to it";
  return std::nullopt;
}

std::string Cache::path_of(const std::string& key) const {
  return text(directory_, "/", digest(key), ".kernel");
}

std::optional<std::string> Cache::find(const std::string& key) const {
  if (prepare()) return std::nullopt;
  const std::optional<std::string> entry = read_file(path_of(key));
  if (!entry || entry->size() < kDigits) return std::nullopt;
  const std::string_view body = std::string_view(*entry).substr(kDigits);
  const std::string expected = heading(key);
  if (!entry->starts_with(digest(body)) || !body.starts_with(expected)) return std::nullopt;
  utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, 0);
  return std::string(body.substr(expected.size()));
}

void Cache::keep(const std::string& key, const std::string& code) const {
  if (prepare()) return;
  std::string draft = directory_ + "/work-XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
  if (descriptor < 0) return;
  const std::string body = heading(key) + code;
  const bool written = write_all(descriptor, digest(body) + body);
  if (close(descriptor) != 0 || !written || rename(draft.c_str(), path_of(key).c_str()) != 0)
    unlink(draft.c_str());
  trim();
}

void Cache::trim() const {
  constexpr time_t kAbandonedAfter = 3600;  // a process was killed as it compiled
  struct Entry {
    fs::path path;
    std::pair<time_t, int64_t> used;
    int64_t bytes;
  };
  std::vector<Entry> entries;
  int64_t total = 0;
  std::error_code error;
  std::error_code ignored;
  for (fs::directory_iterator at(directory_, error), end; !error && at != end;
       at.increment(error)) {
    const fs::path& path = at->path();
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) continue;
    if (path.extension() == ".kernel") {
      entries.push_back({path, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size});
      total += status.st_size;
    } else if (path.filename().string().starts_with("work-") &&
               std::time(nullptr) - status.st_mtime > kAbandonedAfter) {
      fs::remove_all(path, ignored);
    }
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= limit_) break;
    fs::remove(entry.path, ignored);
    total -= entry.bytes;
  }
}

}  // namespace surefoot::cpu::jit
