#include <cmath>

#include "declare.h"
#include "surefoot/ops/einsum.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/vectors.h"
#include "surefoot/tensor/assign.h"

namespace surefoot::python {
namespace {

template <class T>
T converted(nb::handle object, const char* name) {
  const Given given{object.ptr(), name};
  const ArgumentKind& kind = Argument<T>::kinds[0];
  require<TypeError>(kind.accepts(given.object), name, " must be ", kind.description, ", got ",
                     type_name(given.object));
  return Argument<T>::convert(&given);
}

/// A copy, since converting an item may run code that changes a list.
nb::tuple items_of(nb::handle sequence, const char* name) {
  require<TypeError>(is_list_or_tuple(sequence.ptr()), name, " must be a list or tuple, got ",
                     type_name(sequence.ptr()));
  return nb::tuple(sequence);
}

Tensor einsum_of_equation(std::string_view equation, nb::handle operands) {
  if (is_tensor(operands.ptr())) return einsum(equation, {unwrap(operands.ptr())});
  return einsum(equation, converted<TensorList>(operands, "operands"));
}

std::string subscripts_of(nb::handle sublist) {
  std::string subscripts;
  for (const nb::handle item : items_of(sublist, "a sublist")) {
    if (item.ptr() == Py_Ellipsis) {
      subscripts += "...";
      continue;
    }
    const auto label = converted<int64_t>(item, "a subscript");
    require<ValueError>(label >= 0 && label < 52, "a subscript must be in [0, 52), got ", label);
    subscripts += static_cast<char>(label < 26 ? 'A' + label : 'a' + label - 26);
  }
  return subscripts;
}

Tensor einsum_of_sublists(const Tensor& first, nb::handle others) {
  nb::tuple rest = items_of(others, "a sublist");
  // A lone argument for a starred parameter arrives as itself.
  if (rest.empty() || !is_list_or_tuple(rest[0].ptr())) rest = nb::make_tuple(others);
  TensorList operands{first};
  std::string equation = subscripts_of(rest[0]);
  for (size_t i = 1; i + 1 < rest.size(); i += 2) {
    operands.push_back(converted<Tensor>(rest[i], "an operand"));
    equation += "," + subscripts_of(rest[i + 1]);
  }
  if (rest.size() % 2 == 0) equation += "->" + subscripts_of(rest[rest.size() - 1]);
  return einsum(equation, operands);
}

Tensor tensordot_of(const Tensor& a, const Tensor& b, nb::handle dims) {
  if (Argument<int64_t>::accepts(dims.ptr()))
    return tensordot(a, b, converted<int64_t>(dims, "dims"));
  nb::object lists = nb::borrow(dims);
  if (is_tensor(dims.ptr())) {
    const Tensor& table = unwrap(dims.ptr());
    require_integer("dims", table);
    require<ValueError>(table.rank() <= 2 && table.numel() > 0 && table.numel() <= 2 * a.rank(),
                        "dims must hold a count or two lists of dimensions, got shape ",
                        table.shape());
    lists = dims.attr("tolist")();
  }
  require<TypeError>(is_list_or_tuple(lists.ptr()),
                     "dims must be an integer or two lists of dimensions, got ",
                     type_name(dims.ptr()));
  const nb::tuple pair(lists);
  require<ValueError>(pair.size() == 2, "dims must hold two lists of dimensions, got ",
                      pair.size());
  const auto dims_a = converted<Ints>(pair[0], "dims[0]");
  return tensordot(a, b, dims_a, converted<Ints>(pair[1], "dims[1]"));
}

/// Stricter than `norm`, as in PyTorch: `dtype` may only widen the input.
Tensor linalg_vector_norm(const Tensor& input, double ord, const Dims& dim, bool keepdim,
                          OptionalDType dtype) {
  require_inexact("input", input);
  require<ValueError>(!std::isnan(ord), "ord must be a number, got nan");
  const DType wanted = dtype.value_or(input.dtype());
  require<TypeError>(
      category(wanted) == category(input.dtype()) && promote(wanted, input.dtype()) == wanted,
      "dtype must be of the kind of ", input.dtype(), " and at least as wide, got ", wanted);
  require<ValueError>(
      (ord >= 0 && !std::isinf(ord)) || dim_set(dim, input.rank()).count(input.shape()) > 0,
      "input must not be empty along dim for an ord of ", ord, ", got shape ", input.shape());
  return vector_norm(input, ord, dim, keepdim, dtype);
}

const Declarations declarations([] {
  declare("mv(input, vec)", kOp | kOut, mv, "The product of a matrix and a vector.");
  declare("outer(input, vec2)", kOp | kOut, outer,
          "The matrix of the products of each element of `input` with each of `vec2`.");
  declare("addmm(input, mat1, mat2, *, beta=1, alpha=1)", kOp | kInPlace | kOut, addmm,
          "`beta * input + alpha * (mat1 @ mat2)`. With a `beta` of 0, `input` is not read.");
  declare("addmm(input, beta, alpha, mat1, mat2)", kMethod | kInPlace,
          [](const Tensor& input, const Scalar& beta, const Scalar& alpha, const Tensor& mat1,
             const Tensor& mat2) { return addmm(input, mat1, mat2, beta, alpha); });
  declare("baddbmm(input, batch1, batch2, *, beta=1, alpha=1)", kOp | kInPlace | kOut, baddbmm,
          "`addmm` for two batches of matrices.");
  declare("cross(input, other, dim=None)", kOp | kOut, cross,
          "The cross products along `dim`, by default the first dimension of size 3.");
  declare("cdist(x1, x2, p=2.0, compute_mode='use_mm_for_euclid_dist_if_necessary')", kFunction,
          cdist,
          "The `p`-norm distance from each row of `x1` to each row of `x2`. For a `p` of 2 and "
          "more than 25 rows it uses a matrix product, which is faster but less exact for near "
          "points; 'use_mm_for_euclid_dist' always does, 'donot_use_mm_for_euclid_dist' never.");
  declare(
      "einsum(equation, *operands)", kFunction, einsum_of_equation,
      "The sum of products that `equation` spells, as in 'ij,jk->ik'; or each operand is followed "
      "by a list of integer subscripts, and the last by the output's too. Up to 128 operands are "
      "multiplied in pairs, those with small products first.");
  declare("einsum(operand, *sublists)", kFunction, einsum_of_sublists);
  declare("tensordot(a, b, dims=2)", kFunction | kOut, tensordot_of,
          "The sum of products over the last `dims` dimensions of `a` and the first of `b`, or "
          "over two lists of dimensions.");

  declare(
      "cross(input, other, *, dim=-1)", kLinalg | kOut,
      [](const Tensor& input, const Tensor& other, int64_t dim) {
        return cross(input, other, dim);
      },
      "The cross products along `dim`.");
  declare("diagonal(A, *, offset=0, dim1=-2, dim2=-1)", kLinalg, diagonal,
          "A view of the diagonal of each matrix.");
  declare("vector_norm(input, ord=2, dim=None, keepdim=False, *, dtype=None)", kLinalg | kOut,
          linalg_vector_norm, "The `ord`-norm of the elements over `dim`, or of all of them.");

  // Gives the ops that are written in Python the same `out=` as the others.
  declare("_write_out(out, results)", kPrivate,
          [](const TensorList& out, const TensorList& results) { write_out(out, results); });
});

}  // namespace
}  // namespace surefoot::python
