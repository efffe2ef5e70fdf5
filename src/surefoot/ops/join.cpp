#include "surefoot/ops/join.h"

#include "surefoot/core/checked.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Each piece costs some hundred bytes even if it has no elements.
int piece_count(int64_t count) {
  constexpr int64_t kMostPieces = int64_t{1} << 22;
  require<ValueError>(count <= kMostPieces, "there must be at most ", kMostPieces, " pieces, got ",
                      count);
  return static_cast<int>(count);
}

int split_dim(const Tensor& input, int64_t dim) {
  require_rank("input", input, 1, Shape::kMaxRank);
  return wrap_dim(dim, input.rank());
}

/// Pieces of the given sizes along `dim`; with no sizes, each element along it, without that
/// dimension.
TensorList pieces_of(const Tensor& input, int dim, const std::optional<Ints>& sizes) {
  const int count = sizes ? sizes->size() : piece_count(input.size(dim));
  TensorList pieces;
  pieces.reserve(count);
  int64_t start = 0;
  for (int i = 0; i < count; ++i) {
    pieces.push_back(untracked_view(input, sizes ? sliced(input.view(), dim, start, (*sizes)[i])
                                                 : selected(input.view(), dim, i)));
    if (sizes) start += (*sizes)[i];
  }
  if (count == 0 || !needs_history({input})) return pieces;
  Node::create({pieces.begin(), pieces.end()}, {input}, {},
               [dim, stacks = !sizes](const Backward& context) {
                 TensorList grads(context.grads.begin(), context.grads.end());
                 for (int i = 0; i < context.grads.size(); ++i) {
                   const Node::Output& piece = context.node.outputs[i];
                   if (!grads[i].defined())
                     grads[i] = filled(piece.shape, 0, piece.dtype, piece.device);
                 }
                 return Gradients{stacks ? stack(grads, dim) : cat(grads, dim)};
               });
  return pieces;
}

/// PyTorch lets a tensor of shape (0,) join anything.
bool is_placeholder(const Tensor& tensor) { return tensor.rank() == 1 && tensor.numel() == 0; }

Tensor cat_at_least(TensorList tensors, int rank, int dim) {
  for (Tensor& tensor : tensors) tensor = at_least(tensor, rank);
  return cat(tensors, dim);
}

}  // namespace

Tensor cat(const TensorList& tensors, int64_t dim) {
  const Op op{"cat"};
  require<ValueError>(!tensors.empty(), "tensors must hold at least one tensor");
  piece_count(std::ssize(tensors));
  const auto real = std::ranges::find_if_not(tensors, is_placeholder);
  const Tensor& model = real == tensors.end() ? tensors[0] : *real;
  require_rank("each tensor", model, 1, Shape::kMaxRank);
  const int at = real == tensors.end() ? 0 : wrap_dim(dim, model.rank());
  const Shape across = model.shape().with(at, 1);

  DType dtype = model.dtype();
  Ints sizes;
  int64_t total = 0;
  for (const Tensor& piece : tensors) {
    require<ValueError>(is_placeholder(piece) ||
                            (piece.rank() == model.rank() && piece.shape().with(at, 1) == across),
                        "tensors[", sizes.size(), "] must have shape ", model.shape(),
                        " except in dimension ", at, ", got ", piece.shape());
    require_same_device(model, piece);
    dtype = promote(dtype, piece.dtype());
    sizes.push_back(is_placeholder(piece) ? 0 : piece.size(at));
    total = checked_add(total, sizes.back());
  }

  const Shape shape = across.with(at, total);
  const View result(engine::allocate(dtype, shape.numel(), model.device()), dtype, shape);
  int64_t start = 0;
  for (int i = 0; i < sizes.size(); start += sizes[i++]) {
    if (sizes[i] == 0) continue;
    engine::write(sliced(result, at, start, sizes[i]), cast(tensors[i], dtype).view(),
                  engine::Visibility::Private);
  }
  return record(Tensor(result), {tensors.begin(), tensors.end()}, {},
                [at, sizes](const Backward& context) {
                  const TensorList pieces = pieces_of(context.grad(), at, sizes);
                  Gradients grads(pieces.begin(), pieces.end());
                  for (int i = 0; i < sizes.size(); ++i) {
                    if (!context.needs(i) || sizes[i] > 0) continue;
                    const Edge& edge = context.node.inputs[i];
                    grads[i] = reshaped(grads[i], edge.node->outputs[edge.output].shape);
                  }
                  return grads;
                });
}

Tensor stack(const TensorList& tensors, int64_t dim) {
  const Op op{"stack"};
  require<ValueError>(!tensors.empty(), "tensors must hold at least one tensor");
  const int count = piece_count(std::ssize(tensors));
  const Tensor& model = tensors[0];
  const int at = wrap_dim(dim, model.rank() + 1);
  DType dtype = model.dtype();
  for (int i = 0; i < count; ++i) {
    require<ValueError>(tensors[i].shape() == model.shape(), "tensors[", i,
                        "] must have the shape of tensors[0], ", model.shape(), ", got ",
                        tensors[i].shape());
    require_same_device(model, tensors[i]);
    dtype = promote(dtype, tensors[i].dtype());
  }
  Ints sizes = model.shape().sizes();
  sizes.insert(at, count);
  const Shape shape(sizes);
  const View result(engine::allocate(dtype, shape.numel(), model.device()), dtype, shape);
  View slot = selected(result, at, 0);
  for (int i = 0; i < count && shape.numel() > 0; ++i, slot.offset += result.strides[at])
    engine::write(slot, cast(tensors[i], dtype).view(), engine::Visibility::Private);
  return record(Tensor(result), {tensors.begin(), tensors.end()}, {},
                [at](const Backward& context) {
                  const TensorList pieces = pieces_of(context.grad(), at, std::nullopt);
                  return Gradients(pieces.begin(), pieces.end());
                });
}

