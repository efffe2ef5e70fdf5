#include "surefoot/tensor/map.h"

#include "surefoot/engine/engine.h"
#include "surefoot/engine/transfer.h"
#include "surefoot/tensor/node.h"
#include "surefoot/tensor/small_map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using Kind = MapOperand::Kind;

/// That of an operand, as it usually is, or else made in `spare`.
const Shape& broadcast_shape(MapOperands operands, Shape& spare) {
  const Shape* shape = &spare;
  for (const MapOperand& operand : operands) {
    if (operand.tensor == nullptr) continue;
    const Shape& other = operand.tensor->shape();
    if (shape->rank() == 0) {
      shape = &other;
    } else if (!broadcasts_to(other, *shape)) {
      spare = broadcast(*shape, other);
      shape = &spare;
    }
  }
  return *shape;
}

/// As in PyTorch, a 0-d tensor on the CPU may join tensors on any device.
Device common_device(MapOperands operands) {
  const Tensor* first = nullptr;
  for (const MapOperand& operand : operands) {
    const Tensor* tensor = operand.tensor;
    if (tensor == nullptr || (tensor->rank() == 0 && tensor->device().is_cpu())) continue;
    if (first != nullptr) require_same_device(*first, *tensor);
    first = tensor;
  }
  return first != nullptr ? first->device() : Device{};
}

/// The result lies in memory as its first full-sized operand does, which is what PyTorch promises
/// and keeps the accesses sequential. Empty for row-major.
Ints result_order(MapOperands operands, const Shape& shape) {
  for (const MapOperand& operand : operands) {
    if (operand.tensor == nullptr || operand.tensor->shape() != shape) continue;
    return operand.tensor->is_contiguous() ? Ints() : operand.tensor->view().memory_order();
  }
  return {};
}

ir::Layout layout_of(const Shape& shape, const Ints& strides, int64_t offset, const Ints& order) {
  ir::Layout layout(offset);
  for (int i = 0; i < shape.rank(); ++i) {
    const int64_t dim = order.empty() ? i : order[i];
    layout.append(shape[dim], strides[dim]);
  }
  return layout;
}

/// `shape` is a copy, as a signal handler may reshape an operand during a long kernel.
// NOLINTBEGIN(performance-unnecessary-value-param)
[[gnu::noinline]] Tensor evaluate(const ir::FunctionPtr& function, MapOperands operands,
                                  Shape shape, Device device) {
  const Ints order = result_order(operands, shape);
  engine::Operands inputs;
  SmallVector<Tensor, 1> moved;
  for (const MapOperand& operand : operands) {
    engine::Operand& input = inputs.emplace_back(engine::Operand{nullptr, {}, operand.scalar});
    if (operand.kind == Kind::Step) {
      input.layout = layout_of(shape, shape.contiguous_strides(), operand.scalar.integer(), order);
    } else if (operand.tensor != nullptr) {
      const bool elsewhere = operand.tensor->device() != device;
      if (elsewhere) moved.push_back(transfer(operand.tensor->detach(), device));
      const View& view = (elsewhere ? moved.back() : *operand.tensor).view();
      input.storage = &view.storage;
      input.layout = view.shape == shape
                         ? layout_of(shape, view.strides, view.offset, order)
                         : layout_of(shape, view.broadcast_strides(shape), view.offset, order);
    }
  }
  const int64_t steps = shape.numel();
  View result(engine::map(function, steps, device, std::move(inputs)), function->result_dtype(),
              shape);
  if (!order.empty()) result.strides = strides_in_order(result.shape, order);
  return Tensor(std::move(result));
}
// NOLINTEND(performance-unnecessary-value-param)

Tensor apply(const ir::FunctionPtr& function, MapOperands operands, const Shape& shape,
             Device device);

