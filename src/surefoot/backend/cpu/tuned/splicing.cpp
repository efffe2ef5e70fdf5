#include "surefoot/backend/splicing.h"

#include "surefoot/backend/cpu/tuned/copying.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace {

/// The elements of a box, which stays in the L1 cache while its stretches are written in turn.
constexpr int64_t kBoxElements = 1 << 12;
constexpr int64_t kGrain = 1 << 16;

/// The part of a stretch that lies in a box. All but `length` count elements of memory.
struct Piece {
  int64_t length;
  int64_t to;
  int64_t from;
  int64_t step;
  bool is_fill;
};
using Pieces = SmallVector<Piece, 3>;

Pieces pieces_in(const SpliceProblem::Axis& axis, int64_t begin, int64_t length, int64_t pitch) {
  Pieces pieces;
  int64_t start = 0;
  for (const Stretch& stretch : axis.stretches) {
    const int64_t first = std::max(start, begin);
    const int64_t last = std::min(start + stretch.length, begin + length);
    if (first < last) {
      pieces.push_back({last - first, first * pitch,
                        (stretch.source + ((first - start) * stretch.step)) * axis.stride,
                        stretch.step * axis.stride, stretch.source == Stretch::kFill});
    }
    start += stretch.length;
  }
  return pieces;
}

/// Writes the result in boxes, each of which is a range of the last three axes.
template <class Element>
class Splicer {
 public:
  Splicer(const SpliceProblem& problem, const void* input, void* result)
      : axes_(problem.axes),
        fill_(problem.fill, problem.dtype),
        input_(static_cast<const Element*>(input)),
        result_(static_cast<Element*>(result)) {
    while (axes_.size() < 3) axes_.insert(0, {1, 0, {{1, 0}}});
  }

  void run() {
    int64_t boxes = 1;
    int64_t elements = 1;
    sides_.resize(axes_.size(), 1);
    for (int d = axes_.size() - 1; d >= 0; --d) {
      const int64_t room = d == axes_.size() - 1 ? kGrain : kBoxElements / elements;
      if (d >= axes_.size() - 3) sides_[d] = std::clamp<int64_t>(room, 1, axes_[d].size);
      elements *= sides_[d];
      boxes *= ceil_div(axes_[d].size, sides_[d]);
    }
    parallel_for(boxes, kGrain / elements, [&](int64_t begin, int64_t end) {
      for (int64_t box = begin; box < end; ++box) write_box(box);
    });
  }

 private:
  void write_box(int64_t box) const {
    std::array<Pieces, 3> inner;
    Piece corner{};
    int64_t pitch = 1;
    for (int d = axes_.size() - 1; d >= 0; pitch *= axes_[d--].size) {
      const int64_t count = ceil_div(axes_[d].size, sides_[d]);
      Pieces pieces = pieces_in(axes_[d], box % count * sides_[d], sides_[d], pitch);
      box /= count;
      if (const int depth = axes_.size() - 1 - d; depth < 3) {
        inner[depth] = std::move(pieces);
      } else {
        corner = shifted(pieces[0], corner);
      }
    }
    for (const Piece& planes : inner[2]) {
      for (const Piece& rows : inner[1]) {
        for (const Piece& columns : inner[0])
          write(planes, rows, shifted(shifted(shifted(columns, rows), planes), corner));
      }
    }
  }

  static Piece shifted(const Piece& piece, const Piece& by) {
    return {piece.length, piece.to + by.to, piece.from + by.from, piece.step,
            piece.is_fill || by.is_fill};
  }

  /// `columns` says where the first row is.
  void write(Piece planes, Piece rows, Piece columns) const {
    const int64_t width = axes_.back().size;
    const int64_t area = width * axes_[axes_.size() - 2].size;
    Element* const to = result_ + columns.to;
    const Element* const from = input_ + (columns.is_fill ? 0 : columns.from);
    const auto each_row = [=](auto row) {
      for (int64_t p = 0; p < planes.length; ++p) {
        for (int64_t r = 0; r < rows.length; ++r)
          row(to + (p * area) + (r * width), (p * planes.step) + (r * rows.step));
      }
    };
    const cpu::Pattern<Element> fill = fill_;
    if (columns.is_fill && columns.length == 1) {
      each_row([=](Element* row, int64_t) { *row = fill.element(); });
    } else if (columns.is_fill) {
      each_row([=](Element* row, int64_t) { fill.fill(row, columns.length); });
    } else if (columns.length == 1) {
      each_row([=](Element* row, int64_t at) { *row = from[at]; });
    } else {
      each_row([=](Element* row, int64_t at) {
        cpu::copy_row(row, from + at, columns.step, columns.length);
      });
    }
  }

  SmallVector<SpliceProblem::Axis, 4> axes_;
  SmallVector<int64_t, 4> sides_;  ///< of a box
  cpu::Pattern<Element> fill_;
  const Element* input_;
  Element* result_;
};

}  // namespace

void SpliceProblem::append(const Stretches& stretches, int64_t stride) {
  int64_t size = 0;
  for (const Stretch& stretch : stretches) size += stretch.length;
  const bool is_plain = stretches.size() == 1 && stretches[0].source == 0 && stretches[0].step == 1;
  if (is_plain && size == 1) return;
  const auto is_in_order = [](const Stretch& stretch) {
    return stretch.step == 1 || stretch.length <= 1;
  };
  if (!is_plain || axes.empty() || axes.back().stride != size * stride ||
      !std::ranges::all_of(axes.back().stretches, is_in_order)) {
    return axes.push_back({size, stride, stretches});
  }
  Axis& outer = axes.back();
  outer.size *= size;
  outer.stride = stride;
  for (Stretch& stretch : outer.stretches) {
    stretch = {stretch.length * size,
               stretch.source == Stretch::kFill ? Stretch::kFill : stretch.source * size};
  }
}

void run_splice(const SpliceProblem& problem, const void* input, void* result) {
  cpu::with_element(problem.dtype, [&]<class Element>(Element /*type*/) {
    Splicer<Element>(problem, input, result).run();
  });
}

}  // namespace surefoot
