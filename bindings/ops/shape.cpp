#include "surefoot/ops/shape.h"
#include "declare.h"
#include "surefoot/ops/diagonal.h"
#include "surefoot/ops/grid.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {

/// For a `*tensors` parameter, which is a bare tensor if only one is given.
struct OneOrMoreTensors : TensorList {};

template <>
struct Argument<OneOrMoreTensors> {
  static bool accepts(PyObject* object) {
    return is_tensor(object) || Argument<TensorList>::accepts(object);
  }
  static OneOrMoreTensors convert(const Given* given) {
    return {Argument<TensorList>::convert(given)};
  }
  static constexpr std::array kinds{
      ArgumentKind{accepts, "tensors, or one sequence of them", "Tensor | Sequence[Tensor]"}};
};

namespace {

Tensor swapaxes(const Tensor& input, int64_t axis0, int64_t axis1) {
  return transpose(input, wrap_dim(axis0, input.rank(), "axis0"),
                   wrap_dim(axis1, input.rank(), "axis1"));
}

Tensor reversed(const Tensor& input) {
  Ints order;
  for (int dim = input.rank() - 1; dim >= 0; --dim) order.push_back(dim);
  return permute(input, order);
}

Tensor matrix_transpose(const Tensor& input) {
  if (input.rank() == 0) return input;
  require_rank("input", input, 2, Shape::kMaxRank);
  return transpose(input, -2, -1);
}

Shape broadcast_shapes(nb::handle shapes) {
  Shape result;
  // Several arguments arrive as a tuple; a lone one gets here only if it is no shape.
  for (const nb::handle shape :
       nb::isinstance<nb::tuple>(shapes) ? nb::borrow<nb::tuple>(shapes) : nb::make_tuple(shapes)) {
    const Given given{shape.ptr(), "each shape"};
    require<TypeError>(Argument<Ints>::accepts(shape.ptr()), "each shape must be ",
                       Argument<Ints>::kinds[0].description, ", got ", type_name(shape.ptr()));
    result = broadcast(result, Argument<Ints>::convert(&given));
  }
  return result;
}

template <int kRank>
void declare_at_least() {
  declare(
      text("atleast_", kRank, "d(input)"), kFunction,
      [](const Tensor& input) { return at_least(input, kRank); },
      "A view of the tensor, or of each, with dimensions of size 1 added until it has that many.");
  declare(text("atleast_", kRank, "d(*tensors)"), kFunction, [](TensorList tensors) {
    for (Tensor& tensor : tensors) tensor = at_least(tensor, kRank);
    return tensors;
  });
}

/// `hsplit`, `vsplit` or `dsplit`, which split dimension `kDim`, or a vector for `hsplit`.
template <int kDim>
void declare_axis_split(const char* name, const char* doc) {
  static constexpr auto dim_of = [](const Tensor& input) {
    require_rank("input", input, std::array{2, 1, 3}[kDim], Shape::kMaxRank);
    return std::min(kDim, input.rank() - 1);
  };
  declare(
      text(name, "(input, sections)"), kOp,
      [](const Tensor& input, int64_t sections) {
        const int dim = dim_of(input);
        require<ValueError>(sections >= 1 && input.size(dim) % sections == 0,
                            "sections must be a positive divisor of ", input.size(dim),
                            ", the size of dimension ", dim, ", got ", sections);
        return tensor_split(input, sections, dim);
      },
      doc);
  declare(text(name, "(input, indices)"), kOp, [](const Tensor& input, const Ints& indices) {
    return split_at(input, indices, dim_of(input));
  });
}

void declare_views() {
  declare("view(input, *size)", kMethod, view,
          "The same memory with another shape, one size of which may be -1, or as another dtype.");
  declare("view(input, dtype)", kMethod, view_dtype);
  declare(
      "view_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) { return view(input, other.shape().sizes()); },
      "`view` with the shape of `other`.");
  declare("reshape(input, *shape)", kOp, reshape,
          "The same elements with another shape: a view if the strides allow one, else a copy.");
  declare(
      "reshape_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) {
        return reshape(input, other.shape().sizes());
      },
      "`reshape` to the shape of `other`.");
  declare("resize(input, *sizes)", kMethod, reshape, "The older name of `reshape`.");
  declare(
      "resize_as(input, tensor)", kMethod,
      [](const Tensor& input, const Tensor& tensor) {
        return reshape(input, tensor.shape().sizes());
      },
      "The older name of `reshape_as`.");
  declare("flatten(input, start_dim=0, end_dim=-1)", kOp, flatten,
          "`reshape` that merges dimensions `start_dim` to `end_dim`.");
  declare("unflatten(input, dim, sizes)", kOp, unflatten,
          "`reshape` that splits dimension `dim` into `sizes`.");
  declare("squeeze(input, dim=None)", kOp, squeeze,
          "A view without the dimensions of size 1, or without those among `dim`.");
  declare("squeeze(input, *dim)", kMethod, squeeze);
  declare("unsqueeze(input, dim)", kOp, unsqueeze,
          "A view with a new dimension of size 1 at `dim`.");
  declare("ravel(input)", kOp, ravel,
          "The elements as a contiguous vector: a view if they are that already.");
  declare_at_least<1>();
  declare_at_least<2>();
  declare_at_least<3>();
  declare("expand(input, *size)", kMethod, expand,
          "A view that repeats dimensions of size 1; -1 keeps a size.");
  declare(
      "expand_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) { return expand(input, other.shape().sizes()); },
      "`expand` to the shape of `other`.");
  declare("broadcast_to(input, *size)", kOp, expand, "A view broadcast to `size`.");
  declare(
      "broadcast_tensors(*tensors)", kFunction,
      [](const OneOrMoreTensors& tensors) { return broadcast_tensors(tensors); },
      "A view of each tensor with the shape that they broadcast to.");
  declare(
      "broadcast_shapes(shape=())", kFunction, [](const Ints& shape) { return Shape(shape); },
      "The shape that these shapes broadcast to.");
  declare("broadcast_shapes(*shapes)", kFunction, broadcast_shapes);
  declare("permute(input, *dims)", kOp, permute, "A view with the dimensions in the order `dims`.");
  declare("transpose|swapdims(input, dim0, dim1)", kOp, transpose,
          "A view with two dimensions exchanged.");
  declare("swapaxes(input, axis0, axis1)", kOp, swapaxes, "A view with two dimensions exchanged.");
  declare("t(input)", kOp, t, "The transposed view of a matrix; a vector or number as it is.");
  declare("T(input)", kProperty, reversed, "A view with the dimensions in reverse order.");
  declare("mT(input)", kProperty, matrix_transpose,
          "A view with the last two dimensions exchanged.");
  declare(
      "mH(input)", kProperty, [](const Tensor& input) { return conj(matrix_transpose(input)); },
      "The conjugate of `mT`: a view if the dtype is real, else a copy.");
  declare(
      "H(input)", kProperty,
      [](const Tensor& input) {
        if (input.rank() > 0) require_rank("input", input, 2);
        return conj(matrix_transpose(input));
      },
      "`mH` of one matrix.");
  declare("movedim|moveaxis(input, source, destination)", kOp, movedim,
          "A view with dimensions `source` moved to `destination`.");
  declare(
      "select(input, dim, index)", kOp,
      [](const Tensor& input, int64_t dim, int64_t index) { return select(input, dim, index); },
      "The view at `index` along `dim`.");
  declare("narrow(input, dim, start, length)", kOp, narrow,
          "The view of `length` elements from `start` along `dim`.");
  declare(
      "narrow_copy(input, dim, start, length)", kOp,
      [](const Tensor& input, int64_t dim, int64_t start, int64_t length) {
        return clone(narrow(input, dim, start, length), MemoryFormat::Contiguous);
      },
      "A copy of what `narrow` views.");
  declare("diagonal(input, offset=0, dim1=0, dim2=1)", kOp, diagonal,
          "A view of a diagonal of two dimensions, as the last dimension.");
  declare("unfold(input, dimension, size, step)", kMethod, sliding_windows,
          "A view of the windows of `size` elements, `step` apart, along `dimension`; their "
          "elements make a new last dimension.");
  declare("as_strided(input, size, stride, storage_offset=None)", kOp, as_strided,
          "Any view that stays inside the storage.");

