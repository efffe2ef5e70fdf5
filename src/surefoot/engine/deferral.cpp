#include "surefoot/engine/deferral.h"

#include <algorithm>

#include "surefoot/backend/cuda/gpu.h"
#include "surefoot/core/error.h"
#include "surefoot/core/recycling.h"
#include "surefoot/core/system.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/fusion.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/small.h"
#include "surefoot/engine/trace.h"

namespace surefoot::engine {
namespace {

/// Instructions in a fused kernel. This also bounds every recursion over pending Values.
constexpr int kLargestWeight = 160;
constexpr int64_t kMostPending = 4096;
constexpr int64_t kOrphanAllowance = int64_t{128} << 20;

constinit std::atomic<int> fusion_setting{-1};
constinit thread_local bool issues_hot_work = false;

/// A GPU's launch costs more than deferring does, however small the kernel.
bool is_small(int64_t steps, Device device) {
  return steps <= (device.is_cpu() ? kLargestEager : 0);
}

/// A sum over the sources counts shared work more than once, so it is only a first estimate.
int estimate_weight(const Sources& sources) {
  int weight = 0;
  for (const Source& source : sources) {
    if (source.value && source.value->pending) weight += source.value->pending->weight;
  }
  return weight;
}

int exact_weight(const Sources& sources) {
  SmallVector<const Pending*, 64> seen;
  const auto visit = [&](const Sources& some) {
    for (const Source& source : some) {
      const Pending* pending = source.value ? source.value->pending.get() : nullptr;
      if (pending != nullptr && std::ranges::find(seen, pending) == seen.end())
        seen.push_back(pending);
    }
  };
  visit(sources);
  size_t weight = 0;
  for (int i = 0; i < seen.size(); ++i) {
    weight += seen[i]->function->lowered().code.size();
    visit(seen[i]->sources);
  }
  return static_cast<int>(weight);
}

/// Returns the weight of the sources, after computing them if that would be too much to fuse.
int limit_weight(const Sources& sources) {
  int weight = estimate_weight(sources);
  if (weight > kLargestWeight) weight = exact_weight(sources);
  if (weight <= kLargestWeight) return weight;
  for (const Source& source : sources) {
    if (source.value) realize(source.value);
  }
  return 0;
}

/// Newest first, so that a result brings along the older Values that it is made from.
std::vector<std::weak_ptr<Value>> find_pending(FunctionRef<bool(const Pending&)> wanted) {
  std::vector<std::weak_ptr<Value>> found;
  for (const Pending* pending = backlog().newest; pending != nullptr; pending = pending->older) {
    if (wanted(*pending)) found.push_back(pending->owner.weak_from_this());
  }
  return found;
}

/// What a forked child inherits for a GPU can never run, and must not fail its work on the CPU.
bool is_held(const Pending& pending) {
  return pending.owner.holders > 0 &&
         !(pending.owner.device.type == DeviceType::Cuda && cuda::is_forked());
}

void limit_backlog(int64_t bytes, int64_t memory_limit) {
  // An expression over large tensors must be able to keep its own few operands.
  const int64_t allowance = std::max(std::min(kOrphanAllowance, memory_limit / 16),
                                     8 * std::min(bytes, memory_limit / 32));
  const bool crowded = backlog().count >= kMostPending;
  if (!crowded && backlog().orphaned_bytes <= allowance) return;
  const auto wanted = [&](const Pending& pending) {
    return is_held(pending) && (crowded || !pending.is_constant);
  };
  for (const auto& weak : find_pending(wanted)) {
    try {
      if (const ValuePtr value = weak.lock()) realize(value);
    } catch (const OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch)
      // It stays pending, and the call that needs it will be the one to raise.
    }
  }
}

/// The common case of a small op needs no plan: the function's own program is the kernel.
bool run_alone(const ir::Function& function, int64_t steps, const Sources& sources, Value& result) {
  if (function.uses_complex() || steps >= kLongKernel) return false;
  ir::Kernel kernel(function.lowered(), steps);
  for (const ir::Input& input : kernel.program.inputs) {
    const Source& source = sources[input.operand];
    const Value* value = source.value.get();
    if (value != nullptr && (value->pending || input.kind == ir::InputKind::Table)) return false;
    kernel.inputs.push_back(
        value != nullptr ? memory_argument(value->data, value->bytes, input.dtype, source.layout)
                         : ir::Argument{nullptr, 0, source.layout, source.scalar});
  }
  kernel.stores.push_back({result.data, steps, ir::Layout::dense(steps), {}});
  kernel.hot = issues_hot_work;
  Span span(Event::Kind::Kernel);
  if (span) span.describe(kernel, result.device, {Op::current()});
  backend(result.device).run(kernel);
  return true;
}

ValuePtr run_now(const ir::Function& function, int64_t steps, Device device,
                 const Sources& sources) {
  const DType dtype = function.result_dtype();
  ValuePtr result = Value::allocate(dtype, steps * itemsize(dtype), device);
  if (steps == 0 || run_alone(function, steps, sources, *result)) return result;
  Plan::make(
      steps, device,
      [&](Plan& plan) {
        plan.allow_rows();
        plan.store(plan.apply(function, sources), dtype, result->data, result->bytes,
                   ir::Layout::dense(steps));
      },
      [](Plan& plan) { plan.run(Plan::Purpose::Produce); });
  return result;
}

/// The pending fold, if any, that one of the sources maps element by element.
std::weak_ptr<Value> find_fold(const Sources& sources, int64_t steps) {
  for (const Source& source : sources) {
    const Pending* pending = source.value ? source.value->pending.get() : nullptr;
    if (pending != nullptr && pending->row_length() > 0 && source.layout.is_dense() &&
        source.value->numel() == steps) {
      return pending->fold ? source.value : pending->folded_from;
    }
  }
  return {};
}

ValuePtr defer(const ir::FunctionPtr& function, int64_t numel, Device device, Sources sources,
               std::optional<Pending::Fold> fold) {
  const DType dtype = function->result_dtype();
  const int64_t bytes = numel * itemsize(dtype);
  const BinAllocator& allocator = backend(device).allocator();
  allocator.require_within_limit(bytes);
  int64_t largest = bytes;
  for (const Source& source : sources) {
    if (!source.value || !source.value->pending) continue;
    const int64_t row_length = source.value->pending->row_length();
    largest = std::max(largest, source.value->bytes * row_length);
  }
  limit_backlog(fold ? bytes * fold->length : largest, allocator.limit());
  const int weight = limit_weight(sources);

  auto value = make_recycled<Value>(dtype, bytes, device);
  value->pending = std::make_unique<Pending>(*value, function, std::move(sources), fold);
  value->pending->weight += weight;
  value->pending->hot = issues_hot_work;
  return value;
}

}  // namespace

