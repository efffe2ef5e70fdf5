#pragma once

#include <unordered_map>

#include "surefoot/graph/graph.h"

namespace surefoot::graph {

/// Writes down what the ops of one thread ask of the engine, while it is `Recorder::current`.
/// It keeps alive all that they use, which a `Definition` does not.
class Recording : public engine::Recorder {
 public:
  /// A tensor without data that stands for an argument like `example`. Before any op.
  Tensor argument(const Tensor& example);
  /// A number that stands, as an operand of maps, for the value of a 0-d float64 tensor.
  double number(const Tensor& value);
  /// Whether a map has taken the one of those that was made after `earlier` others.
  bool uses_number(size_t earlier) const { return numbers_.at(earlier).is_used; }
  /// Takes the place of `set_state`, which may only go back to where this step has been.
  void rewind(Generator& generator, Generator::State state);

  void add_result(const Tensor& result);
  /// Once the tensors of the step, its results included, have been dropped.
  Definition finish();
  /// Puts the generators back where they stood, for the first replay to draw the same numbers.
  void restore_generators();

 protected:
  /// Says, for the message of a check, where the user's code is now.
  virtual std::string location() { return {}; }
  /// Must keep `generator` alive for as long as the definition is used.
  virtual void retain(Generator& /*generator*/) {}

 private:
  struct Cell {
    std::weak_ptr<engine::Storage> storage;
    int buffer;
    int input = -1;  ///< its place among the tape's inputs, if it is one
  };
  struct Number {
    int buffer;
    bool is_used = false;
  };

  StoragePtr map(const ir::FunctionPtr& function, int64_t steps, Device device,
                 const engine::Operands& operands) override;
  StoragePtr copy(const View& source) override;
  StoragePtr reduce(const View& source, const ir::Reduction& reduction) override;
  void write(const View& target, const View& source) override;
  void scatter(const View& target, ir::Combine combine, const View& values, const View& positions,
               int64_t groups) override;
  engine::Results solve(std::span<const View* const> operands,
                        std::span<const engine::ResultType> results, double work,
                        FunctionRef<void(const engine::Call&)> run) override;
  engine::Results call(std::span<const View* const> operands,
                       std::span<const engine::ResultType> results, double work,
                       engine::Operation run) override;
  StoragePtr allocate(int64_t bytes, Device device) override;
  StoragePtr literal(StoragePtr contents) override;
  void to_host(const View& source, void* host) override;
  engine::Stream draw(Generator& generator, int64_t count) override;
  void check(const View& values, const View& place, const Error& error) override;

  Tape& tape() { return definition_.tape; }
  Cell& cell(const StoragePtr& storage);
  StoragePtr storage_for(int buffer);
  int add_input(int64_t bytes, Device device);
  Node node_of(decltype(Node::action) action, std::span<const View* const> operands);
  /// Adds `node` with one output, which it returns.
  int add(Node node, int64_t bytes, Device device);
  void add(Node node);
  int snapshot(const View& source);
  int stream_of(Generator& generator);
  void find_variables(Map& map, std::vector<int>& inputs);

  Definition definition_;
  /// Their weak references keep the addresses from being used again.
  std::unordered_map<const engine::Storage*, Cell> cells_;
  std::vector<StoragePtr> captured_;
  std::vector<bool> varies_;  ///< of each buffer: whether it may differ between replays
  std::vector<Number> numbers_;
  std::vector<Generator::State> starts_;
};

}  // namespace surefoot::graph
