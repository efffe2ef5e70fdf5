#include "surefoot/engine/engine.h"

#include <algorithm>
#include <array>

#include "surefoot/core/error.h"
#include "surefoot/core/recycling.h"
#include "surefoot/engine/deferral.h"
#include "surefoot/engine/foreign.h"
#include "surefoot/engine/fusion.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/small.h"
#include "surefoot/engine/trace.h"

namespace surefoot::engine {
namespace {

using ir::Layout;

StoragePtr store(ValuePtr value) {
  const int64_t bytes = value->bytes;
  const Device device = value->device;
  return make_recycled<Storage>(std::move(value), bytes, device);
}

StoragePtr without_data(DType dtype, int64_t numel) {
  return make_recycled<Storage>(nullptr, numel * itemsize(dtype), Device{DeviceType::Meta});
}

/// A view's contents at this moment, whatever is written to its storage later.
Source source_of(const View& view) { return {contents(*view.storage), view.layout(), {}}; }

ValuePtr duplicate(Source source, DType dtype, int64_t numel) {
  const Device device = source.value->device;
  return make_value(ir::Function::cast(dtype, dtype), numel, device, {std::move(source)});
}

/// Like `duplicate`, but shares the Value if that is all of it.
ValuePtr snapshot(const View& view) {
  const ValuePtr& value = contents(*view.storage);
  const int64_t numel = view.shape.numel();
  const bool whole = numel * itemsize(view.dtype) == value->bytes && view.is_contiguous();
  return whole && !value->exposed ? value : duplicate(source_of(view), view.dtype, numel);
}

/// Leaves `storage` with memory that nothing else refers to, so that it can change in place.
void make_exclusive(Storage& storage) {
  while (contents(storage)->pending ||
         (storage.value().use_count() > 1 && !storage.value()->exposed)) {
    const ValuePtr value = storage.value();
    const auto is_shared = [&] { return value.use_count() > 2 && storage.value() == value; };
    realize(value);
    if (value->holders == 1 && is_shared()) realize_readers(*value);
    if (!is_shared() || value->exposed) continue;
    // Another storage holds it, or a kernel on another thread is reading it.
    const DType unit = value->bytes % 4 == 0 ? DType::Float32 : DType::UInt8;
    const int64_t count = value->bytes / itemsize(unit);
    const ValuePtr own = duplicate({value, Layout::dense(count), {}}, unit, count);
    realize(own);
    if (storage.value() == value && !value->exposed) storage.hold(own);
  }
}

bool overlap(const Value& a, const Value& b) {
  if (&a == &b) return true;
  const auto first = reinterpret_cast<intptr_t>(a.data);
  const auto second = reinterpret_cast<intptr_t>(b.data);
  return a.exposed && b.exposed && first < second + b.bytes && second < first + a.bytes;
}

/// The contents of `view`, safe to read while `target` changes.
Source apart_from(const Storage& target, const View& view) {
  Source source = source_of(view);
  if (!overlap(*source.value, *contents(target))) return source;
  const int64_t numel = view.shape.numel();
  ValuePtr copied = duplicate(std::move(source), view.dtype, numel);
  realize(copied);
  return {std::move(copied), Layout::dense(numel), {}};
}

void require_writable(const Storage& storage) {
  require<ValueError>(!is_read_only(storage),
                      "the tensor written to must be writable, but its memory is borrowed from a "
                      "read-only array; clone() it first");
}

/// Runs a kernel that changes `target` in place.
void mutate(Storage& target, Visibility visibility, int64_t steps,
            FunctionRef<void(Plan&)> describe, FunctionRef<void(Plan&, Plan::Purpose)> run) {
  make_exclusive(target);
  std::optional<Lock> keep_exclusive;
  if (visibility == Visibility::Public) keep_exclusive.emplace();
  Plan::make(steps, target.device(), describe, [&](Plan& plan) {
    run(plan, keep_exclusive ? Plan::Purpose::Mutate : Plan::Purpose::Produce);
  });
}

void count_write(const View& target) {
  if (target.counts_writes) target.storage->bump_version();
}

void write_elements(const View& target, const View& source, Visibility visibility) {
  Storage& storage = *target.storage;
  const int64_t numel = target.shape.numel();
  if (storage.device().is_meta() || numel == 0) return;
  if (!target.is_contiguous()) {
    const Ints order = target.memory_order();
    if (!std::ranges::is_sorted(order)) {
      return write_elements(target.permuted(order), source.permuted(order), visibility);
    }
  }
  if (Recorder* recorder = Recorder::current) return recorder->write(target, source);

  const Lock lock;
  const Layout layout = target.layout();
  const bool whole = layout.is_dense() && numel * itemsize(target.dtype) == storage.bytes();
  if (source.storage == target.storage && source.layout() == layout) return;
  if (whole && !contents(storage)->exposed) {
    ValuePtr value = snapshot(source);
    // State that is updated in place, such as a parameter, must not keep a fold's input alive.
    if (value->pending && value->pending->row_length() > 0) realize(value);
    if (!storage.value()->exposed) {  // as it may have become while the snapshot ran
      storage.hold(std::move(value));
      return;
    }
  }
  if (write_small(target, source)) return;
  const Source input = apart_from(storage, source);
  mutate(
      storage, visibility, numel,
      [&](Plan& plan) {
        plan.allow_rows();
        plan.store(plan.read(input.value, target.dtype, input.layout), target.dtype,
                   storage.value()->data, storage.bytes(), layout);
      },
      [](Plan& plan, Plan::Purpose purpose) { plan.run(purpose); });
}

}  // namespace

StoragePtr map(const ir::FunctionPtr& function, int64_t steps, Device device, Operands operands) {
  if (device.is_meta()) return without_data(function->result_dtype(), steps);
  if (Recorder* recorder = Recorder::current)
    return recorder->map(function, steps, device, operands);
  const Lock lock;
  Sources sources;
  for (Operand& operand : operands) {
    sources.push_back({operand.storage != nullptr ? contents(**operand.storage) : nullptr,
                       std::move(operand.layout), operand.scalar});
  }
  return store(make_value(function, steps, device, std::move(sources)));
}

StoragePtr copy(const View& source) {
  if (source.storage->device().is_meta()) return without_data(source.dtype, source.shape.numel());
  if (Recorder* recorder = Recorder::current) return recorder->copy(source);
  const Lock lock;
  return store(snapshot(source));
}

StoragePtr reduce(const View& source, ir::Combine combine, int64_t outer, int64_t length,
                  int64_t inner) {
  const DType dtype = math_dtype(source.dtype);
  const Device device = source.storage->device();
  if (device.is_meta()) return without_data(dtype, outer * inner);
  invariant(outer * length * inner == source.shape.numel() && source.shape.numel() > 0,
            "a reduction covers a tensor that is not empty");
  if (Recorder* recorder = Recorder::current)
    return recorder->reduce(source, {combine, outer, length, inner, nullptr});
  const Lock lock;
  if (inner == 1 && (source.shape.numel() > kLargestEager || !device.is_cpu())) {
    if (ValuePtr pending = defer_fold(source_of(source), source.dtype, outer, {combine, length}))
      return store(std::move(pending));
  }
  ValuePtr result = Value::allocate(dtype, outer * inner * itemsize(dtype), device);
  if (reduce_small(source, {combine, outer, length, inner, result->data}))
    return store(std::move(result));
  const Source input = source_of(source);
  const DType input_dtype = source.dtype;
  ir::Id id = ir::kNone;
  Plan::make(
      outer * length * inner, device,
      [&](Plan& plan) {
        // A row that two tasks share is computed by both, so it must be short beside a task.
        if (device.is_cpu() && inner <= ir::kLongestRow) plan.allow_rows(ir::kLongestRow / 4);
        id = plan.widen(plan.read(input.value, input_dtype, input.layout)[0]);
      },
      [&](Plan& plan) {
        plan.run(Plan::Purpose::Produce, {id},
                 ir::Reduction{combine, outer, length, inner, result->data});
      });
  return store(std::move(result));
}

void write(const View& target, const View& source, Visibility visibility) {
  if (!write_whole(target, source)) {
    require_writable(*target.storage);
    write_elements(target, source, visibility);
  }
  count_write(target);
}

void scatter(const View& view, ir::Combine combine, const View& values, const View& positions,
             int64_t groups, Visibility visibility) {
  Storage& target = *view.storage;
  require_writable(target);
  if (target.device().is_meta() || values.shape.numel() == 0) return count_write(view);
  if (Recorder* recorder = Recorder::current) {
    recorder->scatter(view, combine, values, positions, groups);
    return count_write(view);
  }
  const Lock lock;
  const Source value = apart_from(target, values);
  const Source position = apart_from(target, positions);
  Plan::Ids ids;
  const auto describe = [&](Plan& plan) {
    ids = {plan.read(value.value, values.dtype, value.layout)[0],
           plan.read(position.value, DType::Int64, position.layout)[0]};
  };
  const auto run = [&](Plan& plan, Plan::Purpose purpose) {
    plan.run(purpose, ids,
             ir::Scatter{combine, target.value()->data, target.bytes() / itemsize(values.dtype),
                         groups});
  };
  mutate(target, visibility, values.shape.numel(), describe, run);
  count_write(view);
}

SmallVector<StoragePtr, 2> call(std::initializer_list<const View*> operands,
                                std::initializer_list<ResultType> results, double work,
                                FunctionRef<void(const Call&)> run) {
  const Device device = (*operands.begin())->storage->device();
  SmallVector<StoragePtr, 2> storages;
  for (const auto& [dtype, numel] : results) storages.push_back(allocate(dtype, numel, device));
  if (device.is_meta()) return storages;
  require_not_recording("this op's kernel");
  const Lock lock;
  Call call{backend(device), {}, {}};
  SmallVector<ValuePtr, 2> inputs;
  for (const View* operand : operands) inputs.push_back(contents(*operand->storage));
  for (const View* operand : operands) {
    const ValuePtr& value = inputs[call.operands.size()];
    realize(value);
    call.operands.push_back(static_cast<char*>(value->data) +
                            (operand->offset * itemsize(operand->dtype)));
  }
  Span span(Event::Kind::Primitive);
  if (span) {
    for (const View* operand : operands)
      span->bytes += operand->shape.numel() * itemsize(operand->dtype);
    for (const StoragePtr& result : storages) span->bytes += result->bytes();
  }
  for (const StoragePtr& result : storages) call.results.push_back(result->value()->data);
  if (work < static_cast<double>(8 * kLongKernel)) {
    run(call);
  } else {
    run_unlocked([&] { run(call); });
  }
  return storages;
}

StoragePtr allocate(DType dtype, int64_t numel, Device device) {
  if (device.is_meta()) return without_data(dtype, numel);
  if (Recorder* recorder = Recorder::current)
    return recorder->allocate(numel * itemsize(dtype), device);
  const Lock lock;
  return store(Value::allocate(dtype, numel * itemsize(dtype), device));
}

StoragePtr from_host(DType dtype, int64_t numel, Device device, FunctionRef<void(void*)> fill) {
  const int64_t bytes = numel * itemsize(dtype);
  Block memory = host_allocator().allocate(bytes);
  fill(memory.data());
  if (device.is_meta()) return without_data(dtype, numel);
  if (!device.is_cpu()) {
    Block uploaded = backend(device).allocator().allocate(bytes);
    backend(device).upload(uploaded.data(), memory.data(), bytes);
    memory = std::move(uploaded);
  }
  const Lock lock;
  auto value = make_recycled<Value>(dtype, bytes, device);
  value->settle(std::move(memory));
  StoragePtr storage = store(std::move(value));
  return Recorder::current != nullptr ? Recorder::current->literal(std::move(storage)) : storage;
}

void to_host(const View& source, void* host) {
  Backend& device = backend(source.storage->device());
  const int64_t numel = source.shape.numel();
  const int64_t size = itemsize(source.dtype);
  if (numel == 0) return;
  if (Recorder* recorder = Recorder::current) return recorder->to_host(source, host);
  const Lock lock;
  if (const ValuePtr& value = source.storage->value();
      value && !value->pending && source.is_contiguous())
    return device.download(host, static_cast<char*>(value->data) + (source.offset * size),
                           numel * size);
  Source input = source_of(source);
  const bool partial = input.value->pending && numel * size < input.value->bytes;
  if (partial || !input.layout.is_dense()) {
    input = {duplicate(std::move(input), source.dtype, numel), Layout::dense(numel), {}};
  }
  realize(input.value);
  device.download(host, static_cast<char*>(input.value->data) + (input.layout.offset() * size),
                  numel * size);
}

StoragePtr borrow(void* data, int64_t bytes, std::shared_ptr<void> lender, bool read_only) {
  return borrow_on(Device{}, data, bytes, std::move(lender), read_only);
}

void* expose(Storage& storage) {
  backend(storage.device());
  require_not_recording("what is done with the address of a tensor");
  const Lock lock;
  make_exclusive(storage);
  storage.value()->exposed = true;
  return storage.value()->data;
}

void make_writable(Storage& storage) {
  require_writable(storage);
  const Lock lock;
  make_exclusive(storage);
}

bool is_read_only(const Storage& storage) {
  const Lock lock;
  return storage.value() && storage.value()->read_only;
}

void synchronize() {
  const Lock lock;
  realize_all();
}

}  // namespace surefoot::engine
