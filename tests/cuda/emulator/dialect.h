// What CUDA gives a kernel, for the host's compiler. It includes nothing, which keeps it quick.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define memcpy __builtin_memcpy

struct uint3 {
  unsigned x, y, z;
};

extern "C" {
extern uint3 threadIdx, blockIdx, blockDim, gridDim;
void emulator_barrier();
unsigned long long emulator_shuffle(unsigned long long value, int lane);
float fmaf(float, float, float);
}

#define UNARY(name)                \
  extern "C" double name(double);  \
  extern "C" float name##f(float); \
  inline float name(float x) { return name##f(x); }
#define BINARY(name)                      \
  extern "C" double name(double, double); \
  extern "C" float name##f(float, float); \
  inline float name(float x, float y) { return name##f(x, y); }
// clang-format off
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(log2) UNARY(log10) UNARY(erf) UNARY(erfc)
UNARY(fabs) UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(nearbyint)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(fmod) BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(copysign)
// clang-format on
#undef UNARY
#undef BINARY

                inline void __syncthreads() {
  emulator_barrier();
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int lane) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = emulator_shuffle(bits, lane);
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Only one thread runs at a time.
template <class T, class Value>
T atomicAdd(T* place, Value value) {
  const T old = *place;
  *place = old + value;
  return old;
}
template <class T>
T atomicMax(T* place, T value) {
  const T old = *place;
  *place = old < value ? value : old;
  return old;
}
template <class T>
T atomicCAS(T* place, T expected, T value) {
  const T old = *place;
  if (old == expected) *place = value;
  return old;
}

template <class Argument>
Argument argument_of(void (*)(Argument));
#define ENTRY_POINT(name)                                                  \
  extern "C" const unsigned long bytes_##name = sizeof(argument_of(name)); \
  extern "C" void run_##name(void* argument) { name(*(decltype(argument_of(name))*)argument); }
