#include "surefoot/ir/index.h"

#include <algorithm>

#include "surefoot/core/checked.h"

namespace surefoot::ir {

/// `Constant` is a weighted sum of coordinates plus `value`; `Input` is the extra numbered `value`.
struct Index::Node {
  Opcode opcode;
  int64_t value = 0;
  Ints weights;
  std::vector<Index> args;

  bool is_affine() const { return opcode == Opcode::Constant; }
  bool is_number() const { return is_affine() && weights.empty(); }
};

namespace {

using Range = Index::Range;

std::optional<Range> corners(Opcode opcode, const Range& a, const Range& b) {
  Range range{INT64_MAX, INT64_MIN};
  for (const int64_t x : {a.min, a.max}) {
    for (const int64_t y : {b.min, b.max}) {
      int64_t value = 0;
      if (opcode == Opcode::Add ? __builtin_add_overflow(x, y, &value)
                                : __builtin_mul_overflow(x, y, &value)) {
        return std::nullopt;
      }
      range = {std::min(range.min, value), std::max(range.max, value)};
    }
  }
  return range;
}

std::optional<Range> combine(Opcode opcode, const Range& a, const Range& b) {
  const bool natural = a.min >= 0 && b.min > 0;
  if (opcode == Opcode::Add || opcode == Opcode::Mul) return corners(opcode, a, b);
  if (opcode == Opcode::Min) return Range{std::min(a.min, b.min), std::min(a.max, b.max)};
  if (opcode == Opcode::Max) return Range{std::max(a.min, b.min), std::max(a.max, b.max)};
  if (opcode == Opcode::Select) return Range{std::min(a.min, b.min), std::max(a.max, b.max)};
  if (opcode == Opcode::Div && natural) return Range{a.min / b.max, a.max / b.min};
  if (opcode == Opcode::Mod && natural) return Range{0, std::min(a.max, b.max - 1)};
  return std::nullopt;
}

bool stays_within(const Index& index, const Shape& domain, int64_t size) {
  const auto range = index.range(domain);
  return range && range->min >= 0 && range->max < size;
}

/// Sums the affine indices first, so that they fold into one term.
Index weighted_sum(const IndexMap& map, const Ints& strides, int64_t offset) {
  Index sum = offset;
  for (const bool affine : {true, false}) {
    for (int dim = 0; dim < strides.size(); ++dim) {
      const Index& index = map.indices[dim];
      if (index.layout(map.domain).has_value() == affine) sum = sum + (index * strides[dim]);
    }
  }
  return sum;
}

}  // namespace

Index Index::affine(Ints weights, int64_t constant) {
  return Index(std::make_shared<Node>(Node{Opcode::Constant, constant, std::move(weights), {}}));
}

Index Index::node(Opcode opcode, std::vector<Index> args) {
  return Index(std::make_shared<Node>(Node{opcode, 0, {}, std::move(args)}));
}

Index Index::coordinate(int dim) {
  Ints weights(dim + 1);
  weights[dim] = 1;
  return affine(std::move(weights), 0);
}

Index Index::extra(int number) {
  return Index(std::make_shared<Index::Node>(Index::Node{Opcode::Input, number, {}, {}}));
}

Index operator+(const Index& a, const Index& b) {
  const Index::Node& left = *a.node_;
  const Index::Node& right = *b.node_;
  if (left.is_number() && left.value == 0) return b;
  if (!left.is_affine() || !right.is_affine()) return Index::node(Opcode::Add, {a, b});
  Ints weights = left.weights;
  weights.resize(std::max(weights.size(), right.weights.size()));
  for (int dim = 0; dim < right.weights.size(); ++dim) {
    weights[dim] = wrapping_mul_add(1, weights[dim], right.weights[dim]);
  }
  return Index::affine(std::move(weights), wrapping_mul_add(1, left.value, right.value));
}

Index operator*(const Index& a, const Index& b) {
  if (a.node_->is_number() && !b.node_->is_number()) return b * a;
  const int64_t factor = b.node_->value;
  if (b.node_->is_number() && factor == 1) return a;
  if (!a.node_->is_affine() || !b.node_->is_number()) return Index::node(Opcode::Mul, {a, b});
  Ints weights = a.node_->weights;
  for (int64_t& weight : weights) weight = wrapping_mul_add(weight, factor);
  return Index::affine(std::move(weights), wrapping_mul_add(a.node_->value, factor));
}

std::optional<Range> Index::range(const Shape& domain) const {
  const Node& node = *node_;
  if (node.opcode == Opcode::Input) return std::nullopt;
  if (node.opcode == Opcode::Less || node.opcode == Opcode::Equal) return Range{0, 1};
  if (!node.is_affine()) {
    const auto a = node.args[node.args.size() - 2].range(domain);
    const auto b = node.args.back().range(domain);
    return a && b ? combine(node.opcode, *a, *b) : std::nullopt;
  }
  std::optional<Range> sum = Range{node.value, node.value};
  for (int dim = 0; dim < node.weights.size() && sum; ++dim) {
    const int64_t weight = node.weights[dim];
    const auto term = corners(Opcode::Mul, {0, domain[dim] - 1}, {weight, weight});
    sum = term ? corners(Opcode::Add, *sum, *term) : std::nullopt;
  }
  return sum;
}

bool Index::is_coordinate(int dim) const {
  return node_->is_affine() && node_->value == 0 &&
         node_->weights == coordinate(dim).node_->weights;
}

std::optional<Layout> Index::layout(const Shape& domain) const {
  if (!node_->is_affine()) return std::nullopt;
  invariant(node_->weights.size() <= domain.rank(), "an index uses coordinates of its domain only");
  Ints weights = node_->weights;
  weights.resize(domain.rank());
  return Layout(domain, weights, node_->value);
}

Expr IndexLowering::bind(InputKind kind, DType dtype, Binding binding) {
  bindings_.push_back(std::move(binding));
  return cast(input(program_, kind, dtype), DType::Int64);
}

Expr IndexLowering::lower(const Index& index) {
  for (const auto& [seen, value] : lowered_) {
    if (seen.node_ == index.node_) return value;
  }
  const Index::Node& node = *index.node_;
  Expr value;
  if (node.is_number()) {
    value = bind(InputKind::Scalar, DType::Int64, {{}, node.value});
  } else if (auto layout = index.layout(map_.domain)) {
    value = bind(InputKind::Index, DType::Int64, {std::move(*layout)});
  } else if (node.opcode == Opcode::Input) {
    value = bind(InputKind::Tensor, extra_dtypes_[node.value], {{}, node.value});
  } else {
    const Expr a = lower(node.args[0]);
    const Expr b = lower(node.args[1]);
    value = node.opcode == Opcode::Select ? select(a, b, lower(node.args[2]))
                                          : apply(node.opcode, a, b);
  }
  lowered_.emplace_back(index, value);
  return value;
}

Expr IndexLowering::position(const Shape& shape, const Ints& strides, int64_t offset) {
  const auto integer = [&](const Index& index) { return cast(lower(index), DType::Int64); };
  Expr position = integer(weighted_sum(map_, strides, offset));
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (stays_within(map_.indices[dim], map_.domain, shape[dim])) continue;
    position = emit(program_,
                    {Opcode::Guard,
                     DType::Int64,
                     {position.id(), integer(map_.indices[dim]).id(), integer(shape[dim]).id()}});
  }
  return map_.condition ? select(lower(*map_.condition), position, -1) : position;
}

std::optional<Layout> as_layout(const IndexMap& map, const Shape& shape, const Ints& strides,
                                int64_t offset) {
  if (map.condition) return std::nullopt;
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (!stays_within(map.indices[dim], map.domain, shape[dim])) return std::nullopt;
  }
  return weighted_sum(map, strides, offset).layout(map.domain);
}

int64_t disjoint_groups(const IndexMap& map) {
  int64_t groups = 1;
  for (int dim = 0; dim < map.domain.rank(); ++dim) {
    const auto passes_through = [&](const Index& index) { return index.is_coordinate(dim); };
    if (map.domain[dim] != 1 && std::ranges::none_of(map.indices, passes_through)) break;
    groups *= map.domain[dim];
  }
  return groups;
}

}  // namespace surefoot::ir
