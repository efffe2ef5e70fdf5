#include "surefoot/ops/placing.h"

#include "declare.h"
#include "surefoot/ops/diagonal.h"
#include "surefoot/ops/order.h"
#include "surefoot/ops/products.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/storage.h"
#include "surefoot/ops/unary.h"
#include "surefoot/ops/vectors.h"
#include "surefoot/tensor/map.h"

namespace surefoot::python {
namespace {

using OptionalInt = std::optional<int64_t>;
constexpr int kPlain = kOp | kOut;

template <int kDim>
Tensor flip_dim(const Tensor& input) {
  require_rank("input", input, kDim + 1, Shape::kMaxRank);
  return flip(input, {kDim});
}

Tensor sum_to_size(const Tensor& input, const Ints& size) {
  require<ValueError>(broadcasts_to(size, input.shape()), "size must broadcast to the shape ",
                      input.shape(), ", got ", size);
  if (input.shape() == Shape(size)) return input;
  const DType dtype = is_inexact(input.dtype()) ? input.dtype() : DType::Int64;
  return cast(sum_to(cast(input, dtype), size), dtype);
}

TensorList histogram_of_equal_bins(const Tensor& input, int64_t bins,
                                   const std::optional<Doubles>& range,
                                   const OptionalTensor& weight, bool density) {
  require<ValueError>(!range || range->size() == 2, "range must hold 2 numbers, got ",
                      range ? range->size() : 0);
  const auto ends = range ? std::optional(std::pair((*range)[0], (*range)[1])) : std::nullopt;
  return histogram(input, equal_bins(input, bins, ends), weight, density);
}

void declare_placing() {
  declare("take(input, index)", kPlain, take,
          "The elements at those positions of the flattened input.");
  declare("put(input, index, source, accumulate=False)", kOp | kMutates, put_,
          "Writes or adds `source` at those positions of the flattened input.");
  declare(
      "unravel_index(indices, shape)", kFunction, unravel_index,
      "The coordinates in `shape` of positions in row-major order, a tensor for each dimension.");
  declare("masked_scatter(input, mask, source)", kOp | kInPlace, masked_scatter,
          "The input, with the elements of `source` in turn wherever `mask` is true.");
  declare("index_reduce(input, dim, index, source, reduce, *, include_self=True)", kOp | kMutates,
          index_reduce_,
          "Combines the slices of `source` into those that `index` names, by 'prod', 'mean', "
          "'amax' or 'amin'.");
  declare("select_scatter(input, src, dim, index)", kOp, select_scatter,
          "A copy with `src` in place of `select(dim, index)`.");
  declare(
      "slice_scatter(input, src, dim=0, start=None, end=None, step=1)", kOp,
      [](const Tensor& input, const Tensor& src, int64_t dim, OptionalInt start, OptionalInt end,
         int64_t step) { return slice_scatter(input, src, dim, {start, end, step}); },
      "A copy with `src` in place of a slice of `dim`.");
  declare("diagonal_scatter(input, src, offset=0, dim1=0, dim2=1)", kOp, diagonal_scatter,
          "A copy with `src` in place of a diagonal.");
  declare("tril_indices(row, col, offset=0, *, **options)", kFunction, tril_indices,
          "The rows and the columns of the elements that `tril` keeps, in row-major order.");
  declare("triu_indices(row, col, offset=0, *, **options)", kFunction, triu_indices,
          "The rows and the columns of the elements that `triu` keeps, in row-major order.");
}

void declare_geometry() {
  declare("flipud(input)", kOp, flip_dim<0>, "A copy with dimension 0 reversed.");
  declare("fliplr(input)", kOp, flip_dim<1>, "A copy with dimension 1 reversed.");
  declare(
      "diagflat(input, offset=0)", kOp,
      [](const Tensor& input, int64_t offset) { return diag(flatten(input), offset); },
      "A matrix with the flattened input on a diagonal.");
  declare(
      "adjoint(input)", kOp,
      [](const Tensor& input) {
        require_rank("input", input, 2, Shape::kMaxRank);
        return conj(transpose(input, -2, -1));
      },
      "The conjugate transpose of each matrix.");
  declare("sum_to_size(input, *size)", kMethod, sum_to_size,
          "The sums that undo broadcasting from `size`.");
  declare("empty_strided(size, stride, *, **options)", kFunction, empty_strided,
          "`empty`, with those strides.");
  declare(
      "new_empty_strided(input, size, stride, *, **options)", kMethod,
      [](const Tensor& input, const Ints& size, const Ints& stride, const TensorOptions& options) {
        return empty_strided(size, stride, options.like(input));
      },
      "`empty_strided`, with this tensor's dtype and device.");
  declare(
      "resize_as(input, the_template, *, memory_format=None)", kOp | kMutates | kOnlyInPlace,
      [](const Tensor& input, const Tensor& model, MemoryFormat format) {
        resize_(input, Ints(model.shape().sizes()), format);
      },
      "`resize_` to the shape of `the_template`.");
  declare(
      "is_same_size(input, other)", kOp,
      [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape(); },
      "Whether the two have one shape.");
  declare(
      "is_set_to(input, tensor)", kMethod,
      [](const Tensor& a, const Tensor& b) {
        return a.view().storage == b.view().storage && a.view().offset == b.view().offset &&
               a.shape() == b.shape() && a.strides() == b.strides();
      },
      "Whether the two view the same memory in the same way.");
  declare(
      "is_signed(input)", kOp,
      [](const Tensor& x) { return is_inexact(x.dtype()) || integer_range(x.dtype()).min < 0; },
      "Whether the dtype has negative numbers.");
  declare(
      "is_conj|is_neg(input)", kOp, [](const Tensor& /*input*/) { return false; },
      "False, since no tensor is conjugated or negated lazily.");
}

void declare_order() {
  declare("cummax(input, dim) -> (values, indices)", kPlain, cummax,
          "The largest element so far along `dim`, and its last place.");
  declare("cummin(input, dim) -> (values, indices)", kPlain, cummin,
          "The smallest element so far along `dim`, and its last place.");
  declare("logcumsumexp(input, dim)", kPlain, logcumsumexp,
          "`log(cumsum(exp(input), dim))`, without overflow.");
  declare("kthvalue(input, k, dim=-1, keepdim=False) -> (values, indices)", kPlain, kthvalue,
          "The `k`-th smallest element along `dim`, counted from 1, and its place.");
  declare(
      "msort(input)", kPlain, [](const Tensor& input) { return sort(input, 0).values; },
      "The input sorted along dimension 0.");
  declare("nanmedian(input)", kOp, static_cast<Tensor (*)(const Tensor&)>(nanmedian),
          "`median` that leaves out NaN.");
  declare("nanmedian(input, dim, keepdim=False) -> (values, indices)", kPlain,
          static_cast<ValuesAndIndices (*)(const Tensor&, int64_t, bool)>(nanmedian));
  declare("nanquantile(input, q, dim=None, keepdim=False, *, interpolation='linear')", kPlain,
          nanquantile, "`quantile` that leaves out NaN.");
  declare(
      "histogram(input, bins=100, *, range=None, weight=None, density=False) -> (hist, bin_edges)",
      kPlain, histogram_of_equal_bins,
      "The total of each bin, and the edges. `bins` is their number, or the edges.");
  declare("histogram(input, bins, *, weight=None, density=False) -> (hist, bin_edges)", kPlain,
          histogram);
}

void declare_products() {
  constexpr int kAdds = kPlain | kInPlace;
  declare("kron(input, other)", kPlain, kron,
          "The Kronecker product: a copy of `other` scaled by each element.");
  declare("inner(input, other)", kPlain, inner,
          "The sums of products over the last dimension of each.");
  declare("vdot(input, other)", kPlain, vdot, "`dot`, with `input` conjugated.");
  declare("vecdot(x, y, *, dim=-1)", kLinalg | kOut, vecdot,
          "`vdot` along `dim` of tensors that broadcast.");
  declare("ger(input, vec2)", kPlain, outer, "Another name for `outer`.");
  declare("addmv(input, mat, vec, *, beta=1, alpha=1)", kAdds, addmv,
          "`beta * input + alpha * (mat @ vec)`.");
  declare("addr(input, vec1, vec2, *, beta=1, alpha=1)", kAdds, addr,
          "`beta * input + alpha * outer(vec1, vec2)`.");
  declare("addbmm(input, batch1, batch2, *, beta=1, alpha=1)", kAdds, addbmm,
          "`beta * input + alpha * (batch1 @ batch2).sum(0)`.");
  declare("vander(x, N=None, increasing=False)", kFunction, vander,
          "The first `N` powers of each element, from the highest unless `increasing`.");
  declare(
      "vander(x, N=None)", kLinalg,
      [](const Tensor& x, OptionalInt count) { return vander(x, count, true); },
      "The first `N` powers of each element, from the lowest.");
  declare("renorm(input, p, dim, maxnorm)", kPointwise, renorm,
          "Scales down the slices along `dim` whose `p`-norm is above `maxnorm`.");
  declare("pdist(input, p=2)", kFunction | kFunctional, pdist,
          "The `p`-norm distance of each row from each later one.");
  declare("corrcoef(input)", kOp, corrcoef, "The correlation of each row with each row.");
}

const Declarations declarations([] {
  declare_placing();
  declare_geometry();
  declare_order();
  declare_products();
});

}  // namespace
}  // namespace surefoot::python
