#include "surefoot/engine/value.h"

#include <algorithm>

#include "surefoot/engine/lock.h"
#include "surefoot/engine/view.h"

namespace surefoot::engine {
namespace {

constinit Backlog state;

}  // namespace

const Backlog& backlog() { return state; }

Pending::Pending(Value& owner, ir::FunctionPtr function, Sources sources)
    : owner(owner),
      function(std::move(function)),
      sources(std::move(sources)),
      weight(static_cast<int>(this->function->lowered().code.size())),
      is_constant(std::ranges::all_of(
          this->function->lowered().inputs,
          [](const ir::Input& input) { return input.kind == ir::InputKind::Scalar; })),
      older(std::exchange(state.newest, this)) {
  if (older != nullptr) older->newer = this;
  ++state.count;
}

Pending::~Pending() {
  if (older != nullptr) older->newer = newer;
  (newer != nullptr ? newer->older : state.newest) = older;
  --state.count;
}

Value::~Value() {
  if (orphaned_) state.orphaned_bytes -= bytes;
  if (lender) release_when_unlocked(std::move(lender));
}

ValuePtr Value::allocate(DType dtype, int64_t bytes, Device device) {
  auto value = std::make_shared<Value>(dtype, bytes, device);
  value->settle(backend(device).allocator().allocate(bytes));
  return value;
}

void Value::settle(Block memory) {
  block = std::move(memory);
  data = block.data();
  pending.reset();
  recount();
}

void Value::change_holders(int change) {
  holders += change;
  recount();
}

void Value::recount() {
  const bool orphaned = holders == 0 && !pending;
  if (orphaned != orphaned_) state.orphaned_bytes += orphaned ? bytes : -bytes;
  orphaned_ = orphaned;
}

Storage::Storage(std::shared_ptr<Value> value, int64_t bytes, Device device)
    : bytes_(bytes), device_(device) {
  hold(std::move(value));
}

Storage::~Storage() {
  const Lock lock;
  hold(nullptr);
}

void Storage::hold(std::shared_ptr<Value> value) {
  if (value) value->change_holders(1);
  if (value_) value_->change_holders(-1);
  value_ = std::move(value);
}

}  // namespace surefoot::engine
