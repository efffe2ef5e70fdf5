#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "surefoot/core/device.h"
#include "surefoot/ir/kernel.h"

/// A record of what ran, on any thread, for `explain` and the profiler.
namespace surefoot::engine {

struct Event {
  enum class Kind : uint8_t {
    Op,         ///< a call that the user made
    Kernel,     ///< fused maps, reindexes and reductions
    Primitive,  ///< a matrix product, a convolution, or another kernel that is not generated
  };

  Kind kind;
  std::vector<std::string> ops;  ///< whose work it did, producers first
  int64_t start = 0;             ///< in nanoseconds of the steady clock
  int64_t duration = 0;
  uint64_t thread = 0;
  int64_t bytes = 0;  ///< read and written, each element once; of an op, the net allocated
  int64_t steps = 0;  ///< of a kernel
  int64_t row_length = 0;
  std::string source;  ///< of a kernel; of an op, the shapes of its arguments
};

/// One trace at a time. Throws if one has begun.
void begin_trace(bool with_source);
/// The events in the order that they ended. Those after the first `kMostEvents` are lost.
std::vector<Event> end_trace();
inline constexpr size_t kMostEvents = 1'000'000;

/// Records its own lifetime as an event of the current op, if a trace is running.
class Span {
 public:
  explicit Span(Event::Kind kind) {
    if (tracing.load(std::memory_order_relaxed)) [[unlikely]] {
      begin(kind);
    }
  }
  ~Span() {
    if (event_) [[unlikely]] {
      end();
    }
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  explicit operator bool() const { return event_ != nullptr; }
  Event* operator->() const { return event_.get(); }
  /// Restarts the clock. A null name is left out.
  void describe(const ir::Kernel& kernel, Device device, const std::vector<const char*>& ops);

 private:
  friend void begin_trace(bool with_source);
  friend std::vector<Event> end_trace();
  static constinit inline std::atomic<bool> tracing{false};

  void begin(Event::Kind kind);
  void end() noexcept;

  std::unique_ptr<Event> event_;
};

}  // namespace surefoot::engine
