#include "surefoot/backend/cuda/kernels.h"

#include "surefoot/backend/cuda/launch.h"
#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/core/checked.h"
#include "surefoot/ir/emit.h"
#include "surefoot/ir/function.h"

namespace surefoot::cuda {
namespace {

using ir::Layout;

/// The first thread of each run of equal positions combines the whole run.
constexpr const char* kCombineRuns = R"source(
EACH_THREAD(i, steps) {
  const int64_t place = positions[order[i]];
  if ((uint64_t)place >= (uint64_t)size || (i > 0 && positions[order[i - 1]] == place)) continue;
  T total = target[place];
  for (int64_t k = i; k < steps && positions[order[k]] == place; ++k)
    total = How::of(total, values[order[k]]);
  target[place] = total;
}
)source";

ir::Argument dense(void* data, int64_t count) { return {data, count, Layout::dense(count), {}}; }

void start(Context& context, Launch& launch) {
  context.launch(context.function(launch.key(), [&] { return launch.source(); }), launch.blocks,
                 launch.words);
}

void reduce_in_pieces(Context& context, Launch& launch, ir::Reduction reduction) {
  const DType dtype = result_dtype(launch.kernel.program, 1);
  const int64_t count = reduction.outer * launch.pieces * reduction.inner;
  const Scratch partials = context.scratch(count * itemsize(dtype));
  launch.words[Launch::kResultWord] = word_of(partials.data());
  start(context, launch);

  ir::Kernel next(ir::Function::cast(dtype, dtype)->lowered(), count);
  next.inputs.push_back(dense(partials.data(), count));
  reduction.length = launch.pieces;
  next.sink = reduction;
  run(context, next);
}

/// Clears the claim to each element that is reached, lets the last step win it, and writes.
void assign_by_claims(Context& context, Launch& launch, const ir::Scatter& scatter) {
  const Scratch claims = context.scratch(scatter.size * (launch.wide ? 8 : 4));
  launch.words[Launch::kClaimsWord] = word_of(claims.data());
  for (const int phase : {0, 1, 2}) {
    launch.words[Launch::kPhaseWord] = phase;
    start(context, launch);
  }
}

/// In the order of the steps, as on the CPU, by way of a stable sort of the positions.
void scatter_in_order(Context& context, const ir::Kernel& kernel, const ir::Scatter& scatter) {
  const DType dtype = result_dtype(kernel.program, 2);
  const int64_t steps = kernel.steps;
  const Scratch values = context.scratch(checked_mul(steps, itemsize(dtype)));
  const Scratch positions = context.scratch(checked_mul(steps, 8));
  const Scratch order = context.scratch(steps * 8);
  ir::Kernel listing = kernel;
  listing.sink = {};
  listing.stores.push_back(dense(values.data(), steps));
  listing.stores.push_back(dense(positions.data(), steps));
  run(context, listing);
  run(context,
      SortProblem{{DType::Int64, 1, steps, 1, positions.data()}, false, order.data<int64_t>()});
  run_written(context,
              text(element_definitions(dtype), "using How = ", name(scatter.combine), ";\n"),
              kCombineRuns, steps,
              {{"steps", steps},
               {"size", scatter.size},
               {"T*", "target", scatter.target},
               {"const T*", "values", values.data()},
               {"const int64_t*", "positions", positions.data()},
               {"const int64_t*", "order", order.data()}});
}

std::unique_ptr<ir::Program> addition(DType dtype) {
  auto program = std::make_unique<ir::Program>();
  const auto convert = [&](ir::Id id, DType to) {
    if (program->code[id].dtype == to) return id;
    return program->append({ir::Opcode::Cast, to, {id, ir::kNone, ir::kNone}});
  };
  const auto operand = [&] {
    const int input = program->add_input({ir::InputKind::Tensor, dtype});
    return convert(
        program->append({.opcode = ir::Opcode::Input, .dtype = dtype, .immediate = input}),
        math_dtype(dtype));
  };
  const ir::Id sum =
      program->append({ir::Opcode::Add, math_dtype(dtype), {operand(), operand(), ir::kNone}});
  program->results = {convert(sum, dtype)};
  return program;
}

}  // namespace

void run(Context& context, const ir::Kernel& kernel) {
  if (kernel.steps == 0) return;
  Launch launch(kernel);
  if (launch.pieces > 1)
    return reduce_in_pieces(context, launch, std::get<ir::Reduction>(kernel.sink));
  if (launch.form == Form::Claims)
    return assign_by_claims(context, launch, std::get<ir::Scatter>(kernel.sink));
  if (launch.form == Form::Atomic && settings.deterministic &&
      is_floating(result_dtype(kernel.program, 2))) {
    return scatter_in_order(context, kernel, std::get<ir::Scatter>(kernel.sink));
  }
  start(context, launch);
}

Scratch packed(Context& context, DType dtype, const void* data, const Layout& layout,
               int64_t count) {
  Scratch copy = context.scratch(checked_mul(count, itemsize(dtype)));
  int64_t reach = 1;
  for (const Layout::Axis& axis : layout.axes()) reach += (axis.size - 1) * axis.stride;
  ir::Kernel kernel(ir::Function::cast(dtype, dtype)->lowered(), count);
  kernel.inputs.push_back({const_cast<void*>(data), reach, layout, {}});
  kernel.stores.push_back(dense(copy.data(), count));
  run(context, kernel);
  return copy;
}

void add_bias(Context& context, DType dtype, void* data, const void* bias, int64_t outer,
              int64_t channels, int64_t inner) {
  static const auto* programs = new std::array<Lazy<ir::Program>, kDTypeCount>;
  const int64_t count = outer * channels * inner;
  ir::Kernel kernel((*programs)[static_cast<int>(dtype)].get([&] { return addition(dtype); }),
                    count);
  kernel.inputs.push_back(dense(data, count));
  kernel.inputs.push_back(
      {const_cast<void*>(bias), channels, Layout({outer, channels, inner}, {0, 1, 0}, 0), {}});
  kernel.stores.push_back(dense(data, count));
  run(context, kernel);
}

void run_written(Context& context, const std::string& definitions, const char* body,
                 int64_t threads, std::span<const Parameter> parameters) {
  Words words;
  for (const Parameter& parameter : parameters) words.push_back(parameter.word);
  const auto source = [&] {
    std::string unit = definitions + kernel_heading(words.size());
    int word = 0;
    for (const auto& [type, name, value] : parameters)
      unit += text(type, " const ", name, " = (", type, ")a.w[", word++, "];\n");
    return text(unit, body, "}\n");
  };
  context.launch(context.function(text("written ", word_of(body), definitions), source),
                 ceil_div(threads, kThreads), words);
}

std::string element_definitions(DType dtype) {
  return text("using T = ", ir::memory_type(dtype), ";\nusing V = ", ir::value_type(dtype), ";\n",
              "SUREFOOT_INLINE V load(T x) { return ", ir::from_memory(dtype, "x"), "; }\n",
              "SUREFOOT_INLINE T narrow(V x) { return ", ir::to_memory(dtype, "x"), "; }\n");
}

}  // namespace surefoot::cuda
