#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <string>

/// A stand-in for NVIDIA's driver and libraries, written from their documented behaviour.
///
/// Work waits in a queue until someone waits for it, and only while it runs can device memory be
/// touched. A misuse of an interface, or a stray access by a kernel, aborts with a message.
namespace emulator {

#define EXPORT extern "C" __attribute__((visibility("default")))

inline std::recursive_mutex& mutex = *new std::recursive_mutex;
using Lock = std::lock_guard<std::recursive_mutex>;

[[noreturn]] void die(const std::string& message);
inline void expect(bool condition, const char* what) {
  if (!condition) die(std::string("expected that ") + what);
}

inline int setting(const char* variable, int otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::atoi(value) : otherwise;
}

struct Dim3 {
  unsigned x, y, z;
};

/// Of the context that is current on this thread, which there must be.
int current_device();
using Work = std::function<void()>;
/// A null stream is the default one.
void enqueue(Work work, void* stream = nullptr);
/// Adds the work to the stream's capture, if it has one.
bool is_captured(void* stream, const Work& work);
void expect_no_strict_capture();
/// Empty if the driver would refuse the launch.
Work kernel_work(void* function, Dim3 blocks, Dim3 threads, unsigned shared_bytes, void** arguments,
                 void** extra);
/// For work that is running: the bytes must still be allocated.
void check_access(uintptr_t address, int64_t bytes);
/// The bytes must lie in live memory of the current device.
void expect_on_device(const void* data, int64_t bytes);

/// Tests count a call by its name, and can make its next calls fail. Returns the status, or 0.
int enter(const char* name);

/// Runs every thread of every block, each on a stack of its own.
void run_grid(void (*kernel)(void*), void* argument, Dim3 blocks, Dim3 threads);

/// Elements of a floating type, as the libraries see them.
struct Numbers {
  enum Type : uint8_t { Half, BFloat, Float, Double };
  int bytes() const { return type == Double ? 8 : (type == Float ? 4 : 2); }
  double get(const void* data, int64_t at) const;
  void set(void* data, int64_t at, double value) const;
  /// What tensor cores make of a float32 operand.
  static double as_tf32(double value);

  Type type;
};

}  // namespace emulator
