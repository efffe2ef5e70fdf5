#include "surefoot/engine/value.h"

#include <algorithm>

#include "surefoot/core/error.h"
#include "surefoot/core/recycling.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/view.h"

namespace surefoot::engine {
namespace {

constinit Backlog state;
constinit int64_t last_serial = 0;

}  // namespace

const Backlog& backlog() { return state; }

Pending::Pending(Value& owner, ir::FunctionPtr function, Sources sources, std::optional<Fold> fold)
    : owner(owner),
      function(std::move(function)),
      sources(std::move(sources)),
      fold(fold),
      op(Op::current()),
      serial(++last_serial),
      weight(static_cast<int>(this->function->lowered().code.size()) + (fold ? 2 : 0)),
      is_constant(!fold && std::ranges::all_of(this->function->lowered().inputs,
                                               [](const ir::Input& input) {
                                                 return input.kind == ir::InputKind::Scalar;
                                               })),
      older(std::exchange(state.newest, this)) {
  if (older != nullptr) older->newer = this;
  ++state.count;
  for (const Source& source : this->sources) {
    const Value* value = source.value.get();
    if (value == nullptr) continue;
    footprint += value->pending ? value->pending->footprint : static_cast<double>(value->bytes);
  }
}

int64_t Pending::row_length() const {
  if (fold) return fold->length;
  const ValuePtr origin = folded_from.lock();
  return origin && origin->pending ? origin->pending->row_length() : 0;
}

bool Pending::expands() const {
  return footprint > 0 && static_cast<double>(owner.bytes) > 4 * footprint;
}

bool Pending::only_repeats() const {
  return expands() && function->is_identity() && !fold && sources.size() == 1 && sources[0].value &&
         !sources[0].value->pending;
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
  auto value = make_recycled<Value>(dtype, bytes, device);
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
