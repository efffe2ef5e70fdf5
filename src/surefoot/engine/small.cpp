#include "surefoot/engine/small.h"

#include <cstring>

#include "surefoot/backend/cpu/small.h"
#include "surefoot/core/error.h"
#include "surefoot/core/recycling.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/fusion.h"
#include "surefoot/engine/lock.h"
#include "surefoot/engine/recording.h"
#include "surefoot/engine/trace.h"

namespace surefoot::engine {
namespace {

[[gnu::noinline]] void describe_map(Span& span, const ir::Function& function, int rows, int columns,
                                    const MatrixOperand* operands) {
  ir::Kernel kernel(function.lowered(), int64_t{rows} * columns);
  for (const ir::Input& input : kernel.program.inputs) {
    const MatrixOperand& operand = operands[input.operand];
    kernel.inputs.push_back(
        {nullptr,
         operand.storage != nullptr ? operand.storage->bytes() / itemsize(input.dtype) : 0,
         {{rows, columns}, {operand.row_stride, operand.column_stride}, operand.start},
         {}});
  }
  kernel.stores.push_back({nullptr, kernel.steps, ir::Layout::dense(kernel.steps), {}});
  span.describe(kernel, Device{}, {Op::current()});
}

ir::Argument argument_for(const View& view) {
  const Value& value = *view.storage->value();
  return memory_argument(value.data, value.bytes, view.dtype, view.layout());
}

void run(const ir::Kernel& kernel, Span& span) {
  if (span) span.describe(kernel, Device{}, {Op::current()});
  backend(Device{}).run(kernel);
}

char* address_of(const View& view) {
  return static_cast<char*>(view.storage->value()->data) + (view.offset * itemsize(view.dtype));
}

/// Copies if both views are evenly spaced runs of neighbouring elements.
bool copy_runs(const View& target, const View& source) {
  const Shape& shape = target.shape;
  int64_t length = 1;
  int outer = -1;
  for (int dim = shape.rank() - 1; dim >= 0; --dim) {
    if (shape[dim] == 1) continue;
    if (outer >= 0) return false;
    if (target.strides[dim] == length && source.strides[dim] == length) {
      length *= shape[dim];
    } else {
      outer = dim;
    }
  }
  constexpr int64_t kMostCalls = 32;
  if (outer >= 0 && shape[outer] > kMostCalls) return false;
  const int64_t size = itemsize(target.dtype);
  const auto run_of = [&](const View& view, int64_t i) {
    return address_of(view) + (i == 0 ? 0 : i * view.strides[outer] * size);
  };
  for (int64_t i = 0; i < (outer < 0 ? 1 : shape[outer]); ++i)
    std::memcpy(run_of(target, i), run_of(source, i), length * size);
  return true;
}

bool is_whole(const View& view) {
  return view.offset == 0 && view.shape.numel() * itemsize(view.dtype) == view.storage->bytes() &&
         view.is_contiguous();
}

/// Whether its elements are in main memory now.
bool is_ready(const Storage& storage) {
  return storage.device().is_cpu() && storage.value() && !storage.value()->pending;
}

bool is_small_and_ready(const View& view) {
  return view.shape.numel() <= kLargestEager && !is_complex(view.dtype) && is_ready(*view.storage);
}

}  // namespace

StoragePtr map_small(const ir::Function& function, int rows, int columns,
                     const MatrixOperand* operands) {
  if (Recorder::current != nullptr) return nullptr;
  fusion_enabled();  // a wrong setting raises at the first op, whatever its size
  const cpu::SmallProgram* program = cpu::SmallProgram::of(function);
  if (program == nullptr) return nullptr;
  const Lock lock;
  std::array<cpu::SmallOperand, kMostSmallOperands> arguments;
  for (const ir::Input& input : function.lowered().inputs) {
    const auto& [storage, scalar, start, row_stride, column_stride] = operands[input.operand];
    const void* data = nullptr;
    if (storage != nullptr) {
      if (!is_ready(*storage)) return nullptr;
      const Value& value = *storage->value();
      const int64_t last = start + ((rows - 1) * row_stride) + ((columns - 1) * column_stride);
      invariant((last + 1) * itemsize(input.dtype) <= value.bytes,
                "a kernel stays inside its operands");
      data = value.data;
    }
    arguments[input.operand] = {data, scalar, start, row_stride, column_stride};
  }
  const DType dtype = function.result_dtype();
  const int64_t bytes = itemsize(dtype) * rows * columns;
  ValuePtr result = Value::allocate(dtype, bytes, Device{});
  Span span(Event::Kind::Kernel);
  if (span) describe_map(span, function, rows, columns, operands);
  program->run(arguments.data(), rows, columns, result->data);
  return make_recycled<Storage>(std::move(result), bytes, Device{});
}

bool write_whole(const View& target, const View& source) {
  if (Recorder::current != nullptr || !is_whole(target) || !is_whole(source)) return false;
  const Lock lock;
  const ValuePtr& value = source.storage->value();
  if (!is_ready(*source.storage) || !is_ready(*target.storage) || value->exposed ||
      target.storage->value()->exposed) {
    return false;
  }
  target.storage->hold(value);
  return true;
}

bool write_small(const View& target, const View& source) {
  if (!is_small_and_ready(source) || !is_ready(*target.storage)) return false;
  const ValuePtr& value = target.storage->value();
  const Value& input = *source.storage->value();
  if (value.get() == &input || (value->exposed ? input.exposed : value.use_count() > 1))
    return false;
  Span span(Event::Kind::Kernel);
  if (!span && copy_runs(target, source)) return true;
  ir::Kernel kernel(ir::Function::cast(source.dtype, source.dtype)->lowered(),
                    source.shape.numel());
  kernel.inputs.push_back(argument_for(source));
  kernel.stores.push_back(argument_for(target));
  run(kernel, span);
  return true;
}

bool reduce_small(const View& source, const ir::Reduction& reduction) {
  if (!is_small_and_ready(source)) return false;
  Span span(Event::Kind::Kernel);
  if (!span && source.is_contiguous() &&
      cpu::fold_short_rows(reduction, source.dtype, address_of(source)))
    return true;
  ir::Kernel kernel(ir::Function::cast(source.dtype, math_dtype(source.dtype))->lowered(),
                    source.shape.numel());
  kernel.inputs.push_back(argument_for(source));
  kernel.sink = reduction;
  run(kernel, span);
  return true;
}

}  // namespace surefoot::engine