bool fusion_enabled() {
  if (fusion_setting.load(std::memory_order_relaxed) < 0) {
    const std::string_view setting = environment("SUREFOOT_FUSION").value_or("on");
    require<ValueError>(setting == "on" || setting == "off",
                        "SUREFOOT_FUSION must be 'on' or 'off', got '", setting, "'");
    fusion_setting = setting == "on" ? 1 : 0;
  }
  return fusion_setting.load(std::memory_order_relaxed) == 1;
}

void set_fusion_enabled(bool enabled) { fusion_setting = enabled ? 1 : 0; }

bool is_hot() { return issues_hot_work; }
bool set_hot(bool hot) { return std::exchange(issues_hot_work, hot); }

ValuePtr make_value(const ir::FunctionPtr& function, int64_t steps, Device device,
                    Sources sources) {
  const auto is_exposed = [](const Source& source) {
    return source.value && source.value->exposed;
  };
  // However small, a map of a fold waits with it, or it would come between the fold and its use.
  std::weak_ptr<Value> fold = find_fold(sources, steps);
  if (!fusion_enabled() || (is_small(steps, device) && fold.expired()) ||
      std::ranges::any_of(sources, is_exposed)) {
    return run_now(*function, steps, device, sources);
  }
  ValuePtr value = defer(function, steps, device, std::move(sources), std::nullopt);
  value->pending->folded_from = std::move(fold);
  return value;
}

ValuePtr defer_fold(const Source& source, DType dtype, int64_t rows, Pending::Fold fold) {
  if (!fusion_enabled() || rows < 2 || fold.length < 2 || fold.length > ir::kLongestRow ||
      is_small(rows * fold.length, source.value->device) || source.value->exposed ||
      !source.layout.is_dense()) {
    return nullptr;
  }
  return defer(ir::Function::cast(dtype, math_dtype(dtype)), rows, source.value->device, {source},
               fold);
}

void realize_readers(const Value& value) {
  const auto reads = [&](const Pending& pending) {
    return std::ranges::any_of(pending.sources,
                               [&](const Source& source) { return source.value.get() == &value; });
  };
  for (const auto& weak : find_pending(reads)) {
    if (const ValuePtr reader = weak.lock()) realize(reader);
  }
}

void realize_all() {
  for (const auto& weak : find_pending([](const Pending& pending) { return is_held(pending); })) {
    if (const ValuePtr value = weak.lock()) realize(value);
  }
}

}  // namespace surefoot::engine
