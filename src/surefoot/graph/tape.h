#pragma once

#include <string>
#include <variant>
#include <vector>

#include "surefoot/backend/cpu/isa/epilogue.h"
#include "surefoot/engine/recording.h"
#include "surefoot/graph/problem.h"

/// A whole step as the calls that it makes of the engine, before any fusion. Each buffer is
/// defined once: a write to part of a storage makes a new buffer from the old one.
namespace surefoot::graph {

using engine::StoragePtr;
using engine::View;

inline constexpr int kNoBuffer = -1;

struct Buffer {
  int64_t bytes = 0;
  Device device;
};

/// Where a number that a map is given comes from.
enum class Role : uint8_t {
  Fixed,
  Number,   ///< the operand's buffer, which holds one float64 on the CPU
  Key,      ///< of a random stream
  Counter,  ///< its own value, added to where a random stream stands
};

/// The node has an input for each operand.
struct Map {
  struct Operand {
    ir::Layout layout;
    Scalar scalar;
    Role role = Role::Fixed;
    int stream = 0;

    friend bool operator==(const Operand&, const Operand&) = default;
  };

  ir::FunctionPtr function;
  int64_t steps = 0;
  std::vector<Operand> operands;
};
struct Reduce {
  ir::Reduction sizes{};
};
/// Its inputs are the target and the source.
struct Write {};
/// Its inputs are the target, the values and the positions.
struct Scatter {
  ir::Combine combine{};
  int64_t groups = 1;
};
/// Memory that later writes fill.
struct Allocate {};
/// Inputs and outputs are in the order of `readdress`, and then comes the epilogue's operand.
struct Solve {
  Problem problem;
  double work = 0;
  cpu::Epilogue epilogue;  ///< only `fuse_epilogues` gives it one, so no file holds any
};
struct Tuned {
  engine::Operation run;
  double work = 0;
};
/// See `engine::Recorder::check`. Its inputs are the values and the place.
struct Check {
  ErrorKind kind{};
  std::string message;
};

struct Node {
  std::variant<Map, Reduce, Write, Scatter, Allocate, Solve, Tuned, Check> action;
  std::vector<int> inputs;
  std::vector<View> views;  ///< of each input, without a storage; a map has layouts instead
  std::vector<int> outputs;
  std::string op;

  template <class Action>
  bool is() const {
    return std::holds_alternative<Action>(action);
  }
  /// Whether its output is its first input, changed in part.
  bool mutates() const { return is<Write>() || is<Scatter>(); }
};

/// An input that a step leaves with the contents of `buffer`.
struct Update {
  int input = 0;  ///< a place in `Tape::inputs`
  int buffer = kNoBuffer;
};

struct Tape {
  int add_buffer(int64_t bytes, Device device) {
    buffers.push_back({bytes, device});
    return static_cast<int>(buffers.size()) - 1;
  }
  /// The outputs, and then the new contents of the updated inputs.
  std::vector<int> results() const;

  std::vector<Buffer> buffers;
  std::vector<Node> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Update> updates;
};

/// What a listing calls it, with its sizes.
std::string summary(const Solve& solve);

/// Its one input is `kNoBuffer`.
Map zero_fill(DType dtype, int64_t count);

/// `view` without its storage.
View geometry_of(const View& view);
/// The bytes from the first element of `view` to the end of its last.
int64_t span_of(const View& view);

/// For each buffer, the last node that reads it: -1 if none does, and the number of nodes if it is
/// a result.
std::vector<int> last_uses(const Tape& tape);

/// For each buffer, how many nodes read it, and once more if it is a result.
std::vector<int> reader_counts(const Tape& tape);

/// Drops the nodes that no result and no check needs.
void drop_dead_nodes(Tape& tape);

}  // namespace surefoot::graph
