#include "surefoot/backend/cpu/isa/resample.h"

#include <algorithm>

#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

/// Along the height a row is a weighted sum of rows, which fills vectors whatever the weights are.
/// Along the width the same is done between two transpositions, at the smaller of the two heights.
namespace surefoot {
namespace cpu {
namespace {

/// The floats that one task reads and writes.
constexpr int64_t kTaskFloats = 1 << 15;
/// Planes up to this size are transposed whole.
constexpr int64_t kSmallPlane = 1024;

const ResampleKernels& kernels() { return SUREFOOT_FOR_ACTIVE_ISA(resample_kernels)(); }

Block floats(int64_t count) { return host_allocator().allocate(count * int64_t{sizeof(float)}); }

/// How many items of this many floats to transpose at a time, so that they stay in the cache.
int64_t abreast(int64_t size) { return size <= 256 ? 32 : 16; }

void width_alone(const ResampleProblem& p) {
  const int64_t size = p.width.input + p.width.output;
  const int64_t most = abreast(size);
  parallel_for(p.planes * p.height.input, ceil_div(kTaskFloats, size * most) * most,
               [&](int64_t begin, int64_t end) {
                 const Block scratch = floats(most * size);
                 kernels().across(p.width,
                                  {end - begin, most, p.input + (begin * p.width.input),
                                   p.output + (begin * p.width.output), scratch.data<float>()});
               });
}

void small_planes(const ResampleProblem& p, int64_t inputs, int64_t outputs) {
  const int64_t between =
      std::min(p.height.input, p.height.output) * std::max(p.width.input, p.width.output);
  const int64_t most = abreast(inputs + outputs);
  parallel_for(p.planes, ceil_div(kTaskFloats, (inputs + outputs) * most) * most,
               [&](int64_t begin, int64_t end) {
                 const Block scratch = floats(most * (inputs + outputs + between));
                 kernels().both(p.height, p.width,
                                {end - begin, most, p.input + (begin * inputs),
                                 p.output + (begin * outputs), scratch.data<float>()});
               });
}

/// Output rows `[first, last)` of one plane, whose first rows are at `input` and `output`.
void band(const ResampleProblem& p, int64_t first, int64_t last, const float* input,
          float* output) {
  const ResampleKernels& kernel = kernels();
  const int64_t before = p.width.input;
  const int64_t after = p.width.output;
  output += first * after;
  if (p.width.starts == nullptr)
    return kernel.down(p.height, first, last, before, input, 0, output);

  const int64_t most = abreast(before + after);
  const int64_t transposed = most * (before + after);
  if (p.height.output <= p.height.input) {
    const Block scratch = floats(transposed + ((last - first) * before));
    float* const between = scratch.data<float>() + transposed;
    kernel.down(p.height, first, last, before, input, 0, between);
    return kernel.across(p.width, {last - first, most, between, output, scratch.data<float>()});
  }
  const int32_t* const begin = p.height.sources + p.height.starts[first];
  const int32_t* const end = p.height.sources + p.height.starts[last];
  const int64_t lowest = begin == end ? 0 : *std::min_element(begin, end);
  const int64_t rows = begin == end ? 0 : *std::max_element(begin, end) + 1 - lowest;
  const Block scratch = floats(transposed + (rows * after));
  float* const between = scratch.data<float>() + transposed;
  kernel.across(p.width, {rows, most, input + (lowest * before), between, scratch.data<float>()});
  kernel.down(p.height, first, last, after, between, lowest, output);
}

void resample(const ResampleProblem& p) {
  if (p.height.starts == nullptr) return width_alone(p);
  const int64_t inputs = p.height.input * p.width.input;
  const int64_t outputs = p.height.output * p.width.output;
  if (p.width.starts != nullptr && std::max(inputs, outputs) <= kSmallPlane && p.planes >= 8)
    return small_planes(p, inputs, outputs);

  const int64_t row = ceil_div(inputs + outputs, p.height.output);
  const int64_t least =
      p.width.starts == nullptr ? 1 : (p.height.output > p.height.input ? 64 : 16);
  const int64_t rows = std::min(ceil_div(kTaskFloats, row * least) * least, p.height.output);
  const int64_t bands = ceil_div(p.height.output, rows);
  parallel_for(p.planes * bands, kTaskFloats / (rows * row), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % bands * rows;
      band(p, first, std::min(first + rows, p.height.output), p.input + (task / bands * inputs),
           p.output + (task / bands * outputs));
    }
  });
}

}  // namespace
}  // namespace cpu

bool has_window_kernels(Device device, DType dtype) {
  return device.is_cpu() && dtype == DType::Float32;
}

void run_resample(const ResampleProblem& problem) { cpu::resample(problem); }

}  // namespace surefoot
