#include "surefoot/tensor/reindex.h"

#include <algorithm>
#include <array>

#include "surefoot/engine/engine.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/picks.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using engine::Visibility;

/// A loop builds the same few programs again and again, and preparing one costs more than running
/// it on a small tensor. So each thread keeps the most recent.
ir::FunctionPtr function_for(ir::Program program) {
  thread_local std::array<ir::FunctionPtr, 32> recent;
  const auto same_input = [](const ir::Input& a, const ir::Input& b) {
    return a.kind == b.kind && a.dtype == b.dtype && a.operand == b.operand;
  };
  auto* found = std::ranges::find_if(recent, [&](const ir::FunctionPtr& known) {
    return known && known->source().code == program.code &&
           known->source().results == program.results &&
           std::ranges::equal(known->source().inputs, program.inputs, same_input);
  });
  if (found == recent.end()) {
    found = &recent.back();
    *found = std::make_shared<const ir::Function>(std::move(program));
  }
  std::rotate(recent.begin(), found, found + 1);
  return recent[0];
}

/// Builds and runs the map that finds, for each point of a domain, a position in `target`'s
/// storage.
class Locator {
 public:
  Locator(const View& target, const Mapping& mapping)
      : domain_(mapping.map.domain), device_(target.storage->device()) {
    invariant(std::ssize(mapping.map.indices) == target.shape.rank(),
              "there is an index for each dimension");
    SmallVector<DType, 4> dtypes;
    for (const Tensor& extra : mapping.extras) {
      invariant(broadcasts_to(extra.shape(), domain_), "an index tensor broadcasts to its domain");
      extras_.push_back(transfer(extra, device_));
      dtypes.push_back(extra.dtype());
    }
    ir::IndexLowering lowering(program_, mapping.map, dtypes);
    position_ = lowering.position(target.shape, target.strides, target.offset);
    for (const auto& [layout, value] : lowering.bindings()) {
      if (program_.inputs[operands_.size()].kind != ir::InputKind::Tensor) {
        operands_.push_back({nullptr, layout, value});
        continue;
      }
      const View& extra = extras_[value].view();
      operands_.push_back(
          {&extra.storage, {domain_, extra.broadcast_strides(domain_), extra.offset}, {}});
    }
  }

  View positions() { return run(position_); }

  View gather(const View& table, const Scalar& fill) {
    const Expr missing = ir::input(program_, ir::InputKind::Scalar, table.dtype);
    operands_.push_back({nullptr, {}, fill});
    const int number = program_.add_input({ir::InputKind::Table, table.dtype, operands_.size()});
    operands_.push_back({&table.storage, {}, {}});
    return run(
        emit(program_,
             {ir::Opcode::Gather, table.dtype, {position_.id(), missing.id(), ir::kNone}, number}));
  }

 private:
  View run(const Expr& result) {
    const DType dtype = result.dtype();
    program_.results = {result.id()};
    const auto function = function_for(std::move(program_));
    return {engine::map(function, domain_.numel(), device_, std::move(operands_)), dtype, domain_};
  }

  const Shape& domain_;
  Device device_;
  TensorList extras_;
  ir::Program program_;
  engine::Operands operands_;
  Expr position_;
};

bool is_affine(const ir::IndexMap& map) {
  const auto has_layout = [&](const Index& index) { return index.layout(map.domain).has_value(); };
  return !map.condition && std::ranges::all_of(map.indices, has_layout);
}

/// An affine map as two steps: `frame` copies the box that it reaches, and `inner` stays within
/// that copy.
struct Framed {
  ir::IndexMap frame;
  ir::IndexMap inner;
};

/// Only where the box is much smaller than the domain, as for the windows of a convolution. Bounds
/// are then checked once for each element of the box, not at each of its many reads.
std::optional<Framed> framed(const ir::IndexMap& map) {
  constexpr int64_t kLeastReads = 4;
  if (!is_affine(map)) return std::nullopt;
  Framed result{{}, {map.domain, {}, {}}};
  Ints sizes;
  int64_t room = map.domain.numel() / kLeastReads;
  for (const Index& index : map.indices) {
    const auto range = index.range(map.domain);
    if (!range || range->min < -Shape::kMaxElements || range->max > Shape::kMaxElements)
      return std::nullopt;
    result.frame.indices.push_back(coordinate(sizes.size()) + range->min);
    result.inner.indices.push_back(index - range->min);
    sizes.push_back(range->max - range->min + 1);
    room /= sizes.back();
  }
  if (room == 0) return std::nullopt;
  result.frame.domain = sizes;
  return result;
}

