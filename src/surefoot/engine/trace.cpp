#include "surefoot/engine/trace.h"

#include <chrono>
#include <thread>

#include "surefoot/backend/backend.h"
#include "surefoot/core/error.h"
#include "surefoot/engine/lock.h"

namespace surefoot::engine {
namespace {

// Guarded by the engine's lock.
constinit std::vector<Event>* events = nullptr;
constinit bool wants_source = false;

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t distinct_elements(const ir::Layout& layout) {
  int64_t count = 1;
  for (const ir::Layout::Axis& axis : layout.axes()) count *= axis.stride == 0 ? 1 : axis.size;
  return count;
}

int64_t bytes_moved(const ir::Kernel& kernel) {
  const ir::Program& program = kernel.program;
  int64_t bytes = 0;
  for (int i = 0; i < program.inputs.size(); ++i) {
    const ir::Argument& input = kernel.inputs[i];
    const bool gathered = program.inputs[i].kind == ir::InputKind::Table;
    const int64_t count = gathered ? kernel.steps : distinct_elements(input.layout);
    bytes += std::min(count, input.size) * itemsize(program.inputs[i].dtype);
  }
  const auto width = [&](int result) {
    return itemsize(program.code[program.results[result]].dtype);
  };
  const int stores = kernel.stores.size();
  for (int i = 0; i < stores; ++i) bytes += distinct_elements(kernel.stores[i].layout) * width(i);
  if (const auto* reduction = std::get_if<ir::Reduction>(&kernel.sink))
    bytes += reduction->outer * reduction->inner * width(stores);
  if (const auto* scatter = std::get_if<ir::Scatter>(&kernel.sink))
    bytes += std::min(kernel.steps, scatter->size) * width(stores);
  return bytes;
}

}  // namespace

void begin_trace(bool with_source) {
  const Lock lock;
  require<ValueError>(events == nullptr, "only one profile or explain can run at a time");
  events = new std::vector<Event>;
  wants_source = with_source;
  Span::tracing = true;
}

std::vector<Event> end_trace() {
  const Lock lock;
  Span::tracing = false;
  const std::unique_ptr<std::vector<Event>> ended(std::exchange(events, nullptr));
  return ended ? std::move(*ended) : std::vector<Event>();
}

void Span::begin(Event::Kind kind) {
  event_ = std::make_unique<Event>(Event{kind});
  if (Op::current() != nullptr) event_->ops = {Op::current()};
  if (kind == Event::Kind::Op) event_->bytes = -host_allocator().stats().allocated_bytes;
  event_->thread = std::hash<std::thread::id>()(std::this_thread::get_id());
  event_->start = now();
}

void Span::describe(const ir::Kernel& kernel, Device device, const std::vector<const char*>& ops) {
  event_->ops.clear();
  for (const char* op : ops) {
    if (op != nullptr) event_->ops.emplace_back(op);
  }
  event_->bytes = bytes_moved(kernel);
  event_->steps = kernel.steps;
  event_->row_length = kernel.row_length;
  if (wants_source) event_->source = backend(device).source(kernel);
  event_->start = now();
}

void Span::end() noexcept {
  event_->duration = now() - event_->start;
  if (event_->kind == Event::Kind::Op) event_->bytes += host_allocator().stats().allocated_bytes;
  const Lock lock;
  try {
    if (events != nullptr && events->size() < kMostEvents) events->push_back(std::move(*event_));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the op has succeeded
  }
}

}  // namespace surefoot::engine
