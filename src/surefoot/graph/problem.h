#pragma once

#include <variant>

#include "surefoot/backend/backend.h"

namespace surefoot::graph {

using Problem =
    std::variant<MatmulProblem, ConvolutionProblem, MaxPoolProblem, ScanProblem, SortProblem>;

/// Replaces each address of `problem` that is not null, in a fixed order, by what the functions
/// return for it.
template <class Operand, class Result>
void readdress(Problem& problem, const Operand& operand, const Result& result) {
  const auto read = [&](auto&... data) { ((data = data != nullptr ? operand(data) : data), ...); };
  const auto write = [&]<class T>(T*& data) {
    if (data != nullptr) data = static_cast<T*>(result(data));
  };
  if (auto* product = std::get_if<MatmulProblem>(&problem)) {
    read(product->a.data, product->b.data, product->bias);
    write(product->result);
  } else if (auto* convolution = std::get_if<ConvolutionProblem>(&problem)) {
    read(convolution->first, convolution->second, convolution->bias);
    write(convolution->result);
  } else if (auto* pool = std::get_if<MaxPoolProblem>(&problem)) {
    read(pool->input);
    write(pool->values);
    write(pool->indices);
  } else if (auto* scan = std::get_if<ScanProblem>(&problem)) {
    read(scan->lanes.input, scan->factors);
    write(scan->result);
  } else if (auto* sort = std::get_if<SortProblem>(&problem)) {
    read(sort->lanes.input);
    write(sort->order);
  }
}

/// An address that only says that a problem has this operand or result.
void* some_address();

/// What a listing calls the problem, with its sizes.
std::string summary(const Problem& problem);

/// A back end that runs nothing, and refuses whatever a subclass does not listen for.
class Listener : public Backend {
 public:
  BinAllocator& allocator() override;
  void upload(void* target, const void* host, int64_t bytes) override;
  void download(void* host, const void* source, int64_t bytes) override;
  void run(const ir::Kernel& kernel) override;
  std::string source(const ir::Kernel& /*kernel*/) const override { return {}; }
  void run(const MatmulProblem& problem) override { problems.emplace_back(problem); }
  void run(const ConvolutionProblem& problem) override { problems.emplace_back(problem); }
  void run(const ScanProblem& problem) override { problems.emplace_back(problem); }
  void run(const SortProblem& problem) override { problems.emplace_back(problem); }
  void run(const MaxPoolProblem& problem) override { problems.emplace_back(problem); }
  DType contraction_dtype(DType dtype) const override { return math_dtype(dtype); }

  std::vector<Problem> problems;
};

}  // namespace surefoot::graph
