// cuDNN's graphs, one operation at a time. Each is also written to a file, as the calls that made
// it, for the test that asks the real cuDNN to plan it.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "convolution.h"
#include "machine.h"
#include "surefoot/backend/cuda/abi.h"

namespace emulator {
namespace {

using namespace surefoot::cuda::abi;

/// Never freed, as queued work may outlast the caller's own.
struct Node {
  int64_t get(int attribute, int at = 0) const { return values.at(attribute).at(at); }
  const Node& link(int attribute, int at = 0) const {
    return *reinterpret_cast<const Node*>(get(attribute, at));
  }
  int64_t id() const { return get(CUDNN_ATTR_TENSOR_UNIQUE_ID); }
  int64_t size(int dim) const { return get(CUDNN_ATTR_TENSOR_DIMENSIONS, dim); }
  int64_t stride(int dim) const { return get(CUDNN_ATTR_TENSOR_STRIDES, dim); }
  Numbers numbers() const {
    const int64_t type = get(CUDNN_ATTR_TENSOR_DATA_TYPE);
    if (type == CUDNN_DATA_HALF) return {Numbers::Half};
    if (type == CUDNN_DATA_DOUBLE) return {Numbers::Double};
    return {type == CUDNN_DATA_BFLOAT16 ? Numbers::BFloat : Numbers::Float};
  }

  int kind;
  bool is_final = false;
  std::map<int, std::vector<int64_t>> values;
};

struct Session {
  int device;
  void* stream = nullptr;
};

std::string calls;

/// What the heuristics offer for a convolution, from the most promising down. Any other graph has
/// only the last.
struct Engine {
  std::vector<int> notes;
  int64_t workspace;
  const char* name;
};
const std::array<Engine, 7> kEngines{{
    {{}, 0, nullptr},  // cannot be planned
    {{CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION},
     0,
     "lossy engine"},
    {{}, int64_t{1} << 40, "greedy engine"},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC},
     512,
     "quick engine"},
    {{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}, 512, "unrepeatable engine"},
    {{}, 1024, "plain engine"},
    {{}, 4096, "fallback engine"},
}};
constexpr int kEngineNumber = -1;  ///< an attribute of the emulator's own

/// The attributes of the input, the weight, the output, the steps and the two factors.
struct Pass {
  Role wanted;
  std::array<int, 3> tensors;
  int how, alpha, beta;
};
#define PORT(pass, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name
#define PASS(kind, pass, wanted, x, w, y)                                           \
  {                                                                                 \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR, {                      \
      wanted, {PORT(pass, x), PORT(pass, w), PORT(pass, y)}, PORT(pass, CONV_DESC), \
          PORT(pass, ALPHA), PORT(pass, BETA)                                       \
    }                                                                               \
  }
const std::map<int, Pass> kPasses{PASS(FORWARD, FORWARD, kOutput, X, W, Y),
                                  PASS(BACKWARD_DATA, BWD_DATA, kInput, DX, W, DY),
                                  PASS(BACKWARD_FILTER, BWD_FILTER, kWeight, X, DW, DY)};

const Node& first_operation(const Node& ranking) {
  return ranking.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).link(CUDNN_ATTR_OPERATIONGRAPH_OPS);
}

