#include "surefoot/backend/cpu/tuned/contraction.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "surefoot/backend/cpu/isa/product.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {
namespace {

/// Work is counted in float32 multiply-adds, of which a core does about 2^25 in a millisecond.
constexpr double kLeastTaskWork = 1 << 19;
constexpr double kEfficientTaskWork = 1 << 22;
constexpr double kMostTaskWork = 1 << 26;
/// Moving an element costs about this many multiply-adds.
constexpr double kMoveWork = 8;
/// So that a block of `a` stays in the second-level cache.
constexpr int64_t kMostRows = 256;
/// So that a task's tables of offsets stay there too.
constexpr int64_t kMostDepth = 8192;
/// More than there are ever slices, so that adding those up is not sliced in its turn.
constexpr int64_t kLeastDepthToCut = 256;
constexpr int64_t kMostDotRows = 24;
constexpr int64_t kMostPackedElements = int64_t{1} << 22;

/// A range cut into nearly equal parts, each a multiple of `unit`.
class Split {
 public:
  Split(int64_t total, int64_t unit, int64_t most) : total_(total), unit_(unit), size_(total) {
    if (total > most) cut(ceil_div(total, most));
  }

  int64_t size() const { return size_; }
  int64_t parts() const { return parts_; }
  int64_t size_of(int64_t part) const { return std::min(size_, total_ - (part * size_)); }
  bool divisible() const { return size_ > unit_; }
  void halve() { cut(2 * parts_); }

 private:
  void cut(int64_t parts) {
    size_ = std::min(total_, ceil_div(ceil_div(total_, parts), unit_) * unit_);
    parts_ = ceil_div(total_, size_);
  }

  int64_t total_;
  int64_t unit_;
  int64_t size_;
  int64_t parts_ = 1;
};

/// Whether `b` is packed once for all tasks, rather than by each for itself.
bool shares_packing(int64_t batch, int64_t m, int64_t n, int64_t k) {
  return m >= 2 * kMostRows && batch == 1 && k >= 32 && k <= kMostPackedElements / (n + 32);
}

/// Returns `b` as it then lies in `memory`, with its columns rounded up to whole panels.
template <class T>
Matrices<const T> pack(const Matrices<const T>& b, const ProductKernels<T>& kernels,
                       Block& memory) {
  constexpr int64_t kBlock = 128;
  const int64_t k = b.rows.size();
  const int64_t n = b.columns.size();
  const int64_t width = kernels.tile_columns;
  const int64_t panels = ceil_div(n, width);
  const int64_t pitch = (k | 1) * width;
  memory = host_allocator().allocate(panels * pitch * int64_t{sizeof(T)});
  const int64_t across = ceil_div(n, kBlock);
  parallel_for(ceil_div(k, kBlock) * across, 4, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t l = block / across * kBlock;
      const int64_t j = block % across * kBlock;
      std::array<int64_t, kBlock> rows;
      std::array<int64_t, kBlock> columns;
      b.rows.tabulate(l, std::min(kBlock, k - l), rows.data());
      b.columns.tabulate(j, std::min(kBlock, n - j), columns.data());
      kernels.pack({b.data, rows.data(), columns.data()}, std::min(kBlock, k - l),
                   std::min(kBlock, n - j), memory.data<T>() + (j / width * pitch) + (l * width),
                   pitch);
    }
  });
  return {memory.data<T>(), {}, {{k, width}}, {{panels, pitch}, {width, 1}}};
}

/// Rough cycles to move a vector that lies along one axis of a matrix.
double move_cost(const Axis& along, const Axis& across, int64_t lanes) {
  const auto all = static_cast<double>(lanes);
  if (along.run() == along.size() || along.run() % lanes == 0) return 2;
  if (along.run() > 1) return 2 + (all / static_cast<double>(along.run()));
  return across.run() >= lanes ? 4 : all;
}

/// Rough cycles for a product whose vectors run along `c_columns`.
double product_cost(int64_t batch, const Axis& a_columns, const Axis& b_rows, const Axis& b_columns,
                    const Axis& c_rows, const Axis& c_columns, int64_t lanes) {
  const auto m = static_cast<double>(c_rows.size());
  const auto k = static_cast<double>(b_rows.size());
  const bool shared = shares_packing(batch, c_rows.size(), c_columns.size(), b_rows.size());
  const double a = m * k / static_cast<double>(lanes) * (a_columns.inner().stride > lanes ? 4 : 1);
  const double b =
      k * move_cost(b_columns, b_rows, lanes) * (shared ? 1 : std::max(1.0, m / kMostRows));
  const double c = 2 * m * move_cost(c_columns, c_rows, lanes);
  return a + (static_cast<double>(ceil_div(c_columns.size(), lanes)) * ((m * k / 2) + b + c));
}

