#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The part of the binary interfaces of NVRTC, cuBLASLt and cuDNN 9 that is used, under NVIDIA's
/// names. Their headers come only in packages of hundreds of megabytes, which a build should not
/// fetch. `tests/cuda/abi_check.cpp` holds every line here against those headers.
///
/// An enumeration is an `int`, and a handle or descriptor a `Handle`. Every status is 0 on success.
namespace surefoot::cuda::abi {

using Handle = void*;

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
#define SUREFOOT_NVRTC_FUNCTIONS(X)                                                               \
  X(int, nvrtcVersion, int*, int*)                                                                \
  X(const char*, nvrtcGetErrorString, int)                                                        \
  X(int, nvrtcGetNumSupportedArchs, int*)                                                         \
  X(int, nvrtcGetSupportedArchs, int*)                                                            \
  X(int, nvrtcCreateProgram, Handle*, const char*, const char*, int, const char* const*,          \
    const char* const*)                                                                           \
  X(int, nvrtcDestroyProgram, Handle*)                                                            \
  X(int, nvrtcCompileProgram, Handle, int, const char* const*)                                    \
  X(int, nvrtcGetProgramLogSize, Handle, size_t*)                                                 \
  X(int, nvrtcGetProgramLog, Handle, char*)                                                       \
  X(int, nvrtcGetCUBINSize, Handle, size_t*)                                                      \
  X(int, nvrtcGetCUBIN, Handle, char*)                                                            \
  X(int, nvrtcGetPTXSize, Handle, size_t*)                                                        \
  X(int, nvrtcGetPTX, Handle, char*)

struct MatmulAlgorithm {
  std::array<uint64_t, 8> data;
};

struct MatmulHeuristic {
  MatmulAlgorithm algo;
  size_t workspaceSize;
  int state;
  float wavesCount;
  std::array<int, 4> reserved;
};

#define SUREFOOT_CUBLASLT_FUNCTIONS(X)                                                            \
  X(size_t, cublasLtGetVersion)                                                                   \
  X(const char*, cublasLtGetStatusName, int)                                                      \
  X(int, cublasLtCreate, Handle*)                                                                 \
  X(int, cublasLtMatmulDescCreate, Handle*, int, int)                                             \
  X(int, cublasLtMatmulDescDestroy, Handle)                                                       \
  X(int, cublasLtMatmulDescSetAttribute, Handle, int, const void*, size_t)                        \
  X(int, cublasLtMatrixLayoutCreate, Handle*, int, uint64_t, uint64_t, int64_t)                   \
  X(int, cublasLtMatrixLayoutDestroy, Handle)                                                     \
  X(int, cublasLtMatrixLayoutSetAttribute, Handle, int, const void*, size_t)                      \
  X(int, cublasLtMatmulPreferenceCreate, Handle*)                                                 \
  X(int, cublasLtMatmulPreferenceDestroy, Handle)                                                 \
  X(int, cublasLtMatmulPreferenceSetAttribute, Handle, int, const void*, size_t)                  \
  X(int, cublasLtMatmulAlgoGetHeuristic, Handle, Handle, Handle, Handle, Handle, Handle, Handle,  \
    int, MatmulHeuristic*, int*)                                                                  \
  X(int, cublasLtMatmul, Handle, Handle, const void*, const void*, Handle, const void*, Handle,   \
    const void*, const void*, Handle, void*, Handle, const MatmulAlgorithm*, void*, size_t, Handle)

#define SUREFOOT_CUDNN_FUNCTIONS(X)                                                               \
  X(size_t, cudnnGetVersion)                                                                      \
  X(size_t, cudnnGetCudartVersion)                                                                \
  X(const char*, cudnnGetErrorString, int)                                                        \
  X(int, cudnnCreate, Handle*)                                                                    \
  X(int, cudnnSetStream, Handle, Handle)                                                          \
  X(int, cudnnBackendCreateDescriptor, int, Handle*)                                              \
  X(int, cudnnBackendDestroyDescriptor, Handle)                                                   \
  X(int, cudnnBackendSetAttribute, Handle, int, int, int64_t, const void*)                        \
  X(int, cudnnBackendGetAttribute, Handle, int, int, int64_t, int64_t*, void*)                    \
  X(int, cudnnBackendFinalize, Handle)                                                            \
  X(int, cudnnBackendExecute, Handle, Handle, Handle)

#define SUREFOOT_NVIDIA_CONSTANTS(X)                                                              \
  X(NVRTC_ERROR_OUT_OF_MEMORY, 1) X(NVRTC_ERROR_COMPILATION, 6) X(CUDA_R_32F, 0) X(CUDA_R_64F, 1) \
  X(CUDA_R_16F, 2) X(CUDA_R_16BF, 14) X(CUBLAS_STATUS_ALLOC_FAILED, 3)                            \
  X(CUBLAS_STATUS_INVALID_VALUE, 7) X(CUBLAS_STATUS_NOT_SUPPORTED, 15) X(CUBLAS_OP_N, 0)          \
  X(CUBLAS_OP_T, 1) X(CUBLAS_COMPUTE_32F, 68) X(CUBLAS_COMPUTE_64F, 70)                           \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                           \
  X(CUBLASLT_MATMUL_DESC_TRANSB, 4) X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                           \
  X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) X(CUBLASLT_EPILOGUE_BIAS, 4)                            \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)      \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                                                \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                                                \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                                                \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)   \
  X(CUDNN_STATUS_BAD_PARAM, 2000) X(CUDNN_STATUS_NOT_SUPPORTED, 3000)                             \
  X(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED, 4003)                                     \
  X(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004) X(CUDNN_DATA_FLOAT, 0)            \
  X(CUDNN_DATA_DOUBLE, 1) X(CUDNN_DATA_HALF, 2) X(CUDNN_DATA_BFLOAT16, 9)                         \
  X(CUDNN_CROSS_CORRELATION, 1) X(CUDNN_DATA_INT32, 4) X(CUDNN_DATA_BOOLEAN, 11)                  \
  X(CUDNN_REDUCE_TENSOR_ADD, 0) X(CUDNN_REDUCE_TENSOR_MAX, 3) X(CUDNN_POINTWISE_ADD, 0)           \
  X(CUDNN_POINTWISE_DIV, 6) X(CUDNN_POINTWISE_MUL, 1) X(CUDNN_POINTWISE_SUB, 9)                   \
  X(CUDNN_POINTWISE_EXP, 13) X(CUDNN_POINTWISE_LOG, 15) X(CUDNN_POINTWISE_IDENTITY, 21)           \
  X(CUDNN_POINTWISE_CMP_GE, 303) X(CUDNN_POINTWISE_GEN_INDEX, 501)                                \
  X(CUDNN_POINTWISE_BINARY_SELECT, 601) X(CUDNN_ATTR_POINTWISE_MODE, 0)                           \
  X(CUDNN_ATTR_POINTWISE_MATH_PREC, 1) X(CUDNN_ATTR_POINTWISE_AXIS, 9)                            \
  X(CUDNN_ATTR_ENGINEHEUR_MODE, 200) X(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                \
  X(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202) X(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                  \
  X(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                                                 \
  X(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                                                \
  X(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)                                            \
  X(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751) X(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752)       \
  X(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753) X(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 754)      \
  X(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 755) X(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 758)      \
  X(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800) X(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                  \
  X(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900) X(CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                    \
  X(CUDNN_ATTR_TENSOR_DIMENSIONS, 902) X(CUDNN_ATTR_TENSOR_STRIDES, 903)                          \
  X(CUDNN_ATTR_TENSOR_UNIQUE_ID, 906) X(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)                        \
  X(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 908) X(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)               \
  X(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001) X(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)       \
  X(CUDNN_ATTR_MATMUL_COMP_TYPE, 1500) X(CUDNN_ATTR_OPERATION_MATMUL_ADESC, 1520)                 \
  X(CUDNN_ATTR_OPERATION_MATMUL_BDESC, 1521) X(CUDNN_ATTR_OPERATION_MATMUL_CDESC, 1522)           \
  X(CUDNN_ATTR_OPERATION_MATMUL_DESC, 1523) X(CUDNN_ATTR_REDUCTION_OPERATOR, 1600)                \
  X(CUDNN_ATTR_REDUCTION_COMP_TYPE, 1601) X(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, 1610)           \
  X(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, 1611) X(CUDNN_ATTR_OPERATION_REDUCTION_DESC, 1612)      \
  X(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, 2200) X(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, 2201)         \
  X(CUDNN_TYPE_HANDLE, 0) X(CUDNN_TYPE_DATA_TYPE, 1) X(CUDNN_TYPE_BOOLEAN, 2)                     \
  X(CUDNN_TYPE_INT64, 3) X(CUDNN_TYPE_FLOAT, 4) X(CUDNN_TYPE_VOID_PTR, 6)                         \
  X(CUDNN_TYPE_HEUR_MODE, 8) X(CUDNN_TYPE_POINTWISE_MODE, 14)                                     \
  X(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15) X(CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 18)                  \
  X(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0) X(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)               \
  X(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4) X(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)         \
  X(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)                                             \
  X(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15) X(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)     \
  X(CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17) X(CUDNN_BACKEND_MATMUL_DESCRIPTOR, 18)                   \
  X(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, 19) X(CUDNN_BACKEND_REDUCTION_DESCRIPTOR, 21)      \
  X(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, 22)                                             \
  X(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR, 31) X(CUDNN_HEUR_MODE_A, 3)                       \
  X(CUDNN_HEUR_MODE_FALLBACK, 2) X(CUDNN_ATTR_ENGINECFG_ENGINE, 300)                              \
  X(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303) X(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                 \
  X(CUDNN_TYPE_NUMERICAL_NOTE, 11) X(CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                         \
  X(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                                                  \
  X(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2)                                          \
  X(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4) X(CUDNN_TYPE_CONVOLUTION_MODE, 7)                   \
  X(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1) X(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)             \
  X(CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101) X(CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)               \
  X(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103) X(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)      \
  X(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105) X(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)         \
  X(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                                   \
  X(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)                             \
  X(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11)                           \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                                          \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                                           \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)                                      \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                                              \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                                              \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                                              \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706)                                         \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)                                          \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708)                                     \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)                                             \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710)                                            \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)                                            \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712)                                       \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)                                        \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714)                                   \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715)                                          \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)                                           \
  X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)
// clang-format on

#define SUREFOOT_CONSTANT(name, value) inline constexpr int name = value;
SUREFOOT_NVIDIA_CONSTANTS(SUREFOOT_CONSTANT)
#undef SUREFOOT_CONSTANT
// NOLINTEND(readability-identifier-naming)

/// For the lists of functions above: a member that points to each, and the call that finds it.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SUREFOOT_ABI_MEMBER(Result, name, ...) Result (*name)(__VA_ARGS__) = nullptr;
#define SUREFOOT_ABI_BIND(Result, name, ...) bind(name, #name);

}  // namespace surefoot::cuda::abi