Work convolution(const Node& op, const std::map<int64_t, void*>& addresses, bool on_tensor_cores) {
  const Pass& pass = kPasses.at(op.kind);
  const auto& how = op.link(pass.how).values;
  Convolution problem{
      {},
      {how.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS), how.at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
       how.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES), how.at(CUDNN_ATTR_CONVOLUTION_DILATIONS)}};
  std::array<void*, 3> data{};
  for (int role = 0; role < 3; ++role) {
    const Node& tensor = op.link(pass.tensors[role]);
    auto& [numbers, sizes, count] = problem.arrays[role];
    problem.arrays[role] = {tensor.numbers(), tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS), 1};
    expect(sizes.size() == 4 || sizes.size() == 5, "a convolution has two or three dimensions");
    for (int d = static_cast<int>(sizes.size()) - 1; d >= 0; count *= sizes[d--])
      expect(sizes[d] > 0 && tensor.stride(d) == count, "a tensor is fully packed");
    data[role] = addresses.at(tensor.id());
    expect_on_device(data[role], count * numbers.bytes());
  }
  problem.check();
  const bool doubles = problem.arrays[0].numbers.bytes() == 8;
  expect(how.at(CUDNN_ATTR_CONVOLUTION_COMP_TYPE)[0] ==
                 (doubles ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT) &&
             how.at(CUDNN_ATTR_CONVOLUTION_CONV_MODE)[0] == CUDNN_CROSS_CORRELATION,
         "the types are a documented configuration, and the filter is not flipped");
  expect(op.get(pass.alpha) == 0x3f800000 && op.get(pass.beta) == 0, "the result is not scaled");
  return [=, wanted = pass.wanted] {
    for (void* each : data) check_access(reinterpret_cast<uintptr_t>(each), 1);
    problem.solve(wanted, data, on_tensor_cores);
  };
}

using Place = std::array<int64_t, 4>;

/// A tensor's elements in row-major order. A dimension of size 1 broadcasts.
struct Values {
  explicit Values(const Node& tensor)
      : sizes{tensor.size(0), tensor.size(1), tensor.size(2), tensor.size(3)},
        all(sizes[0] * sizes[1] * sizes[2] * sizes[3]) {}
  double& operator[](const Place& place) {
    int64_t at = 0;
    for (int d = 0; d < 4; ++d) at = (at * sizes[d]) + (sizes[d] == 1 ? 0 : place[d]);
    return all.at(at);
  }
  template <class Visit>
  void each(const Visit& visit) {
    Place p{};
    for (double& value : all) {
      visit(p, value);
      for (int d = 3; d >= 0 && ++p[d] == sizes[d]; --d) p[d] = 0;
    }
  }

  Place sizes;
  std::vector<double> all;
};

int64_t offset(const Node& tensor, const Place& place) {
  int64_t at = 0;
  for (int d = 0; d < 4; ++d) at += place[d] * tensor.stride(d);
  return at;
}

double apply(int64_t mode, double x, double b, double t) {
  switch (mode) {
      // clang-format off
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_SUB: return x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return x / b;
    case CUDNN_POINTWISE_EXP: return std::exp(x);
    case CUDNN_POINTWISE_LOG: return std::log(x);
    case CUDNN_POINTWISE_IDENTITY: return x;
    case CUDNN_POINTWISE_CMP_GE: return x >= b;
    case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    default: die("an unknown pointwise mode");
      // clang-format on
  }
}

struct Execution {
  Values& read(const Node& tensor) {
    if (const auto found = known.find(tensor.id()); found != known.end()) return found->second;
    Values values(tensor);
    const void* data = addresses.at(tensor.id());
    values.each([&](Place p, double& x) { x = tensor.numbers().get(data, offset(tensor, p)); });
    return known.emplace(tensor.id(), values).first->second;
  }

  template <class Formula>
  void write(const Node& tensor, const Formula& formula) {
    Values values(tensor);
    values.each([&](Place p, double& x) { x = formula(p); });
    if (tensor.get(CUDNN_ATTR_TENSOR_IS_VIRTUAL) == 0) {
      void* data = addresses.at(tensor.id());
      values.each([&](Place p, double& x) { tensor.numbers().set(data, offset(tensor, p), x); });
    }
    expect(known.emplace(tensor.id(), values).second, "a tensor is written once, and then read");
  }

  void pointwise(const Node& op) {
    const Node& how = op.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const int64_t mode = how.get(CUDNN_ATTR_POINTWISE_MODE);
    Values& x = read(op.link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC));
    const auto other = [&](int port) {
      return op.values.contains(port) ? &read(op.link(port)) : &x;
    };
    Values* b = other(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    Values* t = other(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    write(op.link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC), [&](Place p) -> double {
      if (mode == CUDNN_POINTWISE_GEN_INDEX) return p[how.get(CUDNN_ATTR_POINTWISE_AXIS)];
      return apply(mode, x[p], (*b)[p], (*t)[p]);
    });
  }

