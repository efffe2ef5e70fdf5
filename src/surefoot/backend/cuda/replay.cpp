#include "surefoot/backend/cuda/replay.h"

#include <algorithm>

#include "surefoot/backend/cuda/chain.h"
#include "surefoot/backend/cuda/warning.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/error.h"
#include "surefoot/core/host.h"
#include "surefoot/core/system.h"

namespace surefoot::cuda {
namespace {

/// Those that decide which kernels a step launches.
std::array<bool, 6> settings_now() {
  return {settings.matmul_tf32,   settings.convolution_tf32,    settings.cudnn,
          settings.deterministic, settings.deterministic_cudnn, settings.wide_indices};
}

/// The first run launches as usual, so that kernels and libraries are loaded and the scratch
/// memory is measured. Later ones hold the launches back as links. A step whose signature has not
/// changed keeps its links, and costs only the comparison.
class GraphReplay final : public Replay, Listener {
 public:
  explicit GraphReplay(Context& context) : context_(context) {}
  ~GraphReplay() override {
    try {
      forget();
    } catch (const std::exception&) {
      std::ignore = record_.release();  // the context is lost or is a parent's
    }
  }
  GraphReplay(const GraphReplay&) = delete;
  GraphReplay& operator=(const GraphReplay&) = delete;

  void run(int& at, int end, FunctionRef<void(int)> perform) override {
    const int first = at;
    const Context::Current current(context_);
    begin(end - first);
    try {
      for (; step_ < end - first; ++step_) {
        poll_interrupt();
        const Listening listening(this);
        perform(first + step_);
        if (!is_holding_) queued_ = step_ + 1;
      }
      if (is_holding_) launch_graph();
    } catch (...) {
      abandon();
      at = first + queued_;
      throw;
    }
    at = end;
    is_warm_ = true;
    memory_.clear();
    if (is_refused_) forget();
  }

 private:
  struct Step {
    Signature signature;  ///< empty if the links cannot be used again
    const char* scratch = nullptr;
    std::vector<Link> links;
  };

  /// What has to go while the context is current.
  struct Record {
    std::vector<Step> steps;
    std::vector<Link> fresh;  ///< of the step that is being issued
    Chain chain;
  };

  void forget() {
    if (record_ == nullptr) return;
    const Context::Current current(context_);
    record_.reset();
  }

  /// Scratch memory is taken for each run, as the cache mostly gives the same block again.
  void begin(int count) {
    step_ = queued_ = 0;
    is_holding_ = is_warm_ && !is_refused_ && settings_ == settings_now();
    settings_ = settings_now();
    try {
      if (is_holding_) memory_.push_back(context_.allocator().allocate(most_scratch_));
    } catch (const OutOfMemoryError&) {
      is_holding_ = false;  // a convolution may yet find an algorithm that needs less
    }
    if (!is_holding_) {
      is_warm_ = false;
      most_scratch_ = 0;
      return forget();
    }
    room_ = most_scratch_;
    if (record_ == nullptr) record_ = std::make_unique<Record>(std::vector<Step>(count));
  }

  void step(const Signature& signature, FunctionRef<void()> issue) override {
    used_ = 0;
    if (!is_holding_) return issue();
    Step& step = record_->steps[step_];
    const char* scratch = memory_[0].data<char>();
    if (step.signature == signature && (step.scratch == nullptr || step.scratch == scratch)) return;
    issue();
    if (!is_holding_) return;
    step.signature = used_ <= room_ ? signature : Signature();
    step.scratch = used_ > 0 ? scratch : nullptr;
    replace(step.links, std::exchange(record_->fresh, {}));
  }

  void replace(std::vector<Link>& links, std::vector<Link> fresh) {
    Chain& chain = record_->chain;
    bool fits = chain.is_built() && links.size() == fresh.size();
    for (size_t i = 0; fits && i < links.size(); ++i) {
      fresh[i].node = links[i].node;
      fits = !links[i].library == !fresh[i].library && chain.update(fresh[i]);
    }
    if (!fits) chain.clear();
    links = std::move(fresh);
  }

