#pragma once

#include <atomic>
#include <memory>

#include "surefoot/core/device.h"
#include "surefoot/core/dtype.h"
#include "surefoot/core/shape.h"
#include "surefoot/ir/layout.h"

namespace surefoot::engine {

struct Value;

/// The mutable cell that views share. What it holds, and whether that has been computed yet, is
/// the engine's business.
class Storage {
 public:
  /// For the engine, with its lock held. `value` is null on the meta device.
  Storage(std::shared_ptr<Value> value, int64_t bytes, Device device);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  /// Counts the writes to it.
  int64_t version() const { return version_.load(std::memory_order_relaxed); }
  void bump_version() { version_.fetch_add(1, std::memory_order_relaxed); }

  /// For the engine, with its lock held.
  const std::shared_ptr<Value>& value() const { return value_; }
  void hold(std::shared_ptr<Value> value);

 private:
  std::shared_ptr<Value> value_;
  int64_t bytes_;
  std::atomic<int64_t> version_{0};
  Device device_;
};

using StoragePtr = std::shared_ptr<Storage>;

/// Elements of a storage. Strides and offset count elements and are not negative.
struct View {
  View() = default;
  /// All of `storage`, in row-major order.
  View(StoragePtr storage, DType dtype, const Shape& shape);
  /// Throws unless every element lies inside `storage`.
  View(StoragePtr storage, DType dtype, Shape shape, Ints strides, int64_t offset);

  bool is_contiguous() const {
    int64_t expected = 1;
    for (int dim = shape.rank() - 1; dim >= 0; --dim) {
      if (shape[dim] != 1 && strides[dim] != expected) return shape.numel() == 0;
      expected *= shape[dim];
    }
    return true;
  }
  ir::Layout layout() const { return {shape, strides, offset}; }
  /// Its dimensions from the largest stride to the smallest.
  Ints memory_order() const;
  /// With dimension `i` taken from `order[i]`.
  View permuted(const Ints& order) const;
  /// Its strides when broadcast to `target`, which it must broadcast to.
  Ints broadcast_strides(const Shape& target) const;

  StoragePtr storage;
  Shape shape;
  Ints strides;
  int64_t offset = 0;
  DType dtype = DType::Float32;
  /// False for `.data`, whose writes autograd is not meant to notice.
  bool counts_writes = true;
};

}  // namespace surefoot::engine