  void run(const Node& op) {
    if (op.kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) return pointwise(op);
    if (op.kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      Values& a = read(op.link(CUDNN_ATTR_OPERATION_MATMUL_ADESC));
      Values& b = read(op.link(CUDNN_ATTR_OPERATION_MATMUL_BDESC));
      expect(a.sizes[3] == b.sizes[2], "the sizes of a product agree");
      return write(op.link(CUDNN_ATTR_OPERATION_MATMUL_CDESC), [&](Place p) {
        double sum = 0;
        for (int64_t k = 0; k < a.sizes[3]; ++k)
          sum += a[{p[0], p[1], p[2], k}] * b[{p[0], p[1], k, p[3]}];
        return sum;
      });
    }
    if (op.kind == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      Values& x = read(op.link(CUDNN_ATTR_OPERATION_REDUCTION_XDESC));
      const int64_t how =
          op.link(CUDNN_ATTR_OPERATION_REDUCTION_DESC).get(CUDNN_ATTR_REDUCTION_OPERATOR);
      return write(op.link(CUDNN_ATTR_OPERATION_REDUCTION_YDESC), [&](Place p) {
        double total = x[p];
        while (++p[3] < x.sizes[3])
          total = how == CUDNN_REDUCE_TENSOR_ADD ? total + x[p] : std::max(total, x[p]);
        return total;
      });
    }
    const Node& from = op.link(CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
    const Node& to = op.link(CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    expect(from.stride(2) == to.stride(3) && from.stride(3) == to.stride(2), "a view transposes");
    Values& x = read(from);
    write(to, [&](Place p) { return x[{p[0], p[1], p[3], p[2]}]; });
  }

  std::map<int64_t, void*> addresses;
  std::map<int64_t, Values> known;
};

}  // namespace

EXPORT size_t cudnnGetVersion() { return 91900; }
EXPORT size_t cudnnGetCudartVersion() { return 13000; }
EXPORT const char* cudnnGetErrorString(int) { return "CUDNN_STATUS_EMULATED"; }
EXPORT int cudnnCreate(Session** made) { return *made = new Session{current_device()}, 0; }
EXPORT int cudnnSetStream(Session* session, void* stream) { return session->stream = stream, 0; }

EXPORT int cudnnBackendCreateDescriptor(int kind, Node** made) {
  *made = new Node{kind};
  calls += "create " + std::to_string(kind) + " " + std::to_string(int64_t(*made)) + "\n";
  return 0;
}
EXPORT int cudnnBackendDestroyDescriptor(Node*) { return 0; }

EXPORT int cudnnBackendSetAttribute(Node* node, int attribute, int type, int64_t count,
                                    const char* values) {
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
                       type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const int bytes = is_wide ? 8 : (type == CUDNN_TYPE_BOOLEAN ? 1 : 4);
  expect(!node->is_final, "a descriptor is set before it is finalized");
  calls += "set " + std::to_string(attribute) + " " + std::to_string(type);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(&node->values[attribute].emplace_back(0), values + (i * bytes), bytes);
    calls += " " + std::to_string(node->values[attribute].back());
  }
  calls += "\n";
  return 0;
}

EXPORT int cudnnBackendFinalize(Node* node) {
  node->is_final = true;
  calls += "finalize\n";
  if (node->kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    const bool convolves = kPasses.contains(node->link(CUDNN_ATTR_OPERATIONGRAPH_OPS).kind);
    const std::string suffix = convolves ? ".convolution" : ".attention";
    std::string path = std::getenv("EMULATOR_FOLDER") + ("/XXXXXX" + suffix);
    FILE* file = fdopen(mkstemps(path.data(), static_cast<int>(suffix.size())), "w");
    std::fputs(calls.c_str(), file);
    std::fclose(file);
  }
  const bool ends = node->kind == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR ||
                    node->kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
                    node->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  if (ends) calls.clear();
  if (node->kind != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) return 0;
  const int64_t engine = node->link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).get(kEngineNumber);
  return kEngines[engine].name == nullptr ? CUDNN_STATUS_NOT_SUPPORTED : enter("cudnnPlan");
}

