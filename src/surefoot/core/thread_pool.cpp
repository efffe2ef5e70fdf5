#include "surefoot/core/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/system.h"

namespace surefoot {
namespace {

/// Long enough to bridge the Python between two kernels; waking a sleeper costs about 50 us.
constexpr auto kSpinTime = std::chrono::microseconds(500);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits actively for up to `kSpinTime`, giving way to other processes on the same core.
bool spin_until(FunctionRef<bool()> ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 256; ++i) {
      if (ready()) return true;
      relax();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// Runs one job at a time. The caller waits for chunks, never for workers, so a worker that is
/// asleep or descheduled delays nothing that it has not claimed.
class Pool {
 public:
  using Task = FunctionRef<void(int64_t)>;
  static constexpr int64_t kMaxChunks = UINT32_MAX;

  /// Returns false, having done nothing, if the pool is busy.
  bool run(int64_t chunks, int threads, const Task& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    resize(threads - 1);
    task_ = &task;
    unfinished_ = chunks;
    unclaimed_ = static_cast<uint64_t>(chunks) << 32;
    if (sleepers_ > 0) wake(work_arrived_);

    while (run_one(End::Front)) attempt([] { poll_interrupt(); });
    const auto finished = [&] { return unfinished_ == 0; };
    if (!spin_until(finished)) {
      std::unique_lock lock(mutex_);
      caller_sleeps_ = true;
      work_ended_.wait(lock, finished);
      caller_sleeps_ = false;
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  /// The caller and the workers claim from opposite ends, so that a run of kernels over one
  /// tensor finds each part in the cache that it was left in.
  enum class End : uint8_t { Front, Back };

  static int64_t first(uint64_t range) { return static_cast<int64_t>(range & UINT32_MAX); }
  static int64_t last(uint64_t range) { return static_cast<int64_t>(range >> 32); }
  bool has_work() const {
    const uint64_t range = unclaimed_;
    return first(range) < last(range);
  }

  bool run_one(End end) {
    uint64_t range = unclaimed_;
    do {
      if (first(range) >= last(range)) return false;
    } while (!unclaimed_.compare_exchange_weak(
        range, end == End::Front ? range + 1 : range - (uint64_t{1} << 32)));
    attempt([&] { (*task_)(end == End::Front ? first(range) : last(range) - 1); });
    finish(1);
    return true;
  }

  void attempt(FunctionRef<void()> step) {
    try {
      step();
    } catch (...) {
      const uint64_t range = unclaimed_.exchange(0);
      {
        const std::lock_guard lock(mutex_);
        if (!error_) error_ = std::current_exception();
      }
      finish(last(range) - first(range));
    }
  }

  void finish(int64_t chunks) {
    if (unfinished_.fetch_sub(chunks) == chunks && caller_sleeps_) wake(work_ended_);
  }

  void wake(std::condition_variable& condition) {
    const std::lock_guard lock(mutex_);
    condition.notify_all();
  }

  void resize(int workers) {
    wanted_ = workers;
    if (started_ >= workers) return;
    // Workers inherit a mask of all signals, which leaves their delivery to the host's threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; started_ < workers; ++started_) std::thread(&Pool::serve, this, started_).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the work
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void serve(int worker) {
    const auto ready = [&] { return worker < wanted_ && has_work(); };
    while (true) {
      if (worker >= wanted_ || !spin_until(ready)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        // Any job ends the sleep, even one already done: more are likely to follow it.
        if (!ready()) work_arrived_.wait(lock);
        --sleepers_;
      }
      while (worker < wanted_ && run_one(End::Back)) {
      }
    }
  }

  alignas(64) std::atomic<uint64_t> unclaimed_{0};  ///< first chunk, and end in the high half
  alignas(64) std::atomic<int64_t> unfinished_{0};
  alignas(64) std::atomic<int> wanted_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> caller_sleeps_{false};
  std::atomic<bool> busy_{false};
  const Task* task_ = nullptr;
  int started_ = 0;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_ended_;
};

constinit std::atomic<Pool*> current_pool{nullptr};
constinit std::atomic<int> thread_count{0};

/// Never destroyed, since its workers outlive `main`. A forked child has none of them, and starts
/// a pool of its own.
Pool& pool() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });
  Pool* existing = current_pool;
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

/// 0 unless `digits` is a valid count.
int parse_count(std::string_view digits) {
  int count = 0;
  const char* end = std::to_address(digits.end());
  const auto parsed = std::from_chars(std::to_address(digits.begin()), end, count);
  return parsed.ptr == end && count >= 1 && count <= kMaxThreads ? count : 0;
}

int default_thread_count() {
  if (const auto ours = environment("SUREFOOT_NUM_THREADS")) {
    const int count = parse_count(*ours);
    require<ValueError>(count > 0, "SUREFOOT_NUM_THREADS must be an integer in [1, ", kMaxThreads,
                        "], got '", *ours, "'");
    return count;
  }
  // OpenMP's variable may be a list, and is not ours to refuse.
  if (const auto theirs = environment("OMP_NUM_THREADS")) {
    if (const int count = parse_count(theirs->substr(0, theirs->find(',')))) return count;
  }
  return std::min(usable_cpus(), kMaxThreads);
}

}  // namespace

int num_threads() {
  if (thread_count.load(std::memory_order_relaxed) == 0) thread_count = default_thread_count();
  return thread_count.load(std::memory_order_relaxed);
}

void set_num_threads(int64_t count) {
  const Op op{"set_num_threads"};
  require<ValueError>(count >= 1 && count <= kMaxThreads, "num must be in [1, ", kMaxThreads,
                      "], got ", count);
  thread_count = static_cast<int>(count);
}

void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) return body(0, count);

  const int64_t chunks = ceil_div(count, grain);
  for (int64_t done = 0; done < chunks; done += Pool::kMaxChunks) {
    const int64_t batch = std::min(chunks - done, Pool::kMaxChunks);
    const auto task = [&](int64_t chunk) {
      const int64_t begin = (done + chunk) * grain;
      body(begin, begin + std::min(grain, count - begin));
    };
    if (num_threads() > 1 && pool().run(batch, num_threads(), task)) continue;
    for (int64_t chunk = 0; chunk < batch; ++chunk) {
      task(chunk);
      poll_interrupt();
    }
  }
}

}  // namespace surefoot
