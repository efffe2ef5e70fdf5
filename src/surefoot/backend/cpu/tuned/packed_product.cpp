#include "surefoot/backend/cpu/tuned/packed_product.h"

#include "surefoot/backend/cpu/isa/sparse.h"
#include "surefoot/backend/cpu/tuned/blocking.h"

namespace surefoot::cpu {
namespace {

/// A panel of `b` this deep stays in the first-level cache, and a block of `a` in the second.
constexpr int64_t kPanelElements = 4096;
constexpr int64_t kMostRows = 256;
/// Contiguous rows of `b` are packed for this many panels at a time.
constexpr int64_t kPanels = 4;
/// Work is counted in multiply-adds, of which a core does about 2^25 in a millisecond.
constexpr double kLeastTaskWork = 1 << 18;
constexpr double kEfficientTaskWork = 1 << 22;
constexpr double kMostTaskWork = 1 << 28;
/// Half of a block of the result this large still repays its packing.
constexpr int64_t kEfficientBlock = 128 * 256;
/// The depth of one round of tasks, between which an interrupt is seen.
constexpr int64_t kMostDepth = 8192;
/// A result this small has too few blocks to share out, so its depth is cut into slices.
constexpr int64_t kMostSlicedElements = 1 << 15;
constexpr int64_t kLeastSliceDepth = 1024;
/// A smaller product does not repay a look for zeros.
constexpr int64_t kLeastSparseWork = 1 << 20;

struct Operand : ProductOperand {
  const float* at(int64_t outer, int64_t depth) const {
    return data + (outer * outer_stride) + (depth * depth_stride);
  }
};

/// Whether a sample of a matrix has enough zeros to repay skipping them. Its rows or its columns
/// are contiguous, and at least 16 long.
bool has_many_zeros(const Matrices<const float>& a) {
  constexpr int64_t kRuns = 32;
  constexpr int64_t kLength = 16;
  const bool by_rows = a.columns.inner().stride == 1;
  const auto [lines, pitch] = (by_rows ? a.rows : a.columns).inner();
  const int64_t starts = (by_rows ? a.columns : a.rows).size() - kLength + 1;
  int64_t zeros = 0;
  for (int64_t run = 0; run < kRuns && (run < 8 || zeros > 0); ++run) {
    const float* first =
        a.data + (run * 13 % kRuns * lines / kRuns * pitch) + (run * 7 % kRuns * starts / kRuns);
    zeros += std::count(first, first + kLength, 0.0F);
  }
  return 5 * zeros >= 2 * kRuns * kLength;
}

class PackedProduct {
 public:
  PackedProduct(const Matrices<const float>& a, const Matrices<const float>& b, ProductBias bias,
                const float* packed, const Finisher& finish)
      : a_(a), b_(b), bias_(bias), packed_(packed), finish_(finish) {
    if (m_ * n_ * batch_ <= kMostSlicedElements) {
      slices_ = std::clamp<int64_t>(k_ / kLeastSliceDepth, 1, 64);
    }
    if (slices_ > 1) slices_ &= ~int64_t{1};
    depth_ = ceil_div(k_, slices_);
    // Other instruction sets may load too slowly, beside their arithmetic, for this to pay.
    sparse_ = batch_ == 1 && m_ >= (packed != nullptr ? 96 : 32) && k_ >= 32 && n_ >= 64 &&
              m_ * n_ >= kLeastSparseWork / k_ && bias.rows == nullptr &&
              active_isa() == Isa::Avx2 && has_many_zeros(a);
    if (m_ > kMostRows) row_parts_ = ceil_div(m_, kMostRows);
    if (task_work() > 2 * kLeastTaskWork) divide();
  }

