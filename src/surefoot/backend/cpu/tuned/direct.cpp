#include "surefoot/backend/cpu/tuned/direct.h"

#include "surefoot/backend/cpu/tuned/bands.h"

/// A band of the source is staged with its channels last. Each tap is then a matrix product, which
/// reads its rows where they lie: strides, dilation and padding are only offsets.
namespace surefoot::cpu {
namespace {

using Pass = ConvolutionProblem::Pass;

/// The positions that share one packing of the weight, or of its gradient.
constexpr int64_t kBandRows = 256;
constexpr int64_t kLeastBandRows = 48;
/// The packed weight of a chunk of channels stays in the first-level cache.
constexpr int64_t kChunkElements = 4608;
constexpr int64_t kMostTaps = 512;
/// These bound a task's memory and its time, and keep offsets within 32 bits.
constexpr double kMostStagedElements = 1 << 22;
constexpr double kMostSlabWork = 1 << 29;
constexpr double kLeastParallelWork = 1 << 20;

class Direct {
 public:
  explicit Direct(const ConvolutionProblem& p, const Extras& extras = {})
      : p_(p), extras_(extras), source_(p, backward_), target_(p, !backward_) {
    for (const WindowAxis& w : p.window) taps_ *= w.kernel;
    const int64_t most = std::max<int64_t>(1, kChunkElements / taps_ / (width_ * width_));
    chunk_ =
        std::min(source_.channels, even_size(ceil_div(source_.channels, width_), most) * width_);
    chunks_ = ceil_div(source_.channels, chunk_);
    // Positions that are a high power of two apart would share few cache sets.
    const int64_t lines = ceil_div(chunk_, width_);
    pitch_ = 2 * chunk_ <= width_ ? chunk_ : (lines > 2 ? lines | 1 : lines) * width_;
  }

  bool is_suitable() const {
    // The general contraction scatters a strided input gradient, which costs more than idle lanes.
    const bool scatters = backward_ && p_.window[2].stride > 1 && 2 * target_.channels >= width_;
    const bool fills_lines = 4 * target_.channels > 3 * panels_ * width_ || panels_ > 2 || scatters;
    // Padding far wider than the image would hide how much of it a band reads.
    for (const WindowAxis& w : p_.window) {
      if (w.padding > w.input + w.kernel) return false;
    }
    const double slab = Bands::least_size(p_);
    // Over long rows of positions the general contraction is as fast for the weight gradient.
    const bool skips =
        taps_ > 1 ? target_.plane <= 36 : source_.plane > std::max<int64_t>(target_.plane, 64);
    if (p_.pass == Pass::WeightGradient && !skips) return false;
    return fills_lines && taps_ <= kMostTaps &&
           (p_.pass == Pass::Forward || source_.channels >= 8) &&
           slab * static_cast<double>(chunks_ * pitch_) <= kMostStagedElements &&
           slab * static_cast<double>(taps_ * source_.channels * width_) <= 8 * kMostSlabWork;
  }

  void run() {
    find_places();
    packed_ = extras_.packed_as(packing());
    p_.pass == Pass::WeightGradient ? correlate() : convolve();
  }

  /// (group, panel, chunk, tap, channel, lane)
  Packing packing() const {
    return {Packing::Method::Direct,
            active_isa(),
            p_.groups * panels_ * chunks_ * kernels_size(),
            {p_.groups, source_.channels, target_.channels, taps_, backward_}};
  }

  void pack(float* packed) {
    find_places();
    parallel_for(p_.groups * panels_ * chunks_, 16, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        pack_chunk(i / chunks_ / panels_, i / chunks_ % panels_, i % chunks_,
                   packed + (i * kernels_size()));
      }
    });
  }

 private:
  void find_places() {
    const int64_t count = chunk_ * taps_;
    places_ = scratch<int32_t>(count);
    auto* place = places_.data<int32_t>();
    for (int64_t c = 0; c < chunk_; ++c) {
      for (int64_t t = 0; t < taps_; ++t)
        *place++ = static_cast<int32_t>(((t * chunk_) + c) * width_);
    }
  }

  int64_t kernels_size() const { return chunk_ * taps_ * width_; }
  double work() const {
    return static_cast<double>(p_.batch * p_.groups) * static_cast<double>(weights()) *
           static_cast<double>((backward_ ? source_ : target_).plane);
  }
  int64_t weights() const { return source_.channels * target_.channels * taps_; }
  /// Fewer than `rows` where a band that long would stage too much.
  int64_t affordable(int64_t rows) const {
    const double each =
        static_cast<double>(chunks_ * pitch_) *
        std::max(1.0, static_cast<double>(source_.plane) / static_cast<double>(target_.plane));
    return std::clamp<int64_t>(static_cast<int64_t>(kMostStagedElements / 4 / each), 1, rows);
  }
  Range chunk_at(int64_t chunk) const {
    return {chunk * chunk_, std::min(chunk_, source_.channels - (chunk * chunk_))};
  }
  Range lanes_of(int64_t panel) const {
    return {panel * width_, std::min(width_, target_.channels - (panel * width_))};
  }
  int64_t chunk_size(const Band& band) const {
    return (band.images.count * band.source.count * pitch_) + width_;
  }

