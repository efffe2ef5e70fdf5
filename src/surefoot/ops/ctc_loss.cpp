#include "surefoot/ops/ctc_loss.h"

#include <limits>
#include "surefoot/core/host.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Returns them as an int64 column.
Tensor checked_lengths(const char* argument, const Tensor& lengths, int64_t batch, int64_t most,
                       Device device) {
  require_integer(argument, lengths);
  require<ValueError>(lengths.numel() == batch, argument, " must hold ", batch,
                      " lengths, one for each sample, got shape ", lengths.shape());
  const Tensor wide = cast(lengths, DType::Int64);
  require_none(wide, logical_or(lt(wide, 0), gt(wide, most)), [&](const Offender& bad) {
    fail<ValueError>(argument, bad.place, " must be in [0, ", most, "], got ", bad.value);
  });
  return transfer(reshaped(wide, {batch, 1}), device);
}

int64_t longest(const Tensor& lengths) {
  return lengths.numel() == 0 ? 0 : amax(lengths).item().integer();
}

/// The class of each state of each sample, (batch, 2 * longest + 1): the labels with a blank
/// before, between and after them.
Tensor state_classes(const Tensor& targets, const Tensor& lengths, int64_t classes, int64_t blank) {
  const Index label = coordinate(1) / 2;
  Mapping mapping{{{lengths.size(0), (2 * longest(lengths)) + 1},
                   {coordinate(0), label},
                   (coordinate(1) % 2) & (label < Index::extra(0))},
                  {lengths}};
  if (targets.rank() == 2) {
    const Tensor used = lt(positions_along(targets.size(1), 1, 2, targets.device()), lengths);
    require_in_range("targets", where(used, targets, 0), 0, classes);
  } else {
    const Scalar total = sum(lengths, {}, false, DType::Float64).item();
    require<ValueError>(total.real() == static_cast<double>(targets.numel()),
                        "target_lengths must add up to the ", targets.numel(),
                        " elements of targets, got ", total.integer());
    require_in_range("targets", targets, 0, classes);
    mapping.map.indices = {Index::extra(1) + label};
    mapping.extras.push_back(cumsum(lengths, 0) - lengths);
  }
  return reindex(cast(targets, DType::Int64), mapping, blank);
}

/// Where all three are impossible it has no slope, which keeps NaN out of the gradient.
Expr log_sum(const Expr& a, const Expr& b, const Expr& c) {
  const Expr top = detach(maximum(maximum(a, b), c));
  return select(top == -kInfinity, top, top + log(exp(a - top) + exp(b - top) + exp(c - top)));
}

/// The log-probability of the paths that end in each state, by the forward algorithm.
Tensor final_states(const Tensor& log_probs, const Tensor& classes, const Tensor& lengths) {
  const Shape& shape = classes.shape();
  const Index sample = coordinate(0);
  const Index state = coordinate(1);
  const Mapping previous{{shape, {sample, state - 1}}};
  // A path may skip a blank only between two different labels.
  const Tensor differs = ne(classes, reindex(classes, {{shape, {sample, state - 2}}}));
  const Mapping skipping{{shape, {sample, state - 2}, Index::extra(0)},
                         {cast(differs, DType::Int64)}};
  const Tensor emissions =
      reindex(log_probs,
              {{concat({longest(lengths)}, shape), {coordinate(0), coordinate(1), Index::extra(0)}},
               {classes}});
  Tensor paths = map(
      {log_probs.dtype(), shape, log_probs.device()},
      [](Expr s, Expr certain) { return select(s == 0, certain, -kInfinity); },
      exact(positions_along(shape[1], 1, 2, log_probs.device())), 0.0);
  const auto advance = [](Expr stay, Expr step, Expr skip, Expr emission, Expr t, Expr length) {
    return select(t < length, log_sum(stay, step, skip) + emission, stay);
  };
  int64_t time = 0;
  for (const Tensor& emission : unbind(emissions)) {
    check_interrupt();
    paths = map(advance, paths, reindex(paths, previous, -kInfinity),
                reindex(paths, skipping, -kInfinity), emission, exact(time++), exact(lengths));
  }
  return paths;
}

/// Zero for each sample, with the gradient `exp(log_probs)` at the times that it uses.
Tensor softmax_slope(const Tensor& log_probs, const Tensor& lengths) {
  const auto formula = [](Expr log_p, Expr t, Expr length) {
    const Expr p = exp(log_p);
    return select((t < length) & (p < kInfinity), p - detach(p), 0);
  };
  const Tensor times = positions_along(log_probs.size(0), 0, 3, log_probs.device());
  return sum(map(formula, log_probs, exact(times), exact(lengths)), Ints{0, 2});
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, int64_t blank, Reduction reduction,
                bool zero_infinity) {
  const Op op{"ctc_loss"};
  require_rank("log_probs", log_probs, 2, 3);
  require_floating("log_probs", log_probs);
  require<ValueError>(log_probs.numel() > 0, "log_probs must not be empty, got shape ",
                      log_probs.shape());
  const bool batched = log_probs.rank() == 3;
  const Tensor scores =
      cast(batched ? log_probs : unsqueeze(log_probs, 1), math_dtype(log_probs.dtype()));
  const int64_t batch = scores.size(1);
  const int64_t classes = scores.size(2);
  const Device device = scores.device();
  require<IndexError>(blank >= 0 && blank < classes, "blank must be in [0, ", classes, "), got ",
                      blank);
  require_rank("targets", targets, 1, 2);
  require_integer("targets", targets);
  require<ValueError>(targets.rank() == 1 || targets.size(0) == batch, "targets must have ", batch,
                      " rows, one for each sample, got shape ", targets.shape());
  const Tensor times =
      checked_lengths("input_lengths", input_lengths, batch, scores.size(0), device);
  const Tensor labels =
      checked_lengths("target_lengths", target_lengths, batch, targets.size(-1), device);

  const Tensor paths =
      final_states(scores, state_classes(transfer(targets, device), labels, classes, blank), times);
  const Tensor counts = reshaped(labels, {batch});
  const auto ending = [&](int back) {
    return reindex(paths, {{{batch}, {coordinate(0), (Index::extra(0) * 2) - back}}, {counts}},
                   -kInfinity);
  };
  Tensor losses =
      map([](Expr a, Expr b) { return 0 - log_sum(a, b, -kInfinity); }, ending(0), ending(1));
  if (needs_history({scores})) losses = losses + softmax_slope(scores, times);
  if (zero_infinity) losses = where(eq(losses, kInfinity), 0, losses);
  if (reduction == Reduction::Mean) losses = losses / maximum(counts, 1);
  return cast(reduced(batched ? losses : reshaped(losses, {}), reduction), log_probs.dtype());
}

}  // namespace surefoot
