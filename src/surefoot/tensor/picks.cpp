#include "surefoot/tensor/picks.h"

#include <algorithm>

#include "surefoot/backend/picking.h"
#include "surefoot/backend/selection.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"

namespace surefoot {
namespace {

/// A tuned kernel needs its operands in memory. Beyond this, fusion saves too much of that, and a
/// scatter takes too long to go without a look for interrupts.
constexpr int64_t kMostSteps = int64_t{1} << 24;

/// The number of the int64 extra that `index` is, if it lowers to nothing but a checked read.
std::optional<int> extra_number(const Index& index, const Mapping& mapping) {
  SmallVector<DType, 4> dtypes;
  for (const Tensor& extra : mapping.extras) dtypes.push_back(extra.dtype());
  const ir::IndexMap alone{mapping.map.domain, {index}, {}};
  ir::Program program;
  program.code.reserve(4);
  ir::IndexLowering lowering(program, alone, std::move(dtypes));
  lowering.position({0}, {1}, 0);
  const bool is_read = program.code.size() == 3 && program.inputs.size() == 2 &&
                       program.inputs[0].kind == ir::InputKind::Tensor &&
                       program.inputs[0].dtype == DType::Int64;
  if (!is_read) return std::nullopt;
  return static_cast<int>(lowering.bindings()[0].value);
}

/// Adds `scale` times the stride of `layout` along each dimension of its domain.
void add_strides(Ints& strides, const ir::Layout& layout, const Shape& domain, int64_t scale) {
  int axis = layout.axes().size() - 1;
  int64_t covered = 1;
  for (int dim = domain.rank() - 1; dim >= 0; --dim) {
    if (domain[dim] == 1) continue;
    strides[dim] += scale * covered * layout.axes()[axis].stride;
    covered *= domain[dim];
    if (covered < layout.axes()[axis].size) continue;
    covered = 1;
    --axis;
  }
}

struct Picking {
  PickProblem problem;
  /// The table stands in for those that are absent.
  std::array<const View*, PickProblem::kMostIndices> indices;
};

std::optional<Picking> picking_of(const View& table, const Mapping& mapping,
                                  const Ints& value_strides) {
  const Shape& domain = mapping.map.domain;
  if (mapping.map.condition || table.shape.numel() == 0) return std::nullopt;
  invariant(std::ssize(mapping.map.indices) == table.shape.rank(),
            "there is an index for each dimension");
  Picking found{{table.dtype}, {&table, &table, &table}};
  PickProblem& problem = found.problem;
  Ints table_strides(domain.rank());
  std::array<Ints, PickProblem::kMostIndices> index_strides;
  for (int dim = 0; dim < table.shape.rank(); ++dim) {
    const Index& index = mapping.map.indices[dim];
    if (const auto layout = index.layout(domain)) {
      const auto range = index.range(domain);
      if (!range || range->min < 0 || range->max >= table.shape[dim]) return std::nullopt;
      problem.offset += layout->offset() * table.strides[dim];
      add_strides(table_strides, *layout, domain, table.strides[dim]);
      continue;
    }
    const int slot = problem.indexed.size();
    if (mapping.extras.empty() || slot == PickProblem::kMostIndices) return std::nullopt;
    const auto number = extra_number(index, mapping);
    if (!number) return std::nullopt;
    const View& extra = mapping.extras[*number].view();
    if (extra.storage->device() != table.storage->device()) return std::nullopt;
    invariant(broadcasts_to(extra.shape, domain), "an index tensor broadcasts to its domain");
    found.indices[slot] = &extra;
    index_strides[slot] = extra.broadcast_strides(domain);
    problem.indexed.push_back({table.shape[dim], table.strides[dim]});
  }
  for (int dim = 0; dim < domain.rank(); ++dim) {
    PickProblem::Axis axis{domain[dim], table_strides[dim], value_strides[dim]};
    for (int slot = 0; slot < problem.indexed.size(); ++slot)
      axis.indices[slot] = index_strides[slot][dim];
    problem.append(axis);
  }
  return found;
}

/// The operands of a call from `first` on.
PickProblem::Indices indices_of(const engine::Call& call, int first) {
  PickProblem::Indices indices{};
  for (int i = first; i < call.operands.size(); ++i)
    indices[i - first] = static_cast<const int64_t*>(call.operands[i]);
  return indices;
}

/// Whether the storages of two views, whose first elements are at these addresses, share memory.
bool overlap(const View& a, const void* a_first, const View& b, const void* b_first) {
  const auto start = [](const View& view, const void* first) {
    return reinterpret_cast<intptr_t>(first) - (view.offset * itemsize(view.dtype));
  };
  return start(a, a_first) < start(b, b_first) + b.storage->bytes() &&
         start(b, b_first) < start(a, a_first) + a.storage->bytes();
}

}  // namespace

Tensor gather_picks(const View& table, const Mapping& mapping, const Scalar& fill) {
  const Shape& domain = mapping.map.domain;
  if (!has_selection(table.storage->device()) || !engine::allows_tuned_kernels() ||
      domain.numel() > kMostSteps || mapping.extras.empty()) {
    return {};
  }
  const auto picking = picking_of(table, mapping, domain.contiguous_strides());
  if (!picking) return {};
  const auto run = [problem = picking->problem, fill](const engine::Call& call) {
    run_gather(problem, call.operands[0], indices_of(call, 1), fill, call.results[0]);
  };
  const auto& [first, second, third] = picking->indices;
  const engine::ResultType result{table.dtype, domain.numel()};
  const double work = 8.0 * static_cast<double>(domain.numel());
  const auto results =
      picking->problem.indexed.size() == 1
          ? engine::replayable_call({&table, first}, {result}, work, run)
          : engine::replayable_call({&table, first, second, third}, {result}, work, run);
  return {results[0], table.dtype, domain};
}

bool may_scatter_picks(Device device, const Shape& domain) {
  return has_selection(device) && engine::Recorder::current == nullptr && domain.numel() > 0 &&
         domain.numel() <= kMostSteps;
}

bool scatter_picks(const View& table, const View& values, Combine combine, const Mapping& mapping,
                   int64_t groups) {
  if (!may_scatter_picks(table.storage->device(), mapping.map.domain) ||
      (combine != Combine::Assign && table.dtype == DType::Bool)) {
    return false;
  }
  const auto picking = picking_of(table, mapping, values.strides);
  if (!picking) return false;
  const auto& [first, second, third] = picking->indices;
  const engine::Lock lock;
  engine::make_writable(*table.storage);
  bool is_apart = true;
  const auto run = [&](const engine::Call& call) {
    for (int i = -1; i < picking->problem.indexed.size(); ++i) {
      const View& read = i < 0 ? values : *picking->indices[i];
      is_apart = is_apart && !overlap(table, call.operands[0], read, call.operands[i + 2]);
    }
    if (!is_apart) return;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it has been made writable
    run_scatter(picking->problem, const_cast<void*>(call.operands[0]), indices_of(call, 2),
                call.operands[1], combine, groups);
  };
  engine::call({&table, &values, first, second, third}, {}, 0, run);
  if (is_apart && table.counts_writes) table.storage->bump_version();
  return is_apart;
}

}  // namespace surefoot
