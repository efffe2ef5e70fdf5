#include "surefoot/ops/index_strings.h"

#include <algorithm>
#include <span>

#include "surefoot/core/checked.h"
#include "surefoot/ir/parse.h"
#include "surefoot/tensor/map.h"

namespace surefoot {
namespace {

using ir::Token;
using Kind = Token::Kind;

/// The value of part of an expression at each point of the domain. It stays a weighted sum of
/// coordinates as long as it can, which costs a kernel nothing. Otherwise it is a tensor that spans
/// only the dimensions it depends on, so `i2 / 3` divides once for each `i2`.
struct Term {
  Term(int64_t constant = 0) : constant(constant) {}
  Term(Tensor values) : values(std::move(values)) {}

  bool is_affine() const { return !values.defined(); }
  bool is_number() const {
    return is_affine() && std::ranges::all_of(weights, [](int64_t weight) { return weight == 0; });
  }

  int64_t constant = 0;
  Ints weights;
  Tensor values;
  Tensor undefined;  ///< true where C gives it no value; missing if that is nowhere
};

/// `a + factor * b`, of affine terms.
Term add_scaled(const Term& a, const Term& b, int64_t factor) {
  Term sum(wrapping_mul_add(b.constant, factor, a.constant));
  sum.weights = a.weights;
  sum.weights.resize(std::max(a.weights.size(), b.weights.size()));
  for (int dim = 0; dim < b.weights.size(); ++dim)
    sum.weights[dim] = wrapping_mul_add(b.weights[dim], factor, sum.weights[dim]);
  return sum;
}

Tensor either(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  return map(DType::Bool, [](Expr p, Expr q) { return p | q; }, exact(a), exact(b));
}

/// `mask`, but false wherever the truth of `condition` is not `wanted`.
Tensor only_if(const Tensor& mask, const Tensor& condition, bool wanted) {
  if (!mask.defined()) return mask;
  return map(
      DType::Bool, [](Expr m, Expr c, Expr w) { return m & (truth(c) == w); }, exact(mask),
      exact(condition), exact(wanted));
}

Tensor compute(Kind kind, const Tensor& left, const Tensor& right) {
  const auto run = [&](auto formula) { return map(DType::Int64, formula, left, right); };
  // clang-format off
  switch (kind) {
    case Kind::Negate: return run([](Expr a, Expr) { return -a; });
    case Kind::Not: return run([](Expr a, Expr) { return a == 0; });
    case Kind::Complement: return run([](Expr a, Expr) { return ~a; });
    case Kind::Abs: return run([](Expr a, Expr) { return abs(a); });
    case Kind::Multiply: return run([](Expr a, Expr b) { return a * b; });
    case Kind::Divide: return run([](Expr a, Expr b) { return a / b; });
    case Kind::Remainder: return run([](Expr a, Expr b) { return a % b; });
    case Kind::Add: return run([](Expr a, Expr b) { return a + b; });
    case Kind::Subtract: return run([](Expr a, Expr b) { return a - b; });
    case Kind::ShiftLeft: return run([](Expr a, Expr b) { return a << b; });
    case Kind::ShiftRight: return run([](Expr a, Expr b) { return a >> b; });
    case Kind::Less: return run([](Expr a, Expr b) { return a < b; });
    case Kind::LessEqual: return run([](Expr a, Expr b) { return a <= b; });
    case Kind::Greater: return run([](Expr a, Expr b) { return a > b; });
    case Kind::GreaterEqual: return run([](Expr a, Expr b) { return a >= b; });
    case Kind::Equal: return run([](Expr a, Expr b) { return a == b; });
    case Kind::NotEqual: return run([](Expr a, Expr b) { return a != b; });
    case Kind::BitAnd: return run([](Expr a, Expr b) { return a & b; });
    case Kind::BitXor: return run([](Expr a, Expr b) { return a ^ b; });
    case Kind::BitOr: return run([](Expr a, Expr b) { return a | b; });
    case Kind::And: return run([](Expr a, Expr b) { return truth(a) & truth(b); });
    case Kind::Or: return run([](Expr a, Expr b) { return truth(a) | truth(b); });
    case Kind::Min: return run([](Expr a, Expr b) { return minimum(a, b); });
    case Kind::Max: return run([](Expr a, Expr b) { return maximum(a, b); });
    default: fail<InternalError>("this is a bug in Surefoot; expected an operator");
  }
  // clang-format on
}

class Evaluator {
 public:
  explicit Evaluator(const IndexScope& scope) : scope_(scope) {}