/// Slot `i` saves operand `i`, and the one after the last operand saves the result.
Gradients map_backward(const ir::Function& function, std::span<const MapOperand> numbers,
                       const Backward& context) {
  const auto count = static_cast<int>(function.source().inputs.size());
  Gradients gradients(count);
  for (int i = 0; i < count; ++i) {
    if (!context.needs(i)) continue;
    const ir::Gradient& gradient = function.gradient(i);
    if (gradient.function->is_identity() && gradient.operands[0] == ir::Gradient::kResultGradient) {
      gradients[i] = context.grad();
      continue;
    }
    SmallVector<Tensor, 4> tensors(gradient.operands.size());
    SmallVector<MapOperand, 4> operands;
    for (const int source : gradient.operands) {
      Tensor& tensor = tensors[operands.size()];
      tensor = source == ir::Gradient::kResultGradient
                   ? context.grad()
                   : context.saved(source == ir::Gradient::kResult ? count : source);
      operands.push_back(tensor.defined() ? MapOperand(tensor) : numbers[source]);
    }
    gradients[i] = apply(gradient.function, {operands.begin(), operands.end()},
                         context.grad().shape(), context.grad().device());
  }
  return gradients;
}

[[gnu::noinline]] void record_map(const Tensor& result, const ir::FunctionPtr& function,
                                  MapOperands operands) {
  TensorRefs inputs;
  for (const MapOperand& operand : operands) inputs.emplace_back().tensor = operand.tensor;
  TensorRefs saved(inputs.size() + 1);
  std::vector<MapOperand, Recycling<MapOperand>> numbers;
  for (int i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor == nullptr || !inputs[i].tensor->requires_grad()) continue;
    for (const int source : function->gradient(i).operands) {
      if (source == ir::Gradient::kResult) saved.back() = result;
      if (source < 0) continue;
      saved[source] = inputs[source];
      if (inputs[source].tensor == nullptr) numbers.assign(operands.begin(), operands.end());
    }
  }
  for (MapOperand& number : numbers) number.tensor = nullptr;
  Node::create({result}, inputs, saved,
               [function, numbers = std::move(numbers)](const Backward& context) {
                 return map_backward(*function, numbers, context);
               });
}

Tensor apply(const ir::FunctionPtr& function, MapOperands operands, const Shape& shape,
             Device device) {
  Tensor result = device.is_cpu() ? evaluate_small(*function, operands, shape) : Tensor();
  if (!result.defined()) result = evaluate(function, operands, shape, device);
  if (!EnableGrad::is_on() || !is_inexact(result.dtype())) return result;
  for (const MapOperand& operand : operands) {
    if (operand.tensor == nullptr || !operand.tensor->requires_grad()) continue;
    record_map(result, function, operands);
    break;
  }
  return result;
}

/// The tensor that needs no promotion, if all have its dtype and no number has a higher category.
const Tensor* dominant(MapOperands operands) {
  const Tensor* found = nullptr;
  Category numbers = Category::Bool;
  for (const MapOperand& operand : operands) {
    if (operand.kind != Kind::Promoted) continue;
    if (operand.tensor == nullptr) {
      numbers = std::max(numbers, category(operand.scalar.dtype()));
    } else if (found == nullptr) {
      found = operand.tensor;
    } else if (operand.tensor->dtype() != found->dtype()) {
      return nullptr;
    }
  }
  return found != nullptr && numbers <= category(found->dtype()) ? found : nullptr;
}

/// `low` counts only if its category is higher than that of `high`.
std::optional<DType> outrank(std::optional<DType> high, std::optional<DType> low) {
  if (!high || !low) return high ? high : low;
  if (category(*low) <= category(*high)) return high;
  return is_floating(*high) ? complex_dtype(*high) : *low;
}

}  // namespace

DType result_type(MapOperands operands) {
  if (const Tensor* tensor = dominant(operands)) return tensor->dtype();
  std::array<std::optional<DType>, 3> levels;  // tensors with dimensions, 0-d tensors, numbers
  for (const MapOperand& operand : operands) {
    if (operand.kind != Kind::Promoted) continue;
    const Tensor* tensor = operand.tensor;
    const DType dtype = tensor != nullptr ? tensor->dtype() : operand.scalar.natural_dtype();
    auto& level = levels[tensor == nullptr ? 2 : (tensor->rank() == 0 ? 1 : 0)];
    level = level && *level != dtype ? promote(*level, dtype) : dtype;
  }
  return outrank(levels[0], outrank(levels[1], levels[2])).value_or(DType::Bool);
}

