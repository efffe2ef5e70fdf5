#include "surefoot/ops/grid.h"

#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/join.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The number of rising sequences of `length` integers in `[0, highest]`, repeats allowed.
int64_t count_rising(int64_t highest, int64_t length) {
  constexpr const char* kWhat = "the number of combinations";
  int64_t count = 1;
  // Each round at least doubles the count, so there are few before it overflows.
  for (int64_t i = 1; i <= std::min(highest, length); ++i)
    count = checked_mul(count, checked_add(std::max(highest, length), i, kWhat), kWhat) / i;
  return count;
}

/// Those sequences as the rows of `shape`, with `gap * column` added to each entry.
Tensor list_rising(const Shape& shape, int64_t highest, int64_t gap, Device device) {
  if (device.is_meta() || shape.numel() == 0) return filled(shape, 0, DType::Int64, device);
  const int64_t length = shape[1];
  const auto fill = [&](void* memory) {
    auto* row = static_cast<int64_t*>(memory);
    for (int64_t column = 0; column < length; ++column) row[column] = gap * column;
    for (int64_t done = 1; done < shape[0]; ++done, row += length) {
      if (done % 4096 == 0) check_interrupt();
      int64_t pivot = length - 1;
      while (row[pivot] == highest + (gap * pivot)) --pivot;
      for (int64_t column = 0; column < length; ++column)
        row[length + column] =
            column < pivot ? row[column] : row[pivot] + 1 + gap * (column - pivot);
    }
  };
  return Tensor(
      View(engine::from_host(DType::Int64, shape.numel(), device, fill), DType::Int64, shape));
}

}  // namespace

TensorList meshgrid(const TensorList& tensors, std::string_view indexing) {
  const Op op{"meshgrid"};
  const bool crossed = choose("indexing", indexing, {"ij", "xy"}) == 1 && tensors.size() > 1;
  require<ValueError>(!tensors.empty() && tensors.size() <= Shape::kMaxRank,
                      "tensors must hold 1 to ", Shape::kMaxRank, " tensors, got ", tensors.size());
  const auto rank = static_cast<int>(tensors.size());
  const auto place = [&](int i) { return crossed && i < 2 ? 1 - i : i; };
  Ints sizes(rank);
  for (int i = 0; i < rank; ++i) {
    require_rank(text("tensors[", i, "]").c_str(), tensors[i], 0, 1);
    require<TypeError>(tensors[i].dtype() == tensors[0].dtype(), "tensors[", i,
                       "] must have the dtype of tensors[0], ", tensors[0].dtype(), ", got ",
                       tensors[i].dtype());
    require_same_device(tensors[0], tensors[i]);
    sizes[place(i)] = tensors[i].numel();
  }
  const Shape shape(sizes);
  const Shape units(Ints(rank, 1));
  TensorList grids;
  grids.reserve(rank);
  for (int i = 0; i < rank; ++i)
    grids.push_back(expanded(reshaped(tensors[i], units.with(place(i), shape[place(i)])), shape));
  return grids;
}

Tensor cartesian_prod(const TensorList& tensors) {
  const Op op{"cartesian_prod"};
  for (size_t i = 0; i < tensors.size(); ++i)
    require_rank(text("tensors[", i, "]").c_str(), tensors[i], 1);
  if (tensors.size() == 1) return tensors[0];
  TensorList columns = meshgrid(tensors);
  for (Tensor& column : columns) column = reshaped(column, {column.numel()});
  return stack(columns, 1);
}

Tensor combinations(const Tensor& input, int64_t r, bool with_replacement) {
  const Op op{"combinations"};
  require_rank("input", input, 1);
  require<ValueError>(r >= 0, "r must be at least 0, got ", r);
  const int64_t highest = input.size(0) - (with_replacement ? 1 : r);
  const Shape shape = r == 0 ? Shape{0} : Shape{highest < 0 ? 0 : count_rising(highest, r), r};
  const Tensor picks = list_rising(shape, highest, with_replacement ? 0 : 1, input.device());
  return reindex(input, {{shape, {Index::extra(0)}}, {picks}});
}

}  // namespace surefoot