  void run(float* c) const {
    const int64_t size = batch_ * m_ * n_;
    const Block partial = slices_ > 1 ? scratch(slices_ * size) : Block();
    float* const results = slices_ > 1 ? partial.data<float>() : c;
    for (int64_t done = 0; done < depth_; done += kMostDepth) {
      run_tasks(parallel_, tasks(), [&](int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) {
          int64_t rest = task;
          const auto next = [&](int64_t total, int64_t parts) {
            if (parts == 1) return Range{0, total};
            return part_of({0, total}, parts, std::exchange(rest, rest / parts) % parts);
          };
          const Range panels = next(panels_, column_parts_);
          const Range rows = next(m_, row_parts_);
          const Range items = next(batch_, batch_parts_);
          float* result = results + (rest * size);
          const Range slice = next(k_, slices_);
          multiply_blocks(items, rows, panels,
                          {slice.first + done, std::min(kMostDepth, slice.count - done)}, result,
                          done > 0);
        }
      });
      if (done + kMostDepth < depth_) poll_interrupt();
    }
    if (slices_ == 1) return;
    add_up(results, slices_, c, {{size, 1}});
    finish_.all(c, size);
  }

 private:
  int64_t tasks() const { return slices_ * batch_parts_ * row_parts_ * column_parts_; }
  /// In one round, with its worth of packing.
  double task_work() const {
    const auto share = [](int64_t total, int64_t parts) {
      return static_cast<double>(total) / static_cast<double>(parts);
    };
    const double m = share(m_, row_parts_);
    const double n = share(panels_ * width_, column_parts_);
    const auto k = static_cast<double>(std::min(depth_, kMostDepth));
    return share(batch_, batch_parts_) * (((k + 4) * ((m * n) + (4 * (m + n)))) + 2048);
  }

  /// Smaller tasks repeat more packing, so a thread gets several only if they are still large.
  void divide() {
    const int64_t threads = num_threads();
    parallel_ = true;
    while (true) {
      const double work = task_work();
      const int64_t rows = m_ / row_parts_;
      const int64_t columns = panels_ / column_parts_ * width_;
      const bool cheap = batch_parts_ < batch_;
      const bool spare = cheap || (work > kEfficientTaskWork &&
                                   rows * columns >= (sparse_ ? 4 : 1) * kEfficientBlock);
      const bool enough = tasks() >= (spare && threads > 1 ? 4 : 1) * threads &&
                          (tasks() >= 4 * threads || tasks() % 2 == 0 || tasks() == threads);
      if (work < kMostTaskWork && (enough || work < 2 * kLeastTaskWork)) return;
      if (cheap) {
        batch_parts_ = std::min(batch_, 2 * batch_parts_);
      } else if (columns > width_ && 2 * columns >= rows) {
        column_parts_ *= 2;
      } else if (rows >= 4 * kernels_.tile_rows) {
        row_parts_ *= 2;
      } else {
        return;
      }
    }
  }

  void multiply_blocks(Range items, Range rows, Range panels, Range depth, float* c,
                       bool accumulate) const {
    if (depth.count <= 0) return;
    const int64_t most = kPanelElements / width_;
    const int64_t layer =
        depth.count <= most ? depth.count : round_up(even_size(depth.count, most));
    const int64_t a_size = std::max(
        round_up(rows.count + 1) * round_up(layer + 1),
        sparse_ ? round_up(SUREFOOT_FOR_ACTIVE_ISA(sparse_scratch)(rows.count, layer)) : 0);
    const int64_t b_size =
        packed_ != nullptr ? 0 : std::min(kPanels, panels.count) * (layer | 1) * width_;
    const Block memory = scratch(a_size + b_size + (rows.count * width_));
    Buffers buffers{memory.data<float>(), memory.data<float>() + a_size,
                    memory.data<float>() + a_size + b_size};
    constexpr int64_t kItems = 32;
    int64_t offsets[2][kItems];
    for (int64_t i = 0; i < items.count; ++i) {
      if (i % kItems == 0) {
        a_.batch.tabulate(items.first + i, std::min(kItems, items.count - i), offsets[0]);
        b_.batch.tabulate(items.first + i, std::min(kItems, items.count - i), offsets[1]);
      }
      const Operand a{
          {a_.data + offsets[0][i % kItems], a_.rows.inner().stride, a_.columns.inner().stride}};
      const Operand b{
          {b_.data + offsets[1][i % kItems], b_.columns.inner().stride, b_.rows.inner().stride}};
      float* const block = c + ((((items.first + i) * m_) + rows.first) * n_);
      for (int64_t l = 0; l < depth.count; l += layer) {
        const Range part{depth.first + l, std::min(layer, depth.count - l)};
        const bool adds = accumulate || l > 0;
        const int64_t done =
            sparse_ ? skip_zeros(a, b, block, rows, panels, part, adds, buffers.a) : 0;
        if (done < panels.count) {
          multiply_layer(a, b, block, rows, {panels.first + done, panels.count - done}, part, adds,
                         buffers);
        }
      }
    }
  }

