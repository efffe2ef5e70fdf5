#include "surefoot/engine/fusion.h"

#include <algorithm>

#include "surefoot/core/error.h"
#include "surefoot/engine/deferral.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/trace.h"

namespace surefoot::engine {
namespace {

using ir::Id;
using ir::InputKind;
using ir::Layout;
using ir::Opcode;
using ir::Part;

/// A Value that keeps being read is worth its memory. An evaluation that does not keep it uses up
/// half of this, or less if keeping would gain little.
constexpr int kPatience = 8;

/// Roughly, in vector additions.
int cost_of(const ir::Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::Input || opcode == Opcode::Constant) return 0;
  if (opcode == Opcode::Div || opcode == Opcode::Sqrt) return 3;
  if (instruction.dtype == DType::Float32 && opcode >= Opcode::Exp && opcode <= Opcode::Erf)
    return 14;
  const bool is_slow = opcode == Opcode::Gather || opcode == Opcode::Random ||
                       (opcode >= Opcode::Mod && opcode <= Opcode::CopySign) ||
                       opcode >= Opcode::Exp;
  return is_slow ? 100 : 1;
}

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
    auto obstacles = std::move(plan->obstacles_);
    plan.reset();
    // Newest first, as its kernel may compute the older ones on the way.
    std::ranges::sort(obstacles, std::greater(),
                      [](const ValuePtr& value) { return value->pending->serial; });
    for (const ValuePtr& obstacle : obstacles) realize(obstacle);
  }
}

void realize(const ValuePtr& value) {
  if (!value->pending) return;
  Plan::make(
      value->numel(), value->device,
      [&](Plan& plan) {
        if (!value->pending) return;  // an obstacle's kernel, or another thread, has computed it
        plan.read_whole(value);
      },
      [&](Plan& plan) {
        if (value->pending) plan.run(Plan::Purpose::Compute);
      });
}

void Plan::read_whole(const ValuePtr& value) {
  allow_rows();
  value->pending->evaluations = 0;
  const Layout layout = Layout::dense(value->numel());
  const int64_t length = value->pending->row_length();
  if (length > 0) {
    kernel_.row_length = length;
    kernel_.steps *= length;
  }
  const Fused* root = fuse(*value, value->dtype, layout, length > 0 ? Space::Rows : Space::Steps);
  invariant(root != nullptr, "a pending Value can be computed by itself");
}

Plan::Ids Plan::read(const ValuePtr& value, DType dtype, const Layout& layout) {
  if (!is_complex(dtype)) return {read_part(*value, dtype, layout, Part::Whole, Space::Steps)};
  return {read_part(*value, dtype, layout, Part::Real, Space::Steps),
          read_part(*value, dtype, layout, Part::Imag, Space::Steps)};
}

/// Whether `layout` gives each row of the steps its own element of a Value that awaits a fold of
/// such rows. If so, the kernel takes on those rows.
bool Plan::spreads_over_rows(const Value& value, const Layout& layout) {
  const int64_t length = value.pending->row_length();
  if (length == 0 || length > longest_row_ ||
      (kernel_.row_length != 0 && kernel_.row_length != length))
    return false;
  Layout spread = Layout::dense(value.numel());
  spread.append(length, 0);
  if (layout != spread) return false;
  kernel_.row_length = length;
  return true;
}

Id Plan::read_part(Value& value, DType dtype, const Layout& layout, Part part, Space space) {
  if (!value.pending) return load(value, dtype, layout, part, space);
  if (space == Space::Steps && dtype == value.dtype && spreads_over_rows(value, layout)) {
    const Id id = read_part(value, dtype, Layout::dense(value.numel()), part, Space::Rows);
    return append_once({Opcode::Spread, program_.code[id].dtype, {id, ir::kNone, ir::kNone}});
  }
  if (const Fused* fused = fuse(value, dtype, layout, space))
    return fused->ids[part == Part::Imag ? 1 : 0];
  obstacles_.push_back(value.shared_from_this());
  return load(value, dtype, layout, part, space);
}

Id Plan::load(Value& value, DType dtype, const Layout& layout, Part part, Space space) {
  for (const Leaf& leaf : leaves_) {
    if (leaf.value == &value && leaf.id != ir::kNone && leaf.dtype == dtype && leaf.part == part &&
        leaf.space == space && leaf.layout == layout) {
      return leaf.id;
    }
  }
  const DType real = real_dtype(dtype);
  const int input =
      declare(InputKind::Tensor, real,
              memory_argument(value.data, value.bytes, real, part_layout(layout, part)), space);
  const Id id = program_.append({.opcode = Opcode::Input, .dtype = real, .immediate = input});
  leaves_.push_back({&value, dtype, part, layout, space, id});
  return id;
}