  constexpr int kBecomes = kMethod | kMutates | kOnlyInPlace;
  declare(
      "squeeze(input, dim=None)", kBecomes,
      [](const Tensor& x, const Dims& dim) { become_view(x, squeeze(x, dim)); },
      "Does `squeeze` in place.");
  declare(
      "unsqueeze(input, dim)", kBecomes,
      [](const Tensor& x, int64_t dim) { become_view(x, unsqueeze(x, dim)); },
      "Does `unsqueeze` in place.");
  declare(
      "transpose|swapdims(input, dim0, dim1)", kBecomes,
      [](const Tensor& x, int64_t a, int64_t b) { become_view(x, transpose(x, a, b)); },
      "Does `transpose` in place.");
  declare(
      "swapaxes(input, axis0, axis1)", kBecomes,
      [](const Tensor& x, int64_t a, int64_t b) { become_view(x, swapaxes(x, a, b)); },
      "Does `swapaxes` in place.");
  declare(
      "t(input)", kBecomes, [](const Tensor& x) { become_view(x, t(x)); }, "Does `t` in place.");
  declare(
      "as_strided(input, size, stride, storage_offset=None)", kBecomes | kFunction,
      [](const Tensor& x, const Ints& size, const Ints& stride, std::optional<int64_t> offset) {
        become_view(x, as_strided(x, size, stride, offset));
      },
      "Does `as_strided` in place.");
}