struct Formula::Instance {
  uint64_t key;
  ir::FunctionPtr function;
  const Instance* next;
};

const ir::FunctionPtr& Formula::function(DType dtype, MapOperands operands) const {
  const auto input_dtype = [&](const MapOperand& operand) {
    if (operand.tensor != nullptr) return operand.tensor->dtype();
    return operand.kind == Kind::Promoted ? math_dtype(dtype) : operand.scalar.dtype();
  };
  auto key = static_cast<uint64_t>(dtype);
  for (const MapOperand& operand : operands) {
    const auto role = operand.tensor != nullptr ? static_cast<uint64_t>(operand.kind)
                                                : (operand.kind == Kind::Step ? 2U : 3U);
    key = (key << 6) | (role << 4) | static_cast<uint64_t>(input_dtype(operand));
  }
  for (const Instance* known = instances_; known != nullptr; known = known->next) {
    if (known->key == key) return known->function;
  }

  ir::Program program;
  SmallVector<Expr, kMostOperands> values;
  for (const MapOperand& operand : operands) {
    const auto number = operand.kind == Kind::Step ? ir::InputKind::Index : ir::InputKind::Scalar;
    const Expr value = ir::input(
        program, operand.tensor != nullptr ? ir::InputKind::Tensor : number, input_dtype(operand));
    values.push_back(operand.kind == Kind::Promoted ? cast(value, math_dtype(dtype)) : value);
  }
  const Expr value = build_(values.data());
  const DType result = is_complex(value.dtype()) ? dtype : real_dtype(dtype);
  program.results = {value.dtype() == DType::Bool ? value.id() : cast(value, result).id()};

  auto* instance =
      new Instance{key, std::make_shared<ir::Function>(std::move(program)), instances_};
  while (!instances_.compare_exchange_weak(instance->next, instance)) {
  }
  return instance->function;
}

Tensor Formula::operator()(const MapResult& result, MapOperands operands) const {
  const ir::FunctionPtr& instance = function(result.dtype, operands);
  Shape spare;
  if (result.shape == nullptr) {
    const Device device = common_device(operands);
    return apply(instance, operands, broadcast_shape(operands, spare), device);
  }
  invariant(broadcasts_to(broadcast_shape(operands, spare), *result.shape),
            "the operands of a map broadcast to its result");
  return apply(instance, operands, *result.shape, resolve(result.device));
}

Tensor cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return apply(ir::Function::cast(tensor.dtype(), dtype), std::array{MapOperand(tensor)},
               tensor.shape(), tensor.device());
}

Tensor filled(const Shape& shape, const Scalar& value, DType dtype, Device device) {
  return map({dtype, shape, device}, [](Expr x) { return x; }, value);
}

Tensor transfer(const Tensor& tensor, Device device) {
  if (tensor.device() == device) return tensor;
  device = resolve(device);
  if (tensor.device() == device) return tensor;
  if (device.is_meta())
    return record(filled(tensor.shape(), 0, tensor.dtype(), device), {tensor}, {}, pass_through);
  const Ints order = tensor.view().memory_order();  // which the copy keeps
  const View moved(engine::copy_to(device, tensor.view().permuted(order)), tensor.dtype(),
                   tensor.shape(), strides_in_order(tensor.shape(), order), 0);
  return record(Tensor(moved), {tensor}, {}, pass_through);
}

void require_same_device(const Tensor& a, const Tensor& b) {
  require<ValueError>(a.device() == b.device(), "all tensors must be on one device, got '",
                      a.device(), "' and '", b.device(), "'");
}

}  // namespace surefoot