const Plan::Fused* Plan::fuse(Value& value, DType dtype, const Layout& layout, Space space) {
  const Pending& pending = *value.pending;
  if (dtype != value.dtype) return nullptr;
  const bool is_free = pending.is_constant || pending.only_repeats();
  for (const Fused& fused : fused_) {
    if (fused.value != &value) continue;
    if (pending.is_constant || (fused.space == space && fused.layout == layout)) return &fused;
    if (!is_free) return nullptr;
  }
  if (!is_free && (pending.evaluations >= kPatience || !layout.is_injective())) return nullptr;
  if (pending.fold) return fuse_fold(value, layout, space);
  SmallVector<Layout, 3> layouts;
  for (const Source& source : pending.sources) {
    std::optional<Layout> composed = layout.then(source.layout);
    if (!composed) return nullptr;
    layouts.push_back(std::move(*composed));
  }
  Ids ids = splice(*pending.function, pending.sources, layouts, space);
  fused_.push_back({&value, layout, space, std::move(ids)});
  return &fused_.back();
}

const Plan::Fused* Plan::fuse_fold(Value& value, const Layout& layout, Space space) {
  const Pending& pending = *value.pending;
  if (space != Space::Rows || pending.row_length() != kernel_.row_length || !pending.fold ||
      !layout.is_dense() || !layout.covers(value.numel())) {
    return nullptr;
  }
  const Id terms = apply(*pending.function, pending.sources)[0];
  const Id id = append_once({Opcode::Fold,
                             value.dtype,
                             {terms, ir::kNone, ir::kNone},
                             static_cast<int64_t>(pending.fold->combine)});
  fused_.push_back({&value, layout, space, {id}});
  return &fused_.back();
}

Plan::Ids Plan::apply(const ir::Function& function, const Sources& sources) {
  SmallVector<Layout, 3> layouts;
  for (const Source& source : sources) layouts.push_back(source.layout);
  return splice(function, sources, layouts, Space::Steps);
}

Plan::Ids Plan::splice(const ir::Function& function, const Sources& sources,
                       const SmallVector<Layout, 3>& layouts, Space space) {
  const ir::Program& body = function.lowered();
  SmallVector<Id, 16> ids;
  for (ir::Instruction instruction : body.code) {
    for (Id& arg : instruction.args) arg = arg == ir::kNone ? arg : ids[arg];
    if (instruction.opcode != Opcode::Input && instruction.opcode != Opcode::Gather) {
      ids.push_back(append_once(instruction));
      continue;
    }
    const ir::Input& input = body.inputs[instruction.immediate];
    const Source& source = sources[input.operand];
    const Layout& layout = layouts[input.operand];
    if (input.kind == InputKind::Tensor) {
      const DType dtype = function.source().inputs[input.operand].dtype;
      ids.push_back(read_part(*source.value, dtype, layout, input.part, space));
      continue;
    }
    ir::Argument argument{nullptr, 0, layout, source.scalar};
    if (input.part == Part::Imag) argument.scalar = source.scalar.imag();
    if (input.kind == InputKind::Table) {
      if (source.value->pending) obstacles_.push_back(source.value);
      argument.data = source.value->data;
      argument.size = source.value->bytes / itemsize(input.dtype);
      leaves_.push_back({source.value.get(), input.dtype, Part::Whole, {}, space, ir::kNone});
    }
    instruction.immediate = declare(input.kind, input.dtype, std::move(argument), space);
    ids.push_back(program_.append(instruction));
  }
  Ids results;
  for (const Id result : body.results) results.push_back(ids[result]);
  return results;
}

int Plan::declare(InputKind kind, DType dtype, ir::Argument argument, Space space) {
  kernel_.inputs.push_back(std::move(argument));
  return program_.add_input({.kind = kind, .dtype = dtype, .per_row = space == Space::Rows});
}