/// Divides a product into tasks, each a block of the batch, rows, columns and depth, and runs them.
template <class T>
class Contraction {
 public:
  Contraction(const Matrices<const T>& a, const Matrices<const T>& b, const Matrices<T>& c,
              Overlap overlap, const ProductKernels<T>& kernels, bool by_dots)
      : a_(a),
        b_(b),
        overlap_(overlap),
        kernels_(kernels),
        by_dots_(by_dots),
        batch_(c.batch.size(), 1, 1024),
        rows_(c.rows.size(),
              whole_groups() ? overlap.row_group : std::max<int64_t>(kernels.lanes, 8), kMostRows),
        columns_(c.columns.size(), kernels.tile_columns, rows_.size() > 32 ? 512 : 2048),
        depth_(a.columns.size(), 64, INT64_MAX) {
    divide();
  }

  void run(const Matrices<T>& c, bool accumulate) const {
    if (slices_ == 1) return multiply(c, accumulate);
    const int64_t m = c.rows.size();
    const int64_t n = c.columns.size();
    const int64_t count = c.batch.size() * m * n;
    const Block partial = host_allocator().allocate(slices_ * count * int64_t{sizeof(T)});
    multiply({partial.data<T>(), {{c.batch.size(), m * n}}, {{m, n}}, {{n, 1}}}, false);
    add_up(partial.data<T>(), slices_, c.data, Axis(c.batch).nest(c.rows).nest(c.columns),
           accumulate);
  }

 private:
  bool whole_groups() const { return overlap_ && overlap_.row_group <= kMostRows; }

  /// Multiply-adds, and their worth of memory traffic, in one task.
  double task_work() const {
    const auto m = static_cast<double>(rows_.size());
    const auto n = static_cast<double>(columns_.size());
    const auto k = static_cast<double>(depth_.size());
    const double dearness = std::is_integral_v<T> ? 8 : sizeof(T) / 4;
    return dearness * static_cast<double>(batch_.size()) *
           ((m * n * k) + (kMoveWork * ((m * k) + (k * n) + (m * n))) + 1024);
  }
  int64_t tasks() const {
    return batch_.parts() * rows_.parts() * columns_.parts() * depth_.parts();
  }

  /// Smaller tasks repeat more packing, so there are many only when each is still efficient.
  void divide() {
    const double work = task_work() * static_cast<double>(tasks());
    double wanted =
        std::max(std::min(work / kLeastTaskWork, 4.0), std::min(work / kEfficientTaskWork, 64.0));
    if (overlap_ && wanted > 2) wanted *= 2;  // only every other one runs at a time
    while (static_cast<double>(tasks()) * 1.5 <= wanted ||
           (task_work() > kMostTaskWork && batch_.divisible())) {
      Split* cheapest = cheapest_to_halve();
      if (cheapest == nullptr) break;
      cheapest->halve();
    }
    // What is still too deep for one task is done in rounds.
    slices_ = depth_.parts();
    while (depth_.divisible() &&
           (task_work() > kMostTaskWork || (!by_dots_ && depth_.size() > kMostDepth))) {
      depth_.halve();
    }
  }

  Split* cheapest_to_halve() {
    if (batch_.divisible()) return &batch_;
    // Cutting the rows repeats the packing of `b`, and cutting the columns only the reading of `a`.
    const bool packed = b_.rows.inner().stride == kernels_.tile_columns;
    const bool dense = b_.columns.run() == b_.columns.size();
    const int64_t m = rows_.divisible() ? rows_.size() * (packed ? 8 : dense ? 2 : 1) : 0;
    const int64_t n = columns_.divisible() ? columns_.size() * 4 : 0;
    // With few rows the cost is in streaming `b`, whose rows are best left whole.
    const bool streams = rows_.size() <= kernels_.tile_rows && !by_dots_;
    const int64_t depth = overlap_ || depth_.size() < kLeastDepthToCut ? 0 : depth_.size();
    const int64_t k = streams ? depth * 16 : depth / 4;
    if (k > std::max(m, n)) return &depth_;
    if (m > n) return &rows_;
    return n > 0 ? &columns_ : nullptr;
  }

  /// Tasks that run together never touch the same address: of an overlapping result they take
  /// only every so many blocks. Slice `s` of the depth goes to the `s`th copy of `c`.
  void multiply(const Matrices<T>& c, bool accumulate) const {
    const auto spacing = [](const Split& split, int64_t reach) {
      return reach == 0 ? 1 : std::min(split.parts(), ceil_div(reach, split.size()) + 1);
    };
    const int64_t row_spacing =
        overlap_ && !whole_groups() ? spacing(rows_, overlap_.row_group) : 1;
    const int64_t column_spacing = spacing(columns_, overlap_.column_reach);
    for (int64_t layer = 0; layer < depth_.parts(); layer += slices_) {
      for (int64_t turn = 0; turn < row_spacing * column_spacing; ++turn) {
        const int64_t i = turn / column_spacing;
        const int64_t j = turn % column_spacing;
        const int64_t down = ceil_div(rows_.parts() - i, row_spacing);
        const int64_t across = ceil_div(columns_.parts() - j, column_spacing);
        const int64_t slices = std::min(slices_, depth_.parts() - layer);
        parallel_for(batch_.parts() * slices * across * down, 1, [&](int64_t task, int64_t) {
          const int64_t rest = task / down / across;
          multiply_block(c, rest / slices, i + (task % down * row_spacing),
                         j + (task / down % across * column_spacing), layer + (rest % slices),
                         accumulate || layer > 0);
        });
        poll_interrupt();
      }
    }
  }

