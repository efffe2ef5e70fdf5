#include "surefoot/backend/cpu/jit/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace surefoot::cpu::jit {

std::optional<std::string> read_file(const std::string& path) {
  constexpr off_t kLargest = off_t{64} << 20;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  std::optional<std::string> bytes;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= kLargest) {
    bytes.emplace(status.st_size, '\0');
    for (size_t done = 0; bytes && done < bytes->size();) {
      const ssize_t count = read(descriptor, bytes->data() + done, bytes->size() - done);
      if (count > 0) {
        done += count;
      } else if (count == 0 || errno != EINTR) {
        bytes.reset();
      }
    }
  }
  close(descriptor);
  return bytes;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if (count == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool write_file(const std::string& path, std::string_view bytes) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return false;
  const bool written = write_all(descriptor, bytes);
  return close(descriptor) == 0 && written;
}

}  // namespace surefoot::cpu::jit
