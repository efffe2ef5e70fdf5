#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "surefoot/core/error.h"
#include "surefoot/engine/engine.h"

namespace surefoot {
class Generator;
}

/// What lets a graph take the engine's place on one thread, and later borrow its fusion.
namespace surefoot::engine {

using Operation = std::function<void(const Call&)>;
using Results = SmallVector<StoragePtr, 2>;

/// Random numbers, as `Generator::Draw`.
struct Stream {
  int64_t key;
  int64_t first;
};

/// Takes the calls of `engine.h` in place of the engine, so that nothing runs and no storage
/// changes. The storages that it returns hold no Value.
class Recorder {
 public:
  virtual ~Recorder() = default;

  virtual StoragePtr map(const ir::FunctionPtr& function, int64_t steps, Device device,
                         const Operands& operands) = 0;
  virtual StoragePtr copy(const View& source) = 0;
  virtual StoragePtr reduce(const View& source, const ir::Reduction& reduction) = 0;
  virtual void write(const View& target, const View& source) = 0;
  virtual void scatter(const View& target, ir::Combine combine, const View& values,
                       const View& positions, int64_t groups) = 0;
  virtual Results solve(std::span<const View* const> operands, std::span<const ResultType> results,
                        double work, FunctionRef<void(const Call&)> run) = 0;
  virtual Results call(std::span<const View* const> operands, std::span<const ResultType> results,
                       double work, Operation run) = 0;
  virtual StoragePtr allocate(int64_t bytes, Device device) = 0;
  /// `contents` is a storage of the engine's that nothing else holds.
  virtual StoragePtr literal(StoragePtr contents) = 0;
  /// Throws unless `source` is the same in every replay.
  virtual void to_host(const View& source, void* host) = 0;

  /// Stands for numbers that each replay draws anew. A map may take the key and an offset from
  /// `first` as operands; other kernels must ask `replayed` for them.
  virtual Stream draw(Generator& generator, int64_t count) = 0;
  /// Has a replay throw `error` unless the int64 `place` is beyond `values`. In its message,
  /// `kPlaceMark` and `kValueMark` stand for that place and the element there.
  virtual void check(const View& values, const View& place, const Error& error) = 0;
  static constexpr char kPlaceMark = '\1';
  static constexpr char kValueMark = '\2';

  /// Whether it takes only what a file can hold, which `replayable_call` is not.
  bool is_portable = false;

  static constinit inline thread_local Recorder* current = nullptr;
};

/// Whether an op may choose a tuned kernel that is not one of `Backend`'s problems.
inline bool allows_tuned_kernels() {
  return Recorder::current == nullptr || !Recorder::current->is_portable;
}

/// As `call`, for a `run` that gives one problem to `Call::backend`, with the call's addresses as
/// they are, and does nothing else.
inline Results solve(std::initializer_list<const View*> operands,
                     std::initializer_list<ResultType> results, double work,
                     FunctionRef<void(const Call&)> run) {
  if (Recorder::current != nullptr && !(*operands.begin())->storage->device().is_meta())
    return Recorder::current->solve(operands, results, work, run);
  return call(operands, results, work, run);
}

/// As `call`, for a `run` that a graph may keep and call again with other addresses. It must
/// capture by value, and capture no tensor.
template <class Run>
Results replayable_call(std::initializer_list<const View*> operands,
                        std::initializer_list<ResultType> results, double work, const Run& run) {
  if (Recorder::current != nullptr && !(*operands.begin())->storage->device().is_meta())
    return Recorder::current->call(operands, results, work, run);
  return call(operands, results, work, run);
}

/// Throws while a graph is recorded, as `what` would not happen again in a replay.
void require_not_recording(const char* what);

/// The Value of a storage that is not on the meta device. Throws if a recording made the storage
/// and no replay has filled it.
inline const std::shared_ptr<Value>& contents(const Storage& storage) {
  require<ValueError>(storage.value() != nullptr,
                      "a tensor must have data, but this one was made in the build of a graph that "
                      "has not run");
  return storage.value();
}

/// Leaves `storage` with memory that may be changed in place for as long as the caller keeps the
/// lock.
void make_writable(Storage& storage);

/// What `Recorder::draw` returns: a key for each generator, and counters from one base.
inline constexpr Stream kRecordedStream{0x6b3f9d1a57c20000, int64_t{0x5d} << 56};

/// The numbers that `stream` stands for in the replay that this thread runs; outside one, itself.
Stream replayed(Stream stream);
/// Where each generator of this thread's replay stands. Returns the former setting.
std::span<const Stream> set_replayed(std::span<const Stream> streams);

/// To learn how the engine would fuse some work, a graph issues it again on a device of this type.
/// There even the smallest op is deferred, and `planner` gets the kernels, which it does not run.
inline constexpr auto kPlanning = static_cast<DeviceType>(255);

class Planner {
 public:
  virtual ~Planner() = default;
  /// Names the ops that the next kernel is made of.
  virtual void name(std::vector<const char*> ops) = 0;

  static constinit inline thread_local Planner* current = nullptr;
};

}  // namespace surefoot::engine
