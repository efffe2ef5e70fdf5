// cuDNN's convolutions by their definition.

#include <cstring>
#include <map>
#include <vector>

#include "machine.h"
#include "surefoot/backend/cuda/abi.h"

namespace emulator {
namespace {

using namespace surefoot::cuda::abi;

enum Role : uint8_t { kInput, kWeight, kOutput };

struct Array {
  int describe(int data_type, int rank, const int* given, const int* steps) {
    if (rank < 4 || rank > 5) return CUDNN_STATUS_NOT_SUPPORTED;
    const std::map<int, Numbers::Type> types{{CUDNN_DATA_HALF, Numbers::Half},
                                             {CUDNN_DATA_BFLOAT16, Numbers::BFloat},
                                             {CUDNN_DATA_FLOAT, Numbers::Float},
                                             {CUDNN_DATA_DOUBLE, Numbers::Double}};
    numbers = {types.at(data_type)};
    sizes.assign(given, given + rank);
    count = 1;
    for (int d = rank - 1; d >= 0; count *= sizes[d--])
      expect(sizes[d] > 0 && (steps == nullptr || steps[d] == count), "a tensor is fully packed");
    return 0;
  }

  bool is_filter;
  Numbers numbers{};
  std::vector<int> sizes;
  int64_t count = 0;
};

struct Convolution {
  std::vector<int> padding, stride, dilation;
  int compute = 0;
  int groups = 1;
  int math = CUDNN_DEFAULT_MATH;
};

struct Problem {
  void check() const {
    const auto& [x, w, y] = arrays;
    expect(!x.is_filter && w.is_filter && !y.is_filter, "each descriptor is in its place");
    expect(x.numbers.type == w.numbers.type && x.numbers.type == y.numbers.type &&
               how.compute == (x.numbers.bytes() == 8 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT),
           "the types are a documented configuration");
    expect(x.sizes[0] == y.sizes[0] && x.sizes[1] == w.sizes[1] * how.groups &&
               y.sizes[1] == w.sizes[0] && w.sizes[0] % how.groups == 0 &&
               x.sizes.size() == how.stride.size() + 2,
           "the channels agree");
    for (size_t d = 0; d < how.stride.size(); ++d) {
      const int span = ((w.sizes[d + 2] - 1) * how.dilation[d]) + 1;
      expect(how.padding[d] >= 0 && x.sizes[d + 2] + (2 * how.padding[d]) >= span &&
                 y.sizes[d + 2] ==
                     1 + ((x.sizes[d + 2] + (2 * how.padding[d]) - span) / how.stride[d]),
             "the output has the size that cuDNN derives");
    }
  }

