#include "surefoot/engine/fusion.h"

#include <algorithm>

#include "surefoot/core/error.h"
#include "surefoot/engine/lock.h"

namespace surefoot::engine {
namespace {

using ir::Id;
using ir::InputKind;
using ir::Layout;
using ir::Opcode;
using ir::Part;

/// A Value that keeps being read is worth its memory.
constexpr int kMostEvaluations = 2;

Layout part_layout(const Layout& layout, Part part) {
  return part == Part::Whole ? layout : layout.scaled(2, part == Part::Imag ? 1 : 0);
}

}  // namespace

ir::Argument memory_argument(void* data, int64_t bytes, DType dtype, Layout layout) {
  const int64_t size = bytes / itemsize(dtype);
  invariant(layout.stays_within(size), "a kernel stays inside its operands");
  return {data, size, std::move(layout), {}};
}

void Plan::make(int64_t steps, Device device, FunctionRef<void(Plan&)> describe,
                FunctionRef<void(Plan&)> finish) {
  while (true) {
    // On the heap, as computing an obstacle recurses.
    std::unique_ptr<Plan> plan(new Plan(steps, device));
    plan->program_.code.reserve(32);
    describe(*plan);
    if (plan->obstacles_.empty()) return finish(*plan);
    const auto obstacles = std::move(plan->obstacles_);
    plan.reset();
    for (const ValuePtr& obstacle : obstacles) realize(obstacle);
  }
}

void realize(const ValuePtr& value) {
  if (!value->pending) return;
  Plan::make(
      value->numel(), value->device,
      [&](Plan& plan) {
        if (!value->pending) return;  // an obstacle's kernel, or another thread, has computed it
        value->pending->evaluations = 0;
        plan.read(value, value->dtype, Layout::dense(value->numel()));
      },
      [&](Plan& plan) {
        if (value->pending) plan.run(Plan::Purpose::Compute);
      });
}

Plan::Ids Plan::read(const ValuePtr& value, DType dtype, const Layout& layout) {
  if (!is_complex(dtype)) return {read_part(*value, dtype, layout, Part::Whole)};
  return {read_part(*value, dtype, layout, Part::Real),
          read_part(*value, dtype, layout, Part::Imag)};
}

Id Plan::read_part(Value& value, DType dtype, const Layout& layout, Part part) {
  if (value.pending) {
    if (const Fused* fused = fuse(value, dtype, layout))
      return fused->ids[part == Part::Imag ? 1 : 0];
    obstacles_.push_back(value.shared_from_this());
  }
  return load(value, dtype, layout, part);
}

Id Plan::load(Value& value, DType dtype, const Layout& layout, Part part) {
  for (const Leaf& leaf : leaves_) {
    if (leaf.value == &value && leaf.id != ir::kNone && leaf.dtype == dtype && leaf.part == part &&
        leaf.layout == layout) {
      return leaf.id;
    }
  }
  const DType real = real_dtype(dtype);
  const int input =
      declare(InputKind::Tensor, real,
              memory_argument(value.data, value.bytes, real, part_layout(layout, part)));
  const Id id = program_.append({.opcode = Opcode::Input, .dtype = real, .immediate = input});
  leaves_.push_back({&value, dtype, part, layout, id});
  return id;
}

const Plan::Fused* Plan::fuse(Value& value, DType dtype, const Layout& layout) {
  const Pending& pending = *value.pending;
  if (dtype != value.dtype) return nullptr;
  for (const Fused& fused : fused_) {
    if (fused.value == &value)
      return pending.is_constant || fused.layout == layout ? &fused : nullptr;
  }
  if (!pending.is_constant && (pending.evaluations >= kMostEvaluations || !layout.is_injective())) {
    return nullptr;
  }
  SmallVector<Layout, 3> layouts;
  for (const Source& source : pending.sources) {
    std::optional<Layout> composed = layout.then(source.layout);
    if (!composed) return nullptr;
    layouts.push_back(std::move(*composed));
  }
  Ids ids = splice(*pending.function, pending.sources, layouts);
  fused_.push_back({&value, layout, std::move(ids)});
  return &fused_.back();
}

Plan::Ids Plan::apply(const ir::Function& function, const Sources& sources) {
  SmallVector<Layout, 3> layouts;
  for (const Source& source : sources) layouts.push_back(source.layout);
  return splice(function, sources, layouts);
}

Plan::Ids Plan::splice(const ir::Function& function, const Sources& sources,
                       const SmallVector<Layout, 3>& layouts) {
  const ir::Program& body = function.lowered();
  SmallVector<Id, 16> ids;
  for (ir::Instruction instruction : body.code) {
    for (Id& arg : instruction.args) arg = arg == ir::kNone ? arg : ids[arg];
    if (instruction.opcode == Opcode::Input || instruction.opcode == Opcode::Gather) {
      const ir::Input& input = body.inputs[instruction.immediate];
      const Source& source = sources[input.operand];
      const Layout& layout = layouts[input.operand];
      if (input.kind == InputKind::Tensor) {
        const DType dtype = function.source().inputs[input.operand].dtype;
        ids.push_back(read_part(*source.value, dtype, layout, input.part));
        continue;
      }
      ir::Argument argument{nullptr, 0, layout, source.scalar};
      if (input.part == Part::Imag) argument.scalar = source.scalar.imag();
      if (input.kind == InputKind::Table) {
        if (source.value->pending) obstacles_.push_back(source.value);
        argument.data = source.value->data;
        argument.size = source.value->bytes / itemsize(input.dtype);
        leaves_.push_back({source.value.get(), input.dtype, Part::Whole, {}, ir::kNone});
      }
      instruction.immediate = declare(input.kind, input.dtype, std::move(argument));
    }
    ids.push_back(program_.append(instruction));
  }
  Ids results;
  for (const Id result : body.results) results.push_back(ids[result]);
  return results;
}

int Plan::declare(InputKind kind, DType dtype, ir::Argument argument) {
  kernel_.inputs.push_back(std::move(argument));
  return program_.add_input({kind, dtype});
}

Id Plan::widen(Id id) {
  const DType dtype = program_.code[id].dtype;
  if (dtype == math_dtype(dtype)) return id;
  return program_.append({Opcode::Cast, math_dtype(dtype), {id, ir::kNone, ir::kNone}});
}

void Plan::store(const Ids& ids, DType dtype, void* data, int64_t bytes, const Layout& layout) {
  for (int i = 0; i < ids.size(); ++i) {
    const Part part = ids.size() == 1 ? Part::Whole : (i == 0 ? Part::Real : Part::Imag);
    program_.results.push_back(ids[i]);
    kernel_.stores.push_back(
        memory_argument(data, bytes, real_dtype(dtype), part_layout(layout, part)));
  }
}

/// Keeps the fused Values that will be needed again. Beside a reduction or a write that need is
/// only a guess, since the caller still holds its argument even if that is a temporary; there a
/// Value is kept when it is evaluated for the second time.
SmallVector<const Plan::Fused*, 4> Plan::choose_outputs(Purpose purpose) {
  SmallVector<const Fused*, 4> outputs;
  for (int i = fused_.size() - 1; i >= 0; --i) {
    const Fused& fused = fused_[i];
    Pending& pending = *fused.value->pending;
    const bool is_root = purpose == Purpose::Compute && i == fused_.size() - 1;
    const bool outlives = fused.value->weak_from_this().use_count() > fused.expiring;
    const bool wanted = outlives && !pending.is_constant &&
                        (purpose == Purpose::Compute || pending.evaluations > 0) &&
                        fused.layout.covers(fused.value->numel());
    if (is_root || wanted) {
      outputs.push_back(&fused);
    } else if (outlives) {
      ++pending.evaluations;
      continue;
    }
    for (const Source& source : pending.sources) expire(source.value.get());
  }
  return outputs;
}

void Plan::expire(const Value* value) {
  for (Fused& fused : fused_) fused.expiring += fused.value == value ? 1 : 0;
  for (Leaf& leaf : leaves_) leaf.expiring += leaf.value == value ? 1 : 0;
}

/// An input that nothing will need after this kernel, and whose elements are each read at the
/// step that would overwrite them.
Value* Plan::find_donor(const Fused& output, const SmallVector<Output, 4>& taken) const {
  for (const Leaf& leaf : leaves_) {
    Value* value = leaf.value;
    const auto reads_it = [&](const Leaf& other) { return other.value == value; };
    const auto took_it = [&](const Output& other) { return other.donor == value; };
    if (leaf.id != ir::kNone && leaf.part == Part::Whole && output.ids.size() == 1 &&
        value->weak_from_this().use_count() == leaf.expiring && !value->exposed &&
        value->bytes == output.value->bytes &&
        itemsize(leaf.dtype) == itemsize(output.value->dtype) && leaf.layout == output.layout &&
        std::ranges::count_if(leaves_, reads_it) == 1 && std::ranges::none_of(taken, took_it)) {
      return value;
    }
  }
  return nullptr;
}

void Plan::run(Purpose purpose, const Ids& tail, const decltype(ir::Kernel::sink)& sink) {
  Backend& device = backend(device_);
  bool overwrites = purpose == Purpose::Mutate;
  SmallVector<Output, 4> outputs;
  for (const Fused* fused : choose_outputs(purpose)) {
    Output output{fused->value->shared_from_this(),
                  {},
                  purpose == Purpose::Compute ? find_donor(*fused, outputs) : nullptr};
    if (output.donor == nullptr) output.memory = device.allocator().allocate(output.value->bytes);
    overwrites = overwrites || output.donor != nullptr;
    store(fused->ids, output.value->dtype,
          output.donor != nullptr ? output.donor->data : output.memory.data(), output.value->bytes,
          fused->layout);
    outputs.push_back(std::move(output));
  }
  program_.results.append(tail.begin(), tail.end());
  kernel_.sink = sink;

  if (overwrites || kernel_.steps < kLongKernel) {
    device.run(kernel_);
  } else {
    // These references also tell other threads not to overwrite the inputs.
    SmallVector<ValuePtr, 8> inputs;
    for (const Leaf& leaf : leaves_) inputs.push_back(leaf.value->shared_from_this());
    run_unlocked([&] { device.run(kernel_); });
  }
  for (Output& output : outputs) {
    if (output.donor != nullptr) output.memory = std::move(output.donor->block);
  }
  for (Output& output : outputs) {
    if (output.value->pending) output.value->settle(std::move(output.memory));
  }
}

}  // namespace surefoot::engine
