#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "surefoot/backend/backend.h"
#include "surefoot/ir/function.h"

// The engine's own state. Everything here, reference counts included, needs the engine's lock.
namespace surefoot::engine {

struct Value;
using ValuePtr = std::shared_ptr<Value>;

/// An operand of a pending map. Values never change while a Source refers to them.
struct Source {
  ValuePtr value;  ///< null for an index or a scalar
  ir::Layout layout;
  Scalar scalar;
};

using Sources = SmallVector<Source, 3>;

/// Work that has not run yet. Element `i` of a map is `function` at step `i`; that of a fold
/// combines `function` over row `i` of the steps.
struct Pending {
  struct Fold {
    ir::Combine combine;
    int64_t length;
  };

  Pending(Value& owner, ir::FunctionPtr function, Sources sources, std::optional<Fold> fold);
  ~Pending();
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;

  /// The length of the rows that must be folded to get its elements, one each; otherwise 0.
  int64_t row_length() const;
  /// Whether it is far larger than the memory that it is computed from.
  bool expands() const;
  /// Whether it only spreads memory out, so that keeping it would save nothing.
  bool only_repeats() const;

  Value& owner;
  ir::FunctionPtr function;
  Sources sources;
  std::optional<Fold> fold;
  std::weak_ptr<Value> folded_from;  ///< a fold that it is an element-by-element map of
  const char* op;                    ///< that made it; may be null
  int64_t serial;                    ///< rises in order of creation
  double footprint = 0;              ///< bytes of memory behind it, counted once for each path
  int weight;                        ///< no less than the instructions of a kernel that fuses it
  bool is_constant;                  ///< the same at every step, and so free to repeat
  bool hot = false;
  int evaluations = 0;  ///< by kernels that did not keep the result
  Pending* older = nullptr;
  Pending* newer = nullptr;
};

/// The contents of a storage at one time: memory, or a pending map of other Values.
struct Value : std::enable_shared_from_this<Value> {
  Value(DType dtype, int64_t bytes, Device device) : bytes(bytes), device(device), dtype(dtype) {}
  ~Value();
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  /// A Value with uninitialised memory.
  static ValuePtr allocate(DType dtype, int64_t bytes, Device device);

  int64_t numel() const { return bytes / itemsize(dtype); }
  /// Ends its time as a pending map: `memory` holds the result.
  void settle(Block memory);
  void change_holders(int change);

  std::unique_ptr<Pending> pending;
  void* data = nullptr;
  Block block;
  std::shared_ptr<void> lender;  ///< keeps borrowed memory alive
  int64_t bytes;
  int holders = 0;  ///< storages; with more than one, a write copies first
  Device device;
  DType dtype;           ///< of a pending map's result; memory can be read as any dtype
  bool exposed = false;  ///< others know its address, so it is never deferred on, shared or moved
  bool read_only = false;

 private:
  void recount();
  bool orphaned_ = false;
};

/// All pending work in the process.
struct Backlog {
  Pending* newest = nullptr;
  int64_t count = 0;
  int64_t orphaned_bytes = 0;  ///< memory that no storage holds, kept only for pending maps
};

const Backlog& backlog();

}  // namespace surefoot::engine