  struct Buffers {
    float* a;
    float* b;
    float* edge;  ///< for the columns of `c` that fill no line
  };

  bool finishes(Range depth) const { return finish_ && slices_ == 1 && depth.end() == k_; }

  /// Does what `multiply_layer` would for the first panels, and returns for how many.
  int64_t skip_zeros(const Operand& a, const Operand& b, float* c, Range rows, Range panels,
                     Range depth, bool accumulate, float* memory) const {
    const int64_t j = panels.first * width_;
    const int64_t columns = SUREFOOT_FOR_ACTIVE_ISA(multiply_sparse)(
        {.rows = rows.count,
         .columns = std::min(panels.count * width_, n_ - j),
         .depth = depth.count,
         .a = {a.at(rows.first, depth.first), a.outer_stride, a.depth_stride},
         .b = {b.at(j, depth.first), b.outer_stride, b.depth_stride},
         .c = c + j,
         .c_pitch = n_,
         .accumulate = accumulate,
         .bias = depth.first == 0 && bias_.columns != nullptr ? bias_.columns + j : nullptr,
         .scratch = memory});
    if (finishes(depth)) finish_(c + j, rows.count, n_, columns);
    return columns / width_;
  }

  void multiply_layer(const Operand& a, const Operand& b, float* c, Range rows, Range panels,
                      Range depth, bool accumulate, const Buffers& buffers) const {
    // Either way `a` is only copied: its rows become lines, or lanes.
    const bool lines = a.depth_stride == 1 || k_ == 1;
    const int64_t a_pitch = ((lines ? rows.count : depth.count) | 1) * width_;
    const int64_t b_pitch = (depth.count | 1) * width_;
    kernels_.deal(a.at(rows.first, depth.first), lines ? rows.count : depth.count,
                  lines ? a.outer_stride : a.depth_stride, lines ? depth.count : rows.count,
                  buffers.a, a_pitch);
    for (int64_t turn = 0; turn < panels.count; ++turn) {
      const int64_t j = (panels.first + turn) * width_;
      const int64_t lanes = std::min(width_, n_ - j);
      const float* panel = buffers.b;
      Ahead ahead;
      if (packed_ != nullptr) {
        panel = packed_ + (j * k_) + (depth.first * width_);
        const int64_t next = turn + 1 < panels.count ? k_ : depth.count - (turn * k_);
        ahead = following(panel, next * width_, depth.count * width_, rows.count);
      } else if (b.outer_stride == 1) {
        if (turn % kPanels == 0) {
          kernels_.deal(b.at(j, depth.first), depth.count, b.depth_stride,
                        std::min(std::min(kPanels, panels.count - turn) * width_, n_ - j),
                        buffers.b, b_pitch);
        }
        panel += turn % kPanels * b_pitch;
        if (turn + kPanels < panels.count) {
          const int64_t tiles = ceil_div(rows.count, kernels_.tile_rows);
          const int64_t count = ceil_div(depth.count, tiles);
          ahead = {reinterpret_cast<uintptr_t>(b.at(j + (kPanels * width_), depth.first)), count,
                   4 * b.depth_stride, 4 * count * b.depth_stride, tiles};
        }
      } else {
        kernels_.interleave({b.at(j, depth.first), lanes, b.outer_stride, depth.count}, buffers.b);
        if (turn + 1 < panels.count) {
          ahead = {reinterpret_cast<uintptr_t>(b.at(j + width_, depth.first)),
                   ceil_div(depth.count, 16), 64, 4 * b.outer_stride, width_};
        }
      }

      const bool whole = lanes == width_;
      float* const result = whole ? c + j : buffers.edge;
      const float* addend =
          depth.first == 0 && bias_.columns != nullptr ? bias_.columns + j : nullptr;
      const BiasLine padded(whole ? nullptr : addend, 0, lanes);
      PanelProduct p{.rows = rows.count,
                     .depth = depth.count,
                     .a = buffers.a,
                     .a_pitch = a_pitch,
                     .b = panel,
                     .c = result,
                     .c_pitch = whole ? n_ : width_,
                     .addend = whole ? addend : padded.get(),
                     .ahead = ahead};
      if (depth.first == 0 && bias_.rows != nullptr) p.row_addends = bias_.rows + rows.first;
      for (int64_t i = 0; i < rows.count; i += p.rows) {
        if (!lines) {
          p.rows = std::min(width_, rows.count - i);
          p.a = buffers.a + (i / width_ * a_pitch);
          p.c = result + (i * p.c_pitch);
        }
        if (whole && accumulate) p.addend = p.c;
        (lines ? kernels_.multiply_lines : kernels_.multiply_lanes)(p);
        const int64_t tiles = ceil_div(width_, kernels_.tile_rows);
        p.ahead.address += tiles * p.ahead.pitch;
        p.ahead.tiles -= tiles;
        if (p.row_addends != nullptr) p.row_addends += p.rows;
      }
      for (int64_t i = 0; i < rows.count && !whole; ++i) {
        float* to = c + (i * n_) + j;
        const float* from = buffers.edge + (i * width_);
        for (int64_t s = 0; s < lanes; ++s) to[s] = accumulate ? to[s] + from[s] : from[s];
      }
      if (finishes(depth) && ((turn + 1) % kPanels == 0 || turn + 1 == panels.count)) {
        const int64_t before = turn % kPanels * width_;
        finish_(c + j - before, rows.count, n_, before + lanes);
      }
    }
  }

