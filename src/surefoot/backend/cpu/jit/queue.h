#pragma once

#include <atomic>
#include <memory>

#include "surefoot/backend/cpu/jit/library.h"

/// Compiling in the background: one job at a time, at low priority, on a thread that lives only
/// while there are jobs. Nothing here makes a kernel wait.
namespace surefoot::cpu::jit {

struct Job {
  explicit Job(Recipe recipe) : recipe(std::move(recipe)) {}

  /// Whether it was submitted before a `fork` and so will never be done in this process.
  bool is_abandoned() const;

  Recipe recipe;
  Outcome outcome;  ///< once `done`
  std::atomic<bool> done{false};
  const void* queue = nullptr;
};

/// False if it could not be taken just now.
bool submit(const std::shared_ptr<Job>& job);

int64_t unfinished_jobs();

}  // namespace surefoot::cpu::jit
