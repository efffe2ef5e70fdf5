// cuBLASLt by its definition: column-major D = alpha * op(A) * op(B) + beta * C + bias.

#include <bit>
#include <cstring>
#include <map>

#include "machine.h"
#include "surefoot/backend/cuda/abi.h"
#include "surefoot/core/convert.h"

namespace emulator {

using namespace surefoot::cuda::abi;
namespace convert = surefoot::convert;

double Numbers::get(const void* data, int64_t at) const {
  if (type == Double) return static_cast<const double*>(data)[at];
  if (type == Float) return static_cast<const float*>(data)[at];
  const uint16_t bits = static_cast<const uint16_t*>(data)[at];
  return type == Half ? convert::from_float16(bits) : convert::from_bfloat16(bits);
}

void Numbers::set(void* data, int64_t at, double value) const {
  const auto single = static_cast<float>(value);
  if (type == Double) {
    static_cast<double*>(data)[at] = value;
  } else if (type == Float) {
    static_cast<float*>(data)[at] = single;
  } else {
    static_cast<uint16_t*>(data)[at] =
        type == Half ? convert::to_float16(single) : convert::to_bfloat16(single);
  }
}

double Numbers::as_tf32(double value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & ~0x1fffU);
}

namespace {

constexpr size_t kWorkspaceBytes = 1024;

struct Attributes {
  /// `sizes` are those that the documentation gives each attribute.
  int set(const std::map<int, size_t>& sizes, int attribute, const void* value, size_t bytes) {
    if (!sizes.contains(attribute) || sizes.at(attribute) != bytes)
      return CUBLAS_STATUS_INVALID_VALUE;
    std::memcpy(&(values[attribute] = 0), value, bytes);
    return 0;
  }
  int64_t get(int attribute, int64_t otherwise) const {
    return values.contains(attribute) ? values.at(attribute) : otherwise;
  }
  std::map<int, int64_t> values;
};

struct Operation : Attributes {
  int compute;
  int scale;
};

struct Layout : Attributes {
  int64_t batch() const { return get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1); }
  int64_t stride() const { return get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0); }
  int64_t at(int64_t item, int64_t row, int64_t column, bool transposed) const {
    return (item * stride()) + (transposed ? column + (row * leading) : row + (column * leading));
  }
  void expect_at(const void* data, uint64_t alignment) const {
    expect(leading >= rows, "the columns of a matrix do not overlap");
    expect_on_device(data, (at(batch() - 1, rows - 1, columns - 1, false) + 1) * numbers.bytes());
    const int64_t steps = (leading | stride()) * numbers.bytes();
    expect((reinterpret_cast<uint64_t>(data) | steps) % alignment == 0,
           "a matrix is as aligned as its algorithm was promised");
  }

  Numbers numbers;
  int64_t rows;
  int64_t columns;
  int64_t leading;
};

}  // namespace

EXPORT size_t cublasLtGetVersion() { return 130000; }
EXPORT const char* cublasLtGetStatusName(int) { return "CUBLAS_STATUS_EMULATED"; }
EXPORT int cublasLtCreate(int** handle) {
  *handle = new int(current_device());
  return 0;
}

EXPORT int cublasLtMatmulDescCreate(Operation** made, int compute, int scale) {
  *made = new Operation{{}, compute, scale};
  return 0;
}
EXPORT int cublasLtMatmulDescSetAttribute(Operation* self, int which, const void* value, size_t n) {
  return self->set({{CUBLASLT_MATMUL_DESC_TRANSA, 4},
                    {CUBLASLT_MATMUL_DESC_TRANSB, 4},
                    {CUBLASLT_MATMUL_DESC_EPILOGUE, 4},
                    {CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8}},
                   which, value, n);
}
EXPORT int cublasLtMatmulDescDestroy(Operation* self) { return delete self, 0; }

EXPORT int cublasLtMatrixLayoutCreate(Layout** made, int type, int64_t rows, int64_t columns,
                                      int64_t leading) {
  const std::map<int, Numbers::Type> types{{CUDA_R_16F, Numbers::Half},
                                           {CUDA_R_16BF, Numbers::BFloat},
                                           {CUDA_R_32F, Numbers::Float},
                                           {CUDA_R_64F, Numbers::Double}};
  *made = new Layout{{}, {types.at(type)}, rows, columns, leading};
  return 0;
}
EXPORT int cublasLtMatrixLayoutSetAttribute(Layout* self, int which, const void* value, size_t n) {
  return self->set(
      {{CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 4}, {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 8}},
      which, value, n);
}
EXPORT int cublasLtMatrixLayoutDestroy(Layout* self) { return delete self, 0; }

EXPORT int cublasLtMatmulPreferenceCreate(Attributes** made) { return *made = new Attributes, 0; }
EXPORT int cublasLtMatmulPreferenceSetAttribute(Attributes* self, int which, const void* value,
                                                size_t n) {
  return self->set({{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 8},
                    {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 4},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 4},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 4},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 4},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 4}},
                   which, value, n);
}
EXPORT int cublasLtMatmulPreferenceDestroy(Attributes* self) { return delete self, 0; }

