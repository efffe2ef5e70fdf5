#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>

#include "surefoot/backend/cuda/compiler.h"
#include "surefoot/backend/cuda/driver.h"
#include "surefoot/core/function_ref.h"

namespace surefoot::cuda {

inline constexpr int kMostDevices = 32;

/// The arguments of a generated kernel, which reads them as `a.w[0]`, `a.w[1]` and so on.
using Words = SmallVector<int64_t, 64>;
inline int64_t word_of(const void* data) { return reinterpret_cast<intptr_t>(data); }

struct KernelCall {
  CUfunction function = nullptr;
  unsigned blocks = 0;
  Words words;
};

/// Has a library queue work on a stream, or returns false if it declines. A replay may keep the
/// call, which must therefore own its plan.
using LibraryCall = std::function<bool(CUstream)>;

/// Memory for one kernel or problem alone, aligned to 256 bytes.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Block block) : block_(std::move(block)), data_(block_.data()) {}
  explicit Scratch(void* lent) : data_(lent) {}

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  Block block_;
  void* data_ = nullptr;
};

/// All of a kernel or a problem that may differ between replays.
using Signature = SmallVector<int64_t, 16>;

/// Takes this thread's work in the stream's place, while a replay runs.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Calls `issue`, which makes the calls below, unless it knows what they would be.
  virtual void step(const Signature& signature, FunctionRef<void()> issue) = 0;
  virtual Scratch scratch(int64_t bytes) = 0;
  virtual void launch(KernelCall& call) = 0;
  virtual bool submit(const LibraryCall& call) = 0;

  static constinit inline thread_local Listener* current = nullptr;

 protected:
  class Listening {
   public:
    explicit Listening(Listener* listener) { current = listener; }
    ~Listening() { current = nullptr; }
    Listening(const Listening&) = delete;
    Listening& operator=(const Listening&) = delete;
  };
};

/// One GPU's memory, stream and loaded kernels. It lasts as long as the process.
///
/// There is one stream, so memory may be handed out again as soon as its last use is queued.
class Context {
 public:
  /// Starts the device at the first call. Throws in a forked child.
  static Context& of(int index);
  /// Null if the device has not been started.
  static Context* if_started(int index);

  /// While one lives, the driver and the libraries address this GPU on this thread. Afterwards
  /// another library in the process finds its own choice again.
  class Current {
   public:
    explicit Current(const Context& context);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    bool pushed_ = false;
  };

  /// As `Current`, and keeps other threads out. Every call below needs one.
  class Scope {
   public:
    explicit Scope(Context& context) : current_(context), lock_(context.mutex_) {}

   private:
    Current current_;
    std::lock_guard<std::mutex> lock_;
  };

  int index() const { return index_; }
  const Properties& properties() const { return properties_; }
  BinAllocator& allocator() { return allocator_; }
  /// The most that the allocator has held.
  std::atomic<int64_t> peak_reserved{0};

  /// Returns once the host's memory has been read, which is before the GPU has the bytes.
  void upload(void* target, const void* host, int64_t bytes);

  /// The kernel `name` of the source that `key` stands for, which is asked for only once.
  CUfunction function(const std::string& key, FunctionRef<std::string()> source,
                      const char* name = "kernel", Author author = Author::Surefoot);
  /// Launches a generated kernel, which must loop over whatever `blocks` the grid is short of.
  void launch(CUfunction kernel, int64_t blocks, const Words& words);
  bool submit(const LibraryCall& call);
  Scratch scratch(int64_t bytes);
  /// These go to the stream even if there is a `Listener`.
  void start(KernelCall& call);
  bool start(const LibraryCall& call);

  /// Calls `attempt` again with the cache emptied if it runs out of the memory that the driver and
  /// the libraries take for themselves. A second failure is raised with the figures.
  void with_room(FunctionRef<void()> attempt);

 private:
  explicit Context(int index);
  void* acquire(int64_t bytes);
  void release(void* data, int64_t bytes) noexcept;
  template <int... kIndices>
  static BinAllocator::Source source_for(int index, std::integer_sequence<int, kIndices...>);

  /// A part of the pinned ring that uploads pass through.
  struct Stage {
    char* memory = nullptr;
    CUevent drained = nullptr;
  };

  int index_;
  Properties properties_;
  CUcontext handle_ = nullptr;
  BinAllocator allocator_;
  int64_t reserved_ = 0;  ///< guarded by the allocator's lock
  std::mutex mutex_;
  std::unordered_map<std::string, CUfunction> functions_;
  std::array<Stage, 8> stages_;
  size_t stage_ = 0;
  int64_t staged_ = 0;
};

/// Throws in a forked child.
void require_not_forked();
Properties read_properties(int index);

}  // namespace surefoot::cuda
