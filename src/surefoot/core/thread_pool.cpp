#include "surefoot/core/thread_pool.h"

#include <pthread.h>

#include <array>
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

/// Runs one job at a time. Each thread gets a share of the chunks, the same at every job, so that a
/// run of kernels finds each part of a tensor in the cache that it was left in, and many threads do
/// not queue for one counter. A thread that has done its share takes from the ends of the others.
///
/// The caller, thread 0, waits for chunks and never for workers, so a worker that is asleep or
/// descheduled delays nothing that it has not claimed.
class Pool {
 public:
  using Task = FunctionRef<void(int64_t)>;
  static constexpr int64_t kMaxChunks = UINT32_MAX;

  /// Returns false, having done nothing, if the pool is busy.
  bool run(int64_t chunks, int threads, const Task& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const int crew = start(static_cast<int>(std::min<int64_t>(threads, chunks)));
    task_ = &task;
    unfinished_.store(chunks, std::memory_order_relaxed);
    crew_.store(crew, std::memory_order_relaxed);
    const auto boundary = [&](int thread) {
      return static_cast<uint64_t>(ceil_div(chunks * thread, crew));
    };
    for (int thread = 0; thread < crew; ++thread) {
      seats_[thread].share.store(boundary(thread) | (boundary(thread + 1) << 32),
                                 std::memory_order_release);
    }
    ++jobs_;
    take_part(0, crew);

    const auto finished = [&] { return unfinished_ == 0; };
    if (!spin_until(finished)) sleep(seats_[0], finished, true);
    const std::exception_ptr error = std::exchange(error_, nullptr);
    if (error) cancelled_ = false;
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  /// Each thread wakes this many, so that the caller pays for few however many there are.
  static constexpr int kFanOut = 4;

  struct alignas(64) Seat {
    std::atomic<uint64_t> share{0};  ///< the first unclaimed chunk, and the end in the high half
    alignas(64) std::atomic<bool> asleep{false};
    std::mutex mutex;
    std::condition_variable woken;
  };
  enum class End : uint8_t { Front, Back };

  void take_part(int thread, int crew) {
    for (int next = 1; next <= kFanOut && (kFanOut * thread) + next < crew; ++next)
      wake(seats_[(kFanOut * thread) + next]);
    drain(seats_[thread], End::Front, thread);
    for (int step = 1; step < crew && unfinished_.load(std::memory_order_relaxed) > 0; ++step)
      drain(seats_[(thread + step) % crew], End::Back, thread);
  }

  /// A job cannot end while a chunk is claimed, so `task_` is always that of the chunk.
  void drain(Seat& seat, End end, int thread) {
    int64_t claimed = 0;
    for (uint64_t share = seat.share;;) {
      const auto first = static_cast<int64_t>(share & UINT32_MAX);
      const auto last = static_cast<int64_t>(share >> 32);
      if (first >= last) break;
      const uint64_t rest = end == End::Front ? share + 1 : share - (uint64_t{1} << 32);
      if (!seat.share.compare_exchange_weak(share, rest)) continue;
      ++claimed;
      if (cancelled_ || !attempt(end == End::Front ? first : last - 1, thread)) {
        share = seat.share.exchange(0);
        claimed += static_cast<int64_t>((share >> 32) - (share & UINT32_MAX));
        break;
      }
      share = seat.share;
    }
    if (claimed > 0 && unfinished_.fetch_sub(claimed) == claimed && thread != 0) wake(seats_[0]);
  }

  bool attempt(int64_t chunk, int thread) {
    try {
      (*task_)(chunk);
      if (thread == 0) poll_interrupt();
      return true;
    } catch (...) {
      if (!cancelled_.exchange(true)) error_ = std::current_exception();
      return false;
    }
  }

  /// Unless `until_ready`, any wake ends it.
  static void sleep(Seat& seat, FunctionRef<bool()> ready, bool until_ready) {
    std::unique_lock lock(seat.mutex);
    do {
      seat.asleep = true;
      if (ready()) break;
      seat.woken.wait(lock);
    } while (until_ready);
    seat.asleep = false;
  }

  static void wake(Seat& seat) {
    if (!seat.asleep) return;
    {
      const std::lock_guard lock(seat.mutex);
      seat.asleep = false;
    }
    seat.woken.notify_one();
  }

  /// Returns how many of `threads` there are.
  int start(int threads) {
    if (started_ >= threads) return threads;
    // Workers inherit a mask of all signals, which leaves their delivery to the host's threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; started_ < threads; ++started_) std::thread(&Pool::serve, this, started_).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the work
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return started_;
  }

  void serve(int thread) {
    uint64_t seen = 0;
    const auto ready = [&] { return jobs_ != seen && thread < crew_; };
    while (true) {
      if (!spin_until(ready)) sleep(seats_[thread], ready, false);
      seen = jobs_;
      if (const int crew = crew_; thread < crew) take_part(thread, crew);
    }
  }

  alignas(64) std::atomic<uint64_t> jobs_{0};
  std::atomic<int> crew_{0};  ///< the threads that the latest job is for
  std::atomic<bool> cancelled_{false};
  const Task* task_ = nullptr;
  alignas(64) std::atomic<int64_t> unfinished_{0};
  alignas(64) std::atomic<bool> busy_{false};
  int started_ = 1;
  std::exception_ptr error_;
  std::array<Seat, kMaxThreads> seats_;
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
