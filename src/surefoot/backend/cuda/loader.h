#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "surefoot/backend/cuda/gpu.h"

namespace surefoot::cuda {

/// One of NVIDIA's shared libraries, which stays loaded. Failures are recorded, not thrown.
class Library {
 public:
  /// Takes the first folder that has one of `files`. The folders are those of `SUREFOOT_CUDA_PATH`
  /// if that is set, and otherwise NVIDIA's Python `package`, the system's and the toolkit's.
  void open(const std::vector<std::string>& files, const char* package, const char* advice);
  /// Loads `file` if it lies beside this library, which would not find it by itself.
  void open_neighbour(const std::string& file) const;

  template <class Function>
  void bind(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(symbol(name));
  }
  bool is_usable() const { return status.problem.empty(); }

  LibraryStatus status;

 private:
  void* symbol(const char* name);

  void* handle_ = nullptr;
};

}  // namespace surefoot::cuda
