#pragma once

#include <atomic>
#include <cstdio>
#include <string>

#include "surefoot/core/function_ref.h"

namespace surefoot::cuda {

/// Hears that work takes a far slower way than it might. It is called under the engine's lock.
inline constinit std::atomic<void (*)(const std::string&)> warning_handler{
    [](const std::string& message) {
      std::fputs(("Surefoot: " + message + "\n").c_str(), stderr);
    }};

/// A warning that a process gives once.
class Warning {
 public:
  void give(FunctionRef<std::string()> message) {
    if (!is_given_.exchange(true)) warning_handler.load()(message());
  }

 private:
  std::atomic<bool> is_given_{false};
};

}  // namespace surefoot::cuda