Tensor hstack(const TensorList& tensors) {
  const Op op{"hstack"};
  return cat_at_least(tensors, 1, !tensors.empty() && tensors[0].rank() > 1 ? 1 : 0);
}

Tensor vstack(const TensorList& tensors) {
  const Op op{"vstack"};
  return cat_at_least(tensors, 2, 0);
}

Tensor dstack(const TensorList& tensors) {
  const Op op{"dstack"};
  return cat_at_least(tensors, 3, 2);
}

Tensor column_stack(const TensorList& tensors) {
  const Op op{"column_stack"};
  TensorList columns = tensors;
  for (Tensor& column : columns) {
    if (column.rank() < 2) column = reshaped(column, {column.numel(), 1});
  }
  return cat(columns, 1);
}

TensorList split_with_sizes(const Tensor& input, const Ints& split_sizes, int64_t dim) {
  const Op op{"split_with_sizes"};
  const int at = split_dim(input, dim);
  int64_t total = 0;
  for (const int64_t size : split_sizes) {
    require<ValueError>(size >= 0, "the sizes must be at least 0, got ", split_sizes);
    total = checked_add(total, size);
  }
  require<ValueError>(total == input.size(at), "the sizes must add up to ", input.size(at),
                      ", the size of dimension ", at, ", got ", split_sizes);
  return pieces_of(input, at, split_sizes);
}

TensorList split(const Tensor& input, int64_t split_size, int64_t dim) {
  const Op op{"split"};
  const int at = split_dim(input, dim);
  const int64_t size = input.size(at);
  require<ValueError>(split_size >= (size > 0 ? 1 : 0), "split_size must be at least ",
                      size > 0 ? 1 : 0, ", got ", split_size);
  Ints sizes(size == 0 ? 1 : piece_count(ceil_div(size, split_size)), split_size);
  sizes.back() = size - ((sizes.size() - 1) * split_size);
  return pieces_of(input, at, sizes);
}

TensorList chunk(const Tensor& input, int64_t chunks, int64_t dim) {
  const Op op{"chunk"};
  const int at = split_dim(input, dim);
  require<ValueError>(chunks >= 1, "chunks must be at least 1, got ", chunks);
  if (input.size(at) == 0) return pieces_of(input, at, Ints(piece_count(chunks), 0));
  return split(input, ceil_div(input.size(at), chunks), at);
}

TensorList unbind(const Tensor& input, int64_t dim) {
  const Op op{"unbind"};
  require<IndexError>(input.rank() > 0, "input must have at least 1 dimension, got a 0-d tensor");
  return pieces_of(input, wrap_dim(dim, input.rank()), std::nullopt);
}

TensorList tensor_split(const Tensor& input, int64_t sections, int64_t dim) {
  const Op op{"tensor_split"};
  const int at = split_dim(input, dim);
  require<ValueError>(sections >= 1, "sections must be at least 1, got ", sections);
  Ints sizes(piece_count(sections), input.size(at) / sections);
  for (int64_t i = 0; i < input.size(at) % sections; ++i) ++sizes[i];
  return pieces_of(input, at, sizes);
}

TensorList split_at(const Tensor& input, const Ints& indices, int64_t dim) {
  const Op op{"tensor_split"};
  const int at = split_dim(input, dim);
  const int count = piece_count(int64_t{indices.size()} + 1);
  const int64_t size = input.size(at);
  Ints bounds{0};
  for (const int64_t index : indices)
    bounds.push_back(std::clamp<int64_t>(index < 0 ? index + size : index, 0, size));
  bounds.push_back(size);
  Ints sizes(count);
  for (int i = 0; i < count; ++i) sizes[i] = std::max<int64_t>(bounds[i + 1] - bounds[i], 0);
  if (std::ranges::is_sorted(bounds)) return pieces_of(input, at, sizes);

  // These pieces overlap, so joining their gradients would not give that of the input.
  TensorList pieces;
  pieces.reserve(count);
  for (int i = 0; i < count; ++i) pieces.push_back(narrow(input, at, bounds[i], sizes[i]));
  return pieces;
}

TensorList split_by(const Tensor& input, const Tensor& indices_or_sections, int64_t dim) {
  const Op op{"tensor_split"};
  require_rank("tensor_indices_or_sections", indices_or_sections, 0, 1);
  require_integer("tensor_indices_or_sections", indices_or_sections);
  Ints values(piece_count(indices_or_sections.numel()));
  engine::to_host(cast(indices_or_sections, DType::Int64).view(), values.data());
  return indices_or_sections.rank() == 0 ? tensor_split(input, values[0], dim)
                                         : split_at(input, values, dim);
}

}  // namespace surefoot
