#include "surefoot/ops/indexing.h"

#include "surefoot/ops/binary.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

bool is_mask(const Tensor& tensor) {
  return tensor.dtype() == DType::Bool || tensor.dtype() == DType::UInt8;
}

/// The dimensions of the input that a subscript uses up.
int consumed_by(const Subscript& subscript) {
  if (const auto* tensor = std::get_if<Tensor>(&subscript))
    return is_mask(*tensor) ? tensor->rank() : 1;
  return std::holds_alternative<int64_t>(subscript) || std::holds_alternative<Slice>(subscript) ? 1
                                                                                                : 0;
}

/// Subscripts sorted into a view, and what must then be gathered from that view.
class Lookup {
 public:
  Lookup(const Tensor& input, const Subscripts& subscripts) : input_(input) {
    int named = 0;
    int ellipses = 0;
    for (const Subscript& subscript : subscripts) {
      named += consumed_by(subscript);
      ellipses += std::holds_alternative<Ellipsis>(subscript) ? 1 : 0;
    }
    require<IndexError>(named <= input.rank(), "too many indices for a tensor of shape ",
                        input.shape(), ": got ", named);
    require<IndexError>(ellipses <= 1, "there must be at most one ellipsis, got ", ellipses);
    unnamed_ = input.rank() - named;
    for (const Subscript& subscript : subscripts) {
      std::visit([&](const auto& entry) { add(entry); }, subscript);
    }
  }

  Tensor view() const {
    return subview(input_, [cuts = cuts_](View view) {
      for (const Cut& cut : cuts) view = cut.apply(std::move(view));
      return view;
    });
  }

  bool is_view() const { return indices_.empty() && reversed_.empty(); }

  /// What the subscripts select from `view()`.
  Tensor read(const Tensor& viewed) const {
    if (indices_.size() == 1 && reversed_.empty())
      return take_slices(viewed, indices_[0].dim, indices_[0].index);
    return reindex(viewed, mapping(viewed.shape()));
  }

  /// From the result to the elements of `view()`. The broadcast shape of the index tensors takes
  /// their place if they are adjacent, and else comes first.
  Mapping mapping(const Shape& viewed) const {
    Shape picked;
    for (const auto& [dim, index] : indices_) picked = broadcast_indices(picked, index.shape());
    const bool adjacent =
        !indices_.empty() && indices_.back().dim - indices_[0].dim == indices_.size() - 1;
    const int first = adjacent ? indices_[0].dim : 0;

    Ints sizes;
    Mapping mapping;
    int used = 0;
    for (int dim = 0; dim < viewed.rank(); ++dim) {
      if (dim == first) sizes.append(picked.begin(), picked.end());
      if (used < indices_.size() && indices_[used].dim == dim) {
        mapping.map.indices.push_back(Index::extra(used++));
        continue;
      }
      const Index i = coordinate(sizes.size());
      const bool backwards = std::ranges::find(reversed_, dim) != reversed_.end();
      mapping.map.indices.push_back(backwards ? (viewed[dim] - 1) - i : i);
      sizes.push_back(viewed[dim]);
    }
    const Shape trailing = Ints(sizes.size() - first - picked.rank(), 1);
    for (const auto& [dim, index] : indices_)
      mapping.extras.push_back(reshaped(index, concat(index.shape(), trailing)));
    mapping.map.domain = std::move(sizes);
    return mapping;
  }

 private:
  struct Cut {
    enum class Kind : uint8_t { Select, Slice, Insert };

    View apply(View view) const {
      if (kind == Kind::Select) return selected(std::move(view), dim, start);
      if (kind == Kind::Slice) return sliced(std::move(view), dim, start, length, step);
      Ints sizes = view.shape.sizes();
      view.strides.insert(
          dim, dim < sizes.size() && view.shape.numel() > 0 ? sizes[dim] * view.strides[dim] : 1);
      sizes.insert(dim, 1);
      view.shape = std::move(sizes);
      return view;
    }

    Kind kind;
    int dim;
    int64_t start = 0;
    int64_t length = 0;
    int64_t step = 1;
  };
  struct Indices {
    int dim;
    Tensor index;
  };

