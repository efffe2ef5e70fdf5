#include "surefoot/backend/cpu/tuned/streamed_product.h"

#include "surefoot/backend/cpu/isa/few_rows.h"
#include "surefoot/backend/cpu/tuned/blocking.h"
#include "surefoot/core/convert.h"

namespace surefoot::cpu {
namespace {

/// Beyond these, for each layout of `b`, packing it pays.
constexpr int64_t kMostRowsByColumns = 24;
constexpr int64_t kMostRowsByRows = 10;
/// A longer sum would need slices, and a task of its own could not be interrupted.
constexpr int64_t kMostDepth = int64_t{1} << 16;
/// Elements of `b`, of which a core reads about 2^22 in a millisecond.
constexpr int64_t kLeastTaskElements = int64_t{1} << 15;
constexpr int64_t kMostTaskElements = int64_t{1} << 21;
/// Elements of `c` that stay in the first-level cache while rows of `b` are added to them.
constexpr int64_t kMostSums = 4096;

bool has_contiguous_columns(const MatmulProblem& p) { return p.b.row_stride == 1; }

/// Converts `count` elements that are `stride` apart.
void widen(DType dtype, const void* data, int64_t first, int64_t stride, int64_t count, float* to) {
  const auto each = [&](const auto* from, auto convert) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert(from[first + (i * stride)]);
  };
  if (dtype == DType::Float32)
    return each(static_cast<const float*>(data), [](float x) { return x; });
  const auto* halves = static_cast<const uint16_t*>(data);
  if (dtype == DType::BFloat16)
    return each(halves, [](uint16_t x) { return convert::from_bfloat16(x); });
  each(halves, [](uint16_t x) { return convert::from_float16(x); });
}

void multiply(const MatmulProblem& p, const FewRows& whole) {
  const Format format = p.dtype == DType::Float32    ? Format::Float32
                        : p.dtype == DType::BFloat16 ? Format::BFloat16
                                                     : Format::Float16;
  const FewRowsKernels& kernels = SUREFOOT_FOR_ACTIVE_ISA(few_rows_kernels)(format);
  const int64_t work = p.n * p.k * ceil_div(p.m, 2);
  const auto block = [&](Range depth, Range columns, float* c) {
    FewRows part = whole;
    part.k = depth.count;
    part.n = columns.count;
    part.a += depth.first;
    part.b = static_cast<const char*>(p.b.data) +
             (((depth.first * p.b.row_stride) + (columns.first * p.b.column_stride)) *
              itemsize(p.dtype));
    part.c = c + columns.first;
    return part;
  };
  // One task for each thread keeps the streams long, and finds a small `b` in that thread's cache.
  const int64_t wanted = std::max({std::min<int64_t>(work / kLeastTaskElements, num_threads()),
                                   work / kMostTaskElements, int64_t{1}});
  if (has_contiguous_columns(p)) {
    const int64_t parts = std::min(wanted, ceil_div(p.n, 4));
    return parallel_for(parts, 1, [&](int64_t part, int64_t) {
      kernels.by_columns(block({0, p.k}, part_of({0, p.n}, parts, part), whole.c));
    });
  }
  // Rows are best left whole, so the depth is sliced first: by shape alone, as it orders the sums.
  int64_t slices = 1;
  while (slices < 64 && p.k >= 128 * slices && work >= 2 * slices * kLeastTaskElements &&
         slices * p.m * p.n <= 16 * kMostSums) {
    slices *= 2;
  }
  const int64_t parts =
      std::min(std::max(ceil_div(wanted, slices), p.m * p.n / kMostSums), ceil_div(p.n, 512));
  const int64_t size = p.m * p.n;
  const Block partial = slices > 1 ? scratch((slices - 1) * size) : Block();
  parallel_for(slices * parts, wanted > 1 ? 1 : slices * parts, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slice = task / parts;
      kernels.by_rows(block(part_of({0, p.k}, slices, slice),
                            part_of({0, p.n}, parts, task % parts),
                            slice == 0 ? whole.c : partial.data<float>() + ((slice - 1) * size)));
    }
  });
  for (int64_t slice = 1; slice < slices; ++slice) {
    const float* terms = partial.data<float>() + ((slice - 1) * size);
    for (int64_t i = 0; i < size; ++i) whole.c[i] += terms[i];
  }
}

}  // namespace

bool is_streamed_product(const MatmulProblem& p) {
  const int64_t run = has_contiguous_columns(p) ? p.k : (p.b.column_stride == 1 ? p.n : 0);
  return math_dtype(p.dtype) == DType::Float32 && is_floating(p.dtype) && p.batch.numel() == 1 &&
         p.m <= (has_contiguous_columns(p) ? kMostRowsByColumns : kMostRowsByRows) &&
         p.k <= kMostDepth &&
         run >= FewRowsKernels::kLeastSize * (has_contiguous_columns(p)
                                                  ? std::min<int64_t>(p.m, 12)
                                                  : std::min<int64_t>(p.m, 4));
}

void streamed_product(const MatmulProblem& p) {
  const bool narrow = p.dtype != DType::Float32;
  const bool copies = narrow || p.a.column_stride != 1;
  const Block left = copies ? scratch(p.m * p.k) : Block();
  const Block wide = narrow ? scratch((p.m + 1) * p.n) : Block();
  for (int64_t i = 0; i < p.m && copies; ++i) {
    widen(p.dtype, p.a.data, i * p.a.row_stride, p.a.column_stride, p.k,
          left.data<float>() + (i * p.k));
  }
  float* const c = narrow ? wide.data<float>() : static_cast<float*>(p.result);
  multiply(p, {p.m, p.n, p.k, copies ? left.data<float>() : static_cast<const float*>(p.a.data),
               copies ? p.k : p.a.row_stride, p.b.data,
               has_contiguous_columns(p) ? p.b.column_stride : p.b.row_stride, c, p.n});

  if (p.bias != nullptr) {
    const float* bias = narrow ? c + (p.m * p.n) : static_cast<const float*>(p.bias);
    if (narrow) widen(p.dtype, p.bias, 0, 1, p.n, c + (p.m * p.n));
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) c[(i * p.n) + j] += bias[j];
    }
  }
  auto* halves = static_cast<uint16_t*>(p.result);
  for (int64_t i = 0; i < p.m * p.n && narrow; ++i) {
    halves[i] = p.dtype == DType::BFloat16 ? convert::to_bfloat16(c[i]) : convert::to_float16(c[i]);
  }
}

}  // namespace surefoot::cpu