  int64_t round_up(int64_t count) const { return (count + width_ - 1) & -width_; }

  const PanelKernels& kernels_ = active_panel_kernels();
  const Matrices<const float>& a_;
  const Matrices<const float>& b_;
  ProductBias bias_;
  const float* packed_;  ///< all of `b`, or null
  const Finisher& finish_;
  int64_t width_ = kernels_.width;
  int64_t batch_ = a_.batch.size();
  int64_t m_ = a_.rows.size();
  int64_t n_ = b_.columns.size();
  int64_t k_ = b_.rows.size();
  int64_t panels_ = ceil_div(n_, width_);
  int64_t slices_ = 1;
  int64_t depth_;  ///< of the longest slice
  int64_t batch_parts_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  bool parallel_ = false;
  bool sparse_ = false;
};

}  // namespace

bool suits_packed_product(const Matrices<const float>& a, const Matrices<const float>& b) {
  const int64_t m = a.rows.size();
  const int64_t n = b.columns.size();
  const int64_t k = b.rows.size();
  const bool plain = a.rows.inner().size == m && (a.columns.run() == k || a.rows.run() == m) &&
                     (b.columns.inner().stride == 1 || b.rows.run() == k);
  const int64_t width = active_panel_kernels().width;
  const bool fills_lines = 4 * n >= 3 * width * ceil_div(n, width) || n > 2 * width;
  const bool tiny = std::max({m, n, k}) <= 64 && a.batch.size() == 1;
  return plain && (tiny || (m >= 11 && fills_lines));
}

void packed_product(const Matrices<const float>& a, const Matrices<const float>& b, float* c,
                    ProductBias bias, const Extras& extras, const Finisher& finish) {
  const float* packed = extras.weight != nullptr ? extras.packed_as(panel_packing(b)) : nullptr;
  PackedProduct(a, b, bias, packed, finish).run(c);
}

}  // namespace surefoot::cpu