  Term evaluate(const std::string& source, const std::string& argument) const {
    const auto tokens = ir::parse_index(source, argument);
    std::vector<Term> stack;
    for (const Token& token : *tokens) {
      if (const std::string allowed = objection(token); !allowed.empty())
        fail<ValueError>(argument, " must ", allowed, ir::point_at(source, token.column));
      Term result = apply(token, std::span(stack).last(token.operands));
      stack.resize(stack.size() - token.operands);
      stack.push_back(std::move(result));
    }
    return stack.back();
  }

  Tensor values(const Term& term) const {
    if (!term.is_affine()) return term.values;
    Tensor sum = filled({}, term.constant, DType::Int64, scope_.device);
    const Shape point(Ints(scope_.y.rank(), 1));
    for (int dim = 0; dim < term.weights.size(); ++dim) {
      if (term.weights[dim] == 0) continue;
      const Shape line = point.with(dim, scope_.y[dim]);
      const Tensor steps = map(
          {DType::Int64, line, scope_.device}, [](Expr i, Expr weight) { return i * weight; },
          counting_from(0), term.weights[dim]);
      sum = compute(Kind::Add, sum, steps);
    }
    return sum;
  }

  /// Adds what `term` reads to the mapping's extras, and returns the index that stands for it.
  Index attach(const Term& term, ParsedMapping& parsed) const {
    if (!term.is_affine()) {
      const int lead = scope_.y.rank() - term.values.rank();
      for (int dim = 0; dim < term.values.rank(); ++dim) {
        if (term.values.size(dim) != 1) parsed.used = parsed.used.with(DimSet::only(lead + dim));
      }
      parsed.is_affine = false;
      parsed.mapping.extras.push_back(term.values);
      return Index::extra(static_cast<int>(parsed.mapping.extras.size()) - 1);
    }
    Index sum = term.constant;
    for (int dim = 0; dim < term.weights.size(); ++dim) {
      if (term.weights[dim] == 0) continue;
      parsed.used = parsed.used.with(DimSet::only(dim));
      sum = sum + (coordinate(dim) * term.weights[dim]);
    }
    return sum;
  }

 private:
  const Shape& shape_of(int64_t tensor) const {
    if (tensor >= 0) return scope_.extras[tensor].shape();
    return tensor == Token::kX ? scope_.x : scope_.y;
  }

  /// What is allowed in place of a name that stands for nothing; empty for any other token.
  std::string objection(const Token& token) const {
    if (token.kind == Kind::Coordinate && token.value >= scope_.y.rank())
      return text("use only the ", scope_.y.rank(), " coordinates of shape ", scope_.y);
    if (token.kind != Kind::Size && token.kind != Kind::Stride && token.kind != Kind::Read)
      return "";
    if (token.tensor >= std::ssize(scope_.extras))
      return text("use only the ", scope_.extras.size(), " extras that were given");
    const Shape& shape = shape_of(token.tensor);
    if (token.kind == Kind::Read && token.operands != shape.rank())
      return text("give one index for each dimension of this extra, of shape ", shape);
    if (token.kind != Kind::Read && token.value >= shape.rank())
      return text("name one of the ", shape.rank(), " dimensions of shape ", shape);
    return "";
  }

  Term apply(const Token& token, std::span<const Term> operands) const {
    switch (token.kind) {
      case Kind::Number:
        return token.value;
      case Kind::Size:
        return shape_of(token.tensor)[token.value];
      case Kind::Stride:
        return shape_of(token.tensor).contiguous_strides()[token.value];
      case Kind::Coordinate: {
        Term term;
        term.weights.resize(static_cast<int>(token.value) + 1);
        term.weights.back() = 1;
        return term;
      }
      case Kind::Read:
        return read(scope_.extras[token.tensor], operands);
      case Kind::Choose:
        return choose(operands[0], operands[1], operands[2]);
      default:
        return operate(token.kind, operands[0], operands.size() > 1 ? operands[1] : Term());
    }
  }

