#include "surefoot/backend/cpu/isa/softmax.h"

#include "surefoot/backend/cpu/isa/lines.h"
#include "surefoot/backend/cpu/isa/planes.h"
#include "surefoot/backend/cpu/isa/strips.h"
#include "surefoot/ir/math.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using lines::kFloats;
using lines::load_some;
using lines::only;
using lines::store_some;
using strips::greater;
using Pass = SoftmaxTile::Pass;

/// `e^x` for `x` that is not positive, down to the least subnormal number.
SUREFOOT_INLINE Floats exponential(Floats x) {
  const Mask<float> stays = ~(x < -104.0F);
  const auto e = strips::split_exponential(only(stays, x));
  const Floats raised = only(stays, Floats(Vector<uint32_t>(e.power) + (64U << 23)));
  return multiply_add(raised, e.excess, raised) * 0x1p-64F;
}

template <int Half = kFloats / 2>
SUREFOOT_INLINE Floats greatest_lane(Floats v) {
  v = greater(shuffle<[](int i) { return i ^ Half; }>(v, v), v);
  if constexpr (Half > 1) v = greatest_lane<Half / 2>(v);
  return v;
}

/// The classes of one place, or those of a place in each lane. `output` may then be `input`.
struct Line {
  /// A NaN is left for the sum to find.
  Floats largest() const {
    Floats even = splat(-strips::kInfinity);
    Floats odd = greater(load(input + size - kFloats), even);
    int64_t i = 0;
    for (; i + (2 * kFloats) <= size; i += 2 * kFloats) {
      even = greater(load(input + i), even);
      odd = greater(load(input + i + kFloats), odd);
    }
    if (i + kFloats <= size) even = greater(load(input + i), even);
    return one_place ? greatest_lane(greater(even, odd)) : greater(even, odd);
  }

  template <class Term>
  Floats total(Term term) const {
    const Floats lanes = lines::sum(size, term);
    return one_place ? splat(sum_of_lanes<float>(lanes)) : lanes;
  }

  Floats log_total(Floats top) const {
    const Floats sum =
        total([x = input, top](int64_t i) { return exponential(load(x + i) - top); });
    if (one_place) return splat(ir::math::log(sum[0]));
    float each[kFloats];
    store(each, sum);
#pragma GCC unroll 1
    for (float& lane : each) lane = ir::math::log(lane);
    return load(each);
  }

  int64_t size;
  bool one_place;
  const float* input;
  const float* grad;
  float* output;
};

void compute(const SoftmaxTile& tile, const Line& line, int64_t place) {
  const float* const x = line.input;
  const float* const g = line.grad;
  float* const y = line.output;
  const int64_t places = line.one_place ? 1 : tile.places - place;
  const auto of_place = [&](const float* values) {
    return line.one_place ? splat(values[place]) : load_some(values + place, places);
  };
  switch (tile.pass) {
    case Pass::Softmax: {
      const Floats top = line.largest();
      const Floats share = 1.0F / line.total([=](int64_t i) {
        const Floats term = exponential(load(x + i) - top);
        store(y + i, term);
        return term;
      });
      return lines::write(y, line.size, [=](int64_t i) { return load(y + i) * share; });
    }
    case Pass::LogSoftmax:
    case Pass::Statistics: {
      const Floats top = line.largest();
      const Floats log_total = line.log_total(top);
      if (tile.pass == Pass::LogSoftmax)
        return lines::write(y, line.size, [=](int64_t i) { return load(x + i) - top - log_total; });
      store_some(tile.largest + place, places, top);
      return store_some(tile.log_total + place, places, log_total);
    }
    case Pass::SoftmaxGradient: {
      const Floats mean = line.total([=](int64_t i) { return load(g + i) * load(x + i); });
      return lines::write(y, line.size,
                          [=](int64_t i) { return load(x + i) * (load(g + i) - mean); });
    }
    case Pass::LogSoftmaxGradient: {
      const Floats total = line.total([=](int64_t i) { return load(g + i); });
      return lines::write(y, line.size, [=](int64_t i) {
        return load(g + i) - (exponential(load(x + i)) * total);
      });
    }
    case Pass::Scaled: {
      const Floats top = of_place(tile.largest);
      const Floats log_total = of_place(tile.log_total);
      const Floats factor = of_place(tile.factors);
      return lines::write(y, line.size, [=](int64_t i) {
        return exponential(load(x + i) - top - log_total) * factor;
      });
    }
  }
}

