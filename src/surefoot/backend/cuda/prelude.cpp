#include "surefoot/backend/cuda/prelude.h"

#include "surefoot/core/error.h"
#include "surefoot/core/lazy.h"
#include "surefoot/ir/emit.h"

namespace surefoot::cuda {
namespace {

// The shared math is written with GCC's built-in functions.
constexpr const char* kDialect = R"source(
#define SUREFOOT_INLINE static __device__ __forceinline__
#define __FMA__ 1
template <class To, class From>
SUREFOOT_INLINE To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}
#define __builtin_bit_cast(To, from) ::bit_cast<To>(from)
#define __builtin_nanf(payload) ::bit_cast<float>(0x7fc00000U)
)source";

constexpr const char* kHelpers = R"source(
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
// One instruction each, and the same results but for which NaN they give.
namespace surefoot::convert {
SUREFOOT_INLINE uint16_t native_to_bfloat16(float x) {
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
SUREFOOT_INLINE uint16_t native_to_float16(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
SUREFOOT_INLINE float native_from_float16(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
}
#define to_bfloat16 native_to_bfloat16
#define to_float16 native_to_float16
#define from_float16 native_from_float16
#endif

#define EACH_THREAD(i, count) \
  for (int64_t i = (int64_t)blockIdx.x * kThreads + threadIdx.x; i < (count); \
       i += (int64_t)gridDim.x * kThreads)

// An axis is three words: its size, a reciprocal for steps below 2^31, and its stride.
SUREFOOT_INLINE uint32_t quotient(uint32_t step, const int64_t* axis) {
  return (__umulhi(step, (uint32_t)axis[1]) + step) >> (uint32_t)(axis[1] >> 32);
}
SUREFOOT_INLINE uint64_t quotient(uint64_t step, const int64_t* axis) {
  return step / (uint64_t)axis[0];
}

// The axes come innermost first, and the outermost is only a stride.
template <class Sum, int kRank, class Index>
SUREFOOT_INLINE Sum position(const int64_t* axes, Index step) {
  Sum sum = 0;
#pragma unroll
  for (int d = 0; d < kRank - 1; ++d) {
    const Index rest = quotient(step, axes + 3 * d);
    sum += (Sum)(step - rest * (Index)axes[3 * d]) * (Sum)axes[3 * d + 2];
    step = rest;
  }
  return sum + (Sum)step * (Sum)axes[3 * (kRank - 1)];
}

// An operand is an address or a first position, and then its axes.
template <class T, int kRank>
SUREFOOT_INLINE T* element(const int64_t* operand, uint32_t step) {
  return (T*)operand[0] + (int32_t)position<uint32_t, kRank>(operand + 1, step);
}
template <class T, int kRank>
SUREFOOT_INLINE T* element(const int64_t* operand, uint64_t step) {
  return (T*)operand[0] + (int64_t)position<uint64_t, kRank>(operand + 1, step);
}
template <int kRank, class Index>
SUREFOOT_INLINE int64_t index_at(const int64_t* operand, Index step) {
  return (int64_t)((uint64_t)operand[0] + position<uint64_t, kRank>(operand + 1, step));
}

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth < 16 ? sizeof(T) * kWidth : 16) Pack {
  T at[kWidth];
};

template <class T, int kWidth, int kRank, class Index>
SUREFOOT_INLINE Pack<T, kWidth> load_packed(const int64_t* operand, Index step) {
  return *(const Pack<T, kWidth>*)element<T, kRank>(operand, step);
}
template <class T, int kWidth, int kRank, class Index>
SUREFOOT_INLINE Pack<T, kWidth> load_repeated(const int64_t* operand, Index step) {
  const T value = *element<T, kRank>(operand, step);
  Pack<T, kWidth> pack;
#pragma unroll
  for (int j = 0; j < kWidth; ++j) pack.at[j] = value;
  return pack;
}
template <class T, int kWidth, int kRank, class Index>
SUREFOOT_INLINE Pack<T, kWidth> load_each(const int64_t* operand, Index step) {
  Pack<T, kWidth> pack;
#pragma unroll
  for (int j = 0; j < kWidth; ++j) pack.at[j] = *element<T, kRank>(operand, (Index)(step + j));
  return pack;
}
template <class T, int kWidth, int kRank, class Index>
SUREFOOT_INLINE void store_packed(const int64_t* operand, Index step, const Pack<T, kWidth>& pack) {
  *(Pack<T, kWidth>*)element<T, kRank>(operand, step) = pack;
}
template <class T, int kWidth, int kRank, class Index>
SUREFOOT_INLINE void store_each(const int64_t* operand, Index step, const Pack<T, kWidth>& pack) {
#pragma unroll
  for (int j = 0; j < kWidth; ++j) *element<T, kRank>(operand, (Index)(step + j)) = pack.at[j];
}

struct Add {
  template <class T>
  SUREFOOT_INLINE T of(T a, T b) { return a + b; }
  SUREFOOT_INLINE int64_t of(int64_t a, int64_t b) { return (uint64_t)a + (uint64_t)b; }
};
struct Multiply {
  template <class T>
  SUREFOOT_INLINE T of(T a, T b) { return a * b; }
  SUREFOOT_INLINE int64_t of(int64_t a, int64_t b) { return (uint64_t)a * (uint64_t)b; }
};
struct Maximum {
  template <class T>
  SUREFOOT_INLINE T of(T a, T b) { return math::maximum(a, b); }
};
struct Minimum {
  template <class T>
  SUREFOOT_INLINE T of(T a, T b) { return math::minimum(a, b); }
};

template <class T>
SUREFOOT_INLINE T from_lane(T value, uint32_t lane) {
  return __shfl_sync(0xffffffffU, value, (int)lane);
}
SUREFOOT_INLINE bool from_lane(bool value, uint32_t lane) {
  return __shfl_sync(0xffffffffU, (int)value, (int)lane) != 0;
}

// Gives each thread the combination over its team, a power of two of neighbouring threads. The
// whole block must call it.
template <class How, class T>
SUREFOOT_INLINE T across_team(T value, uint32_t team) {
  __shared__ T of_warp[kThreads / 32];
  const uint32_t lane = threadIdx.x % 32;
  for (uint32_t gap = (team < 32 ? team : 32) / 2; gap > 0; gap /= 2)
    value = How::of(value, from_lane(value, lane ^ gap));
  if (team <= 32) return from_lane(value, lane & ~(team - 1));
  if (lane == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  const uint32_t first = (threadIdx.x & ~(team - 1)) / 32;
  value = of_warp[first];
  for (uint32_t warp = 1; warp < team / 32; ++warp) value = How::of(value, of_warp[first + warp]);
  __syncthreads();
  return value;
}

// Gives each of the first `across` threads the combination over those that are a multiple of
// `across` after it. The whole block must call it.
template <class How, class T>
SUREFOOT_INLINE T down_block(T value, uint32_t across) {
  __shared__ T of_thread[kThreads];
  for (uint32_t half = kThreads / 2; half >= across; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) of_thread[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < half) value = How::of(value, of_thread[threadIdx.x + half]);
  }
  __syncthreads();
  return value;
}

template <class How, class Bits, class T>
SUREFOOT_INLINE void swap_in(T* place, T value) {
  Bits seen = *(volatile Bits*)place;
  while (true) {
    const Bits wanted = bit_cast<Bits>(How::of(bit_cast<T>(seen), value));
    const Bits found = wanted == seen ? seen : atomicCAS((Bits*)place, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}
template <class How>
SUREFOOT_INLINE void combine_into(How, float* place, float value) {
  swap_in<How, uint32_t>(place, value);
}
template <class How>
SUREFOOT_INLINE void combine_into(How, double* place, double value) {
  swap_in<How, uint64_t>(place, value);
}
template <class How>
SUREFOOT_INLINE void combine_into(How, int64_t* place, int64_t value) {
  swap_in<How, uint64_t>(place, value);
}
// A bool either decides the result or leaves it alone.
template <class How>
SUREFOOT_INLINE void combine_into(How, uint8_t* place, bool value) {
  if (How::of(!value, value) == value) *place = value;
}
SUREFOOT_INLINE void combine_into(Add, float* place, float value) { atomicAdd(place, value); }
SUREFOOT_INLINE void combine_into(Add, double* place, double value) { atomicAdd(place, value); }
SUREFOOT_INLINE void combine_into(Add, int64_t* place, int64_t value) {
  atomicAdd((uint64_t*)place, (uint64_t)value);
}
// End of the prelude.
)source";

std::unique_ptr<std::string> assemble() {
  std::string unit = kDialect;
  for (const char* name :
       {"exp",       "expm1",      "tanh",  "log",       "log1p", "erf",   "fabs",  "fabsf",
        "sqrt",      "sqrtf",      "floor", "floorf",    "ceil",  "ceilf", "trunc", "truncf",
        "nearbyint", "nearbyintf", "fmaf",  "copysignf", "sinf",  "cosf"}) {
    unit += text("#define __builtin_", name, " ::", name, "\n");
  }
  unit += ir::math_source();
  // Not every NVRTC can spell an infinity in a constant expression.
  constexpr std::string_view kConstant = "constexpr float kInfinity = __builtin_inff();";
  const size_t at = unit.find(kConstant);
  invariant(at != std::string::npos, "the shared math defines kInfinity");
  unit.replace(at, kConstant.size(),
               "SUREFOOT_INLINE float infinity() { return from_bits(0x7f800000U); }\n"
               "#define kInfinity infinity()");
  return std::make_unique<std::string>(
      text(unit, "constexpr uint32_t kThreads = ", kThreads, ";\n", kHelpers));
}

}  // namespace

const std::string& prelude() {
  static const auto* assembled = new Lazy<std::string>;
  return assembled->get(assemble);
}

std::string kernel_heading(int words) {
  return text("struct Arguments { int64_t w[", words, "]; };\n",
              "extern \"C\" __global__ void __launch_bounds__(kThreads) "
              "kernel(const Arguments a) {\n");
}

}  // namespace surefoot::cuda