  static Shape broadcast_indices(const Shape& a, const Shape& b) {
    for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
      const int64_t left = a[a.rank() - back];
      const int64_t right = b[b.rank() - back];
      require<IndexError>(left == right || left == 1 || right == 1,
                          "the index tensors must broadcast together, got shapes ", a, " and ", b);
    }
    return broadcast(a, b);
  }

  void add(int64_t index) {
    const int64_t size = input_.size(source_dim_);
    require<IndexError>(index >= -size && index < size, "the index for dimension ", source_dim_,
                        " must be in [", -size, ", ", size, "), got ", index);
    cuts_.push_back({Cut::Kind::Select, view_dim_, index < 0 ? index + size : index});
    ++source_dim_;
  }

  void add(const Slice& slice) {
    require<ValueError>(slice.step != 0, "the step of a slice must not be 0");
    const int64_t size = input_.size(source_dim_++);
    const bool backwards = slice.step < 0;
    const int64_t step = std::abs(std::clamp(slice.step, -size - 1, size + 1));
    const auto bound = [&](std::optional<int64_t> given, int64_t absent) {
      if (!given) return absent;
      return std::clamp<int64_t>(*given < 0 ? *given + size : *given, backwards ? -1 : 0,
                                 backwards ? size - 1 : size);
    };
    const int64_t start = bound(slice.start, backwards ? size - 1 : 0);
    const int64_t stop = bound(slice.stop, backwards ? -1 : size);
    const int64_t length =
        (std::max<int64_t>(backwards ? start - stop : stop - start, 0) + step - 1) / step;
    if (length != size)
      cuts_.push_back({Cut::Kind::Slice, view_dim_,
                       backwards ? start - ((length - 1) * step) : start, length, step});
    if (backwards) reversed_.push_back(view_dim_);
    ++view_dim_;
  }

  void add(Ellipsis /*all*/) {
    source_dim_ += unnamed_;
    view_dim_ += unnamed_;
  }

  void add(NewAxis /*one*/) { cuts_.push_back({Cut::Kind::Insert, view_dim_++}); }

  void add(const Tensor& index) {
    if (is_mask(index)) return add_mask(index);
    require<IndexError>(is_integer(index.dtype()),
                        "a tensor used as an index must have an integer or bool dtype, got ",
                        index.dtype());
    if (index.rank() == 0 && !index.device().is_meta()) return add(index.item().integer());
    indices_.push_back({view_dim_++, wrap_indices("index", index, input_.size(source_dim_++))});
  }

  void add_mask(const Tensor& mask) {
    if (mask.rank() == 0) {
      indices_.push_back({view_dim_, filled({mask.item().is_nonzero() ? 1 : 0}, 0, DType::Int64,
                                            input_.device())});
      return add(NewAxis{});
    }
    const Shape covered = input_.shape().slice(source_dim_, source_dim_ + mask.rank());
    require<IndexError>(mask.shape() == covered, "the mask at dimension ", source_dim_,
                        " must have shape ", covered, ", got ", mask.shape());
    for (const Tensor& column : nonzero_columns(mask)) indices_.push_back({view_dim_++, column});
    source_dim_ += mask.rank();
  }

  const Tensor& input_;
  SmallVector<Cut, 4> cuts_;
  SmallVector<Indices, 2> indices_;
  Ints reversed_;
  int unnamed_ = 0;
  int source_dim_ = 0;
  int view_dim_ = 0;
};

/// The only subscript, if it is a bool mask that fits the leading dimensions of `input`.
const Tensor* lone_mask(const Tensor& input, const Subscripts& subscripts) {
  const Tensor* mask = subscripts.size() == 1 ? std::get_if<Tensor>(subscripts.data()) : nullptr;
  const bool fits = mask != nullptr && mask->dtype() == DType::Bool &&
                    mask->rank() <= input.rank() &&
                    mask->shape() == input.shape().slice(0, mask->rank());
  return fits ? mask : nullptr;
}

/// Extra leading dimensions of size 1 are dropped, as in NumPy.
Tensor fitted_value(const Tensor& value, const Shape& shape) {
  int extra = 0;
  while (value.rank() - extra > shape.rank() && value.size(extra) == 1) ++extra;
  const Shape trimmed = value.shape().slice(extra, value.rank());
  require<ValueError>(broadcasts_to(trimmed, shape),
                      "the value must broadcast to the indexed shape ", shape, ", got shape ",
                      value.shape());
  return extra == 0 ? value : reshaped(value, trimmed);
}

}  // namespace

Tensor get_item(const Tensor& input, const Subscripts& subscripts) {
  const Op op{"index"};
  if (const Tensor* mask = lone_mask(input, subscripts);
      mask != nullptr && mask->rank() > 1 && input.is_contiguous()) {
    // One column of places is cheaper to find and to follow than several.
    const Shape flat{mask->numel()};
    const Shape rows = concat(flat, input.shape().slice(mask->rank(), input.rank()));
    return get_item(reshaped(input, rows), {reshaped(*mask, flat)});
  }
  const Lookup lookup(input, subscripts);
  Tensor view = lookup.view();
  return lookup.is_view() ? view : lookup.read(view);
}

void set_item(const Tensor& input, const Subscripts& subscripts, const Operand& value,
              bool accumulate) {
  const Op op{"index"};
  const Tensor* mask = lone_mask(input, subscripts);
  const bool is_single =
      !value.is_tensor() ||
      (value.tensor().rank() == 0 && value.dtype() == input.dtype() &&
       value.tensor().device() == input.device() && !needs_history({value.tensor()}));
  if (mask != nullptr && mask->rank() == input.rank() && is_single && !accumulate)
    return update(input, [&] { return masked_fill(input, *mask, value); });
  const Lookup lookup(input, subscripts);
  const Tensor view = lookup.view();
  if (lookup.is_view() && !accumulate) {
    return assign(view,
                  value.is_tensor() ? Operand(fitted_value(value.tensor(), view.shape())) : value);
  }
  const Mapping mapping = lookup.mapping(view.shape());
  if (!value.is_tensor()) value.scalar().require_fits(input.dtype(), "value");
  const Tensor values = value.is_tensor()
                            ? fitted_value(value.tensor(), mapping.map.domain)
                            : filled({}, value.scalar(), input.dtype(), input.device());
  reindex_update(view, values, accumulate ? Combine::Add : Combine::Assign, mapping);
}

Tensor slice(const Tensor& input, const std::vector<Slice>& slices) {
  const Op op{"slice"};
  return get_item(input, {slices.begin(), slices.end()});
}

void slice_update(const Tensor& input, const Tensor& update, const std::vector<Slice>& slices) {
  const Op op{"slice_update"};
  const Subscripts subscripts(slices.begin(), slices.end());
  require_shape("update", update, Lookup(input, subscripts).view().shape());
  set_item(input, subscripts, update);
}

}  // namespace surefoot
