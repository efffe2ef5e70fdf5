#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

/// Float32 kernels on packed operands. A *line* is `PanelKernels::width` floats, which fill two
/// vectors, and a *panel* is a sequence of lines: that many columns of a matrix, or channels of an
/// image, side by side. Offsets and pitches count floats.
namespace surefoot::cpu {

/// Memory that a product fetches for the next one, a little before each of its tiles.
struct Ahead {
  uintptr_t address = 0;  ///< need not be valid
  int64_t count = 0;      ///< cache lines for each tile
  int64_t step = 0;       ///< bytes between them
  int64_t pitch = 0;      ///< bytes from one tile's first to the next one's
  int64_t tiles = 0;      ///< how many of the first tiles fetch
};

/// Where a stretch of the depth starts in both operands.
struct Link {
  int32_t a;
  int32_t b;
};

/// `c = scale * a b + addend`, where `b` is a panel, and each row of `c` and `addend` is a line.
struct PanelProduct {
  int64_t rows;
  int64_t depth;
  const float* a;
  int64_t a_pitch = 0;
  const float* b;
  float* c;
  int64_t c_pitch;
  const float* addend = nullptr;  ///< `c` to accumulate, or else one line for all rows, or null
  float scale = 1;
  const int32_t* a_rows = nullptr;
  const int32_t* c_rows = nullptr;
  const Link* links = nullptr;
  int64_t link_count = 0;
  Ahead ahead;
  const float* row_addends = nullptr;  ///< a number for each row, in place of `addend`
};

/// The unpacked form of a panel: its lane `i` is `runs` runs of `length` floats from
/// `data + i * lane_pitch`. The lines are at `places`, or `line_pitch` apart, or consecutive.
template <class T>
struct Sheet {
  T* data;
  int64_t lanes;
  int64_t lane_pitch;
  int64_t length;
  int64_t runs = 1;
  int64_t run_pitch = 0;
  const int32_t* places = nullptr;
  int64_t line_pitch = 0;
  /// Between the floats of a run. Only `interleave` takes another, and then `lane_pitch` is 1.
  int64_t step = 1;
};

struct PanelKernels {
  int64_t width;
  int64_t tile_rows;

  /// The rows of `a` are lines, and its depth continues in panels `a_pitch` apart.
  void (*multiply_lines)(const PanelProduct&);
  /// The rows of `a` are the lanes of one panel.
  void (*multiply_lanes)(const PanelProduct&);
  /// Rows start at `a_rows` and `c_rows`, and each link adds `depth` neighbours in memory.
  void (*multiply_windows)(const PanelProduct&);
  /// The rows of `a` are neighbours in memory, and each link is one step of the depth.
  void (*multiply_links)(const PanelProduct&);

  /// Lanes beyond `from.lanes` repeat the last. Lines of at most half the width may be as close as
  /// their lanes allow, if there is room for a whole one at the end.
  void (*interleave)(const Sheet<const float>& from, float* panel);
  void (*deinterleave)(const float* panel, const Sheet<float>& to, bool accumulate);
  /// Deals `rows` rows of `length` floats out to panels. Lanes beyond `length` are zero.
  void (*deal)(const float* from, int64_t rows, int64_t row_pitch, int64_t length, float* panels,
               int64_t panel_pitch);
};

SUREFOOT_DECLARE_PER_ISA(const PanelKernels& panel_kernels())

}  // namespace surefoot::cpu
