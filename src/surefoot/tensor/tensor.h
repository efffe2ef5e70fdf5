#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "surefoot/core/error.h"
#include "surefoot/core/scalar.h"
#include "surefoot/engine/view.h"

namespace surefoot {

using engine::View;
class Node;
struct TensorState;

/// Where a tensor's gradient goes: one output of a node of the autograd graph.
struct Edge {
  std::shared_ptr<Node> node;
  int output = 0;
};

/// A handle to geometry, autograd state and a storage. Copies of a handle are the same tensor, and
/// a `const` handle does not make the tensor constant.
class Tensor {
 public:
  /// No tensor, as for a gradient that was not computed. Only `defined()` may be called on it.
  Tensor() = default;
  /// A tensor with no history.
  explicit Tensor(const View& view);
  explicit Tensor(View&& view);
  /// The same for all of `storage`, in row-major order.
  Tensor(engine::StoragePtr storage, DType dtype, const Shape& shape);
  explicit Tensor(std::shared_ptr<TensorState> state) : state_(std::move(state)) {}

  bool defined() const { return state_ != nullptr; }
  /// Whether both handles are the same tensor.
  bool is(const Tensor& other) const { return state_ == other.state_; }

  const View& view() const;
  const Shape& shape() const { return view().shape; }
  int rank() const { return shape().rank(); }
  int64_t numel() const { return shape().numel(); }
  /// `dim` must be in `[-rank, rank)`.
  int64_t size(int64_t dim) const { return shape()[dim < 0 ? dim + rank() : dim]; }
  const Ints& strides() const { return view().strides; }
  DType dtype() const { return view().dtype; }
  Device device() const { return view().storage->device(); }
  bool is_contiguous() const { return view().is_contiguous(); }

  /// The value of a tensor with one element.
  Scalar item() const;

  bool requires_grad() const { return edge().node != nullptr; }
  /// For a tensor with no history. Returns it.
  const Tensor& set_requires_grad(bool wanted) const;
  bool is_leaf() const;
  const Edge& edge() const;
  /// Undefined if there is none.
  Tensor grad() const;
  void set_grad(Tensor grad) const;

  /// The same elements of the same storage, with no history.
  Tensor detach() const { return Tensor(view()); }
  /// Makes this tensor a view of what `source` views, and keeps its history, as `.data =` does.
  void set_data(const Tensor& source) const;

  TensorState& state() const;
  const std::shared_ptr<TensorState>& shared_state() const { return state_; }

 private:
  void follow_base() const;

  std::shared_ptr<TensorState> state_;
};

using OptionalTensor = std::optional<Tensor>;
using TensorList = std::vector<Tensor>;

struct TensorState {
  template <class... Parts>
  explicit TensorState(std::in_place_t /*tag*/, Parts&&... parts)
      : view(std::forward<Parts>(parts)...) {}
  ~TensorState();
  TensorState(const TensorState&) = delete;
  TensorState& operator=(const TensorState&) = delete;

  View view;
  Edge edge;  ///< of a leaf that requires a gradient, the node that accumulates it
  /// That node while the leaf is frozen, so that its hooks and earlier graphs outlast the freeze.
  std::shared_ptr<Node> idle_accumulator;
  Tensor grad;
  /// The tensor, itself no view, that this is a view of. A write through a view changes the
  /// history of the base, and the history of each of its views then follows.
  Tensor base;
  /// Of a base, counts the changes to `edge`; of a view, the base's count when `edge` was made.
  uint32_t history = 0;
  bool ignores_base_history = false;  ///< a view taken while gradients were off
  void* binding = nullptr;            ///< the host's object for this tensor, while there is one
};

inline TensorState& Tensor::state() const {
  require<ValueError>(defined(), "a tensor must be defined, got an empty handle");
  return *state_;
}

inline const View& Tensor::view() const { return state().view; }

inline const Edge& Tensor::edge() const {
  const TensorState& own = state();
  if (own.base.defined() && own.history != own.base.state_->history) follow_base();
  return own.edge;
}

/// A tensor or a number: what an arithmetic op takes on either side.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)) { tensor_.state(); }
  template <std::convertible_to<Scalar> Number>
  Operand(Number number) : scalar_(number) {}

  bool is_tensor() const { return tensor_.defined(); }
  const Tensor& tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }
  DType dtype() const { return is_tensor() ? tensor_.dtype() : scalar_.natural_dtype(); }

 private:
  Tensor tensor_;
  Scalar scalar_;
};

}  // namespace surefoot