  /// Returns (chunk, image, position, channel).
  Block stage_source(int64_t group, const Band& band, bool parallel) const {
    Block staged = scratch(chunks_ * chunk_size(band));
    const int64_t count = band.source.count > 0 ? ceil_div(source_.channels, width_) : 0;
    const int64_t grain =
        ceil_div(512, std::max<int64_t>(1, band.images.count * band.source.count));
    parallel_for(count, parallel ? grain : count, [&](int64_t begin, int64_t end) {
      for (int64_t c = begin * width_; c < end * width_; c += width_) {
        const auto* source = static_cast<const float*>(p_.first);
        const Range lanes{c, std::min(width_, source_.channels - c)};
        Sheet<const float> sheet =
            extras_.channels_last
                ? source_.sheet_across(source, group, lanes, band.images, band.source)
                : source_.sheet(source, group, lanes, band.images, band.source);
        sheet.line_pitch = pitch_;
        kernels_.interleave(sheet,
                            staged.data<float>() + (c / chunk_ * chunk_size(band)) + (c % chunk_));
      }
    });
    return staged;
  }

  /// The kernels between `channels` of the source and `lanes` of the target, which are packed as
  /// (tap, channel, lane).
  template <class T>
  Sheet<T> kernels_of(T* weight, Range lanes, Range channels) const {
    const int64_t pitch = (backward_ ? target_ : source_).channels * taps_;
    const int32_t* places = taps_ > 1 ? places_.data<int32_t>() : nullptr;
    if (backward_) {
      return {weight + (channels.first * pitch) + (lanes.first * taps_),
              lanes.count,
              taps_,
              taps_,
              channels.count,
              pitch,
              places};
    }
    return {weight + (lanes.first * pitch) + (channels.first * taps_),
            lanes.count,
            pitch,
            channels.count * taps_,
            1,
            0,
            places};
  }

  void pack_chunk(int64_t group, int64_t panel, int64_t chunk, float* packed) const {
    const float* weight = static_cast<const float*>(p_.second) + (group * weights());
    const Sheet<const float> kernels = kernels_of(weight, lanes_of(panel), chunk_at(chunk));
    if (backward_ && taps_ == 1) {
      kernels_.deal(kernels.data, kernels.runs, kernels.run_pitch, kernels.lanes, packed, 0);
    } else {
      kernels_.interleave(kernels, packed);
    }
  }

