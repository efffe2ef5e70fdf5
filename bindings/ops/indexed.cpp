#include "declare.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/indexing.h"
#include "surefoot/ops/ranking.h"

namespace surefoot::python {

using Slices = std::vector<Slice>;

template <>
struct Argument<Slices> {
  static Slices convert(const Given* given) {
    const auto frozen = [](nb::handle items) {  // converting an item can change a list
      return nb::borrow<nb::tuple>(checked(PySequence_Tuple(items.ptr())));
    };
    Slices slices;
    for (const nb::handle entry : frozen(given->object)) {
      const std::string name = text(given->name, "[", slices.size(), "]");
      require<TypeError>(is_list_or_tuple(entry.ptr()), name,
                         " must be a (start, stop, step), got ", type_name(entry.ptr()));
      const nb::tuple bounds = frozen(entry);
      require<ValueError>(bounds.size() == 3, name, " must be a (start, stop, step), got ",
                          bounds.size(), " items");
      const auto bound = [&](int i) {
        const Given item{PyTuple_GET_ITEM(bounds.ptr(), i), name.c_str()};
        require<TypeError>(item.object == Py_None || Argument<int64_t>::accepts(item.object), name,
                           " must hold integers and Nones, got ", type_name(item.object));
        return Argument<std::optional<int64_t>>::convert(&item);
      };
      slices.push_back({bound(0), bound(1), bound(2).value_or(1)});
    }
    return slices;
  }
  static constexpr std::array kinds{ArgumentKind{is_list_or_tuple,
                                                 "a list or tuple of (start, stop, step)",
                                                 "Sequence[Sequence[SupportsIndex | None]]"}};
};

namespace {

/// Declares an op that changes its first argument: as both methods, and as a function with `out=`.
template <auto kOverwrite>
struct Write;

template <class... Rest, void (*kOverwrite)(const Tensor&, Rest...)>
struct Write<kOverwrite> {
  static Tensor on_clone(const Tensor& input, Rest... rest) {
    Tensor result = clone(input);
    kOverwrite(result, rest...);
    return result;
  }

  static void declare(std::string_view declaration, const char* doc = "") {
    python::declare(declaration, kMethod | kMutates, kOverwrite, doc);
    python::declare(declaration, kFunction | kOut, on_clone, doc);
  }
};

const Declarations declarations([] {
  declare(
      "gather(input, dim, index, *, sparse_grad=False)", kOp | kOut,
      [](const Tensor& input, int64_t dim, const Tensor& index, bool sparse) {
        require<NotImplementedError>(
            !sparse, "sparse_grad must be False, as Surefoot has no sparse tensors");
        return gather(input, dim, index);
      },
      "For `dim=1`, `result[i, j] = input[i, index[i, j]]`.");
  declare("index_select(input, dim, index)", kOp | kOut, index_select,
          "The slices at `index` along `dim`.");
  declare("masked_select(input, mask)", kOp | kOut, masked_select,
          "The elements where `mask` is true, as a vector.");
  declare(
      "take_along_dim(input, indices, dim=None)", kOp | kOut, take_along_dim,
      "`gather` that broadcasts the other dimensions; with no `dim`, from the flattened input.");
  declare("batch_gather(input, indices)", kFunction, batch_gather,
          "`result[b..., i] = input[b..., indices[b..., i]]`, for leading batch dimensions `b`.");
  Write<scatter_>::declare(
      "scatter(input, dim, index, src, *, reduce=None)",
      "For `dim=1`, sets `[i, index[i, j]]` to `src[i, j]`, or to `value`. Of duplicates the "
      "last stays, unless `reduce` is 'add' or 'multiply'.");
  Write<scatter_>::declare("scatter(input, dim, index, value, *, reduce=None)");
  Write<scatter_add_>::declare("scatter_add(input, dim, index, src)",
                               "For `dim=1`, adds `src[i, j]` to `[i, index[i, j]]`.");
  Write<scatter_reduce_>::declare(
      "scatter_reduce(input, dim, index, src, reduce, *, include_self=True)",
      "`scatter` that takes the 'sum', 'prod', 'mean', 'amax' or 'amin' of the values for an "
      "element, and of the element too if `include_self`.");
  Write<index_add_>::declare(
      "index_add(input, dim, index, source, *, alpha=1)",
      "Adds `alpha` times each slice of `source` to the slice at `index` along `dim`.");
  Write<index_copy_>::declare("index_copy(input, dim, index, source)",
                              "Copies each slice of `source` to the slice at `index` along `dim`. "
                              "Of duplicates the last stays.");
  Write<index_fill_>::declare("index_fill(input, dim, index, value)",
                              "Sets the slices at `index` along `dim` to `value`.");
  declare("slice(input, slice_tup_list)", kFunction, slice,
          "`input[start:stop:step, ...]`, given a (start, stop, step) for each leading dimension.");
  declare(
      "slice_update(input, update, slice_tup_list)", kFunction,
      [](const Tensor& input, const Tensor& update, const Slices& slices) {
        slice_update(input, update, slices);
        return input;
      },
      "Overwrites that `slice` of `input` with `update`, in place, and returns `input`.");
  declare(
      "index_put(input, indices, values, accumulate=False)", kOp | kMutates,
      [](const Tensor& input, const TensorList& indices, const Tensor& values, bool accumulate) {
        set_item(input, {indices.begin(), indices.end()}, values, accumulate);
      },
      "Sets `[indices]` to `values`, or adds them if `accumulate`.");
  declare("gather_nd(input, index)", kFunction, gather_nd,
          "The slices that `index` addresses: its last dimension holds coordinates in the leading "
          "dimensions of `input`, and negative ones wrap.");
  declare("scatter_nd(index, update, shape)", kFunction, scatter_nd,
          "Zeros of `shape` with `update` added at the slices that `index` addresses, as in "
          "`gather_nd`.");
  declare("tensor_scatter_nd_update(tensor, indices, updates)", kFunction, tensor_scatter_nd_update,
          "A copy of `tensor` with `updates` at the slices that `indices` addresses, as in "
          "`gather_nd`. Of duplicates the last stays.");
  declare("one_hot(tensor, num_classes=-1)", kFunctional, one_hot,
          "A new last dimension that holds 1 at each label and 0 elsewhere.");
  declare(
      "embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, "
      "scale_grad_by_freq=False, sparse=False)",
      kFunctional,
      [](const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
         std::optional<double> max_norm, double norm_type, bool by_frequency, bool sparse) {
        require<NotImplementedError>(!sparse,
                                     "sparse must be False, as Surefoot has no sparse tensors");
        return embedding(input, weight, padding_idx, max_norm, norm_type, by_frequency);
      },
      "The rows of `weight` at `input`. Row `padding_idx` gets no gradient; rows used are first "
      "scaled down to `max_norm`, in place.");
  declare("in_top_k(targets, predictions, k)", kOp, in_top_k,
          "For each row of `predictions`, whether fewer than `k` exceed that of its target; false "
          "if any is not finite.");
  declare("nms(boxes, scores, iou_threshold)", kOp | kFunctional, nms,
          "The indices, best score first, of the (x1, y1, x2, y2) boxes whose intersection over "
          "union with every better box that is kept is at most `iou_threshold`.");
});

}  // namespace
}  // namespace surefoot::python
