#include "declare.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"

namespace surefoot::python {
namespace {

using Spread = Tensor (*)(const Tensor&, const Dims&, double, bool);

template <Spread kSpread>
TensorList with_mean(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  return {kSpread(input, dim, correction, keepdim), mean(input, dim, keepdim)};
}

template <auto kSpread>
void declare_spread(const char* name, int forms, const char* doc) {
  declare(
      text(name, "(input, dim=None, unbiased=None, keepdim=False, *, correction=None)"), forms,
      [](const Tensor& input, const Dims& dim, std::optional<bool> unbiased, bool keepdim,
         std::optional<double> correction) {
        require<ValueError>(!unbiased || !correction,
                            "unbiased and correction must not both be given");
        return kSpread(input, dim, correction.value_or(unbiased == false ? 0 : 1), keepdim);
      },
      doc);
  declare(text(name, "(input, unbiased)"), forms, [](const Tensor& input, bool unbiased) {
    return kSpread(input, {}, unbiased ? 1 : 0, false);
  });
}

/// The singular values are in `surefoot.linalg`, which is written in Python.
Tensor nuclear_norm(const Tensor& input, const Dims& dim, bool keepdim, OptionalDType dtype) {
  if (!dim) require_rank("input", input, 2);
  const Ints dims = wrap_dims(dim.value_or(Ints{0, 1}), input.rank());
  require<ValueError>(dims.size() == 2, "dim must name 2 dimensions for 'nuc', got ", dims);
  const Tensor matrices = cast(input, dtype.value_or(input.dtype()));
  require_inexact("input", matrices);
  const nb::object as_norm = nb::module_::import_("surefoot._checks").attr("speaking_as")("norm");
  const nb::object norms = as_norm(nb::module_::import_("surefoot.linalg").attr("matrix_norm"))(
      wrap(matrices), "nuc", nb::make_tuple(dims[0], dims[1]), keepdim);
  require<TypeError>(is_tensor(norms.ptr()), "linalg.matrix_norm must return a tensor");
  return unwrap(norms.ptr());
}

const Declarations declarations([] {
  constexpr int kReduction = kOp | kOut;
  declare("sum(input, dim=None, keepdim=False, *, dtype=None)", kReduction, sum,
          "The sum over `dim`, or of all elements.");
  declare("mean(input, dim=None, keepdim=False, *, dtype=None)", kReduction, mean,
          "The mean over `dim`, or of all elements.");
  declare("prod(input, dim=None, keepdim=False, *, dtype=None)", kReduction, prod,
          "The product over `dim`, or of all elements.");
  declare("amax(input, dim=None, keepdim=False)", kReduction, amax,
          "The largest element over `dim`. Ties share the gradient.");
  declare("amin(input, dim=None, keepdim=False)", kReduction, amin,
          "The smallest element over `dim`. Ties share the gradient.");
  declare(
      "aminmax(input, *, dim=None, keepdim=False) -> (min, max)", kReduction,
      [](const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
        const Dims dims = dim ? Dims(Ints{*dim}) : Dims();
        return TensorList{amin(input, dims, keepdim), amax(input, dims, keepdim)};
      },
      "`amin` and `amax`.");
  declare("any(input, dim=None, keepdim=False)", kReduction, any,
          "Whether any element over `dim` is not zero.");
  declare("all(input, dim=None, keepdim=False)", kReduction, all,
          "Whether no element over `dim` is zero.");
  declare("logsumexp(input, dim, keepdim=False)", kReduction | kSpecial, logsumexp,
          "`log(sum(exp(x)))` over `dim`, without overflow.");
  declare("argmax(input, dim=None, keepdim=False)", kReduction, argmax,
          "The index of the first largest element.");
  declare("argmin(input, dim=None, keepdim=False)", kReduction, argmin,
          "The index of the first smallest element.");
  declare(
      "max(input)", kReduction, [](const Tensor& input) { return amax(input); },
      "The largest element; the larger of each pair with `other`; or the largest along `dim`, with "
      "its index.");
  declare("max(input, other)", kReduction,
          [](const Tensor& input, const Tensor& other) { return maximum(input, other); });
  declare("max(input, dim, keepdim=False) -> (values, indices)", kReduction, max);
  declare(
      "min(input)", kReduction, [](const Tensor& input) { return amin(input); },
      "The smallest element; the smaller of each pair with `other`; or the smallest along `dim`, "
      "with its index.");
  declare("min(input, other)", kReduction,
          [](const Tensor& input, const Tensor& other) { return minimum(input, other); });
  declare("min(input, dim, keepdim=False) -> (values, indices)", kReduction, min);
  declare_spread<variance>(
      "var", kReduction,
      "The variance over `dim`. The divisor is the count less `correction`, by default 1.");
  declare_spread<standard_deviation>("std", kReduction, "The square root of `var`.");
  declare_spread<with_mean<variance>>("var_mean", kFunction, "`var` and `mean`.");
  declare_spread<with_mean<standard_deviation>>("std_mean", kFunction, "`std` and `mean`.");
  declare(
      "dist(input, other, p=2)", kOp,
      [](const Tensor& input, const Tensor& other, double p) {
        return vector_norm(input - other, p);
      },
      "The `p`-norm of `input - other`.");
  declare(
      "norm(input, p=None, dim=None, keepdim=False, *, dtype=None)", kReduction,
      [](const Tensor& input, std::optional<double> p, const Dims& dim, bool keepdim,
         OptionalDType dtype) { return vector_norm(input, p.value_or(2), dim, keepdim, dtype); },
      "The `p`-norm of the elements over `dim`; 'fro' and None mean 2, and 'nuc' is the sum of the "
      "singular values.");
  declare("norm(input, p, dim=None, keepdim=False, *, dtype=None)", kReduction,
          [](const Tensor& input, std::string_view p, const Dims& dim, bool keepdim,
             OptionalDType dtype) {
            return choose("p", p, {"fro", "nuc"}) == 0 ? vector_norm(input, 2, dim, keepdim, dtype)
                                                       : nuclear_norm(input, dim, keepdim, dtype);
          });
  declare("equal(input, other)", kOp, equal, "Whether both have the same shape and elements.");
  declare("allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", kOp, allclose,
          "Whether `isclose` holds everywhere.");

  // A stable order is valid whether or not it was asked for, and so is a sorted one.
  declare(
      "sort(input, dim=-1, descending=False, stable=False) -> (values, indices)", kReduction,
      [](const Tensor& input, int64_t dim, bool descending, std::optional<bool> /*stable*/) {
        return sort(input, dim, descending);
      },
      "The elements in order along `dim`, and where they came from. It is always stable, and NaN "
      "ranks highest.");
  declare(
      "argsort(input, dim=-1, descending=False, stable=False)", kReduction,
      [](const Tensor& input, int64_t dim, bool descending, bool /*stable*/) {
        return argsort(input, dim, descending);
      },
      "The indices of `sort`.");
  declare(
      "topk(input, k, dim=-1, largest=True, sorted=True) -> (values, indices)", kReduction,
      [](const Tensor& input, int64_t k, int64_t dim, bool largest, bool /*sorted*/) {
        return topk(input, k, dim, largest);
      },
      "The `k` largest or smallest elements along `dim`, always in order, and where they came "
      "from.");
  declare("cumsum(input, dim, *, dtype=None)", kPointwise, cumsum, "The running sums along `dim`.");
  declare("cumprod(input, dim, *, dtype=None)", kPointwise, cumprod,
          "The running products along `dim`.");
  declare(
      "is_nonzero(input)", kOp,
      [](const Tensor& input) {
        require<ValueError>(input.numel() == 1, "input must have one element, got shape ",
                            input.shape());
        return input.item().is_nonzero();
      },
      "Whether the one element is not zero.");
  declare("argwhere(input)", kOp, nonzero,
          "The coordinates of the elements that are not zero, a row for each.");
  declare(
      "nonzero(input, *, as_tuple=False)", kOp,
      [](const Tensor& input, bool as_tuple) -> nb::object {
        if (!as_tuple) return wrap(nonzero(input));
        nb::list columns;
        for (const Tensor& column : nonzero_columns(input)) columns.append(wrap(column));
        return nb::tuple(columns);
      },
      "The coordinates of the elements that are not zero: a row for each, or a tensor for each "
      "dimension.");
  declare("where(condition)", kFunction, nonzero_columns);

  declare("matmul(input, other)", kReduction, matmul,
          "The matrix product, with batch dimensions broadcast; a vector is a row on the left and "
          "a column on the right.");
  declare("mm(input, mat2)", kReduction, mm, "The product of two matrices.");
  declare("bmm(input, mat2)", kReduction, bmm, "The products of two batches of matrices.");
  declare("dot(input, tensor)", kReduction, dot, "The inner product of two vectors.");
});

}  // namespace
}  // namespace surefoot::python
