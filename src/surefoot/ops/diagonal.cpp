#include "surefoot/ops/diagonal.h"

#include "surefoot/core/checked.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

struct Rectangle {
  View operator()(View view) const {
    return sliced(sliced(std::move(view), 0, top, height), 1, left, width);
  }

  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
};

}  // namespace

Tensor diag_embed(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  const Op op{"diag_embed"};
  require_rank("input", input, 1, Shape::kMaxRank);
  const int last = input.rank() - 1;
  const int rows = wrap_dim(dim1, last + 2, "dim1");
  const int columns = wrap_dim(dim2, last + 2, "dim2");
  require<ValueError>(rows != columns, "dim1 and dim2 must be different dimensions, got ", dim1,
                      " and ", dim2);
  const int64_t top = offset < 0 ? checked_sub(0, offset, "-offset") : 0;
  const int64_t left = std::max<int64_t>(offset, 0);
  const int64_t side = checked_add(input.size(last), top + left);

  Ints sizes;
  std::vector<Index> indices;
  for (int dim = 0, batch = 0; dim < last + 2; ++dim) {
    const bool square = dim == rows || dim == columns;
    sizes.push_back(square ? side : input.size(batch));
    indices.push_back(square ? coordinate(last) + (dim == rows ? top : left) : coordinate(batch++));
  }
  return reindex_reduce(input, Combine::Assign, sizes, {{input.shape(), indices}});
}

Tensor diag(const Tensor& input, int64_t offset) {
  const Op op{"diag"};
  require_rank("input", input, 1, 2);
  return input.rank() == 1 ? diag_embed(input, offset) : copy(diagonal(input, offset));
}

Tensor trace(const Tensor& input) {
  const Op op{"trace"};
  require_rank("input", input, 2);
  return sum(diagonal(input));
}

Tensor block_diag(const TensorList& tensors) {
  const Op op{"block_diag"};
  if (tensors.empty()) return filled({1, 0}, 0, default_dtype(), Device{});
  DType dtype = tensors[0].dtype();
  TensorList blocks;
  std::vector<Rectangle> places;
  int64_t height = 0;
  int64_t width = 0;
  for (const Tensor& tensor : tensors) {
    require_rank(text("tensors[", blocks.size(), "]").c_str(), tensor, 0, 2);
    require_same_device(tensors[0], tensor);
    dtype = promote(dtype, tensor.dtype());
    const Tensor& block = blocks.emplace_back(at_least(tensor, 2));
    places.push_back({height, width, block.size(0), block.size(1)});
    height = checked_add(height, block.size(0));
    width = checked_add(width, block.size(1));
  }

  const Tensor result = filled({height, width}, 0, dtype, tensors[0].device());
  for (size_t i = 0; i < blocks.size(); ++i) {
    engine::write(places[i](result.view()), cast(blocks[i], dtype).view(),
                  engine::Visibility::Private);
  }
  // One node for all the blocks, where assigning each would copy the whole gradient each time.
  return record(result, {blocks.begin(), blocks.end()}, {}, [places](const Backward& context) {
    Gradients grads;
    for (const Rectangle& place : places) grads.push_back(subview(context.grad(), place));
    return grads;
  });
}

void fill_diagonal_(const Tensor& input, const Scalar& fill_value, bool wrap) {
  const Op op{"fill_diagonal_"};
  require_rank("input", input, 2, Shape::kMaxRank);
  require<ValueError>(
      input.rank() == 2 || input.shape() == Shape(Ints(input.rank(), input.size(0))),
      "input must be a matrix or have one size in all dimensions, got shape ", input.shape());
  fill_value.require_fits(input.dtype(), "fill_value");
  const int64_t length =
      wrap && input.numel() > 0 ? input.size(0) : std::min(input.size(0), input.size(1));
  std::vector<Index> indices(input.rank(), coordinate(0));
  if (wrap) indices[1] = indices[1] % (input.size(1) + 1);
  reindex_update(input, filled({}, fill_value, input.dtype(), input.device()), Combine::Assign,
                 {{Shape{length}, indices}});
}

}  // namespace surefoot
