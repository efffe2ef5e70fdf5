#include "surefoot/ir/function.h"

#include <algorithm>
#include <array>

#include "surefoot/ir/derivative.h"
#include "surefoot/ir/expr.h"
#include "surefoot/ir/lower.h"

namespace surefoot::ir {

Function::Function(Program program)
    : source_(std::move(program)),
      lowered_(lower(source_)),
      uses_complex_(std::ranges::any_of(
          source_.code,
          [](const Instruction& instruction) { return is_complex(instruction.dtype); })),
      gradients_(source_.inputs.size()) {}

const FunctionPtr& Function::cast(DType from, DType to) {
  using Table = std::array<std::array<Lazy<FunctionPtr>, kDTypeCount>, kDTypeCount>;
  static const auto* table = new Table;  // never destroyed: other threads may outlive `main`
  return (*table)[static_cast<int>(from)][static_cast<int>(to)].get([&] {
    Program program;
    program.results = {ir::cast(input(program, InputKind::Tensor, from), to).id()};
    return std::make_unique<FunctionPtr>(std::make_shared<Function>(std::move(program)));
  });
}

const Gradient& Function::gradient(int operand) const {
  return gradients_[operand].get([&] {
    Program program = differentiate(source_, operand);
    auto gradient = std::make_unique<Gradient>();
    for (Input& input : program.inputs) {
      gradient->operands.push_back(std::exchange(input.operand, gradient->operands.size()));
    }
    gradient->function = std::make_shared<Function>(std::move(program));
    return gradient;
  });
}

}  // namespace surefoot::ir
