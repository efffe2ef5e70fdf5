#include "surefoot/graph/recording.h"

#include <algorithm>
#include <cmath>

#include "surefoot/engine/sharing.h"

namespace surefoot::graph {
namespace {

using engine::kRecordedStream;

/// The numbers that stand for variables lie where no op takes a short cut: between a quarter and a
/// half, and with digits that nobody would write.
constexpr double kFirstNumber = 0x1.5b3d9e7c00001p-2;
constexpr double kNumberSpacing = 0x1p-46;
constexpr int64_t kMostDraws = int64_t{1} << 56;

bool is_whole(const View& view) {
  return view.layout().is_dense() &&
         view.shape.numel() * itemsize(view.dtype) == view.storage->bytes();
}

/// How far an integer lies above `base`; huge if it is below, or no integer.
uint64_t above(const Scalar& scalar, int64_t base) {
  return scalar.dtype() == DType::Int64 ? static_cast<uint64_t>(scalar.integer()) - base
                                        : UINT64_MAX;
}

}  // namespace

int Recording::add_input(int64_t bytes, Device device) {
  tape().inputs.push_back(tape().add_buffer(bytes, device));
  varies_.push_back(true);
  return tape().inputs.back();
}

Recording::Cell& Recording::cell(const StoragePtr& storage) {
  if (const auto found = cells_.find(storage.get()); found != cells_.end()) return found->second;
  const auto input = static_cast<int>(tape().inputs.size());
  const int buffer = add_input(storage->bytes(), storage->device());
  captured_.push_back(storage);
  definition_.captured.push_back({storage, nullptr});
  return cells_[storage.get()] = {storage, buffer, input};
}

StoragePtr Recording::storage_for(int buffer) {
  const auto [bytes, device] = tape().buffers[buffer];
  auto storage = std::make_shared<engine::Storage>(nullptr, bytes, device);
  cells_[storage.get()] = {storage, buffer};
  return storage;
}

Node Recording::node_of(decltype(Node::action) action, std::span<const View* const> operands) {
  Node node{std::move(action)};
  for (const View* operand : operands) {
    node.inputs.push_back(cell(operand->storage).buffer);
    node.views.push_back(geometry_of(*operand));
  }
  return node;
}

void Recording::add(Node node) {
  bool varies = node.is<Tuned>() && !starts_.empty();
  for (const int input : node.inputs) varies = varies || (input != kNoBuffer && varies_[input]);
  if (const auto* map = std::get_if<Map>(&node.action))
    varies = varies || std::ranges::count(map->operands, Role::Key, &Map::Operand::role) > 0;
  varies_.resize(tape().buffers.size());
  for (const int output : node.outputs) varies_[output] = varies;
  if (Op::current() != nullptr) node.op = Op::current();
  tape().nodes.push_back(std::move(node));
}

int Recording::add(Node node, int64_t bytes, Device device) {
  backend(device).allocator().require_within_limit(bytes);
  const int buffer = tape().add_buffer(bytes, device);
  node.outputs = {buffer};
  add(std::move(node));
  return buffer;
}

Tensor Recording::argument(const Tensor& example) {
  invariant(definition_.arguments.size() == tape().buffers.size(), "arguments come first");
  backend(example.device());
  View view = geometry_of(example.view());
  view.offset = 0;
  view.counts_writes = true;
  definition_.arguments.push_back(view);
  view.storage = storage_for(add_input(span_of(view), example.device()));
  cell(view.storage).input = static_cast<int>(tape().inputs.size()) - 1;
  return Tensor(std::move(view));
}

double Recording::number(const Tensor& value) {
  require<TypeError>(
      value.rank() == 0 && value.dtype() == DType::Float64 && value.device().is_cpu(),
      "a number must be a 0-d float64 tensor on the CPU");
  numbers_.push_back({snapshot(value.view())});
  return kFirstNumber + (static_cast<double>(numbers_.size() - 1) * kNumberSpacing);
}

void Recording::find_variables(Map& map, std::vector<int>& inputs) {
  const auto is_key = [&](const Map::Operand& operand) {
    return above(operand.scalar, kRecordedStream.key) < starts_.size();
  };
  const auto key = std::ranges::find_if(map.operands, is_key);
  const int stream =
      key == map.operands.end() ? -1 : static_cast<int>(above(key->scalar, kRecordedStream.key));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    Map::Operand& operand = map.operands[i];
    const uint64_t counter = above(operand.scalar, kRecordedStream.first);
    const double number = (operand.scalar.real() - kFirstNumber) / kNumberSpacing;
    if (is_key(operand)) {
      operand = {{}, {}, Role::Key, stream};
    } else if (stream >= 0 && counter < kMostDraws) {
      const bool counts = map.function->source().inputs[i].kind == ir::InputKind::Index;
      operand = {counts ? operand.layout.scaled(1, -kRecordedStream.first) : ir::Layout(), counter,
                 Role::Counter, stream};
    } else if (number >= 0 && number < static_cast<double>(numbers_.size()) &&
               number == std::floor(number)) {
      Number& found = numbers_[static_cast<size_t>(number)];
      found.is_used = true;
      inputs[i] = found.buffer;
      operand = {{}, {}, Role::Number};
    }
  }
}