  /// The steps run one after another, so all can use the same memory.
  Scratch scratch(int64_t bytes) override {
    const int64_t end = checked_add(used_, checked_mul(ceil_div(bytes, 256), 256));
    Scratch found;
    if (!is_holding_) {
      found = Scratch(context_.allocator().allocate(bytes));
    } else if (end <= room_) {
      found = Scratch(memory_[0].data<char>() + used_);
    } else {
      found = Scratch(memory_.emplace_back(context_.allocator().allocate(bytes)).data());
    }
    used_ = end;
    most_scratch_ = std::max(most_scratch_, end);
    return found;
  }

  void launch(KernelCall& call) override {
    if (!is_holding_) return context_.start(call);
    record_->fresh.push_back({.kernel = call});
  }

  bool submit(const LibraryCall& call) override {
    if (is_holding_) {
      if (Graph captured = capture(context_, call)) {
        record_->fresh.push_back({.library = call, .captured = std::move(captured)});
        return true;
      }
      refuse("a call of cuBLASLt or cuDNN cannot be captured");
      for (Link& link : record_->fresh) launch_plainly(link);
    }
    return context_.start(call);
  }

  void launch_graph() {
    Chain& chain = record_->chain;
    CUresult result = CUDA_SUCCESS;
    if (!chain.is_built()) {
      std::vector<Link*> links;
      for (Step& step : record_->steps) {
        for (Link& link : step.links) links.push_back(&link);
      }
      result = chain.build(links);
      if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        context_.allocator().empty_cache();
        result = chain.build(links);
      }
    }
    if (result == CUDA_SUCCESS) result = chain.launch();
    if (result == CUDA_SUCCESS) return;
    const Context::Scope scope(context_);
    refuse("the driver answers " + explain(result));
  }

  void refuse(const std::string& reason) {
    static constinit Warning warning;
    is_refused_ = true;
    catch_up();
    warning.give([&] { return "a graph is replayed kernel by kernel, as " + reason; });
  }

  /// Launches the steps that have been held back, and holds no more. Needs a scope.
  void catch_up() {
    is_holding_ = false;
    for (; queued_ < step_; ++queued_) {
      for (Link& link : record_->steps[queued_].links) launch_plainly(link);
    }
  }

  void launch_plainly(Link& link) {
    if (!link.library) return context_.start(link.kernel);
    invariant(context_.start(link.library), "a library takes a call that it has taken before");
  }

  /// The steps before a failure take effect, as they do without a graph.
  void abandon() noexcept {
    try {
      const Context::Scope scope(context_);
      if (is_holding_) catch_up();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error is raised
    }
    memory_.clear();
    record_.reset();
  }

  Context& context_;
  std::unique_ptr<Record> record_;
  std::array<bool, 6> settings_{};
  bool is_warm_ = false;
  bool is_refused_ = false;
  int64_t most_scratch_ = 0;  ///< that a step has needed

  // Of the current run.
  bool is_holding_ = false;
  int step_ = 0;
  int queued_ = 0;
  std::vector<Block> memory_;  ///< `room_` bytes of scratch, and then what did not fit in them
  int64_t room_ = 0;
  int64_t used_ = 0;  ///< by the current step
};

}  // namespace

std::unique_ptr<Replay> make_replay(int device) {
  const std::string_view choice = environment("SUREFOOT_CUDA_GRAPHS").value_or("on");
  require<ValueError>(choice == "on" || choice == "off",
                      "SUREFOOT_CUDA_GRAPHS must be 'on' or 'off', got '", choice, "'");
  if (choice == "off") return nullptr;
  return std::make_unique<GraphReplay>(Context::of(checked_index(device)));
}

}  // namespace surefoot::cuda
