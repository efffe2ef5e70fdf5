#pragma once

#include <atomic>
#include <climits>
#include <span>

#include "surefoot/graph/schedule.h"

namespace surefoot::graph {

/// The memory of one input of a tape.
struct Binding {
  StoragePtr storage;
  int64_t offset = 0;  ///< in bytes
};

/// A tape, fused and planned. Any number of threads may run it at once.
class Executable {
 public:
  /// The inputs from `first_weight` on seldom change between runs.
  explicit Executable(const Tape& tape, int first_weight = INT_MAX);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// Returns the outputs, and updates the inputs in place. If it throws, it has changed nothing.
  /// The caller has checked that each input holds its buffer, and that no updated one overlaps
  /// another. One that the tape does not use needs no storage.
  std::vector<StoragePtr> run(std::span<const Binding> inputs,
                              std::span<const engine::Stream> streams) const;

  const Schedule& schedule() const { return schedule_; }

 private:
  class Runner;

  Schedule schedule_;
  bool is_long_ = false;
  mutable std::atomic<Runner*> idle_{nullptr};
};

/// Sets the recorder of this thread for its own lifetime.
class RecorderScope {
 public:
  explicit RecorderScope(engine::Recorder* recorder)
      : outer_(std::exchange(engine::Recorder::current, recorder)) {}
  ~RecorderScope() { engine::Recorder::current = outer_; }
  RecorderScope(const RecorderScope&) = delete;
  RecorderScope& operator=(const RecorderScope&) = delete;

 private:
  engine::Recorder* outer_;
};

}  // namespace surefoot::graph