  Term operate(Kind kind, const Term& a, const Term& b) const {
    const bool divides = kind == Kind::Divide || kind == Kind::Remainder;
    Term result = value_of(kind, a, b);
    Tensor later = b.undefined;
    // The right side of `&&` or `||` counts only where the left does not decide.
    if ((kind == Kind::And || kind == Kind::Or) && later.defined())
      later = only_if(later, values(a), kind == Kind::And);
    result.undefined = either(a.undefined, later);
    if (divides && (!b.is_number() || b.constant == 0)) {
      const Tensor divisor = values(b);
      result.undefined = either(result.undefined, compute(Kind::Not, divisor, divisor));
    }
    return result;
  }

  Term value_of(Kind kind, const Term& a, const Term& b) const {
    if (a.is_affine() && b.is_affine()) {
      if (kind == Kind::Add) return add_scaled(a, b, 1);
      if (kind == Kind::Subtract) return add_scaled(a, b, -1);
      if (kind == Kind::Negate) return add_scaled({}, a, -1);
      if (kind == Kind::Multiply && a.is_number()) return add_scaled({}, b, a.constant);
      if (kind == Kind::Multiply && b.is_number()) return add_scaled({}, a, b.constant);
      if (kind == Kind::Divide && b.is_number() && b.constant == 1) return a;
    }
    if (!a.is_number() || !b.is_number()) return compute(kind, values(a), values(b));
    const auto on_host = [](int64_t number) { return filled({}, number, DType::Int64, {}); };
    return compute(kind, on_host(a.constant), on_host(b.constant)).item().integer();
  }

  Term choose(const Term& condition, const Term& yes, const Term& no) const {
    Term result;
    if (condition.is_number()) {
      result = condition.constant != 0 ? yes : no;
    } else {
      const Tensor which = values(condition);
      result = map(
          DType::Int64, [](Expr c, Expr a, Expr b) { return select(c, a, b); }, exact(which),
          values(yes), values(no));
      result.undefined =
          either(only_if(yes.undefined, which, true), only_if(no.undefined, which, false));
    }
    result.undefined = either(condition.undefined, result.undefined);
    return result;
  }

  Term read(const Tensor& extra, std::span<const Term> indexes) const {
    ParsedMapping parsed;
    Tensor undefined;
    for (const Term& index : indexes) {
      const int64_t size = extra.size(std::ssize(parsed.mapping.map.indices));
      parsed.mapping.map.indices.push_back(attach(index, parsed));
      undefined = either(undefined, index.undefined);
      const auto range = parsed.mapping.map.indices.back().range(scope_.y);
      if (range && range->min >= 0 && range->max < size) continue;
      const auto outside = [](Expr i, Expr end) { return (i < 0) | (i >= end); };
      undefined = either(undefined, map(DType::Int64, outside, values(index), size));
    }
    parsed.mapping.map.domain =
        DimSet::all(scope_.y.rank()).without(parsed.used).reduced(scope_.y, true);
    Term result = reindex(extra, parsed.mapping);
    result.undefined = std::move(undefined);
    return result;
  }

  const IndexScope& scope_;
};

}  // namespace

ParsedMapping parse_mapping(const IndexScope& scope, const Strings& indexes,
                            const Strings& overflow_conditions) {
  const Evaluator evaluator(scope);
  ParsedMapping parsed;
  ir::IndexMap& index_map = parsed.mapping.map;
  index_map.domain = scope.y;
  const auto exclude = [&](const Tensor& where) {
    if (!where.defined()) return;
    const Index stays = equal(evaluator.attach(where, parsed), 0);
    index_map.condition = index_map.condition ? *index_map.condition & stays : stays;
  };
  for (size_t i = 0; i < indexes.size(); ++i) {
    const Term term = evaluator.evaluate(indexes[i], text("indexes[", i, "]"));
    index_map.indices.push_back(evaluator.attach(term, parsed));
    exclude(term.undefined);
  }
  for (size_t i = 0; i < overflow_conditions.size(); ++i) {
    const Term term =
        evaluator.evaluate(overflow_conditions[i], text("overflow_conditions[", i, "]"));
    if (!term.is_number() || term.constant != 0) exclude(evaluator.values(term));
    exclude(term.undefined);
  }
  return parsed;
}

}  // namespace surefoot