  void multiply_block(const Matrices<T>& c, int64_t item, int64_t i, int64_t j, int64_t l,
                      bool accumulate) const {
    const int64_t batch = batch_.size_of(item);
    const int64_t m = rows_.size_of(i);
    const int64_t n = columns_.size_of(j);
    const int64_t k = depth_.size_of(l);
    const bool by_dots = by_dots_ && k >= kernels_.lanes;
    const int64_t tabulated = by_dots ? 1 : k;
    const int64_t bytes = by_dots ? 0 : kernels_.scratch_bytes(m, n, k);
    const Block scratch =
        host_allocator().allocate(bytes + (8 * ((3 * batch) + (2 * (m + n + tabulated)))));
    int64_t* next = scratch.data<int64_t>() + (bytes / 8);
    const auto table = [&](const Axis& axis, int64_t first, int64_t count) {
      axis.tabulate(first, count, next);
      return std::exchange(next, next + count);
    };
    // Rows of different groups never overlap. With few groups, settle for different kernel rows.
    const int64_t apart = m >= 4 * overlap_.row_group ? overlap_.row_group : c.rows.inner().size;
    item *= batch_.size();
    i *= rows_.size();
    j *= columns_.size();
    T* result = c.data + (l % slices_ * c.batch.size() * c.rows.size() * c.columns.size());
    l *= depth_.size();
    (by_dots ? kernels_.by_dot_products : kernels_.by_outer_products)(
        {.batch = batch,
         .m = m,
         .n = n,
         .k = k,
         .a = {a_.data, table(a_.rows, i, m), table(a_.columns, l, tabulated)},
         .b = {b_.data, table(b_.rows, l, tabulated), table(b_.columns, j, n)},
         .c = {result, table(c.rows, i, m), table(c.columns, j, n)},
         .a_batch = table(a_.batch, item, batch),
         .b_batch = table(b_.batch, item, batch),
         .c_batch = table(c.batch, item, batch),
         .accumulate = accumulate,
         .overlap = overlap_ ? apart : 0,
         .scratch = scratch.data()});
  }

  const Matrices<const T>& a_;
  const Matrices<const T>& b_;
  Overlap overlap_;
  const ProductKernels<T>& kernels_;
  bool by_dots_;
  Split batch_;
  Split rows_;
  Split columns_;
  Split depth_;
  int64_t slices_ = 1;  ///< parts of the depth that are multiplied side by side, then added up
};

}  // namespace

template <class T>
void contract(const Matrices<const T>& a, const Matrices<const T>& b, const Matrices<T>& c,
              bool accumulate, Overlap overlap) {
  const ProductKernels<T>& kernels = SUREFOOT_FOR_ACTIVE_ISA(product_kernels<T>)();
  const int64_t m = c.rows.size();
  const int64_t n = c.columns.size();
  const int64_t k = a.columns.size();
  // Summing the lanes of a dot product costs as much as a few vectors' worth of depth.
  const bool by_dots = !overlap && a.columns.run() == k && b.rows.run() == k &&
                       std::min(m, n) <= kMostDotRows &&
                       k >= std::max<int64_t>(32, kernels.lanes * std::min(m, n));
  // The transposed product is the same work with the vectors along the other axis.
  const bool transpose =
      by_dots ? n < m
              : !overlap && product_cost(c.batch.size(), b.rows, a.columns, a.rows, c.columns,
                                         c.rows, kernels.lanes) <
                                product_cost(c.batch.size(), a.columns, b.rows, b.columns, c.rows,
                                             c.columns, kernels.lanes);
  const auto run = [&](const auto& left, const auto& right, const Matrices<T>& result) {
    const bool shared =
        !by_dots && shares_packing(c.batch.size(), result.rows.size(), result.columns.size(), k);
    Block memory;
    Contraction<T>(left, shared ? pack(right, kernels, memory) : right, result, overlap, kernels,
                   by_dots)
        .run(result, accumulate);
  };
  transpose ? run(b.transposed(), a.transposed(), c.transposed()) : run(a, b, c);
}

template void contract(const Matrices<const float>&, const Matrices<const float>&,
                       const Matrices<float>&, bool, Overlap);
template void contract(const Matrices<const double>&, const Matrices<const double>&,
                       const Matrices<double>&, bool, Overlap);
template void contract(const Matrices<const uint64_t>&, const Matrices<const uint64_t>&,
                       const Matrices<uint64_t>&, bool, Overlap);

}  // namespace surefoot::cpu
