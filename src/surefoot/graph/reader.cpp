#include "surefoot/graph/reader.h"

#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/graph/file.h"

namespace surefoot::graph {
namespace {

using namespace format;

/// Builds a definition in which every access is known to stay inside its buffer.
class Parser : Reader {
 public:
  Parser(std::string_view program, Device device) : Reader(program), device_(device) {}

  Definition parse(std::string_view weights) {
    for (int left = count(kMostNodes); left > 0; --left) {
      View& argument = definition_.arguments.emplace_back();
      choice(argument.dtype, kDTypes);
      shape(argument.shape);
      argument.strides = argument.shape.contiguous_strides();
      tape_.inputs.push_back(define(argument.shape.numel() * itemsize(argument.dtype)));
    }
    std::vector<std::string_view> contents;
    for (int left = count(kMostNodes); left > 0; --left) {
      const int64_t bytes = between(0, std::ssize(weights));
      contents.push_back(weights.substr(0, bytes));
      weights.remove_prefix(bytes);
      tape_.inputs.push_back(define(bytes));
    }
    for (int left = count(kMostOperands); left > 0; --left)
      definition_.streams.push_back({&default_generator(), between(0, int64_t{1} << 56)});
    for (int left = count(kMostNodes); left > 0; --left) tape_.nodes.push_back(node());
    for (int left = count(kMostNodes); left > 0; --left) {
      tape_.outputs.push_back(buffer());
      definition_.results.push_back(
          {static_cast<int>(definition_.results.size()), view(tape_.outputs.back())});
    }
    updates();
    verify(is_done() && weights.empty(), "the program accounts for the whole file");

    for (const std::string_view bytes : contents) {
      const StoragePtr weight = engine::from_host(
          DType::UInt8, std::ssize(bytes), device_,
          [&](void* host) { bytes.copy(static_cast<char*>(host), bytes.size()); });
      definition_.captured.push_back({weight, weight});
    }
    return std::move(definition_);
  }

 private:
  int define(int64_t bytes) {
    verify(bytes <= 8 * kMostElements, "a buffer has at most 2**43 bytes");
    return tape_.add_buffer(bytes, device_);
  }
  int buffer() { return count(std::ssize(tape_.buffers) - 1); }

  View inside(int buffer, DType dtype, const Shape& sizes, const Ints& strides, int64_t offset) {
    verify(sizes.numel() <= kMostElements, "a tensor has at most 2**40 elements");
    const auto bounds =
        std::make_shared<engine::Storage>(nullptr, tape_.buffers[buffer].bytes, device_);
    return geometry_of(View(bounds, dtype, sizes, strides, offset));
  }
  View view(int buffer) {
    const DType dtype = choice(kDTypes);
    Shape sizes;
    shape(sizes);
    Ints strides(sizes.rank());
    for (int64_t& stride : strides) stride = any();
    return inside(buffer, dtype, sizes, strides, any());
  }
  const std::vector<View>& operands(Node& node, int number) {
    for (; number > 0; --number) {
      node.inputs.push_back(buffer());
      node.views.push_back(view(node.inputs.back()));
    }
    verify(node.views.back().shape.numel() > 0, "an operand is not empty");
    return node.views;
  }

  ir::FunctionPtr function() {
    const int number = count(std::ssize(functions_));
    if (number < std::ssize(functions_)) return functions_[number];
    check_interrupt();
    ir::Program program;
    for (int left = count(kMostOperands); left > 0; --left)
      program.add_input({choice(kInputKinds), choice(kDTypes), program.inputs.size()});
    program.code.resize(count(kMostInstructions));
    for (ir::Instruction& instruction : program.code) {
      choice(instruction.dtype, kDTypes);
      choice(instruction.opcode, kOpcodes);
      for (ir::Id& arg : instruction.args)
        arg = static_cast<ir::Id>(between(-1, kMostInstructions));
      instruction.immediate = any();
    }
    program.results = {count(std::ssize(program.code) - 1)};
    verify_types(program);
    // The engine takes a function that returns an input for a copy of its first operand.
    const ir::Id result = program.results[0];
    if (program.code[result].opcode == ir::Opcode::Input && program.inputs.size() > 1) {
      program.results[0] = static_cast<ir::Id>(program.code.size());
      program.code.push_back(
          {ir::Opcode::Detach, program.code[result].dtype, {result, ir::kNone, ir::kNone}});
    }
    return functions_.emplace_back(std::make_shared<ir::Function>(std::move(program)));
  }