/// Each vector of places gets its classes one after another.
void stage(const SoftmaxTile& tile, const float* from, float* to) {
  const int64_t length = tile.length;
  const int64_t places = tile.places;
  for (int64_t p = 0; tile.inner == 1 && p < places; p += kFloats) {
    interleave({from + (p * length), length, lesser(kFloats, places - p)}, length,
               [line = reinterpret_cast<Floats*>(to + (p * length))](int64_t c) -> Floats& {
                 return line[c];
               });
  }
  for (int64_t c = 0; tile.inner > 1 && c < length; ++c, from += tile.inner, to += kFloats) {
    for (int64_t p = 0; p < places; p += kFloats)
      store(to + (p * length), load_some(from + p, places - p));
  }
}

void unstage(const SoftmaxTile& tile, const float* from, float* to) {
  const int64_t length = tile.length;
  const int64_t places = tile.places;
  for (int64_t p = 0; tile.inner == 1 && p < places; p += kFloats) {
    deinterleave<float>(
        {to + (p * length), length, lesser(kFloats, places - p)}, length,
        [line = from + (p * length)](int64_t c) { return load(line + (c * kFloats)); });
  }
  for (int64_t c = 0; tile.inner > 1 && c < length; ++c, from += kFloats, to += tile.inner) {
    for (int64_t p = 0; p < places; p += kFloats)
      store_some(to + p, places - p, load(from + (p * length)));
  }
}

/// The normal distribution, or its approximation, and its derivative.
struct Distribution {
  Floats below;
  Floats density;
};

SUREFOOT_INLINE Distribution normal(Floats x) {
  // The tail over the density is smooth in `t`, so one exponential serves both.
  constexpr float kRatio[] = {0.119641282F,   0.120616786F, 0.100499526F,  0.127419785F,
                              -0.0528244786F, 0.206631571F, -0.157966256F, 0.0359818004F};
  const Floats t = 1.0F / multiply_add(strips::magnitude(x), splat(0.3F), splat(1.0F));
  Floats ratio = splat(kRatio[7]);
  for (int i = 6; i >= 0; --i) ratio = multiply_add(ratio, t, splat(kRatio[i]));
  const Floats bell = strips::decay(x * x * -0.5F);
  const Floats tail = ratio * t * bell;
  return {x < 0.0F ? tail : 1.0F - tail, bell * 0.398942280F};
}

SUREFOOT_INLINE Distribution nearly_normal(Floats x) {
  constexpr float kLinear = 1.59576912F;  // twice the square root of 2 / pi
  constexpr float kCubic = kLinear * 0.044715F;
  const Floats square = x * x;
  const Floats odds =
      strips::decay(strips::magnitude(x) * multiply_add(square, splat(-kCubic), splat(-kLinear)));
  const Floats most = 1.0F / (1.0F + odds);
  const Floats tail = odds * most;
  return {x < 0.0F ? tail : most,
          tail * most * multiply_add(square, splat(3 * kCubic), splat(kLinear))};
}

template <bool ByTanh, bool Backward>
void gelu(GeluProblem p, int64_t begin, int64_t end) {
  const auto at = [&](int64_t i, int64_t count) {
    const Floats x = load_some(p.input + i, count);
    const Distribution d = ByTanh ? nearly_normal(x) : normal(x);
    store_some(p.output + i, count,
               Backward ? load_some(p.grad + i, count) * multiply_add(x, d.density, d.below)
                        : x * d.below);
  };
  for (; begin + kFloats <= end; begin += kFloats) at(begin, kFloats);
  if (begin < end) at(begin, end - begin);
}

}  // namespace

void softmax_tile(const SoftmaxTile& tile) {
  const int64_t length = tile.length;
  if (tile.scratch == nullptr) {
    for (int64_t p = 0; p < tile.places; ++p) {
      compute(tile,
              {length, true, tile.input + (p * length),
               tile.grad != nullptr ? tile.grad + (p * length) : nullptr,
               tile.output != nullptr ? tile.output + (p * length) : nullptr},
              p);
    }
    return;
  }
  float* const input = tile.scratch;
  float* const grad = input + ((tile.places + kFloats - 1) / kFloats * kFloats * length);
  stage(tile, tile.input, input);
  if (tile.grad != nullptr) stage(tile, tile.grad, grad);
  for (int64_t p = 0; p < tile.places; p += kFloats) {
    float* const line = input + (p * length);
    compute(tile, {length * kFloats, false, line, grad + (p * length), line}, p);
  }
  if (tile.output != nullptr) unstage(tile, input, tile.output);
}

void gelu_range(const GeluProblem& p, int64_t begin, int64_t end) {
  if (p.grad == nullptr) return (p.by_tanh ? gelu<true, false> : gelu<false, false>)(p, begin, end);
  (p.by_tanh ? gelu<true, true> : gelu<false, true>)(p, begin, end);
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
