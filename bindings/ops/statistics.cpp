#include "surefoot/ops/statistics.h"

#include <numeric>

#include "declare.h"
#include "surefoot/ops/calculus.h"
#include "surefoot/ops/searching.h"

namespace surefoot::python {
namespace {

nb::object alone_or_tuple(const TensorList& tensors) {
  if (tensors.size() == 1) return wrap(tensors[0]);
  nb::list items;
  for (const Tensor& tensor : tensors) items.append(wrap(tensor));
  return nb::tuple(items);
}

template <class List>
TensorList gradients(const Tensor& input, const List& spacing, const Dims& dim,
                     int64_t edge_order) {
  Ints dims(input.rank(), 0);
  std::iota(dims.begin(), dims.end(), 0);
  if (dim) dims = wrap_dims(*dim, input.rank());
  const auto count = static_cast<int>(spacing.size());
  require<ValueError>(count == 1 || count == dims.size(), "spacing must have an item for each of ",
                      dims.size(), " dimensions, got ", count);
  TensorList slopes;
  for (int i = 0; i < dims.size(); ++i)
    slopes.push_back(gradient(input, spacing[i % count], dims[i], edge_order));
  return slopes;
}

void declare_statistics() {
  declare("count_nonzero(input, dim=None)", kOp, count_nonzero,
          "The number of elements over `dim` that are not zero.");
  declare("nansum(input, dim=None, keepdim=False, *, dtype=None)", kOp | kOut, nansum,
          "`sum` of the elements that are not NaN.");
  declare("nanmean(input, dim=None, keepdim=False, *, dtype=None)", kOp | kOut, nanmean,
          "`mean` of the elements that are not NaN.");
  declare("cov(input, *, correction=1, fweights=None, aweights=None)", kOp, cov,
          "The covariances of the rows. `fweights` says how often each column was observed, and "
          "`aweights` how much it matters.");
  declare(
      "median(input)", kOp, [](const Tensor& input) { return median(input); },
      "The middle element, or the lower of two; along `dim`, with its index. NaN wins.");
  declare(
      "median(input, dim, keepdim=False) -> (values, indices)", kOp | kOut,
      [](const Tensor& input, int64_t dim, bool keepdim) { return median(input, dim, keepdim); });
  declare("mode(input, dim=-1, keepdim=False) -> (values, indices)", kOp | kOut, mode,
          "The smallest of the most frequent values along `dim`, and its last index.");
  declare("quantile(input, q, dim=None, keepdim=False, *, interpolation='linear')", kOp | kOut,
          quantile,
          "The value below which a share `q` of the elements lie. Between two, `interpolation` is "
          "'linear', 'lower', 'higher', 'midpoint' or 'nearest'.");
  declare("bincount(input, weights=None, minlength=0)", kOp, bincount,
          "How often each integer from 0 occurs, or the sum of its `weights`.");
  declare("histc(input, bins=100, min=0, max=0)", kOp | kOut, histc,
          "The number of elements in each of `bins` equal parts of [min, max], or of the range of "
          "the data if `min` equals `max`.");
  declare("diff(input, n=1, dim=-1, prepend=None, append=None)", kOp | kOut, diff,
          "The differences of neighbours along `dim`, taken `n` times.");
  declare("trapezoid|trapz(y, x=None, *, dx=None, dim=-1)", kFunction, trapezoid,
          "The integral by the trapezoidal rule of samples at `x`, or `dx` apart, by default 1.");
  declare("cumulative_trapezoid(y, x=None, *, dx=None, dim=-1)", kFunction, cumulative_trapezoid,
          "The integral by `trapezoid` up to each sample but the first.");
  declare("gradient(input, *, spacing=1, dim=None, edge_order=1)", kFunction, gradients<Doubles>,
          "The slope along each of `dim` by finite differences. `spacing` holds a distance for all "
          "or for each, or a vector of coordinates for each.");
  declare("gradient(input, *, spacing, dim=None, edge_order=1)", kFunction, gradients<TensorList>);
}

void declare_searching() {
  declare(
      "searchsorted(sorted_sequence, input, *, out_int32=False, right=False, side=None, "
      "sorter=None)",
      kFunction | kOut, searchsorted,
      "Where each value would go in the last dimension: before its equals, or after them on the "
      "right side. `sorter` holds the indices that put the sequence in order.");
  declare("bucketize(input, boundaries, *, out_int32=False, right=False)", kFunction | kOut,
          bucketize, "`searchsorted` in the vector `boundaries`.");
  // `assume_unique` is a promise, and `sorted=False` a permission: the result is valid either way.
  declare(
      "isin(elements, test_elements, *, assume_unique=False, invert=False)", kFunction | kOut,
      [](const Operand& elements, const Operand& test_elements, bool /*assume_unique*/,
         bool invert) { return isin(elements, test_elements, invert); },
      "Whether each element is among `test_elements`, or with `invert` is not.");
  declare(
      "unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None)", kOp,
      [](const Tensor& input, bool /*sorted*/, bool inverse, bool counts,
         std::optional<int64_t> dim) {
        return alone_or_tuple(unique(input, inverse, counts, dim));
      },
      "The distinct elements or slices of `dim`, always in order; if asked, also which of them "
      "each one of the input is, and how often each occurs.");
  declare(
      "unique_consecutive(input, return_inverse=False, return_counts=False, dim=None)", kOp,
      [](const Tensor& input, bool inverse, bool counts, std::optional<int64_t> dim) {
        return alone_or_tuple(unique_consecutive(input, inverse, counts, dim));
      },
      "Like `unique`, but it merges only neighbours and keeps their order.");
}

const Declarations declarations([] {
  declare_statistics();
  declare_searching();
});

}  // namespace
}  // namespace surefoot::python
