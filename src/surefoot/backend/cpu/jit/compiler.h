#pragma once

#include <optional>
#include <string>
#include <vector>

namespace surefoot::cpu::jit {

/// A shared library's bytes, or else what went wrong.
struct Outcome {
  std::optional<std::string> code;
  std::string diagnostics;
};

/// The system's C++ compiler. It keeps a copy of the environment, so any thread may run it.
class Compiler {
 public:
  /// `CXX` if that is set, else the first of `c++`, `g++` and `clang++` on the `PATH`.
  static std::optional<Compiler> find();

  const std::string& path() const { return command_.front(); }
  /// Changes when the compiler is replaced. Found without running it.
  const std::string& identity() const { return identity_; }

  /// Works in a new folder under `preferred`, or failing that under the system's temporary one.
  /// No shell is involved. The compiler is stopped by an interrupt, a time limit, or `exit`.
  Outcome compile(const std::string& source, const std::vector<std::string>& flags,
                  const std::string& preferred) const;

 private:
  std::vector<std::string> command_;
  std::vector<std::string> environment_;
  std::string identity_;
  std::string temporary_;
};

}  // namespace surefoot::cpu::jit