void declare_pieces() {
  declare("cat|concat|concatenate(tensors, dim=0)", kFunction | kOut, cat,
          "The tensors joined along `dim`.");
  declare("stack(tensors, dim=0)", kFunction | kOut, stack,
          "The tensors joined along a new dimension `dim`.");
  declare("hstack(tensors)", kFunction | kOut, hstack,
          "The tensors joined along dimension 1, or end to end if they are vectors.");
  declare("vstack|row_stack(tensors)", kFunction | kOut, vstack,
          "The tensors joined along dimension 0, where a vector counts as a row.");
  declare("dstack(tensors)", kFunction | kOut, dstack,
          "The tensors joined along dimension 2, after `atleast_3d`.");
  declare("column_stack(tensors)", kFunction | kOut, column_stack,
          "The tensors joined along dimension 1, where a vector counts as a column.");
  declare("split(tensor, split_size_or_sections, dim=0)", kFunction, split,
          "Views of consecutive pieces along `dim`, of one size or of each size listed.");
  declare("split(tensor, split_size_or_sections, dim=0)", kFunction, split_with_sizes);
  declare("split(input, split_size, dim=0)", kMethod, split,
          "Views of consecutive pieces along `dim`, of one size or of each size listed.");
  declare("split(input, split_size, dim=0)", kMethod, split_with_sizes);
  declare("unsafe_split(input, split_size, dim=0)", kOp, split, "The same as `split`.");
  declare("split_with_sizes|unsafe_split_with_sizes(input, split_sizes, dim=0)", kOp,
          split_with_sizes, "Views of consecutive pieces of those sizes along `dim`.");
  declare("chunk|unsafe_chunk(input, chunks, dim=0)", kOp, chunk,
          "Views of at most `chunks` pieces along `dim`, equal but for the last.");
  declare("unbind(input, dim=0)", kOp, unbind, "The view at each index along `dim`.");
  declare("tensor_split(input, tensor_indices_or_sections, dim=0)", kOp, split_by,
          "Views of that many nearly equal sections along `dim`, or of the pieces between those "
          "indices.");
  declare("tensor_split(input, sections, dim=0)", kOp, tensor_split);
  declare("tensor_split(input, indices, dim=0)", kOp, split_at);
  declare_axis_split<0>("vsplit",
                        "`tensor_split` along dimension 0, where the sections must be equal.");
  declare_axis_split<1>(
      "hsplit",
      "`tensor_split` along dimension 1 or along a vector, where the sections must be equal.");
  declare_axis_split<2>("dsplit",
                        "`tensor_split` along dimension 2, where the sections must be equal.");
}

