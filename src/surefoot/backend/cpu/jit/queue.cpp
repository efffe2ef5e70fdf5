#include "surefoot/backend/cpu/jit/queue.h"

#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace surefoot::cpu::jit {
namespace {

struct Queue {
  std::mutex mutex;
  std::deque<std::shared_ptr<Job>> jobs;
  std::atomic<int64_t> unfinished{0};
  bool has_thread = false;
};

/// Never destroyed, as its thread may outlive `main`. The child of a `fork` leaves it behind, in
/// whatever state, and makes its own.
Queue& queue() {
  static constinit std::atomic<Queue*> current{nullptr};
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  Queue* known = current;
  if (known != nullptr) return *known;
  auto made = std::make_unique<Queue>();
  return current.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

void serve(Queue& queue) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  // On Linux this is the thread's own priority, and the compiler inherits it.
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
  std::unique_lock lock(queue.mutex);
  while (!queue.jobs.empty()) {
    const std::shared_ptr<Job> job = std::move(queue.jobs.front());
    queue.jobs.pop_front();
    lock.unlock();
    try {
      job->outcome = job->recipe.make();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the outcome is a failure
    }
    job->done.store(true, std::memory_order_release);
    --queue.unfinished;
    lock.lock();
  }
  queue.has_thread = false;
}

}  // namespace

bool Job::is_abandoned() const { return queue != &jit::queue() && !done; }

bool submit(const std::shared_ptr<Job>& job) {
  Queue& own = queue();
  const std::unique_lock lock(own.mutex, std::try_to_lock);
  if (!lock) return false;
  try {
    if (!own.has_thread) std::thread([&own] { serve(own); }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  own.has_thread = true;
  job->queue = &own;
  own.jobs.push_back(job);
  ++own.unfinished;
  return true;
}

int64_t unfinished_jobs() { return queue().unfinished; }

}  // namespace surefoot::cpu::jit