/// The dimensions, of more than one step, that an affine map does not depend on.
DimSet ignored_dims(const ir::IndexMap& map) {
  DimSet ignored;
  if (map.domain.numel() == 0 || !is_affine(map)) return ignored;
  const Shape point(Ints(map.domain.rank(), 1));
  for (int dim = 0; dim < map.domain.rank(); ++dim) {
    if (map.domain[dim] == 1) continue;
    const Shape line = point.with(dim, 2);
    const auto stays = [&](const Index& index) {
      const auto range = index.range(line);
      return range && range->min == range->max;
    };
    if (std::ranges::all_of(map.indices, stays)) ignored = ignored.with(DimSet::only(dim));
  }
  return ignored;
}

Tensor gather(const View& input, const Mapping& mapping, const Scalar& fill) {
  const Shape& domain = mapping.map.domain;
  const Device device = input.storage->device();
  if (domain.numel() == 0) return filled(domain, fill, input.dtype, device);
  if (auto layout = as_layout(mapping.map, input.shape, input.strides, input.offset)) {
    return Tensor(View(engine::map(ir::Function::cast(input.dtype, input.dtype), domain.numel(),
                                   device, {{&input.storage, std::move(*layout), {}}}),
                       input.dtype, domain));
  }
  if (const auto steps = framed(mapping.map))
    return gather(gather(input, {steps->frame, {}}, fill).view(), {steps->inner, {}}, fill);
  if (Tensor picked = gather_picks(input, mapping, fill); picked.defined()) return picked;
  if (!is_complex(input.dtype)) return Tensor(Locator(input, mapping).gather(input, fill));
  return map(
      input.dtype, [](Expr re, Expr im) { return complex(re, im); },
      exact(gather(part_of(input, 0), mapping, fill.real())),
      exact(gather(part_of(input, 1), mapping, fill.imag())));
}

void scatter(const View& target, View values, Combine combine, const Mapping& mapping,
             Visibility visibility) {
  const Shape& domain = mapping.map.domain;
  invariant(broadcasts_to(values.shape, domain), "the values broadcast to the domain");
  if (is_complex(target.dtype)) {
    invariant(combine == Combine::Assign || combine == Combine::Add,
              "complex numbers are only added");
    if (visibility == Visibility::Private) {
      for (const int part : {0, 1})
        scatter(part_of(target, part), part_of(values, part), combine, mapping, visibility);
      return;
    }
    // As one scatter of pairs, so that no error can come between the two parts.
    Mapping pairs{{concat(domain, {2}), mapping.map.indices, mapping.map.condition}, {}};
    pairs.map.indices.push_back(coordinate(domain.rank()));
    for (const Tensor& extra : mapping.extras)
      pairs.extras.push_back(reshaped(extra, concat(extra.shape(), {1})));
    return scatter(as_pairs(target), as_pairs(values), combine, pairs, visibility);
  }
  values.strides = values.broadcast_strides(domain);
  values.shape = domain;
  const bool disjoint = target.shape.numel() > 0 && target.layout().is_injective();
  const int64_t groups = disjoint ? disjoint_groups(mapping.map) : 1;
  if (scatter_picks(target, values, combine, mapping, groups)) return;
  engine::scatter(target, combine, values, Locator(target, mapping).positions(), groups,
                  visibility);
}

/// A new tensor of `shape` into which `terms` have been combined, each element from `identity`.
Tensor scattered(const Tensor& terms, Combine combine, const Scalar& identity, const Shape& shape,
                 const Mapping& mapping) {
  if (mapping.extras.empty() && may_scatter_picks(terms.device(), mapping.map.domain) &&
      !as_layout(mapping.map, shape, shape.contiguous_strides(), 0)) {
    // Windows that overhang go into a frame that holds them all, whose margin is then dropped.
    if (const auto steps = framed(mapping.map)) {
      const Tensor frame =
          scattered(terms, combine, identity, steps->frame.domain, {steps->inner, {}});
      Mapping unframe{{shape, {}, {}}, {}};
      for (int dim = 0; dim < shape.rank(); ++dim)
        unframe.map.indices.push_back((coordinate(dim) * 2) - steps->frame.indices[dim]);
      return gather(frame.view(), unframe, identity);
    }
  }
  Tensor result = filled(shape, identity, terms.dtype(), terms.device());
  scatter(result.view(), terms.view(), combine, mapping, Visibility::Private);
  return result;
}

/// A scatter adds one value at a time, which drifts in float32 if many meet at one element. That
/// is likely, and float64 is cheap, where the values far outnumber the elements.
DType accumulation_dtype(DType dtype, Combine combine, const Shape& target,
                         const Mapping& mapping) {
  if (combine == Combine::Assign) return dtype;
  const int64_t values = mapping.map.domain.numel();
  const bool crowded = combine == Combine::Add && values >= 4096 && values / 16 >= target.numel();
  return crowded && is_inexact(dtype) ? promote(dtype, DType::Float64) : math_dtype(dtype);
}