void declare_copies() {
  declare("flip(input, *dims)", kOp, flip, "A copy with the order along `dims` reversed.");
  declare("repeat(input, *repeats)", kMethod, repeat,
          "The tensor tiled that many times along each dimension.");
  declare("tile(input, *dims)", kOp, tile,
          "`repeat`, once along the leading dimensions for which `dims` has no entry.");
  declare("repeat_interleave(input, repeats, dim=None, *, output_size=None)", kOp,
          repeat_interleave,
          "Each slice along `dim`, or each element, repeated where it is. Given only `repeats`, "
          "each position `i` repeated `repeats[i]` times.");
  declare("repeat_interleave(repeats, *, output_size=None)", kFunction,
          [](const Tensor& repeats, std::optional<int64_t> output_size) {
            return cast(repeat_positions(repeats, output_size),
                        promote(repeats.dtype(), DType::Int32));
          });
  declare(
      "roll(input, shifts, dims=None)", kOp,
      [](const Tensor& input, const Ints& shifts, const Dims& dims) {
        return roll(input, shifts, dims.value_or(Ints()));
      },
      "A copy shifted along `dims`, or in row-major order; what leaves at one end enters at the "
      "other.");
  declare(
      "rot90(input, k=1, dims=None)", kOp,
      [](const Tensor& input, int64_t k, const Dims& dims) {
        return rot90(input, k, dims.value_or(Ints{0, 1}));
      },
      "A copy turned by `k` right angles from the first of `dims`, by default (0, 1), towards the "
      "second.");
  declare("broadcast_like(input, like_tensor, broadcast_axes=None)", kFunction, broadcast_like,
          "A copy broadcast to the shape of `like_tensor`. If `broadcast_axes` is given, `input` "
          "has size 1 in those dimensions or lacks them.");
  declare("tril(input, diagonal=0)", kPointwise, tril,
          "The matrices with zeros above that diagonal.");
  declare("triu(input, diagonal=0)", kPointwise, triu,
          "The matrices with zeros below that diagonal.");
  declare("pad(input, pad, mode='constant', value=None)", kFunctional, pad,
          "The input padded by (before, after) pairs, the last dimension's first, in mode "
          "'constant', 'reflect', 'replicate' or 'circular'.");
}

void declare_built() {
  declare("diag(input, diagonal=0)", kOp | kOut, diag,
          "The matrix with a vector on that diagonal, or a copy of that diagonal of a matrix.");
  declare("diag_embed(input, offset=0, dim1=-2, dim2=-1)", kOp, diag_embed,
          "Zeros with the last dimension of `input` on a diagonal of `dim1` and `dim2`.");
  declare("trace(input)", kOp, trace, "The sum of the diagonal of a matrix.");
  declare("fill_diagonal(input, fill_value, wrap=False)", kMethod | kMutates | kOnlyInPlace,
          fill_diagonal_,
          "Sets the main diagonal. With `wrap`, that of a tall matrix starts again after skipping "
          "a row.");
  declare(
      "block_diag(*tensors)", kFunction,
      [](const OneOrMoreTensors& tensors) { return block_diag(tensors); },
      "Zeros with the matrices corner to corner along the diagonal.");
  declare(
      "meshgrid(*tensors, indexing=None)", kFunction,
      [](const OneOrMoreTensors& tensors, std::optional<std::string_view> indexing) {
        return meshgrid(tensors, indexing.value_or("ij"));
      },
      "A view of each vector over the grid that they span. `indexing` is 'ij', the default, or "
      "'xy' to exchange the first two dimensions.");
  declare(
      "cartesian_prod(*tensors)", kFunction,
      [](const OneOrMoreTensors& tensors) { return cartesian_prod(tensors); },
      "A row for each way to take one element from every vector.");
  declare("combinations(input, r=2, with_replacement=False)", kFunction, combinations,
          "A row for each way to take `r` elements of a vector, in their order.");
}

const Declarations declarations([] {
  declare_views();
  declare_copies();
  declare_pieces();
  declare_built();
});

}  // namespace
}  // namespace surefoot::python