  void convolve_band(int64_t group, const Band& band, bool parallel) const {
    const Block staged = stage_source(group, band, parallel);
    const bool merges =
        !backward_ && chunks_ == 1 && pitch_ == chunk_ && p_.window[2].dilation == 1;
    const Routes routes = bands_->routes(band, pitch_, width_, chunk_ * width_, merges);
    const Cohort& longest =
        *std::ranges::max_element(routes.cohorts, {}, [](const Cohort& c) { return c.rows.count; });
    run_tasks(parallel, panels_, [&](int64_t begin, int64_t end) {
      const Block packed = scratch(packed_ != nullptr ? 0 : kernels_size());
      const Block sums = scratch(band.images.count * band.target.count * width_);
      for (int64_t panel = begin; panel < end; ++panel) {
        const Range lanes = lanes_of(panel);
        const BiasLine bias(static_cast<const float*>(p_.bias),
                            (group * target_.channels) + lanes.first, lanes.count);
        PanelProduct product{.b = packed.data<float>(), .c = sums.data<float>(), .c_pitch = width_};
        for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
          const Range channels = chunk_at(chunk);
          Ahead next;
          if (packed_ != nullptr) {
            product.b =
                packed_ + (((((group * panels_) + panel) * chunks_) + chunk) * kernels_size());
            next = following(product.b, kernels_size(), kernels_size(), longest.rows.count);
          } else {
            pack_chunk(group, panel, chunk, packed.data<float>());
          }
          product.a = staged.data<float>() + (chunk * chunk_size(band));
          product.addend = chunk > 0 ? product.c : bias.get();
          for (const Cohort& cohort : routes.cohorts) {
            if (chunk > 0 && cohort.links.count == 0) continue;
            product.rows = cohort.rows.count;
            product.depth = cohort.run * channels.count;
            product.a_rows = routes.sources.data<int32_t>() + cohort.rows.first;
            product.c_rows = routes.targets.data<int32_t>() + cohort.rows.first;
            product.links = routes.links.data() + cohort.links.first;
            product.link_count = cohort.links.count;
            product.ahead = &cohort == &longest ? next : Ahead{};
            kernels_.multiply_windows(product);
          }
        }
        const Sheet<float> result =
            target_.sheet(static_cast<float*>(p_.result), group, lanes, band.images, band.target);
        kernels_.deinterleave(product.c, result, false);
        finish_(result);
      }
    });
  }

  void convolve() {
    const int64_t threads = work() >= kLeastParallelWork ? num_threads() : 1;
    // Shallow sums leave room for longer bands, and want them to repay their routes.
    const int64_t longest =
        kBandRows *
        (pitch_ < width_ ? 3 : std::clamp<int64_t>(target_.plane / source_.plane, 1, 4));
    const int64_t shared_out = p_.groups * p_.batch * target_.plane * (panels_ >= 8 ? panels_ : 1);
    const int64_t share = ceil_div(shared_out, threads);
    const Bands bands(p_, affordable(std::clamp(share, kLeastBandRows, longest)));
    bands_ = &bands;
    const int64_t tasks = p_.groups * bands.count();
    const bool by_bands = tasks >= 4 * threads || tasks >= panels_;
    const double band_work = work() / static_cast<double>(tasks);
    const bool outer = threads > 1 && by_bands && band_work <= kMostSlabWork;
    run_tasks(outer, tasks, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        convolve_band(task % p_.groups, bands[task / p_.groups],
                      !outer && (threads > 1 || band_work > kMostSlabWork));
        poll_interrupt();
      }
    });
  }

  void correlate_band(int64_t group, const Band& band, float* weight, bool accumulate,
                      bool parallel) const {
    const Block staged = stage_source(group, band, parallel);
    const int64_t rows = band.images.count * band.target.count;
    const Block links = scratch<Link>(taps_ * rows);
    std::array<int64_t, kMostTaps> counts;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      counts[tap] = bands_->uses_of(tap, band, pitch_, width_, links.data<Link>() + (tap * rows));
    }
    const int64_t parts = parallel ? std::min(chunks_, ceil_div(num_threads(), panels_)) : 1;
    run_tasks(parallel, parts * panels_, [&](int64_t begin, int64_t end) {
      const Block gradient = scratch(rows * width_);
      const Block sums = scratch(chunk_ * taps_ * width_);
      for (int64_t task = begin; task < end; ++task) {
        const Range lanes = lanes_of(task % panels_);
        kernels_.interleave(target_.sheet(static_cast<const float*>(p_.second), group, lanes,
                                          band.images, band.target),
                            gradient.data<float>());
        const Range mine = part_of({0, chunks_}, parts, task / panels_);
        for (int64_t chunk = mine.first; chunk < mine.end(); ++chunk) {
          const Range channels = chunk_at(chunk);
          PanelProduct product{.rows = channels.count,
                               .a = staged.data<float>() + (chunk * chunk_size(band)),
                               .b = gradient.data<float>(),
                               .c_pitch = width_};
          for (int64_t tap = 0; tap < taps_; ++tap) {
            product.c = sums.data<float>() + (tap * chunk_ * width_);
            product.links = links.data<Link>() + (tap * rows);
            product.link_count = counts[tap];
            kernels_.multiply_links(product);
          }
          kernels_.deinterleave(sums.data<float>(), kernels_of(weight, lanes, channels),
                                accumulate);
        }
      }
    });
  }

  void correlate() {
    const Bands bands(p_, affordable(kBandRows));
    bands_ = &bands;
    const bool parallel = work() >= kLeastParallelWork;
    const bool by_groups =
        parallel && p_.groups >= 32 && work() <= kMostSlabWork * static_cast<double>(p_.groups);
    run_tasks(by_groups, p_.groups, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        sum_slices(bands.count(), weights(), panels_, parallel && !by_groups,
                   static_cast<float*>(p_.result) + (group * weights()),
                   [&](int64_t band, float* sum, bool accumulate, bool within) {
                     correlate_band(group, bands[band], sum, accumulate, within);
                   });
      }
    });
  }

  const PanelKernels& kernels_ = active_panel_kernels();
  const ConvolutionProblem& p_;
  Extras extras_;
  Finisher finish_{extras_, p_.result};
  const float* packed_ = nullptr;
  bool backward_ = p_.pass == Pass::InputGradient;
  Side source_;
  Side target_;
  int64_t width_ = kernels_.width;
  int64_t panels_ = ceil_div(target_.channels, width_);
  int64_t taps_ = 1;
  int64_t chunk_;  ///< channels of the source that are multiplied at a time
  int64_t chunks_;
  int64_t pitch_;  ///< between the staged positions of a chunk
  Block places_;
  const Bands* bands_ = nullptr;
};

}  // namespace

bool try_direct_convolution(const ConvolutionProblem& problem, const Extras& extras) {
  if (problem.dtype != DType::Float32) return false;
  Direct direct(problem, extras);
  if (!direct.is_suitable()) return false;
  direct.run();
  return true;
}

std::optional<Packing> direct_packing(const ConvolutionProblem& problem) {
  const Direct direct(problem);
  return direct.is_suitable() ? std::optional(direct.packing()) : std::nullopt;
}

void pack_direct(const ConvolutionProblem& problem, float* packed) { Direct(problem).pack(packed); }

}  // namespace surefoot::cpu