/// Records an op on `inputs` whose rule gets the mapping back, with the extras as they were saved.
/// They take the slots after those of `saved`.
template <class Rule>
Tensor record_mapped(Tensor result, const TensorRefs& inputs, TensorRefs saved,
                     const Mapping& mapping, const Rule& rule) {
  if (!needs_history(inputs)) return result;
  const int first = saved.size();
  saved.append(mapping.extras.begin(), mapping.extras.end());
  return record(result, inputs, saved,
                [=, map = mapping.map, last = saved.size()](const Backward& context) {
                  Mapping restored{map, {}};
                  for (int slot = first; slot < last; ++slot)
                    restored.extras.push_back(context.saved(slot));
                  return rule(context, restored);
                });
}

}  // namespace

std::vector<Index> coordinates(int rank) {
  std::vector<Index> indices;
  indices.reserve(rank);
  for (int dim = 0; dim < rank; ++dim) indices.push_back(coordinate(dim));
  return indices;
}

Tensor reindex(const Tensor& input, const Mapping& mapping, const Scalar& fill) {
  return record_mapped(
      gather(input.view(), mapping, fill), {input}, {}, mapping,
      [shape = input.shape()](const Backward& context, const Mapping& same) {
        return Gradients{reindex_reduce(context.grad(), Combine::Add, shape, same)};
      });
}

Tensor reindex_reduce(const Tensor& values, Combine combine, const Shape& shape,
                      const Mapping& mapping) {
  const Shape& domain = mapping.map.domain;
  const DimSet ignored = combine == Combine::Add ? ignored_dims(mapping.map) : DimSet();
  if (ignored.count(domain) > 1) {
    // A reduction is vectorised and parallel, and leaves less to scatter.
    const Tensor sums = reduce(expanded(values, domain), combine, ignored, true);
    const Mapping rest{{sums.shape(), mapping.map.indices, {}}, {}};
    return cast(reindex_reduce(sums, combine, shape, rest), values.dtype());
  }
  const Tensor terms = cast(values, accumulation_dtype(values.dtype(), combine, shape, mapping));
  const Tensor start =
      scattered(terms, combine, identity_of(combine, values.dtype()), shape, mapping);

  const bool linear = combine == Combine::Assign || combine == Combine::Add;
  const Tensor result = record_mapped(
      start, {terms}, linear ? TensorRefs() : TensorRefs{terms, start}, mapping,
      [=](const Backward& context, const Mapping& same) {
        const auto spread = [&](const Tensor& reduced) { return reindex(reduced, same); };
        if (linear) return Gradients{spread(context.grad())};
        const auto collect = [&](const Tensor& full, Combine how) {
          return reindex_reduce(full, how, shape, same);
        };
        const Tensor grad = combine_gradient(combine, context.saved(0), context.saved(1),
                                             context.grad(), collect, spread);
        if (combine != Combine::Multiply) return Gradients{grad};
        // A value that was dropped gets zero, even if it is NaN.
        const Tensor kept = spread(filled(shape, true, DType::Bool, grad.device()));
        return Gradients{
            map(grad.dtype(), [](Expr k, Expr g) { return select(k, g, 0); }, exact(kept), grad)};
      });
  return cast(result, values.dtype());
}

void reindex_update(const Tensor& target, const Tensor& values, Combine combine,
                    const Mapping& mapping) {
  invariant(combine == Combine::Assign || combine == Combine::Add, "an update assigns or adds");
  const DType dtype = accumulation_dtype(target.dtype(), combine, target.shape(), mapping);
  if (dtype != target.dtype()) {
    const Tensor wide = cast(target, dtype);
    reindex_update(wide, cast(values, target.dtype()), combine, mapping);
    return update(target, [&] { return cast(wide, target.dtype()); });
  }
  const Tensor terms = transfer(cast(values, target.dtype()), target.device());
  require_distinct_elements(target);
  require_history_can_change(target, terms.requires_grad());
  const AboutToOverwrite scope{target.view().storage.get()};
  const Tensor result = record_mapped(
      target.detach(), {target, terms}, {}, mapping,
      [combine](const Backward& context, const Mapping& same) {
        Tensor kept = context.grad();
        if (combine == Combine::Assign && context.needs(0)) {
          kept = copy(kept);
          reindex_update(kept, filled({}, 0, kept.dtype(), kept.device()), combine, same);
        }
        return Gradients{kept, context.needs(1) ? reindex(context.grad(), same) : Tensor()};
      });
  scatter(target.view(), terms.view(), combine, mapping, Visibility::Public);
  if (result.requires_grad()) take_history(target, result);
}

}  // namespace surefoot
