#pragma once

#include <array>
#include <string_view>

#include "surefoot/graph/tape.h"

/// What the writer and the reader of a saved graph agree on. docs/graphs.md describes the whole.
/// A file holds places in the tables below, so they may only grow, and only at the end.
namespace surefoot::graph::format {

inline constexpr uint32_t kVersion = 1;
/// A file ends in the program's length (8 bytes), the version (4), the CRC-32 of all before it (4)
/// and these letters.
inline constexpr std::string_view kMagic = "SFGRAPH\n";
inline constexpr int kTrailerBytes = 24;

inline constexpr int64_t kMostNodes = 100'000;
inline constexpr int64_t kMostInstructions = 4096;
inline constexpr int64_t kMostOperands = 256;
inline constexpr int64_t kMostElements = int64_t{1} << 40;
inline constexpr int64_t kLongestText = 4096;

enum class Action : uint8_t { Map, Reduce, Write, Scatter, Allocate, Solve, Check };

inline constexpr std::array kDTypes{DType::Bool,     DType::UInt8,   DType::Int8,   DType::Int16,
                                    DType::UInt16,   DType::Int32,   DType::Int64,  DType::Float16,
                                    DType::BFloat16, DType::Float32, DType::Float64};
inline constexpr std::array kInputKinds{ir::InputKind::Tensor, ir::InputKind::Index,
                                        ir::InputKind::Scalar, ir::InputKind::Table};
inline constexpr std::array kRoles{Role::Fixed, Role::Key, Role::Counter};
inline constexpr std::array kCombines{ir::Combine::Assign, ir::Combine::Add, ir::Combine::Multiply,
                                      ir::Combine::Maximum, ir::Combine::Minimum};
inline constexpr std::array kPasses{ConvolutionProblem::Pass::Forward,
                                    ConvolutionProblem::Pass::InputGradient,
                                    ConvolutionProblem::Pass::WeightGradient};
inline constexpr std::array kErrorKinds{ErrorKind::Value, ErrorKind::Index, ErrorKind::Overflow,
                                        ErrorKind::ZeroDivision};
inline constexpr auto kOpcodes = [] {
  using enum ir::Opcode;
  return std::array{
      Input,    Constant,  Gather, Guard, Random, Cast, Select,    Detach,     Neg,     Abs,
      Relu,     Not,       Add,    Sub,   Mul,    Div,  Mod,       Pow,        Atan2,   Hypot,
      CopySign, Max,       Min,    And,   Or,     Xor,  ShiftLeft, ShiftRight, Equal,   NotEqual,
      Less,     LessEqual, Sqrt,   Exp,   Expm1,  Log,  Log1p,     Tanh,       Sigmoid, Erf,
      Floor,    Ceil,      Trunc,  Round, Sin,    Cos,  Tan,       Asin,       Acos,    Atan,
      Sinh,     Cosh,      Asinh,  Acosh, Atanh,  Log2, Log10,     Erfc};
}();

/// Gives each field of a problem to `file`, which writes or reads it: `size` takes a number of at
/// least 1, `number` one of at least 0, and `given` an address that may be null.
template <class File>
void transfer(File& file, Problem& problem) {
  const auto window = [&](Window& axes) {
    for (WindowAxis& axis : axes) {
      for (int64_t* size : {&axis.input, &axis.output, &axis.kernel, &axis.stride, &axis.dilation})
        file.size(*size);
      file.number(axis.padding);
    }
  };
  const auto lanes = [&](Lanes& along) {
    file.choice(along.dtype, kDTypes);
    for (int64_t* size : {&along.outer, &along.length, &along.inner}) file.size(*size);
  };
  if (auto* product = std::get_if<MatmulProblem>(&problem)) {
    file.choice(product->dtype, kDTypes);
    file.shape(product->batch);
    for (int64_t* size : {&product->m, &product->n, &product->k}) file.size(*size);
    for (MatmulProblem::Operand* operand : {&product->a, &product->b}) {
      operand->batch_strides.resize(product->batch.rank());
      for (int64_t& stride : operand->batch_strides) file.number(stride);
      file.number(operand->row_stride);
      file.number(operand->column_stride);
    }
    file.given(product->bias);
  } else if (auto* p = std::get_if<ConvolutionProblem>(&problem)) {
    file.choice(p->pass, kPasses);
    file.choice(p->dtype, kDTypes);
    for (int64_t* size : {&p->batch, &p->in_channels, &p->out_channels, &p->groups})
      file.size(*size);
    window(p->window);
    file.given(p->bias);
  } else if (auto* pool = std::get_if<MaxPoolProblem>(&problem)) {
    file.choice(pool->dtype, kDTypes);
    file.size(pool->planes);
    window(pool->window);
    file.given(pool->indices);
  } else if (auto* scan = std::get_if<ScanProblem>(&problem)) {
    lanes(scan->lanes);
    file.given(scan->factors);
  } else if (auto* sort = std::get_if<SortProblem>(&problem)) {
    lanes(sort->lanes);
    file.choice(sort->descending, std::array{false, true});
  }
}

}  // namespace surefoot::graph::format