  void scalar(Map::Operand& operand, const ir::Input& input) {
    choice(operand.role, kRoles);
    if (operand.role != Role::Fixed) operand.stream = count(std::ssize(definition_.streams) - 1);
    const DType dtype = choice(kDTypes);
    const int64_t bits = any();
    operand.scalar = bits;
    if (dtype == DType::Bool) operand.scalar = bits != 0;
    if (is_floating(dtype)) operand.scalar = std::bit_cast<double>(bits);
    verify(operand.role == Role::Fixed || (dtype == DType::Int64 && input.dtype == dtype),
           "a random stream is made of integers");
  }

  ir::Layout layout(int64_t steps) {
    ir::Layout positions(any());
    int64_t total = 1;
    for (int left = count(Shape::kMaxRank); left > 0; --left) {
      const int64_t length = between(2, steps / total);
      total *= length;
      positions.append(length, any());
    }
    verify(total == steps, "a layout has a position for each step");
    return positions;
  }

  void map(Node& node) {
    Map map{function(), between(0, kMostElements)};
    for (const ir::Input& input : map.function->source().inputs) {
      Map::Operand& operand = map.operands.emplace_back();
      const bool is_tensor = input.kind == ir::InputKind::Tensor;
      const bool is_memory = is_tensor || input.kind == ir::InputKind::Table;
      node.inputs.push_back(is_memory ? buffer() : kNoBuffer);
      if (!is_memory) scalar(operand, input);
      if (map.steps == 0 || (!is_tensor && input.kind != ir::InputKind::Index)) continue;
      operand.layout = layout(map.steps);
      verify(!is_tensor || operand.layout.stays_within(tape_.buffers[node.inputs.back()].bytes /
                                                       itemsize(input.dtype)),
             "a map stays inside its operands");
    }
    node.outputs = {define(map.steps * itemsize(map.function->result_dtype()))};
    node.action = std::move(map);
  }

  void solve(Node& node) {
    const std::array<Problem, 5> kinds{MatmulProblem{}, ConvolutionProblem{}, MaxPoolProblem{},
                                       ScanProblem{}, SortProblem{}};
    Problem problem = choice(kinds);
    transfer<Reader>(*this, problem);
    const Extents extents = verify_problem(problem, backend(device_));
    for (const auto& [sizes, strides] : extents.operands) {
      node.inputs.push_back(buffer());
      node.views.push_back(inside(node.inputs.back(), extents.dtype, sizes, strides, any()));
    }
    for (const int64_t bytes : extents.result_bytes) node.outputs.push_back(define(bytes));
    node.action = Solve{std::move(problem), extents.work};
  }

  void reduce(Node& node) {
    ir::Reduction sizes{choice(kCombines)};
    for (int64_t* each : {&sizes.outer, &sizes.length, &sizes.inner}) size(*each);
    const View& source = operands(node, 1)[0];
    verify(sizes.combine != ir::Combine::Assign &&
               Shape{sizes.outer, sizes.length, sizes.inner}.numel() == source.shape.numel(),
           "a reduction covers its operand");
    node.outputs = {define(sizes.outer * sizes.inner * itemsize(math_dtype(source.dtype)))};
    node.action = Reduce{sizes};
  }

  void scatter(Node& node) {
    const Scatter action{choice(kCombines), between(1, kMostElements)};
    const std::vector<View>& views = operands(node, 3);
    const DType dtype = views[0].dtype;
    const int64_t steps = views[1].shape.numel();
    verify(views[1].dtype == dtype && views[2].dtype == DType::Int64 &&
               views[2].shape.numel() == steps && steps % action.groups == 0 &&
               (action.combine == ir::Combine::Assign || dtype == math_dtype(dtype)),
           "a scatter has a position for each value");
    node.action = action;
  }

