#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "surefoot/core/text.h"

namespace surefoot {

enum class ErrorKind : uint8_t {
  Value,
  Index,
  Type,
  Overflow,
  ZeroDivision,
  OutOfMemory,
  NotImplemented,
  Autograd,
  Internal,
};

/// The base of everything that Surefoot throws. Work can go on after any of these.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <ErrorKind Kind>
class ErrorOf : public Error {
 public:
  explicit ErrorOf(const std::string& message) : Error(Kind, message) {}
};

using ValueError = ErrorOf<ErrorKind::Value>;
using IndexError = ErrorOf<ErrorKind::Index>;
using TypeError = ErrorOf<ErrorKind::Type>;
using OverflowError = ErrorOf<ErrorKind::Overflow>;
using ZeroDivisionError = ErrorOf<ErrorKind::ZeroDivision>;
using OutOfMemoryError = ErrorOf<ErrorKind::OutOfMemory>;
using NotImplementedError = ErrorOf<ErrorKind::NotImplemented>;
using AutogradError = ErrorOf<ErrorKind::Autograd>;
/// A broken invariant: a bug in Surefoot, never the caller's mistake.
using InternalError = ErrorOf<ErrorKind::Internal>;

/// Names the op that this thread is running. The outermost scope wins, so an error from a
/// primitive speaks of the call that the user wrote.
class Op {
 public:
  explicit Op(const char* name) : outer_(current_) {
    if (outer_ == nullptr) current_ = name;
  }
  ~Op() { current_ = outer_; }
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  /// Null outside any op.
  static const char* current() { return current_; }

  /// Leaves the current op while the user's own code runs inside it, as a hook does.
  class Suspend {
   public:
    Suspend() : outer_(std::exchange(current_, nullptr)) {}
    ~Suspend() { current_ = outer_; }
    Suspend(const Suspend&) = delete;
    Suspend& operator=(const Suspend&) = delete;

   private:
    const char* outer_;
  };

 private:
  static constinit inline thread_local const char* current_ = nullptr;
  const char* outer_;
};

/// Joins `parts` behind the name of the current op.
std::string error_message(std::initializer_list<TextPart> parts);

template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void fail_with(std::initializer_list<TextPart> parts) {
  throw E(error_message(parts));
}

/// Throws `E`. By convention the parts read "<argument> must <what is allowed>, got <value>".
template <class E, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  fail_with<E>({TextPart(parts)...});
}

template <class E, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail<E>(parts...);
  }
}

inline void invariant(bool condition, const char* expectation) {
  require<InternalError>(condition, "this is a bug in Surefoot; expected that ", expectation);
}

}  // namespace surefoot