/// A function and its gradient often have terms in common.
Id Plan::append_once(const ir::Instruction& instruction) {
  const Id earliest = std::ranges::max(instruction.args) + 1;
  const auto same = std::find(program_.code.begin() + earliest, program_.code.end(), instruction);
  return same == program_.code.end() ? program_.append(instruction)
                                     : static_cast<Id>(same - program_.code.begin());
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

/// Whether computing it again costs less than writing it to memory and reading it back: it reads no
/// more than that would, and its arithmetic is brief. Brief is less if it would stay in the cache.
bool Plan::is_cheap(const Fused& fused) const {
  SmallVector<bool, 256> needed(static_cast<int>(program_.code.size()), false);
  for (const Id id : fused.ids) needed[id] = true;
  int budget = fused.value->bytes >= (4 << 20) ? 24 : 3;
  int64_t width = itemsize(fused.value->dtype);
  for (Id id = std::ranges::max(fused.ids); id >= 0; --id) {
    const ir::Instruction& instruction = program_.code[id];
    if (!needed[id] || instruction.opcode == Opcode::Spread) continue;
    budget -= cost_of(instruction);
    for (const Id arg : instruction.args) {
      if (arg != ir::kNone) needed[arg] = true;
    }
    if (instruction.opcode != Opcode::Input) continue;
    const ir::Argument& input = kernel_.inputs[instruction.immediate];
    if (input.size * 8 <= fused.value->numel()) continue;  // a scalar, or small beside it
    const bool is_alike = input.layout == fused.layout && input.size == fused.value->numel();
    width -= is_alike ? itemsize(instruction.dtype) : width + 1;
  }
  return budget >= 0 && width >= 0;
}

/// Of a fused Value that outlives the kernel, whose evaluation this counts. Beside a reduction or a
/// write the need for it is only a guess, since the caller still holds its argument even if that is
/// a temporary; there a Value is kept when it is evaluated for the second time.
bool Plan::is_worth_keeping(const Fused& fused, Purpose purpose) const {
  Pending& pending = *fused.value->pending;
  if (pending.is_constant || pending.only_repeats()) return false;
  const bool is_whole = fused.layout.covers(fused.value->numel());
  if (is_whole && fused.space == Space::Rows) return true;
  const bool cheap = is_whole && !pending.expands() && is_cheap(fused);
  pending.evaluations += pending.expands() ? 1 : kPatience / (cheap ? 4 : 2);
  // Pending work that this kernel does not take in is a sure sign too.
  int64_t readers = fused.value->weak_from_this().use_count() - fused.value->holders;
  for (const Fused& other : fused_)
    readers -= std::ranges::count(other.value->pending->sources, fused.value,
                                  [](const Source& source) { return source.value.get(); });
  const bool is_awaited = readers > 0 && &fused != &fused_.back();
  const bool is_sure =
      is_awaited || (purpose == Purpose::Compute && fused_.back().space == Space::Steps);
  return is_whole && ((is_sure && !cheap) || pending.evaluations >= kPatience);
}

SmallVector<const Plan::Fused*, 4> Plan::choose_outputs(Purpose purpose) {
  SmallVector<const Fused*, 4> outputs;
  for (int i = fused_.size() - 1; i >= 0; --i) {
    const Fused& fused = fused_[i];
    const auto is_same = [&](const Fused& other) { return other.value == fused.value; };
    if (std::any_of(fused_.begin(), fused_.begin() + i, is_same)) continue;
    const Pending& pending = *fused.value->pending;
    const bool is_root = purpose == Purpose::Compute && i == fused_.size() - 1;
    const bool outlives = fused.value->weak_from_this().use_count() > fused.expiring;
    if (is_root || (outlives && is_worth_keeping(fused, purpose))) {
      outputs.push_back(&fused);
    } else if (outlives) {
      continue;
    }
    for (const Source& source : pending.sources) expire(source.value.get());
  }
  return outputs;
}

std::vector<const char*> Plan::op_names(Purpose purpose) const {
  std::vector<const char*> names;
  bool after_fold = false;
  for (const Fused& fused : fused_) {
    const Pending& pending = *fused.value->pending;
    if (!after_fold || pending.op != names.back()) names.push_back(pending.op);  // as in a mean
    after_fold = pending.fold.has_value();
  }
  if (purpose != Purpose::Compute) names.push_back(Op::current());
  return names;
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
        leaf.space == output.space && std::ranges::count_if(leaves_, reads_it) == 1 &&
        std::ranges::none_of(taken, took_it)) {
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
    for (int part = 1; part <= fused->ids.size(); ++part)
      kernel_.stores[kernel_.stores.size() - part].per_row = fused->space == Space::Rows;
    outputs.push_back(std::move(output));
  }
  program_.results.append(tail.begin(), tail.end());
  kernel_.sink = sink;
  kernel_.hot = is_hot() || std::ranges::any_of(fused_, [](const Fused& fused) {
                  return fused.value->pending->hot;
                });
  if (device_.type == kPlanning) Planner::current->name(op_names(purpose));
  Span span(Event::Kind::Kernel);
  if (span) span.describe(kernel_, device_, op_names(purpose));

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