StoragePtr Recording::map(const ir::FunctionPtr& function, int64_t steps, Device device,
                          const engine::Operands& operands) {
  Map map{function, steps};
  std::vector<int> inputs;
  for (const engine::Operand& operand : operands) {
    inputs.push_back(operand.storage != nullptr ? cell(*operand.storage).buffer : kNoBuffer);
    map.operands.push_back({operand.layout, operand.scalar});
  }
  find_variables(map, inputs);
  return storage_for(
      add({std::move(map), std::move(inputs)}, steps * itemsize(function->result_dtype()), device));
}

int Recording::snapshot(const View& source) {
  const int buffer = cell(source.storage).buffer;
  if (is_whole(source)) return buffer;
  const int64_t numel = source.shape.numel();
  Map map{ir::Function::cast(source.dtype, source.dtype), numel, {{source.layout()}}};
  return add({std::move(map), {buffer}}, numel * itemsize(source.dtype), source.storage->device());
}

StoragePtr Recording::copy(const View& source) { return storage_for(snapshot(source)); }

StoragePtr Recording::reduce(const View& source, const ir::Reduction& reduction) {
  const int64_t bytes = reduction.outer * reduction.inner * itemsize(math_dtype(source.dtype));
  return storage_for(
      add(node_of(Reduce{reduction}, std::array{&source}), bytes, source.storage->device()));
}

void Recording::write(const View& target, const View& source) {
  if (source.storage == target.storage && source.layout() == target.layout()) return;
  const int buffer = is_whole(target) ? snapshot(source)
                                      : add(node_of(Write{}, std::array{&target, &source}),
                                            target.storage->bytes(), target.storage->device());
  cell(target.storage).buffer = buffer;
}

void Recording::scatter(const View& target, ir::Combine combine, const View& values,
                        const View& positions, int64_t groups) {
  const int buffer =
      add(node_of(Scatter{combine, groups}, std::array{&target, &values, &positions}),
          target.storage->bytes(), target.storage->device());
  cell(target.storage).buffer = buffer;
}

engine::Results Recording::solve(std::span<const View* const> operands,
                                 std::span<const engine::ResultType> results, double work,
                                 FunctionRef<void(const engine::Call&)> run) {
  // Each operand's address is that of its View, and each result's that of its buffer's number.
  Listener listener;
  engine::Call probe{listener, {operands.begin(), operands.end()}, {}};
  std::vector<int> buffers(results.size());
  for (size_t i = 0; i < results.size(); ++i)
    probe.results.push_back(results[i].numel > 0 ? &buffers[i] : nullptr);
  run(probe);
  invariant(listener.problems.size() == 1, "a solve gives the back end one problem");

  const Device device = operands[0]->storage->device();
  engine::Results storages;
  for (size_t i = 0; i < results.size(); ++i) {
    const int64_t bytes = results[i].numel * itemsize(results[i].dtype);
    backend(device).allocator().require_within_limit(bytes);
    buffers[i] = bytes > 0 ? tape().add_buffer(bytes, device) : add({Allocate{}}, 0, device);
    storages.push_back(storage_for(buffers[i]));
  }
  varies_.resize(tape().buffers.size());
  std::vector<const View*> inputs;
  std::vector<int> outputs;
  readdress(
      listener.problems[0],
      [&](const void* data) -> const void* {
        inputs.push_back(static_cast<const View*>(data));
        return some_address();
      },
      [&](void* data) {
        outputs.push_back(*static_cast<const int*>(data));
        return some_address();
      });
  Node node = node_of(Solve{std::move(listener.problems[0]), work}, inputs);
  node.outputs = std::move(outputs);
  add(std::move(node));
  return storages;
}

engine::Results Recording::call(std::span<const View* const> operands,
                                std::span<const engine::ResultType> results, double work,
                                engine::Operation run) {
  require<NotImplementedError>(!is_portable, "a saved graph cannot hold this op's kernel");
  const Device device = operands[0]->storage->device();
  Node node = node_of(Tuned{std::move(run), work}, operands);
  engine::Results storages;
  for (const auto& [dtype, numel] : results) {
    backend(device).allocator().require_within_limit(numel * itemsize(dtype));
    node.outputs.push_back(tape().add_buffer(numel * itemsize(dtype), device));
    storages.push_back(storage_for(node.outputs.back()));
  }
  add(std::move(node));
  return storages;
}

