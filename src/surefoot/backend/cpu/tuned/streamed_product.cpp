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
/// With no more depth than this, any number of rows are bound by writing the result.
constexpr int64_t kMostShallowDepth = 4;

bool has_contiguous_columns(const MatmulProblem& p) { return p.b.row_stride == 1 && p.k > 1; }

/// A column's product is the transpose of a row's, and lies in memory as that does.
bool is_column(const MatmulProblem& p) { return p.n == 1 && p.m > 1 && p.bias == nullptr; }
MatmulProblem transposed(const MatmulProblem& p) {
  return {p.dtype,
          {},
          p.n,
          p.m,
          p.k,
          {p.b.data, {}, p.b.column_stride, p.b.row_stride},
          {p.a.data, {}, p.a.column_stride, p.a.row_stride},
          p.result};
}

/// Converts `count` elements that are `stride` apart.
template <class T>
void widen(DType dtype, const void* data, int64_t first, int64_t stride, int64_t count, T* to) {
  const auto each = [&](const auto* from, auto convert) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert(from[first + (i * stride)]);
  };
  const auto* halves = static_cast<const uint16_t*>(data);
  if (dtype == DType::BFloat16) {
    each(halves, [](uint16_t x) { return convert::from_bfloat16(x); });
  } else if (dtype == DType::Float16) {
    each(halves, [](uint16_t x) { return convert::from_float16(x); });
  } else {
    each(static_cast<const T*>(data), [](T x) { return x; });
  }
}

template <class T>
void multiply(const MatmulProblem& p, const FewRows<T>& whole) {
  const Format format = p.dtype == DType::BFloat16  ? Format::BFloat16
                        : p.dtype == DType::Float16 ? Format::Float16
                                                    : Format::Plain;
  const FewRowsKernels<T>& kernels = SUREFOOT_FOR_ACTIVE_ISA(few_rows_kernels<T>)(format);
  const int64_t work = p.n * p.k * ceil_div(p.m, 2);
  const auto block = [&](Range depth, Range columns, T* c) {
    FewRows<T> part = whole;
    part.k = depth.count;
    part.n = columns.count;
    part.a += depth.first;
    part.b = static_cast<const char*>(p.b.data) +
             (((depth.first * p.b.row_stride) + (columns.first * p.b.column_stride)) *
              itemsize(p.dtype));
    part.bias = whole.bias != nullptr && depth.first == 0 ? whole.bias + columns.first : nullptr;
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
  if (p.k <= kMostShallowDepth) {
    const int64_t across = ceil_div(p.n, kMostSums);
    const int64_t height = std::max<int64_t>(1, kMostSums / p.n);
    const int64_t blocks = ceil_div(p.m, height) * across;
    return parallel_for(blocks, ceil_div(blocks, wanted), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t i = index / across * height;
        FewRows<T> part =
            block({0, p.k}, part_of({0, p.n}, across, index % across), whole.c + (i * p.n));
        part.a += i * part.a_pitch;
        part.m = std::min(height, p.m - i);
        kernels.by_rows(part);
      }
    });
  }
  // Rows are best left whole, so the depth is sliced first: by shape alone, as it orders the sums.
  const int64_t size = p.m * p.n;
  int64_t slices = 1;
  while (slices < 64 && p.k >= 128 * slices && work >= 2 * slices * kLeastTaskElements &&
         slices * size <= 16 * kMostSums) {
    slices *= 2;
  }
  const int64_t parts =
      std::min(std::max(ceil_div(wanted, slices), size / kMostSums), ceil_div(p.n, 512));
  const Block partial = slices > 1 ? scratch<T>((slices - 1) * size) : Block();
  const int64_t tasks = slices * parts;
  parallel_for(tasks, ceil_div(tasks, wanted), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slice = task / parts;
      kernels.by_rows(block(part_of({0, p.k}, slices, slice),
                            part_of({0, p.n}, parts, task % parts),
                            slice == 0 ? whole.c : partial.data<T>() + ((slice - 1) * size)));
    }
  });
  for (int64_t slice = 1; slice < slices; ++slice) {
    const T* terms = partial.data<T>() + ((slice - 1) * size);
    for (int64_t i = 0; i < size; ++i) whole.c[i] += terms[i];
  }
}

/// Gives all operands but `b` the type and the layout that the kernels need.
template <class T>
void convert_and_multiply(const MatmulProblem& p) {
  const bool narrow = itemsize(p.dtype) != sizeof(T);
  FewRows<T> whole{p.m,
                   p.n,
                   p.k,
                   static_cast<const T*>(p.a.data),
                   p.a.row_stride,
                   p.b.data,
                   has_contiguous_columns(p) ? p.b.column_stride : p.b.row_stride,
                   static_cast<const T*>(p.bias),
                   static_cast<T*>(p.result),
                   p.n};
  Block left;
  if (narrow || (p.a.column_stride != 1 && p.k > 1)) {
    left = scratch<T>(p.m * p.k);
    whole.a = left.data<T>();
    whole.a_pitch = p.k;
    for (int64_t i = 0; i < p.m; ++i) {
      widen(p.dtype, p.a.data, i * p.a.row_stride, p.a.column_stride, p.k,
            left.data<T>() + (i * p.k));
    }
  }
  if (!narrow) return multiply(p, whole);

  const int64_t size = p.m * p.n;
  const Block wide = scratch<T>(size + p.n);
  whole.c = wide.data<T>();
  if (p.bias != nullptr) {
    widen(p.dtype, p.bias, 0, 1, p.n, whole.c + size);
    whole.bias = whole.c + size;
  }
  multiply(p, whole);
  auto* halves = static_cast<uint16_t*>(p.result);
  for (int64_t i = 0; i < size; ++i) {
    const auto value = static_cast<float>(whole.c[i]);
    halves[i] =
        p.dtype == DType::BFloat16 ? convert::to_bfloat16(value) : convert::to_float16(value);
  }
}

}  // namespace

bool is_streamed_product(const MatmulProblem& p) {
  if (!is_floating(p.dtype) || p.batch.numel() != 1 || p.k > kMostDepth) return false;
  if (is_column(p)) return is_streamed_product(transposed(p));
  // The more rows, the longer a stream must be to repay what is done at its ends.
  if (has_contiguous_columns(p)) {
    return p.m <= kMostRowsByColumns && p.k >= kLeastStream * std::min<int64_t>(p.m, 12);
  }
  const bool shallow = p.k <= kMostShallowDepth && math_dtype(p.dtype) == p.dtype;
  return p.b.column_stride == 1 && (p.m <= kMostRowsByRows || shallow) &&
         p.n >= kLeastStream * std::min<int64_t>(p.m, 4);
}

void streamed_product(const MatmulProblem& p) {
  if (is_column(p)) return streamed_product(transposed(p));
  p.dtype == DType::Float64 ? convert_and_multiply<double>(p) : convert_and_multiply<float>(p);
}

}  // namespace surefoot::cpu
