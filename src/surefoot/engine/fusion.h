#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/engine/value.h"

namespace surefoot::engine {

/// Kernels of fewer steps keep the lock and the GIL: letting go would cost more than it gives.
inline constexpr int64_t kLongKernel = 1 << 15;

/// One kernel: some results, with the pending maps that they depend on fused in.
///
/// A pending Value is fused if each of its elements is needed at most once. Any other is an
/// obstacle, which must be computed before the plan is made again; `Plan::make` does that.
///
/// A pending fold, and the maps of it, are fused if each row of the kernel's steps needs just their
/// element for that row. They are then computed once a row, while the row is in the cache.
class Plan {
 public:
  /// The values of a real number, or of both parts of a complex one.
  using Ids = SmallVector<ir::Id, 2>;

  /// Calls `describe` on fresh plans until one meets no obstacle, and then `finish` on that one.
  static void make(int64_t steps, Device device, FunctionRef<void(Plan&)> describe,
                   FunctionRef<void(Plan&)> finish);

  /// Not for a kernel that will scatter.
  void allow_rows(int64_t longest = ir::kLongestRow) { longest_row_ = longest; }
  /// Reads all of the pending `value`, for a kernel that computes it.
  void read_whole(const ValuePtr& value);

  Ids read(const ValuePtr& value, DType dtype, const ir::Layout& layout);
  Ids apply(const ir::Function& function, const Sources& sources);
  ir::Id widen(ir::Id id);
  /// Writes `ids` to memory that the caller keeps alive and that the kernel does not read.
  void store(const Ids& ids, DType dtype, void* data, int64_t bytes, const ir::Layout& layout);

  enum class Purpose : uint8_t {
    Compute,  ///< of the first Value read, which is pending
    Produce,  ///< of new memory, which an interrupt may leave half written
    Mutate,   ///< of memory that is in use
  };
  /// `tail` are the results that `sink` consumes.
  void run(Purpose purpose, const Ids& tail = {}, const decltype(ir::Kernel::sink)& sink = {});

 private:
  /// What a layout counts.
  enum class Space : uint8_t { Steps, Rows };

  struct Fused {
    Value* value;
    ir::Layout layout;
    Space space;
    Ids ids;
    int64_t expiring = 0;  ///< references to it that end with this kernel
  };
  struct Leaf {
    Value* value;
    DType dtype;
    ir::Part part;
    ir::Layout layout;
    Space space;
    ir::Id id;
    int64_t expiring = 0;
  };
  struct Output {
    ValuePtr value;
    Block memory;
    Value* donor = nullptr;  ///< whose memory it overwrites, in place of new memory
  };

  Plan(int64_t steps, Device device) : kernel_(program_, steps), device_(device) {}

  const Fused* fuse(Value& value, DType dtype, const ir::Layout& layout, Space space);
  const Fused* fuse_fold(Value& value, const ir::Layout& layout, Space space);
  bool spreads_over_rows(const Value& value, const ir::Layout& layout);
  ir::Id read_part(Value& value, DType dtype, const ir::Layout& layout, ir::Part part, Space space);
  ir::Id load(Value& value, DType dtype, const ir::Layout& layout, ir::Part part, Space space);
  Ids splice(const ir::Function& function, const Sources& sources,
             const SmallVector<ir::Layout, 3>& layouts, Space space);
  int declare(ir::InputKind kind, DType dtype, ir::Argument argument, Space space);
  ir::Id append_once(const ir::Instruction& instruction);

  bool is_cheap(const Fused& fused) const;
  bool is_worth_keeping(const Fused& fused, Purpose purpose) const;
  std::vector<const char*> op_names(Purpose purpose) const;
  SmallVector<const Fused*, 4> choose_outputs(Purpose purpose);
  void expire(const Value* value);
  Value* find_donor(const Fused& output, const SmallVector<Output, 4>& taken) const;

  ir::Program program_;
  ir::Kernel kernel_;
  Device device_;
  int64_t longest_row_ = 0;
  SmallVector<Fused, 8> fused_;  ///< producers before their consumers
  SmallVector<Leaf, 8> leaves_;
  SmallVector<ValuePtr, 2> obstacles_;
};

/// Computes `value` if it is pending. If this throws, it is still pending.
void realize(const ValuePtr& value);

/// A kernel argument for memory, checked to stay inside it.
ir::Argument memory_argument(void* data, int64_t bytes, DType dtype, ir::Layout layout);

}  // namespace surefoot::engine
