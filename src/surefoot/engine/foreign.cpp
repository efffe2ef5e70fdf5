#include "surefoot/engine/foreign.h"

#include "surefoot/core/recycling.h"
#include "surefoot/engine/fusion.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"

namespace surefoot::engine {

void call_foreign(const std::vector<View>& views, FunctionRef<void(void* const*)> run) {
  require_not_recording("inline code");
  const Lock lock;
  // These references also tell other threads not to overwrite the memory.
  std::vector<ValuePtr> values;
  std::vector<void*> addresses;
  values.reserve(views.size());
  for (const View& view : views) values.push_back(contents(*view.storage));
  for (const View& view : views) {
    const ValuePtr& value = values[addresses.size()];
    realize(value);
    const int64_t offset = view.shape.numel() == 0 ? 0 : view.offset;
    addresses.push_back(static_cast<char*>(value->data) + (offset * itemsize(view.dtype)));
  }
  run_unlocked([&] { run(addresses.data()); });
}

StoragePtr borrow_on(Device device, void* data, int64_t bytes, std::shared_ptr<void> lender,
                     bool read_only) {
  const Lock lock;
  auto value = make_recycled<Value>(DType::UInt8, bytes, device);
  value->data = data;
  value->lender = std::move(lender);
  value->exposed = true;
  value->read_only = read_only;
  return make_recycled<Storage>(std::move(value), bytes, device);
}

}  // namespace surefoot::engine
