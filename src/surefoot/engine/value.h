#pragma once

#include <memory>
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

/// A map that has not run yet: element `i` of its Value is `function` at step `i`.
struct Pending {
  Pending(Value& owner, ir::FunctionPtr function, Sources sources);
  ~Pending();
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;

  Value& owner;
  ir::FunctionPtr function;
  Sources sources;
  int weight;           ///< no less than the instructions of a kernel that fuses all of it
  bool is_constant;     ///< the same at every step, and so free to repeat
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