  Node node() {
    Node made{Write{}};
    made.op = text();
    const auto action = static_cast<Action>(count(static_cast<int>(Action::Check)));
    if (action == Action::Map) map(made);
    if (action == Action::Solve) solve(made);
    if (action == Action::Reduce) reduce(made);
    if (action == Action::Scatter) scatter(made);
    if (action == Action::Write) {
      const std::vector<View>& views = operands(made, 2);
      verify(views[0].dtype == views[1].dtype && views[0].shape == views[1].shape,
             "a write is between tensors of one shape and dtype");
    }
    if (action == Action::Check) {
      made.action = Check{choice(kErrorKinds), text()};
      verify(operands(made, 2)[1].dtype == DType::Int64, "the place of a check is an integer");
    }
    if (action == Action::Allocate) {  // nothing says that the writes which follow fill it
      const int64_t bytes = between(0, 8 * kMostElements);
      made.action =
          bytes % 4 == 0 ? zero_fill(DType::Float32, bytes / 4) : zero_fill(DType::UInt8, bytes);
      made.inputs = {kNoBuffer};
      made.outputs = {define(bytes)};
    }
    if (made.mutates()) made.outputs = {define(tape_.buffers[made.inputs[0]].bytes)};
    return made;
  }

  void updates() {
    std::vector<bool> is_updated(tape_.inputs.size());
    for (int left = count(kMostNodes); left > 0; --left) {
      const Update update{count(std::ssize(tape_.inputs) - 1), buffer()};
      verify(!is_updated[update.input] &&
                 tape_.buffers[update.input].bytes == tape_.buffers[update.buffer].bytes,
             "an input is updated once, by a buffer of its size");
      is_updated[update.input] = true;
      tape_.updates.push_back(update);
    }
  }

  Device device_;
  Definition definition_;
  Tape& tape_ = definition_.tape;
  std::vector<ir::FunctionPtr> functions_;
};

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return value;
}

/// As zlib's, eight bytes at a time.
uint32_t crc32(std::string_view bytes) {
  static constexpr auto kTables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t rest = byte;
      for (int bit = 0; bit < 64; ++bit) {
        rest = (rest >> 1) ^ ((rest & 1) * 0xedb88320);
        if (bit % 8 == 7) tables[bit / 8][byte] = rest;
      }
    }
    return tables;
  }();
  uint32_t crc = UINT32_MAX;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = little_endian(bytes.substr(0, 8)) ^ crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= kTables[7 - i][(word >> (8 * i)) & 0xff];
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ kTables[0][(crc ^ byte) & 0xff];
  return ~crc;
}

}  // namespace

Definition decode(std::string_view file, Device device) {
  const Op op{"load"};
  engine::require_not_recording("the loading of a graph");
  device = resolve(device);
  backend(device);
  require<ValueError>(file.size() >= 8 + kTrailerBytes && file.ends_with(kMagic),
                      "the file must be a saved graph, but it is something else or is cut short");
  const std::string_view trailer = file.substr(file.size() - kTrailerBytes);
  const uint64_t version = little_endian(trailer.substr(8, 4));
  require<ValueError>(version == kVersion, "the file must have version ", kVersion,
                      " of the graph format, got ", version);
  try {
    const Op::Suspend unnamed;
    verify(crc32(file.substr(0, file.size() - 12)) == little_endian(trailer.substr(12, 4)),
           "its checksum matches");
    std::string_view body = file.substr(8, file.size() - 8 - kTrailerBytes);
    const uint64_t header = little_endian(file.substr(0, 8));
    const uint64_t program = little_endian(trailer.substr(0, 8));
    verify(header <= body.size() && program <= body.size() - header, "its parts fit in it");
    body.remove_prefix(header);
    const size_t weights = body.size() - program;
    return Parser(body.substr(weights), device).parse(body.substr(0, weights));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::OutOfMemory) throw;
    require<NotImplementedError>(error.kind() != ErrorKind::NotImplemented, error.what());
    fail<ValueError>("the file is damaged: ", error.what());
  }
}

Graph load(const std::string& path, Device device) {
  const Op op{"load"};
  const auto close = [](std::FILE* opened) { static_cast<void>(std::fclose(opened)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  const auto require_done = [&](bool done) {
    if (!done)
      fail<ValueError>("cannot read '", path, "': ", std::generic_category().message(errno));
  };
  // A folder can be opened, but not read.
  require_done(file != nullptr && (std::fgetc(file.get()) != EOF || std::ferror(file.get()) == 0));
  require_done(std::fseek(file.get(), 0, SEEK_END) == 0);
  const int64_t bytes = std::ftell(file.get());
  require_done(bytes >= 0 && std::fseek(file.get(), 0, SEEK_SET) == 0);
  const Block contents = host_allocator().allocate(bytes);
  const size_t read = bytes > 0 ? std::fread(contents.data(), 1, bytes, file.get()) : 0;
  require_done(std::ferror(file.get()) == 0);
  return Graph(decode({contents.data<char>(), read}, device));
}

}  // namespace surefoot::graph
