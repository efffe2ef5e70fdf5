#pragma once

#include <optional>

#include "surefoot/graph/executable.h"
#include "surefoot/tensor/generator.h"
#include "surefoot/tensor/tensor.h"

namespace surefoot::graph {

/// A tape, and how its inputs and outputs meet tensors.
struct Definition {
  /// A storage that the step uses without being given it, such as a weight.
  struct Captured {
    std::weak_ptr<engine::Storage> storage;
    StoragePtr owned;  ///< if nothing else keeps it
  };
  struct Result {
    int output = 0;  ///< a place in `Tape::outputs`
    View view;       ///< without a storage
  };
  /// A storage that the step made and that someone kept. Each replay refills it.
  struct Kept {
    int output = 0;
    std::weak_ptr<engine::Storage> storage;
  };
  struct Draws {
    Generator* generator = nullptr;
    int64_t count = 0;
  };

  Tape tape;                    ///< its inputs are the arguments, and then what is captured
  std::vector<View> arguments;  ///< without storages
  std::vector<Captured> captured;
  std::vector<Result> results;
  std::vector<Kept> kept;
  std::vector<Draws> streams;
};

/// A step that has been optimised as a whole, for arguments of one shape, dtype and layout.
class Graph {
 public:
  explicit Graph(Definition definition);

  /// Whether the arguments are laid out as it expects, and all that it captured still exists.
  bool accepts(std::span<const Tensor> arguments) const;
  /// Whether it is time to record the step again.
  bool is_stale() const;

  /// The results, which have no history. If it throws, it has changed nothing. Any number of
  /// threads may call it at once.
  TensorList run(std::span<const Tensor> arguments) const;
  TensorList run(std::initializer_list<Tensor> arguments) const {
    return run(std::span(arguments.begin(), arguments.size()));
  }

  /// The shape and dtype of each argument.
  const std::vector<View>& arguments() const { return definition_.arguments; }
  const Schedule& schedule() const { return step_->schedule(); }
  /// Of the work that is done once, and again when what it is computed from has changed.
  const Schedule& folded_schedule() const { return folding_->schedule(); }

 private:
  struct Folded;

  Binding bind(int place, const Tensor& argument) const;
  void require_no_overlap(std::span<const Binding> inputs) const;
  std::shared_ptr<const Folded> folded(std::span<const Binding> inputs) const;

  Definition definition_;  ///< without its nodes
  std::vector<int> folded_inputs_;
  std::optional<Executable> folding_;
  std::optional<Executable> step_;
  mutable std::shared_ptr<const Folded> folded_;  ///< guarded by the engine's lock
  mutable std::atomic<bool> folds_each_time_{false};
};

}  // namespace surefoot::graph
