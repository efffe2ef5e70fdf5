#include "surefoot/backend/cpu/interpreter/prepared.h"

#include <algorithm>
#include <bit>

#include "surefoot/backend/cpu/interpreter/runs.h"

namespace surefoot::cpu {
namespace {

/// Programs beyond these are interpreted and forgotten. That also bounds the code that is mapped.
constexpr int kMostKept = 4096;
/// Looking for runs costs about as much as this many steps.
constexpr int64_t kFewestStepsForRuns = 512;

// Entries are only ever added, so no lock is needed, and `fork` cannot catch one held.
constinit std::array<std::atomic<Prepared*>, 1024> buckets{};
constinit std::atomic<int> kept{0};

uint64_t hash_of(const ir::Program& program) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t word) {
    hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15U;
  };
  for (const auto& [opcode, dtype, args, immediate] : program.code) {
    mix((static_cast<uint64_t>(opcode) << 8) + static_cast<uint64_t>(dtype) +
        (static_cast<uint64_t>(args[0]) << 16) + (static_cast<uint64_t>(args[1]) << 32));
    mix(immediate);
  }
  for (const ir::Id result : program.results) mix(result);
  return hash;
}

bool is_gather(const ir::Instruction& instruction) {
  return instruction.opcode == ir::Opcode::Gather;
}

bool gathers_in_runs(const ir::Kernel& kernel) {
  return std::ranges::all_of(kernel.program.code, [&](const ir::Instruction& instruction) {
    return !is_gather(instruction) || Runs::are_long(kernel, instruction.args[0]);
  });
}

}  // namespace

struct Prepared::Handle : ir::Compiled {
  Prepared* prepared = nullptr;
  std::unique_ptr<Prepared> owned;
};

Prepared::Prepared(const ir::Program& program, uint64_t hash)
    : program_(program),
      hash_(hash),
      isa_(active_isa()),
      gathers_(std::ranges::any_of(program.code, is_gather)),
      native_(program_),
      narrowing_(Narrowing::of(program)) {}

bool Prepared::matches(const ir::Program& program) const {
  const auto same = [](const ir::Input& a, const ir::Input& b) {
    return a.kind == b.kind && a.dtype == b.dtype && a.per_row == b.per_row;
  };
  return isa_ == active_isa() && program.code == program_.code &&
         program.results == program_.results &&
         std::ranges::equal(program.inputs, program_.inputs, same);
}

Prepared& Prepared::of(const ir::Program& program) {
  const auto find = [&] {
    auto handle = std::make_unique<Handle>();
    const uint64_t hash = hash_of(program);
    std::atomic<Prepared*>& bucket = buckets[(hash >> 32) % buckets.size()];
    for (Prepared* known = bucket; known != nullptr; known = known->next_) {
      if (known->hash_ != hash || !known->matches(program)) continue;
      handle->prepared = known;
      return handle;
    }
    Prepared* made = handle->prepared = new Prepared(program, hash);
    if (kept >= kMostKept) {
      made->is_kept_ = false;
      handle->owned.reset(made);
      return handle;
    }
    ++kept;
    made->next_ = bucket;
    while (!bucket.compare_exchange_weak(made->next_, made)) {
    }
    return handle;
  };
  return *static_cast<const Handle&>(program.interpreted.get(find)).prepared;
}

const ir::Program* Prepared::rewritten(const Broadcasts& broadcasts) const {
  for (const Lazy<Rewriting>& slot : rewritings_) {
    const Rewriting& known = slot.get([&] {
      return std::make_unique<Rewriting>(Rewriting{broadcasts, broadcasts.rewrite(program_)});
    });
    if (known.broadcasts.over_rows == broadcasts.over_rows &&
        known.broadcasts.over_all == broadcasts.over_all) {
      return &known.program;
    }
  }
  return nullptr;
}

const Schedule& Prepared::schedule_for(const ir::Kernel& kernel) {
  Schedule::Options options;
  if (narrowing_ && narrowing_->suits(kernel)) options.narrowing = &*narrowing_;
  // Compiled loops take widened values, so beside narrow integers they serve only the floats.
  const auto is_floating_input = [](const ir::Input& input) { return is_floating(input.dtype); };
  const bool compiles =
      options.narrowing == nullptr ||
      (is_integer(narrowing_->dtype) && std::ranges::any_of(program_.inputs, is_floating_input));
  if (compiles && is_kept_ && isa_ == active_isa())
    options.functions = native_.functions_for(kernel);
  if (kernel.steps >= kFewestStepsForRuns) {
    options.gathers_in_runs = gathers_ && gathers_in_runs(kernel);
    options.scatters_in_runs = std::holds_alternative<ir::Scatter>(kernel.sink) &&
                               Runs::are_long(kernel, program_.results.back());
  }
  const int variant = (options.functions != nullptr ? 1 : 0) + (options.gathers_in_runs ? 2 : 0) +
                      (options.scatters_in_runs ? 4 : 0) + (options.narrowing != nullptr ? 8 : 0);
  return schedules_[variant].get([&] {
    if (options.functions != nullptr) options.partition = &native_.partition();
    return std::make_unique<Schedule>(program_, options);
  });
}

}  // namespace surefoot::cpu