StoragePtr Recording::allocate(int64_t bytes, Device device) {
  return storage_for(add({Allocate{}}, bytes, device));
}

StoragePtr Recording::literal(StoragePtr contents) {
  const int buffer = cell(contents).buffer;
  varies_[buffer] = false;
  definition_.captured.back().owned = std::move(contents);
  return storage_for(buffer);
}

void Recording::to_host(const View& source, void* host) {
  const int buffer = cell(source.storage).buffer;
  require<ValueError>(!varies_[buffer],
                      "a graph cannot read the value of a tensor while it is built, as the next "
                      "call may have another; keep it a tensor, or return it from build");
  const RecorderScope unrecorded(nullptr);
  std::vector<Binding> inputs(definition_.arguments.size());
  for (const StoragePtr& storage : captured_) inputs.push_back({storage});
  Tape part{tape().buffers, {}, tape().inputs, {buffer}};
  std::ranges::copy_if(tape().nodes, std::back_inserter(part.nodes), [&](const Node& node) {
    return !node.outputs.empty() && !varies_[node.outputs[0]];
  });
  drop_dead_nodes(part);
  View known = source;
  known.storage = Executable(part).run(inputs, {})[0];
  engine::to_host(known, host);
}

int Recording::stream_of(Generator& generator) {
  auto& streams = definition_.streams;
  const auto found = std::ranges::find(streams, &generator, &Definition::Draws::generator);
  if (found != streams.end()) return static_cast<int>(found - streams.begin());
  retain(generator);
  starts_.push_back(generator.state());
  streams.push_back({&generator});
  return static_cast<int>(streams.size()) - 1;
}

engine::Stream Recording::draw(Generator& generator, int64_t count) {
  const int stream = stream_of(generator);
  int64_t& drawn = definition_.streams[stream].count;
  require<OverflowError>(count < kMostDraws - drawn,
                         "a graph must draw under 2**56 random numbers");
  const int64_t first = std::exchange(drawn, drawn + count);
  generator.set_state({starts_[stream].seed, starts_[stream].offset + drawn});
  return {kRecordedStream.key + stream, kRecordedStream.first + first};
}

void Recording::rewind(Generator& generator, Generator::State state) {
  const int stream = stream_of(generator);
  const uint64_t drawn = state.offset - starts_[stream].offset;
  if (state.seed != starts_[stream].seed || drawn >= kMostDraws)
    engine::require_not_recording("the seeding of a generator");
  definition_.streams[stream].count = static_cast<int64_t>(drawn);
  generator.set_state(state);
}

void Recording::restore_generators() {
  for (size_t i = 0; i < starts_.size(); ++i)
    definition_.streams[i].generator->set_state(starts_[i]);
  starts_.clear();
}

void Recording::check(const View& values, const View& place, const Error& error) {
  add(node_of(Check{error.kind(), error.what() + (is_portable ? "" : location())},
              std::array{&values, &place}));
}

void Recording::add_result(const Tensor& result) {
  backend(result.device());
  View view = result.view();
  // A slice of a large buffer, such as a cache, does not bring all of it along.
  if (view.shape.numel() * itemsize(view.dtype) < view.storage->bytes() / 2)
    view = View(copy(view), view.dtype, view.shape);
  const int buffer = cell(view.storage).buffer;
  view.counts_writes = true;
  definition_.results.push_back({static_cast<int>(tape().outputs.size()), geometry_of(view)});
  tape().outputs.push_back(buffer);
}

Definition Recording::finish() {
  restore_generators();
  std::vector<const Cell*> cells;
  for (const auto& [storage, cell] : cells_) {
    if (cell.input >= 0 || !cell.storage.expired()) cells.push_back(&cell);
  }
  std::ranges::sort(cells, {},
                    [](const Cell* cell) { return std::pair(cell->input, cell->buffer); });
  for (const Cell* cell : cells) {
    if (cell->input >= 0 && cell->buffer != tape().inputs[cell->input])
      tape().updates.push_back({cell->input, cell->buffer});
    if (cell->input < std::ssize(definition_.arguments) && !cell->storage.expired()) {
      definition_.kept.push_back({static_cast<int>(tape().outputs.size()), cell->storage});
      tape().outputs.push_back(cell->buffer);
    }
  }
  // An array that the step wrapped for itself is as much its own as a literal is.
  for (size_t i = 0; i < captured_.size(); ++i) {
    if (captured_[i].use_count() == 1 && engine::is_borrowed(*captured_[i]))
      definition_.captured[i].owned = captured_[i];
  }
  drop_dead_nodes(tape());
  return std::move(definition_);
}

}  // namespace surefoot::graph