/// The algorithm counts on all the alignment that it is offered.
EXPORT int cublasLtMatmulAlgoGetHeuristic(int*, Operation* operation, Layout*, Layout*, Layout*,
                                          Layout*, Attributes* wishes, int, MatmulHeuristic* offers,
                                          int* found) {
  if (const int fault = enter(__func__)) return fault;
  *found = 1;
  *offers = {};
  for (int i = 0; i < 4; ++i)
    offers->algo.data[i] = wishes->get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, 256);
  const int64_t bias = operation->get(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 0) | 256;
  offers->algo.data[4] = bias & -bias;
  offers->workspaceSize =
      std::min<size_t>(wishes->get(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 0), kWorkspaceBytes);
  return 0;
}

EXPORT int cublasLtMatmul(int* handle, Operation* operation, const void* alpha, const void* a,
                          Layout* of_a, const void* b, Layout* of_b, const void* beta,
                          const void* c, Layout* of_c, void* d, Layout* of_d,
                          const MatmulAlgorithm* algorithm, void* workspace, size_t bytes,
                          void* stream) {
  if (const int fault = enter(__func__)) return fault;
  expect(*handle == current_device(), "a handle is used on its own device");
  const bool turn_a = operation->get(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N) == CUBLAS_OP_T;
  const bool turn_b = operation->get(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_N) == CUBLAS_OP_T;
  const int64_t m = of_d->rows;
  const int64_t n = of_d->columns;
  const int64_t k = turn_a ? of_a->rows : of_a->columns;
  const Numbers numbers = of_d->numbers;
  const bool doubles = numbers.type == Numbers::Double;
  const bool tf32 = operation->compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  expect(m > 0 && n > 0 && k > 0 && (turn_a ? of_a->columns : of_a->rows) == m &&
             (turn_b ? of_b->rows : of_b->columns) == n &&
             (turn_b ? of_b->columns : of_b->rows) == k,
         "the sizes of a product agree");
  expect(doubles == (operation->compute == CUBLAS_COMPUTE_64F) &&
             operation->scale == (doubles ? CUDA_R_64F : CUDA_R_32F) &&
             (!tf32 || numbers.type == Numbers::Float),
         "the types are a row of the documented table");
  int place = 0;
  for (const auto& [layout, data] : {std::pair{of_a, a}, {of_b, b}, {of_c, c}, {of_d, d}}) {
    expect(layout->batch() == of_d->batch() && layout->numbers.type == numbers.type,
           "all matrices have one batch and one type");
    layout->expect_at(data, algorithm->data[place++]);
  }
  expect(bytes >= kWorkspaceBytes && reinterpret_cast<uint64_t>(workspace) % 256 == 0,
         "the workspace is large enough, and aligned to 256 bytes");
  expect_on_device(workspace, static_cast<int64_t>(bytes));
  const void* bias = nullptr;
  if (operation->get(CUBLASLT_MATMUL_DESC_EPILOGUE, 1) == CUBLASLT_EPILOGUE_BIAS) {
    bias = std::bit_cast<void*>(operation->get(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 0));
    expect_on_device(bias, m * numbers.bytes());
    expect(reinterpret_cast<uint64_t>(bias) % algorithm->data[4] == 0, "the bias is aligned");
  }
  const Numbers scale{doubles ? Numbers::Double : Numbers::Float};
  expect(scale.get(alpha, 0) == 1 && scale.get(beta, 0) == 0, "the product is not scaled");
  const auto multiply = [=, left = *of_a, right = *of_b, result = *of_d] {
    for (const void* data : std::array<const void*, 4>{a, b, d, workspace})
      check_access(reinterpret_cast<uintptr_t>(data), 1);
    std::memset(workspace, 0xff, bytes);
    const int64_t left_step = turn_a ? 1 : left.leading;
    const int64_t right_step = turn_b ? right.leading : 1;
    for (int64_t i = 0; i < result.batch() * m * n; ++i) {
      const int64_t item = i / m / n;
      const int64_t row = i % m;
      const int64_t column = i / m % n;
      const int64_t in_left = left.at(item, row, 0, turn_a);
      const int64_t in_right = right.at(item, 0, column, turn_b);
      double sum = bias != nullptr ? numbers.get(bias, row) : 0;
      for (int64_t j = 0; j < k; ++j) {
        const double x = numbers.get(a, in_left + (j * left_step));
        const double y = numbers.get(b, in_right + (j * right_step));
        sum += tf32 ? Numbers::as_tf32(x) * Numbers::as_tf32(y) : x * y;
      }
      numbers.set(d, result.at(item, row, column, false), sum);
    }
  };
  enqueue(multiply, stream);
  return 0;
}

}  // namespace emulator
