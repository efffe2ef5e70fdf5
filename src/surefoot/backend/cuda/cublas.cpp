#include "surefoot/backend/cuda/cublas.h"

#include <algorithm>
#include <map>

#include "surefoot/backend/cuda/abi.h"
#include "surefoot/core/error.h"
#include "surefoot/core/lazy.h"

namespace surefoot::cuda {
namespace {

using namespace abi;

/// What NVIDIA recommends for Hopper.
constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;
constexpr size_t kMostPlans = 4096;

struct Cublas : Library {
  Cublas() {
    open(toolkit_files("libcublasLt", nvrtc_status().version / 1000), "cublas", kInstallAdvice);
    SUREFOOT_CUBLASLT_FUNCTIONS(SUREFOOT_ABI_BIND)
    if (is_usable()) status.version = static_cast<int64_t>(cublasLtGetVersion());
  }
  SUREFOOT_CUBLASLT_FUNCTIONS(SUREFOOT_ABI_MEMBER)
};

const Cublas& cublas() {
  static const auto* loaded = new Lazy<Cublas>;
  return loaded->get([] { return std::make_unique<Cublas>(); });
}

void check_status(int status, const char* call) {
  if (status == 0) return;
  require<OutOfMemoryError>(status != CUBLAS_STATUS_ALLOC_FAILED && !is_short_of_memory(),
                            "out of memory in ", call, " (", cublas().cublasLtGetStatusName(status),
                            ")");
  fail<InternalError>(call, " failed: ", cublas().cublasLtGetStatusName(status));
}
#define SUREFOOT_CUBLAS(name, ...) check_status(cublas().name(__VA_ARGS__), #name)

/// Each attribute has a documented type, which `value` must have exactly.
#define SUREFOOT_SET(kind, descriptor, attribute, value)                                 \
  [&](auto typed) {                                                                      \
    SUREFOOT_CUBLAS(cublasLt##kind##SetAttribute, (descriptor).get(), attribute, &typed, \
                    sizeof(typed));                                                      \
  }(value)

using Owned = std::unique_ptr<void, int (*)(Handle)>;

int data_type(DType dtype) {
  if (itemsize(dtype) == 2) return dtype == DType::Float16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == DType::Float32 ? CUDA_R_32F : CUDA_R_64F;
}

/// The largest power of two, up to 256, that divides the address of each column of each matrix.
uint32_t alignment(const Matrices& matrices, DType dtype) {
  const int64_t bits =
      word_of(matrices.data) | ((matrices.leading | matrices.stride) * itemsize(dtype)) | 256;
  return static_cast<uint32_t>(bits & -bits);
}

Matrices results_of(const Product& p) {
  return {p.result, false, p.n, p.batch > 1 ? p.m * p.n : 0};
}

/// To cuBLAS, which is column-major, a row-major matrix is its own transpose. So it is asked for
/// the transpose of the result, as the product of the transposes of `b` and `a`.
Owned layout(const Product& p, const Matrices& matrices, int64_t rows, int64_t columns) {
  if (!matrices.transposed) std::swap(rows, columns);
  Handle made = nullptr;
  SUREFOOT_CUBLAS(cublasLtMatrixLayoutCreate, &made, data_type(p.dtype), rows, columns,
                  matrices.leading);
  Owned owned(made, cublas().cublasLtMatrixLayoutDestroy);
  if (p.batch > 1) {
    SUREFOOT_SET(MatrixLayout, owned, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                 static_cast<int32_t>(p.batch));
    SUREFOOT_SET(MatrixLayout, owned, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                 int64_t{matrices.stride});
  }
  return owned;
}

Owned describe_operation(const Product& p, bool tf32) {
  const bool doubles = p.dtype == DType::Float64;
  const int floats = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  Handle made = nullptr;
  SUREFOOT_CUBLAS(cublasLtMatmulDescCreate, &made, doubles ? CUBLAS_COMPUTE_64F : floats,
                  doubles ? CUDA_R_64F : CUDA_R_32F);
  Owned owned(made, cublas().cublasLtMatmulDescDestroy);
  SUREFOOT_SET(MatmulDesc, owned, CUBLASLT_MATMUL_DESC_TRANSA,
               int32_t{p.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  SUREFOOT_SET(MatmulDesc, owned, CUBLASLT_MATMUL_DESC_TRANSB,
               int32_t{p.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  if (p.bias != nullptr) {
    SUREFOOT_SET(MatmulDesc, owned, CUBLASLT_MATMUL_DESC_EPILOGUE,
                 uint32_t{CUBLASLT_EPILOGUE_BIAS});
    // The heuristic reads the alignment of the bias from here.
    SUREFOOT_SET(MatmulDesc, owned, CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
  }
  return owned;
}

/// Serves every product of the same sizes and alignments.
struct Plan {
  Plan(Handle handle, const Product& p, bool tf32)
      : operation(describe_operation(p, tf32)),
        left(layout(p, p.b, p.k, p.n)),
        right(layout(p, p.a, p.m, p.k)),
        result(layout(p, results_of(p), p.m, p.n)) {
    Handle made = nullptr;
    SUREFOOT_CUBLAS(cublasLtMatmulPreferenceCreate, &made);
    const Owned wishes(made, cublas().cublasLtMatmulPreferenceDestroy);
    SUREFOOT_SET(MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                 kWorkspaceBytes);
    // A split sum is then never rounded to half precision on the way.
    SUREFOOT_SET(MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                 uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto& side : {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, p.b},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, p.a},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, results_of(p)},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, results_of(p)}}) {
      SUREFOOT_SET(MatmulPreference, wishes, side.first, alignment(side.second, p.dtype));
    }
    int found = 0;
    const int status = cublas().cublasLtMatmulAlgoGetHeuristic(
        handle, operation.get(), left.get(), right.get(), result.get(), result.get(), wishes.get(),
        1, &choice, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return;
    check_status(status, "cublasLtMatmulAlgoGetHeuristic");
    is_supported = found > 0 && choice.state == 0;
  }

  bool run(Handle handle, const Product& p, void* workspace, CUstream stream) const {
    const auto scale = [&](int value) -> const void* {
      static constexpr std::array kFloats{0.0F, 1.0F};
      static constexpr std::array kDoubles{0.0, 1.0};
      if (p.dtype == DType::Float64) return &kDoubles[value];
      return &kFloats[value];
    };
    if (p.bias != nullptr)
      SUREFOOT_SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
    const int status = cublas().cublasLtMatmul(
        handle, operation.get(), scale(1), p.b.data, left.get(), p.a.data, right.get(), scale(0),
        p.result, result.get(), p.result, result.get(), &choice.algo, workspace,
        choice.workspaceSize, stream);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check_status(status, "cublasLtMatmul");
    return true;
  }

  Owned operation;
  Owned left;
  Owned right;
  Owned result;
  MatmulHeuristic choice{};
  bool is_supported = false;
};

/// Guarded by its context's scope.
struct Session {
  Handle handle = nullptr;
  std::map<std::array<int64_t, 17>, std::shared_ptr<Plan>> plans;
};

Session& session_of(Context& context) {
  static auto* sessions = new std::array<Session, kMostDevices>;
  Session& session = (*sessions)[context.index()];
  if (session.handle == nullptr) {
    Handle made = nullptr;
    context.with_room([&] { SUREFOOT_CUBLAS(cublasLtCreate, &made); });
    session.handle = made;
  }
  return session;
}

}  // namespace

const LibraryStatus& cublas_status() { return cublas().status; }

bool multiply_with_cublas(Context& context, const Product& p) {
  const int64_t largest = std::max({p.batch, p.m, p.n, p.k, p.a.leading, p.b.leading});
  if (!is_floating(p.dtype) || largest > INT32_MAX || word_of(p.bias) % 16 != 0 ||
      !cublas().is_usable()) {
    return false;
  }
  Session& session = session_of(context);
  if (session.plans.size() >= kMostPlans) session.plans.clear();
  const bool tf32 = p.dtype == DType::Float32 && settings.matmul_tf32;
  const int64_t bias_bits = word_of(p.bias) | 256;
  // clang-format off
  const std::array<int64_t, 17> key{
      static_cast<int64_t>(p.dtype), tf32, p.batch, p.m, p.n, p.k,
      p.a.transposed, p.a.leading, p.a.stride, alignment(p.a, p.dtype),
      p.b.transposed, p.b.leading, p.b.stride, alignment(p.b, p.dtype),
      alignment(results_of(p), p.dtype), p.bias != nullptr, bias_bits & -bias_bits};
  // clang-format on
  std::shared_ptr<Plan>& plan = session.plans[key];
  if (plan == nullptr)
    context.with_room([&] { plan = std::make_shared<Plan>(session.handle, p, tf32); });
  if (!plan->is_supported) return false;

  const Scratch workspace = context.scratch(static_cast<int64_t>(plan->choice.workspaceSize));
  return context.submit([handle = session.handle, plan, p, memory = workspace.data()](
                            CUstream stream) { return plan->run(handle, p, memory, stream); });
}

}  // namespace surefoot::cuda
