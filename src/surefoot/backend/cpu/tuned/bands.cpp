#include "surefoot/backend/cpu/tuned/bands.h"

#include <numeric>

#include "surefoot/backend/cpu/tuned/staging.h"

namespace surefoot::cpu {
namespace {

bool is_backward(const ConvolutionProblem& p) {
  return p.pass == ConvolutionProblem::Pass::InputGradient;
}

int outermost(const Window& window) {
  int d = 0;
  while (d < 2 && window[d].input == 1 && window[d].output == 1) ++d;
  return d;
}

}  // namespace

Bands::Dimension::Dimension(const WindowAxis& window, bool backward)
    : window(window),
      backward(backward),
      sources(backward ? window.output : window.input),
      targets(backward ? window.input : window.output),
      source_step(window.dilation) {
  if (!backward) return;
  const int64_t common = std::gcd(window.stride, window.dilation);
  tap_step = window.stride / common;
  source_step = -window.dilation / common;
}

Bands::Reach Bands::Dimension::reach(int64_t target) const {
  if (!backward) {
    const int64_t start = (target * window.stride) - window.padding;
    const auto [first, length] = Inside(start, window.dilation, window.kernel, sources);
    return length == 0 ? Reach{} : Reach{{first, length}, start + (first * window.dilation)};
  }
  for (int64_t tap = 0, at = target + window.padding; tap < window.kernel && at >= 0; ++tap) {
    const int64_t source = at / window.stride;
    if (at % window.stride == 0 && source < sources) {
      return {{tap, std::min(ceil_div(window.kernel - tap, tap_step), (source / -source_step) + 1)},
              source};
    }
    at -= window.dilation;
  }
  return {};
}

Bands::Bands(const ConvolutionProblem& p, int64_t rows)
    : dimensions_{{{p.window[0], is_backward(p)},
                   {p.window[1], is_backward(p)},
                   {p.window[2], is_backward(p)}}},
      outer_(outermost(p.window)),
      batch_(p.batch) {
  int64_t sources = 1;
  int64_t targets = 1;
  for (int d = 2; d >= 0; --d) {
    source_strides_[d] = std::exchange(sources, sources * dimensions_[d].sources);
    target_strides_[d] = std::exchange(targets, targets * dimensions_[d].targets);
  }
  image_parts_ = ceil_div(batch_, std::max<int64_t>(1, rows / targets));
  slab_parts_ = std::min(dimensions_[outer_].targets, ceil_div(targets, rows));
}

double Bands::least_size(const ConvolutionProblem& p) {
  const int outer = outermost(p.window);
  const WindowAxis& w = p.window[outer];
  auto size = static_cast<double>(
      std::min(std::max(w.input, w.output), ((w.kernel - 1) * w.dilation) + w.stride));
  for (int d = outer + 1; d < 3; ++d) {
    size *= static_cast<double>(std::max(p.window[d].input, p.window[d].output));
  }
  return size;
}

Band Bands::operator[](int64_t index) const {
  const Dimension& outer = dimensions_[outer_];
  const Range slabs = part_of({0, outer.targets}, slab_parts_, index % slab_parts_);
  const WindowAxis& w = outer.window;
  const int64_t span = (w.kernel - 1) * w.dilation;
  int64_t first = (slabs.first * w.stride) - w.padding;
  int64_t end = ((slabs.end() - 1) * w.stride) - w.padding + span + 1;
  if (outer.backward) {
    first = ceil_div(std::max<int64_t>(0, slabs.first + w.padding - span), w.stride);
    end = ceil_div(std::max<int64_t>(0, slabs.end() + w.padding), w.stride);
  }
  first = std::clamp<int64_t>(first, 0, outer.sources);
  end = std::clamp(end, first, outer.sources);
  return {part_of({0, batch_}, image_parts_, index / slab_parts_),
          slabs,
          {slabs.first * target_strides_[outer_], slabs.count * target_strides_[outer_]},
          {first * source_strides_[outer_], (end - first) * source_strides_[outer_]}};
}

Routes Bands::routes(const Band& band, int64_t source_pitch, int64_t target_pitch,
                     int64_t tap_pitch, bool merges) const {
  // Along each dimension, the indices that use the same taps.
  struct Kind {
    Range taps;
    std::vector<Link> members;  ///< source and target
  };
  std::array<std::vector<Kind>, 3> kinds;
  for (int d = 0; d < 3; ++d) {
    const Range targets = targets_along(d, band);
    for (int64_t i = targets.first; i < targets.end(); ++i) {
      const Reach reach = dimensions_[d].reach(i);
      auto kind = std::ranges::find_if(kinds[d], [&](const Kind& other) {
        return other.taps.first == reach.taps.first && other.taps.count == reach.taps.count;
      });
      if (kind == kinds[d].end()) kind = kinds[d].insert(kind, {reach.taps, {}});
      const int64_t source =
          (reach.source * source_strides_[d]) - (d == outer_ ? band.source.first : 0);
      kind->members.push_back(
          {static_cast<int32_t>(reach.taps.count > 0 ? source * source_pitch : 0),
           static_cast<int32_t>((i - targets.first) * target_strides_[d] * target_pitch)});
    }
  }

  const int64_t total = band.images.count * band.target.count;
  Routes routes{{}, scratch<int32_t>(total), scratch<int32_t>(total), {}};
  auto* sources = routes.sources.data<int32_t>();
  auto* targets = routes.targets.data<int32_t>();
  int64_t row = 0;
  const auto add_cohort = [&](const std::array<const Kind*, 3>& kind) {
    Cohort cohort{{row, 0}, {std::ssize(routes.links), 0}, merges ? kind[2]->taps.count : 1};
    for (int64_t image = 0; image < band.images.count; ++image) {
      for (const Link z : kind[0]->members) {
        for (const Link y : kind[1]->members) {
          const auto source = static_cast<int32_t>(image * band.source.count * source_pitch);
          const auto target = static_cast<int32_t>(image * band.target.count * target_pitch);
          for (const Link x : kind[2]->members) {
            sources[row] = source + z.a + y.a + x.a;
            targets[row++] = target + z.b + y.b + x.b;
          }
        }
      }
    }
    const int64_t across = merges ? std::min<int64_t>(1, cohort.run) : kind[2]->taps.count;
    for (int64_t z = 0; z < kind[0]->taps.count; ++z) {
      for (int64_t y = 0; y < kind[1]->taps.count; ++y) {
        for (int64_t x = 0; x < across; ++x) {
          const int64_t steps[] = {z, y, x};
          int64_t source = 0;
          int64_t tap = 0;
          for (int d = 0; d < 3; ++d) {
            const Dimension& along = dimensions_[d];
            source += steps[d] * along.source_step * source_strides_[d];
            tap = (tap * along.window.kernel) + kind[d]->taps.first + (steps[d] * along.tap_step);
          }
          routes.links.push_back(
              {static_cast<int32_t>(source * source_pitch), static_cast<int32_t>(tap * tap_pitch)});
        }
      }
    }
    cohort.rows.count = row - cohort.rows.first;
    cohort.links.count = std::ssize(routes.links) - cohort.links.first;
    routes.cohorts.push_back(cohort);
  };
  for (const Kind& z : kinds[0]) {
    for (const Kind& y : kinds[1]) {
      for (const Kind& x : kinds[2]) add_cohort({&z, &y, &x});
    }
  }
  return routes;
}

int64_t Bands::uses_of(int64_t tap, const Band& band, int64_t source_pitch, int64_t target_pitch,
                       Link* uses) const {
  std::array<int64_t, 3> counts;
  std::array<int64_t, 3> steps;
  int64_t source = -band.source.first;
  int64_t target = 0;
  for (int d = 2; d >= 0; tap /= dimensions_[d--].window.kernel) {
    const WindowAxis& w = dimensions_[d].window;
    const Range targets = targets_along(d, band);
    const int64_t start = (targets.first * w.stride) - w.padding + (tap % w.kernel * w.dilation);
    const auto [first, length] = Inside(start, w.stride, targets.count, w.input);
    if (length == 0) return 0;
    counts[d] = length;
    steps[d] = length > 1 ? w.stride * source_strides_[d] : 0;
    source += (start + (first * w.stride)) * source_strides_[d];
    target += first * target_strides_[d];
  }
  Link* next = uses;
  for (int64_t image = 0; image < band.images.count; ++image) {
    for (int64_t z = 0; z < counts[0]; ++z) {
      for (int64_t y = 0; y < counts[1]; ++y) {
        const int64_t from = source + (image * band.source.count) + (z * steps[0]) + (y * steps[1]);
        const int64_t to = target + (image * band.target.count) + (z * target_strides_[0]) +
                           (y * target_strides_[1]);
        for (int64_t x = 0; x < counts[2]; ++x) {
          *next++ = {static_cast<int32_t>((from + (x * steps[2])) * source_pitch),
                     static_cast<int32_t>((to + x) * target_pitch)};
        }
      }
    }
  }
  return next - uses;
}

}  // namespace surefoot::cpu