  /// Adds each product of two of the arrays to the third.
  void solve(Role wanted, std::array<void*, 3> data) const {
    const auto& [x, w, y] = arrays;
    const bool tf32 = x.numbers.type == Numbers::Float && how.math != CUDNN_FMA_MATH;
    const int64_t fan_in = w.sizes[1];
    const int64_t taps = w.count / w.sizes[0] / fan_in;
    const int64_t inputs = x.count / x.sizes[0] / x.sizes[1];
    const int64_t outputs = y.count / y.sizes[0] / y.sizes[1];
    std::vector<double> sums(arrays[wanted].count);
    for (int64_t pair = 0; pair < outputs * taps; ++pair) {
      int64_t at = pair / taps, tap = pair % taps, place = 0, step = 1;
      bool inside = true;
      for (size_t d = how.stride.size(); d-- > 0;) {
        const int64_t i = (at % y.sizes[d + 2] * how.stride[d]) - how.padding[d] +
                          (tap % w.sizes[d + 2] * how.dilation[d]);
        inside = inside && i >= 0 && i < x.sizes[d + 2];
        place += i * step;
        step *= x.sizes[d + 2];
        at /= y.sizes[d + 2];
        tap /= w.sizes[d + 2];
      }
      for (int64_t term = 0; inside && term < y.count / outputs * fan_in; ++term) {
        const int64_t plane = term / fan_in, c = term % fan_in, k = plane % y.sizes[1];
        const int64_t source = (k / (y.sizes[1] / how.groups) * fan_in) + c;
        const std::array places{(((plane / y.sizes[1] * x.sizes[1]) + source) * inputs) + place,
                                (((k * fan_in) + c) * taps) + (pair % taps),
                                (plane * outputs) + (pair / taps)};
        double product = 1;
        for (const int role : {(wanted + 1) % 3, (wanted + 2) % 3}) {
          const double factor = x.numbers.get(data[role], places[role]);
          product *= tf32 ? Numbers::as_tf32(factor) : factor;
        }
        sums[places[wanted]] += product;
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) x.numbers.set(data[wanted], i, sums[i]);
  }

  std::array<Array, 3> arrays;
  Convolution how;
};

/// Algorithm 3 is unsupported, 2 wants more memory than there is, and 1 is not deterministic.
size_t workspace_of(int algorithm) { return algorithm == 2 ? size_t{1} << 40 : 512 * algorithm; }

int rank(const Problem& problem, int wanted, int* found, ConvolutionHeuristic* offers) {
  if (const int fault = enter("cudnnRank")) return fault;
  problem.check();
  for (*found = 0; *found < std::min(wanted, 4); ++*found) {
    const int algorithm = 3 - *found;
    offers[*found] = {algorithm, algorithm == 3 ? CUDNN_STATUS_NOT_SUPPORTED : 0, -1,
                      workspace_of(algorithm), algorithm == 1 ? 0 : CUDNN_DETERMINISTIC};
  }
  return 0;
}

int convolve(const int* handle, const Problem& problem, Role wanted, std::array<void*, 3> data,
             const void* alpha, const void* beta, int algorithm, void* workspace, size_t bytes) {
  if (const int fault = enter("cudnnConvolution")) return fault;
  if (algorithm == 1) enter("cudnnNondeterministic");
  problem.check();
  expect(*handle == current_device(), "a handle is used on its own device");
  expect(algorithm != 3 && bytes >= workspace_of(algorithm), "the algorithm can run");
  if (bytes > 0) expect_on_device(workspace, static_cast<int64_t>(bytes));
  const int size = problem.arrays[0].numbers.bytes();
  for (int role = 0; role < 3; ++role) {
    expect_on_device(data[role], problem.arrays[role].count * size);
    expect(reinterpret_cast<uint64_t>(data[role]) % 16 == 0, "a tensor is aligned to 16 bytes");
  }
  const Numbers scale{size == 8 ? Numbers::Double : Numbers::Float};
  expect(scale.get(alpha, 0) == 1 && scale.get(beta, 0) == 0, "the result is not scaled");
  enqueue([=] { problem.solve(wanted, data); });
  return 0;
}

}  // namespace

EXPORT size_t cudnnGetVersion() { return 91900; }
EXPORT size_t cudnnGetCudartVersion() { return 13000; }
EXPORT const char* cudnnGetErrorString(int) { return "CUDNN_STATUS_EMULATED"; }
EXPORT int cudnnCreate(int** handle) { return *handle = new int(current_device()), 0; }

EXPORT int cudnnCreateTensorDescriptor(Array** made) { return *made = new Array{false}, 0; }
EXPORT int cudnnCreateFilterDescriptor(Array** made) { return *made = new Array{true}, 0; }
EXPORT int cudnnDestroyTensorDescriptor(Array* self) { return delete self, 0; }
EXPORT int cudnnDestroyFilterDescriptor(Array* self) { return delete self, 0; }
EXPORT int cudnnSetTensorNdDescriptor(Array* self, int type, int rank, const int* sizes,
                                      const int* strides) {
  return self->describe(type, rank, sizes, strides);
}
EXPORT int cudnnSetFilterNdDescriptor(Array* self, int type, int format, int rank,
                                      const int* sizes) {
  expect(format == CUDNN_TENSOR_NCHW, "a filter is laid out as KCRS");
  return self->describe(type, rank, sizes, nullptr);
}

EXPORT int cudnnCreateConvolutionDescriptor(Convolution** made) {
  return *made = new Convolution, 0;
}
EXPORT int cudnnDestroyConvolutionDescriptor(Convolution* self) { return delete self, 0; }
EXPORT int cudnnSetConvolutionNdDescriptor(Convolution* self, int rank, const int* padding,
                                           const int* stride, const int* dilation, int mode,
                                           int compute) {
  expect(mode == CUDNN_CROSS_CORRELATION, "a filter is not flipped");
  *self = {
      {padding, padding + rank}, {stride, stride + rank}, {dilation, dilation + rank}, compute};
  return 0;
}
EXPORT int cudnnSetConvolutionGroupCount(Convolution* self, int n) { return self->groups = n, 0; }
EXPORT int cudnnSetConvolutionMathType(Convolution* self, int math) { return self->math = math, 0; }

/// `a`, `b` and `c` are x, w and y in the order in which the pass takes them.
#define PASS(Name, wanted, a, b, c)                                                               \
  EXPORT int cudnnGetConvolution##Name##Algorithm_v7(int*, Array* a, Array* b, Convolution* how,  \
                                                     Array* c, int most, int* found,              \
                                                     ConvolutionHeuristic* offers) {              \
    return rank({{*x, *w, *y}, *how}, most, found, offers);                                       \
  }                                                                                               \
  EXPORT int cudnnGetConvolution##Name##WorkspaceSize(int*, Array* a, Array* b, Convolution* how, \
                                                      Array* c, int algorithm, size_t* bytes) {   \
    Problem{{*x, *w, *y}, *how}.check();                                                          \
    return *bytes = workspace_of(algorithm), 0;                                                   \
  }                                                                                               \
  EXPORT int cudnnConvolution##Name(int* handle, const void* alpha, Array* a, void* a##_data,     \
                                    Array* b, void* b##_data, Convolution* how, int algorithm,    \
                                    void* workspace, size_t bytes, const void* beta, Array* c,    \
                                    void* c##_data) {                                             \
    return convolve(handle, {{*x, *w, *y}, *how}, wanted, {x_data, w_data, y_data}, alpha, beta,  \
                    algorithm, workspace, bytes);                                                 \
  }
PASS(Forward, kOutput, x, w, y)
PASS(BackwardData, kInput, w, y, x)
PASS(BackwardFilter, kWeight, x, y, w)

}  // namespace emulator
