#include "surefoot/graph/kept_weight.h"

#include <algorithm>
#include <map>

#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/engine/lock.h"

namespace surefoot::graph {
namespace {

/// A weight that keeps changing is tried again after at most 2 to this power of calls.
constexpr int kLongestRest = 6;

using Key = std::pair<const void*, cpu::Packing>;

/// By the address of the weight. Guarded by the engine's lock.
auto& copies() {
  static auto* all = new std::map<Key, std::weak_ptr<const KeptWeight::Copy>>;
  return *all;
}

std::optional<cpu::Packing> packing_of(const Step& step) {
  const auto* solve = std::get_if<Solve>(&step.work);
  if (solve == nullptr || !step.device.is_cpu()) return std::nullopt;
  if (const auto* p = std::get_if<MatmulProblem>(&solve->problem)) return cpu::packing_for(*p);
  const auto* p = std::get_if<ConvolutionProblem>(&solve->problem);
  return p != nullptr ? cpu::packing_for(*p) : std::nullopt;
}

void pack(Problem problem, const void* data, const cpu::PackedWeight& weight) {
  if (auto* product = std::get_if<MatmulProblem>(&problem)) {
    product->b.data = data;
    return cpu::pack(*product, weight);
  }
  auto& convolution = std::get<ConvolutionProblem>(problem);
  convolution.second = data;
  cpu::pack(convolution, weight);
}

}  // namespace

struct KeptWeight::Copy {
  Copy(const engine::ValuePtr& value, const void* data, const cpu::Packing& packing)
      : source(value, value->bytes, value->device),
        data(data),
        packed{packing, host_allocator().allocate(packing.floats * int64_t{sizeof(float)})} {}
  ~Copy() {
    const engine::Lock lock;
    const auto found = copies().find({data, packed.packing});
    if (found != copies().end() && found->second.expired()) copies().erase(found);
  }
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;

  /// A Value cannot change while another storage holds it, so a change shows as another Value.
  engine::Storage source;
  const void* data;
  cpu::PackedWeight packed;
};

void choose_kept_weights(Schedule& schedule, int first_weight) {
  for (Step& step : schedule.steps) {
    if (!packing_of(step)) continue;
    const Slot& slot = schedule.slots[step.reads[1].slot];
    step.keeps_weight = slot.kind == Slot::Kind::Input && slot.place >= first_weight &&
                        std::ranges::count(schedule.updated, slot.place) == 0;
  }
}

void KeptWeight::refresh(const Step& step, const engine::ValuePtr& value, const void* data) {
  if (copy_ != nullptr && copy_->source.value() == value) {
    changes_ = 0;
    return;
  }
  if (std::exchange(copy_, nullptr) != nullptr) {
    rest_ = (1 << changes_) - 1;
    changes_ = std::min(changes_ + 1, kLongestRest);
  }
  if (rest_ > 0 || value->exposed) {
    rest_ = std::max(rest_ - 1, 0);
    return;
  }
  const std::optional<cpu::Packing> packing = packing_of(step);
  if (!packing) return;
  if (const auto found = copies().find({data, *packing}); found != copies().end())
    copy_ = found->second.lock();
  const int64_t room = (host_allocator().limit() / 2) - host_allocator().stats().allocated_bytes;
  if (copy_ != nullptr || packing->floats > room / int64_t{sizeof(float)}) return;

  const auto copy = std::make_shared<Copy>(value, data, *packing);
  engine::run_unlocked([&] { pack(std::get<Solve>(step.work).problem, data, copy->packed); });
  copies()[{data, *packing}] = copy_ = copy;
}

const cpu::PackedWeight* KeptWeight::get() const {
  return copy_ != nullptr ? &copy_->packed : nullptr;
}

}  // namespace surefoot::graph
