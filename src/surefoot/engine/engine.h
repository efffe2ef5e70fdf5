#pragma once

#include "surefoot/backend/backend.h"
#include "surefoot/core/function_ref.h"
#include "surefoot/engine/view.h"
#include "surefoot/ir/function.h"

/// Everything that touches the contents of a storage. The engine decides when work runs and what
/// is fused with what; results are as if each call had run at once. Callers have checked their
/// arguments, so these throw only for lack of memory, a read-only target, or an interrupt.
namespace surefoot::engine {

/// What one input of a function reads, by the input's kind.
struct Operand {
  const StoragePtr* storage = nullptr;  ///< of a tensor or a table
  ir::Layout layout;                    ///< of a tensor or an index
  Scalar scalar;
};
using Operands = SmallVector<Operand, 4>;

/// A storage whose element `i` is `function` at step `i`.
StoragePtr map(const ir::FunctionPtr& function, int64_t steps, Device device, Operands operands);

/// A storage of its own for the present contents of `source`, in row-major order. Costs nothing
/// until one of the two is written to, if `source` is a whole storage in that order.
StoragePtr copy(const View& source);

/// Combines the real `source` over the middle of (outer, length, inner), in its math dtype.
StoragePtr reduce(const View& source, ir::Combine combine, int64_t outer, int64_t length,
                  int64_t inner);

/// A write to a `Private` target, which only the caller has seen, may be interrupted half way.
enum class Visibility : uint8_t { Public, Private };

/// Copies between views of one shape and dtype. They may overlap.
void write(const View& target, const View& source, Visibility visibility = Visibility::Public);

/// Combines each real value into `target`'s storage at its int64 position, or drops it if
/// there is none. Only `Assign` takes a dtype that is no math dtype. See `ir::Scatter` for
/// `groups`.
void scatter(const View& target, ir::Combine combine, const View& values, const View& positions,
             int64_t groups, Visibility visibility);

/// What a primitive other than a fused kernel needs: the address of the first element of each
/// operand, and uninitialised memory for each result.
struct Call {
  Backend& backend;
  SmallVector<const void*, 2> operands;
  SmallVector<void*, 2> results;
};
struct ResultType {
  DType dtype;
  int64_t numel;
};
/// Calls `run` unless the device is meta. `work` is a rough count of its operations.
SmallVector<StoragePtr, 2> call(std::initializer_list<const View*> operands,
                                std::initializer_list<ResultType> results, double work,
                                FunctionRef<void(const Call&)> run);

/// Uninitialised memory, all of which the caller must write before anyone else sees it.
StoragePtr allocate(DType dtype, int64_t numel, Device device);

/// A new storage, which `fill` writes through a pointer to host memory.
StoragePtr from_host(DType dtype, int64_t numel, Device device, FunctionRef<void(void*)> fill);
/// Copies the elements to host memory, in row-major order.
void to_host(const View& source, void* host);

/// A storage over host memory that `lender` keeps alive.
StoragePtr borrow(void* data, int64_t bytes, std::shared_ptr<void> lender, bool read_only);
/// The address of a storage, which from now on stays valid and up to date as long as it lives.
void* expose(Storage& storage);
bool is_read_only(const Storage& storage);

/// Runs all pending work.
void synchronize();

/// On unless `SUREFOOT_FUSION=off`. When off, every op runs at once; the results are the same.
bool fusion_enabled();
void set_fusion_enabled(bool enabled);

/// Whether the work that this thread issues from now on is `ir::Kernel::hot`, whenever it runs.
/// Returns the former setting.
bool set_hot(bool hot);

}  // namespace surefoot::engine
