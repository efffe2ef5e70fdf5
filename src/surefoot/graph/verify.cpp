#include "surefoot/graph/verify.h"

#include <algorithm>

#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/ir/expr.h"

namespace surefoot::graph {
namespace {

using ir::Opcode;
using Types = SmallVector<DType, 3>;

bool is_math(DType dtype) { return dtype == math_dtype(dtype); }

/// Whether the builder of formulas would have written just this instruction for such arguments.
bool is_arithmetic(const ir::Instruction& instruction, const Types& args) {
  const Opcode opcode = instruction.opcode;
  const bool is_binary = opcode >= Opcode::Add && opcode <= Opcode::LessEqual;
  if (args.size() != (is_binary ? 2 : 1) || args[0] != args.back()) return false;
  ir::Program scratch;
  const ir::Expr x = ir::input(scratch, ir::InputKind::Tensor, args[0]);
  try {
    const ir::Expr result = is_binary ? ir::apply(opcode, x, x) : ir::apply(opcode, x);
    return scratch.code.size() == 2 && result.dtype() == instruction.dtype;
  } catch (const TypeError&) {
    return false;
  }
}

bool is_well_typed(const ir::Program& program, const ir::Instruction& instruction,
                   const Types& args) {
  const DType dtype = instruction.dtype;
  constexpr DType kInteger = DType::Int64;
  if (instruction.opcode == Opcode::Input || instruction.opcode == Opcode::Gather) {
    if (instruction.immediate < 0 || instruction.immediate >= program.inputs.size()) return false;
    const ir::Input& input = program.inputs[instruction.immediate];
    if (input.dtype != dtype || (input.kind == ir::InputKind::Index && dtype != kInteger))
      return false;
    const bool is_table = input.kind == ir::InputKind::Table;
    return instruction.opcode == Opcode::Input ? !is_table && args.empty()
                                               : is_table && args == Types{kInteger, dtype};
  }
  if (instruction.opcode == Opcode::Constant) {
    return args.empty() && is_math(dtype) &&
           (dtype != DType::Bool || instruction.immediate == 0 || instruction.immediate == 1);
  }
  if (instruction.immediate != 0) return false;
  switch (instruction.opcode) {
    case Opcode::Guard:
      return dtype == kInteger && args == Types(3, kInteger);
    case Opcode::Random:
      return is_math(dtype) && dtype != DType::Bool && args == Types(2, kInteger);
    case Opcode::Cast:
      return args.size() == 1 && args[0] != dtype &&
             (math_dtype(args[0]) == dtype || math_dtype(dtype) == args[0] ||
              (is_math(args[0]) && is_math(dtype)));
    case Opcode::Select:
      return args == Types{DType::Bool, dtype, dtype};
    case Opcode::Detach:
      return args == Types{dtype};
    default:
      return is_arithmetic(instruction, args);
  }
}

void require_kernel(bool has_it, const char* work, DType dtype) {
  require<NotImplementedError>(has_it, "the device must have a kernel for the graph's ", work,
                               " of ", dtype, "; save the graph from the device that is to run it");
}

Extents::Operand dense(const Shape& shape) { return {shape, shape.contiguous_strides()}; }

Shape along(const Window& window, const Shape& lead, int64_t WindowAxis::* size) {
  return concat(lead, {window[0].*size, window[1].*size, window[2].*size});
}

/// How far the last window reaches beyond an input that is padded on both sides.
int64_t overhang(const WindowAxis& axis) {
  verify(std::max({axis.kernel, axis.stride, axis.padding, axis.dilation}) <= INT32_MAX,
         "a window is smaller than 2**31");
  const int64_t reach = (axis.dilation * (axis.kernel - 1)) + 1;
  return checked_add(checked_mul(axis.output - 1, axis.stride), reach - (2 * axis.padding)) -
         axis.input;
}

Extents extents_of(MatmulProblem& p, const Backend& device) {
  verify(p.dtype != DType::Bool && (p.bias == nullptr || is_floating(p.dtype)),
         "a product is of numbers, and a bias of floats");
  require_kernel(device.contraction_dtype(p.dtype) == p.dtype, "matrix product", p.dtype);
  p.a.data = p.b.data = p.result = some_address();
  const auto matrices = [&](const MatmulProblem::Operand& operand, int64_t rows, int64_t columns) {
    Ints strides = operand.batch_strides;
    strides.push_back(operand.row_stride);
    strides.push_back(operand.column_stride);
    return Extents::Operand{concat(p.batch, {rows, columns}), strides};
  };
  const int64_t count = concat(p.batch, {p.m, p.n}).numel();
  verify(count > 0, "a product is not empty");
  Extents extents{p.dtype,
                  {matrices(p.a, p.m, p.k), matrices(p.b, p.k, p.n)},
                  {count * itemsize(p.dtype)},
                  static_cast<double>(count) * static_cast<double>(p.k)};
  if (p.bias != nullptr) extents.operands.push_back(dense({p.n}));
  return extents;
}

Extents extents_of(ConvolutionProblem& p, const Backend& device) {
  using Pass = ConvolutionProblem::Pass;
  verify(is_floating(p.dtype), "a convolution is of floats");
  require_kernel(device.contraction_dtype(p.dtype) == p.dtype, "convolution", p.dtype);
  verify(p.in_channels % p.groups == 0 && p.out_channels % p.groups == 0,
         "the groups of a convolution divide its channels");
  verify(p.bias == nullptr || p.pass != Pass::WeightGradient, "a weight's gradient has no bias");
  for (const WindowAxis& axis : p.window) {
    const int64_t beyond = overhang(axis);
    verify(beyond <= (axis.stride == 1 ? 1 : 0) && -beyond < std::max(axis.stride, axis.dilation),
           "the output of a convolution has the size that its window gives");
  }
  p.first = p.second = p.result = some_address();
  const Shape input = along(p.window, {p.batch, p.in_channels}, &WindowAxis::input);
  const Shape output = along(p.window, {p.batch, p.out_channels}, &WindowAxis::output);
  const Shape weight =
      along(p.window, {p.out_channels, p.in_channels / p.groups}, &WindowAxis::kernel);
  const Shape& result =
      p.pass == Pass::Forward ? output : (p.pass == Pass::InputGradient ? input : weight);
  Extents extents{
      p.dtype,
      {dense(p.pass == Pass::InputGradient ? output : input),
       dense(p.pass == Pass::WeightGradient ? output : weight)},
      {result.numel() * itemsize(p.dtype)},
      static_cast<double>(output.numel()) * static_cast<double>(weight.slice(1, 5).numel())};
  if (p.bias != nullptr) extents.operands.push_back(dense({result[1]}));
  return extents;
}

Extents extents_of(MaxPoolProblem& p, const Backend& device) {
  require_kernel(device.has_max_pool(p.dtype), "max pool", p.dtype);
  for (const WindowAxis& axis : p.window) {
    verify(std::abs(overhang(axis)) < axis.stride &&
               2 * axis.padding <= (axis.dilation * (axis.kernel - 1)) + 1 &&
               (axis.output - 1) * axis.stride < axis.input + axis.padding,
           "the output of a pool has the size that its window gives");
    // Only a dilation above the input's size can step over all of it.
    for (int64_t start = -axis.padding, place = 0;
         start < 0 && place < axis.output && axis.dilation > axis.input;
         start += axis.stride, ++place) {
      if (place % (1 << 20) == 0) check_interrupt();
      verify(start + (ceil_div(-start, axis.dilation) * axis.dilation) < axis.input,
             "each window of a pool holds an element");
    }
  }
  p.input = p.values = some_address();
  const int64_t count = along(p.window, {p.planes}, &WindowAxis::output).numel();
  Extents extents{p.dtype,
                  {dense(along(p.window, {p.planes}, &WindowAxis::input))},
                  {count * itemsize(p.dtype)},
                  static_cast<double>(count) *
                      static_cast<double>(along(p.window, {}, &WindowAxis::kernel).numel())};
  if (p.indices != nullptr) extents.result_bytes.push_back(count * itemsize(DType::Int64));
  return extents;
}

Extents extents_of(Lanes& lanes, DType result) {
  verify(is_math(lanes.dtype), "a scan or a sort is of a dtype that has arithmetic");
  lanes.input = some_address();
  const Shape shape{lanes.outer, lanes.length, lanes.inner};
  return {lanes.dtype,
          {dense(shape)},
          {shape.numel() * itemsize(result)},
          8 * static_cast<double>(shape.numel())};
}

Extents extents_of(ScanProblem& p, const Backend& /*device*/) {
  verify(p.lanes.dtype != DType::Bool, "a scan is not of bools");
  p.result = some_address();
  Extents extents = extents_of(p.lanes, p.lanes.dtype);
  if (p.factors != nullptr) extents.operands.push_back(extents.operands[0]);
  return extents;
}

Extents extents_of(SortProblem& p, const Backend& /*device*/) {
  p.order = static_cast<int64_t*>(some_address());
  return extents_of(p.lanes, DType::Int64);
}

}  // namespace

void verify(bool condition, const char* expectation) {
  require<ValueError>(condition, "expected that ", expectation);
}

void verify_types(const ir::Program& program) {
  for (ir::Id id = 0; id < std::ssize(program.code); ++id) {
    const ir::Instruction& instruction = program.code[id];
    Types args;
    for (int i = 0; i < 3; ++i) {
      const ir::Id arg = instruction.args[i];
      if (arg == ir::kNone) continue;
      verify(arg >= 0 && arg < id && args.size() == i, "an instruction follows its arguments");
      args.push_back(program.code[arg].dtype);
    }
    verify(is_well_typed(program, instruction, args), "an instruction suits its arguments");
  }
}

Extents verify_problem(Problem& problem, const Backend& device) {
  return std::visit([&](auto& which) { return extents_of(which, device); }, problem);
}

}  // namespace surefoot::graph
