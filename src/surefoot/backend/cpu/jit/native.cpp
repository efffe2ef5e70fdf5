#include "surefoot/backend/cpu/jit/native.h"

#include "surefoot/backend/cpu/jit/jit.h"
#include "surefoot/backend/cpu/jit/queue.h"
#include "surefoot/backend/cpu/jit/source.h"

namespace surefoot::cpu::jit {
namespace {

/// Smaller kernels spend their time getting started, and shorter rows in the tails of loops.
constexpr int64_t kFewestSteps = 4097;
constexpr int64_t kShortestRow = 16;
/// Steps times instructions: some ten milliseconds of interpreting, a tenth of a compile, which
/// the cache then saves every later process.
constexpr double kHot = 1e8;
/// A compiler that has failed this often, and never worked, is not run again.
constexpr int64_t kMostFailures = 3;

bool is_hopeless() { return counters().failed >= kMostFailures && counters().compiled == 0; }

}  // namespace

const Partition& Native::partition() const {
  return partition_.get([&] { return std::make_unique<Partition>(program_); });
}

const Function* Native::functions_for(const ir::Kernel& kernel) {
  if (mode() == Mode::Off || kernel.steps < kFewestSteps ||
      (kernel.row_length != 0 && kernel.row_length < kShortestRow)) {
    return nullptr;
  }
  if (!settled_.load(std::memory_order_relaxed) && !busy_.exchange(true)) {
    const auto release = [](Native* native) { native->busy_ = false; };
    const std::unique_ptr<Native, decltype(release)> guard(this);
    if (!settled_) advance(kernel);
  }
  const Function* functions = functions_.load(std::memory_order_acquire);
  if (functions != nullptr) counters().runs.fetch_add(1, std::memory_order_relaxed);
  return functions;
}

/// However long, one run is no sign of another.
bool Native::is_hot(const ir::Kernel& kernel) {
  const bool has_run = heat_ > 0;
  heat_ += static_cast<double>(kernel.steps) * static_cast<double>(program_.code.size());
  return kernel.hot || (has_run && heat_ >= kHot);
}

void Native::advance(const ir::Kernel& kernel) {
  const bool waits = mode() == Mode::Sync;
  if (job_ && (job_->is_abandoned() || (waits && !job_->done))) job_.reset();
  if (!job_) {
    if (!waits && !is_hot(kernel)) return;
    if (partition().segments.empty() || is_hopeless()) {
      settled_ = true;
      return;
    }
    auto job = std::make_shared<Job>(Recipe(source(program_, partition()), Flavor::Kernel));
    if (waits) {
      job->outcome = job->recipe.make();
      job->done = true;
    } else if (!submit(job)) {
      return;
    }
    job_ = std::move(job);
  }
  if (!job_->done.load(std::memory_order_acquire)) return;
  Outcome& outcome = job_->outcome;
  void* entries = outcome.code ? load(*outcome.code, kEntryPoints, outcome.diagnostics) : nullptr;
  if (entries == nullptr && outcome.code) count_failure(outcome.diagnostics);
  functions_.store(static_cast<const Function*>(entries), std::memory_order_release);
  job_.reset();
  settled_ = true;
}

}  // namespace surefoot::cpu::jit
