#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <vector>

#include "surefoot/core/shape.h"
#include "surefoot/ir/expr.h"
#include "surefoot/ir/layout.h"

namespace surefoot::ir {

/// An integer expression over the coordinates of a domain: the language of `reindex`. It is a
/// typed tree and never text. Arithmetic wraps, and a comparison gives 0 or 1.
class Index {
 public:
  template <std::integral Integer>
  Index(Integer constant) : Index(affine({}, static_cast<int64_t>(constant))) {}
  static Index coordinate(int dim);
  /// The element of an integer tensor at the same coordinates.
  static Index extra(int number);

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Index& b) { return a + (b * -1); }
  /// Truncates, as in C.
  friend Index operator/(const Index& a, const Index& b) { return node(Opcode::Div, {a, b}); }
  friend Index operator%(const Index& a, const Index& b) { return node(Opcode::Mod, {a, b}); }
  friend Index operator<(const Index& a, const Index& b) { return node(Opcode::Less, {a, b}); }
  friend Index operator&(const Index& a, const Index& b) { return node(Opcode::And, {a, b}); }
  friend Index equal(const Index& a, const Index& b) { return node(Opcode::Equal, {a, b}); }
  friend Index minimum(const Index& a, const Index& b) { return node(Opcode::Min, {a, b}); }
  friend Index maximum(const Index& a, const Index& b) { return node(Opcode::Max, {a, b}); }
  friend Index select(const Index& condition, const Index& yes, const Index& no) {
    return node(Opcode::Select, {condition, yes, no});
  }

  struct Range {
    int64_t min;
    int64_t max;
  };
  /// Bounds on its value over `domain`; nothing where they are unknown.
  std::optional<Range> range(const Shape& domain) const;
  bool is_coordinate(int dim) const;
  /// Its value at each step of `domain`, if it is a weighted sum of coordinates.
  std::optional<Layout> layout(const Shape& domain) const;

 private:
  friend class IndexLowering;
  struct Node;
  explicit Index(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  static Index affine(Ints weights, int64_t constant);
  static Index node(Opcode opcode, std::vector<Index> args);

  std::shared_ptr<const Node> node_;
};

/// Sends each point of `domain` to an element of a tensor, or to none: where an index is outside
/// its dimension or `condition` is 0.
struct IndexMap {
  Shape domain;
  std::vector<Index> indices;  ///< one for each dimension of the tensor
  std::optional<Index> condition;
};

/// Writes index expressions into a program. Their numbers become inputs, so that one program
/// serves all sizes.
class IndexLowering {
 public:
  /// What to pass for an input that was added to the program.
  struct Binding {
    Layout layout;      ///< for an `Index` input
    int64_t value = 0;  ///< for a `Scalar` input, its value; for a `Tensor`, the extra's number
  };

  IndexLowering(Program& program, const IndexMap& map, SmallVector<DType, 4> extra_dtypes)
      : program_(program), map_(map), extra_dtypes_(std::move(extra_dtypes)) {}

  /// The position in storage of the element that each step is sent to, or -1.
  Expr position(const Shape& shape, const Ints& strides, int64_t offset);
  const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  Expr lower(const Index& index);
  Expr bind(InputKind kind, DType dtype, Binding binding);

  Program& program_;
  const IndexMap& map_;
  SmallVector<DType, 4> extra_dtypes_;
  std::vector<Binding> bindings_;
  std::vector<std::pair<Index, Expr>> lowered_;
};

/// The positions as a layout, if the map is affine and provably never leaves the tensor.
std::optional<Layout> as_layout(const IndexMap& map, const Shape& shape, const Ints& strides,
                                int64_t offset);

/// Into how many equal runs the steps divide such that no two runs reach the same element.
int64_t disjoint_groups(const IndexMap& map);

}  // namespace surefoot::ir