/// With room for none, it says how many values there are.
EXPORT int cudnnBackendGetAttribute(Node* node, int attribute, int, int64_t room, int64_t* found,
                                    void* values) {
  auto* nodes = static_cast<Node**>(values);
  *found = 1;
  if (attribute == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    const Node& configuration = node->link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    *static_cast<int64_t*>(values) = kEngines[configuration.get(kEngineNumber)].workspace;
  } else if (attribute == CUDNN_ATTR_ENGINECFG_ENGINE) {
    expect(nodes[0]->kind == CUDNN_BACKEND_ENGINE_DESCRIPTOR, "the caller makes the engine");
    nodes[0]->values = node->values;
  } else if (attribute == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    const std::vector<int>& notes = kEngines[node->get(kEngineNumber)].notes;
    *found = std::ssize(notes);
    std::copy_n(notes.begin(), std::min(room, *found), static_cast<int*>(values));
  } else {
    expect(attribute == CUDNN_ATTR_ENGINEHEUR_RESULTS, "the attribute is known");
    const bool convolves = kPasses.contains(first_operation(*node).kind);
    const bool is_best = node->get(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_A;
    const int64_t last = std::ssize(kEngines) - 1;
    *found = is_best ? (convolves ? last : 1) : (convolves ? 1 : 0);
    for (int64_t i = 0; i < std::min(room, *found); ++i) {
      nodes[i]->values = node->values;
      nodes[i]->values[kEngineNumber] = {is_best && convolves ? i : last};
    }
  }
  return 0;
}

EXPORT int cudnnBackendExecute(Session* session, Node* plan, Node* pack) {
  if (const int fault = enter(__func__)) return fault;
  expect(session->device == current_device() && plan->is_final && pack->is_final, "a plan can run");
  const Node& configuration = plan->link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Engine& engine = kEngines[configuration.get(kEngineNumber)];
  enter(engine.name);
  auto* workspace = reinterpret_cast<void*>(pack->get(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  expect_on_device(workspace, engine.workspace);
  enqueue([=, bytes = engine.workspace] { std::memset(workspace, 0xff, bytes); }, session->stream);
  const auto& ids = pack->values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto& pointers = pack->values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  expect(ids.size() == pointers.size(), "each tensor has an address");
  Execution execution;
  for (size_t i = 0; i < ids.size(); ++i) {
    expect(pointers[i] % 16 == 0, "a tensor is as aligned as its descriptor says");
    execution.addresses[ids[i]] = reinterpret_cast<void*>(pointers[i]);
  }
  if (const Node& op = first_operation(configuration); kPasses.contains(op.kind)) {
    const bool on_tensor_cores = std::ranges::count(engine.notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    enqueue(convolution(op, execution.addresses, on_tensor_cores), session->stream);
    return 0;
  }
  const Node& graph = configuration.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  std::vector<const Node*> operations;
  for (const int64_t address : graph.values.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    const Node* op = operations.emplace_back(reinterpret_cast<const Node*>(address));
    for (const auto& [port, values] : op->values) {
      if (port == CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1 ||
          port == CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)
        continue;
      const Node& t = op->link(port);
      if (t.kind != CUDNN_BACKEND_TENSOR_DESCRIPTOR || t.get(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0)
        continue;
      const Place last{t.size(0) - 1, t.size(1) - 1, t.size(2) - 1, t.size(3) - 1};
      if (t.get(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0) {
        execution.read(t);  // from the host, and now
      } else {
        expect_on_device(execution.addresses.at(t.id()),
                         (offset(t, last) + 1) * t.numbers().bytes());
      }
    }
  }
  const auto attend = [=] {
    Execution fresh = execution;
    for (const Node* op : operations) fresh.run(*op);
  };
  enqueue(attend, session->stream);
  return 0;
}

}  // namespace emulator
