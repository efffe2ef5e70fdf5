#include "surefoot/ops/loss.h"

#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/softmax_tuned.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

int class_dim(const Tensor& input) { return input.rank() == 1 ? 0 : 1; }

void check_scores(const Tensor& input, const Tensor& target, const OptionalTensor& weight) {
  require_rank("input", input, 1, Shape::kMaxRank);
  require_floating("input", input);
  require_same_device(input, target);
  if (!weight) return;
  require_shape("weight", *weight, {input.size(class_dim(input))});
  require_floating("weight", *weight);
  require_same_device(input, *weight);
}

/// Checks `target`, and returns its classes with -1 for those that are ignored.
Tensor checked_classes(const Tensor& input, const Tensor& target, int64_t ignore_index) {
  const Shape shape = DimSet::only(class_dim(input)).reduced(input.shape(), false);
  const bool lone = shape.rank() == 0 && target.shape() == Shape{1};
  require<ValueError>(target.shape() == shape || lone, "target must have shape ", shape,
                      " to match input of shape ", input.shape(), ", got ", target.shape());
  require_in_range("target", target, 0, input.size(class_dim(input)), ignore_index);
  return map(
      DType::Int64, [](Expr i, Expr ignored) { return select(i == ignored, -1, i); },
      lone ? reshaped(target, shape) : target, ignore_index);
}

/// Each class's weight, laid along the class dimension of `input`.
Operand class_weights(const Tensor& input, const OptionalTensor& weight) {
  if (!weight) return 1;
  return reshaped(*weight, DimSet::all(input.rank())
                               .without(DimSet::only(class_dim(input)))
                               .reduced(input.shape(), true));
}

/// Whether `target` is known to be valid and to hold no `ignore_index`, and is few enough for a
/// float32 to count.
bool ignores_none(const Tensor& input, const Tensor& target, int64_t ignore_index) {
  const int dim = class_dim(input);
  if (target.numel() > (1 << 24) ||
      target.shape() != DimSet::only(dim).reduced(input.shape(), false))
    return false;
  const auto range = quick_range(target);
  return range && range->min >= 0 && range->max < input.size(dim) &&
         (ignore_index < range->min || ignore_index > range->max);
}

/// The score of each sample's class, or 0 for class -1.
Tensor picked(const Tensor& scores, const Tensor& classes) {
  const int dim = class_dim(scores);
  const Tensor column = reshaped(classes, scores.shape().with(dim, 1));
  return reshaped(take_elements(scores, dim, column), classes.shape());
}

/// From log-probabilities in a math dtype.
Tensor class_loss(const Tensor& log_p, const Tensor& classes, const OptionalTensor& weight,
                  Reduction reduction, double smoothing) {
  const int dim = class_dim(log_p);
  const DType dtype = log_p.dtype();
  const Tensor weights =
      weight ? reindex(*weight, {{classes.shape(), {Index::extra(0)}}, {classes}}) : ge(classes, 0);
  Tensor losses =
      map(dtype, [](Expr x, Expr w) { return 0 - (x * w); }, picked(log_p, classes), weights);
  if (smoothing > 0) {
    const auto formula = [](Expr loss, Expr keep, Expr all, Expr share, Expr label) {
      return (loss * keep) - select(label >= 0, all * share, 0);
    };
    losses = map(dtype, formula, losses, 1 - smoothing,
                 reduce(log_p * class_weights(log_p, weight), Combine::Add, DimSet::only(dim)),
                 smoothing / static_cast<double>(log_p.size(dim)), exact(classes));
  }
  return reduction == Reduction::Mean ? sum(losses) / sum(weights, {}, false, dtype)
                                      : reduced(losses, reduction);
}

Tensor composed_cross_entropy(const Tensor& input, const Tensor& target,
                              const OptionalTensor& weight, int64_t ignore_index,
                              Reduction reduction, double smoothing) {
  const Tensor classes = checked_classes(input, target, ignore_index);
  const Tensor log_p = log_softmax(input, class_dim(input), math_dtype(input.dtype()));
  return cast(class_loss(log_p, classes, weight, reduction, smoothing), input.dtype());
}

bool can_tune_loss(const Tensor& input, const Tensor& target, const OptionalTensor& weight) {
  const int dim = class_dim(input);
  return can_tune_softmax(input, dim) && is_integer(target.dtype()) &&
         target.shape() == DimSet::only(dim).reduced(input.shape(), false) &&
         (!weight || (weight->dtype() == input.dtype() && !needs_history({weight})));
}

Operand broadcast_factor(const char* argument, const OptionalTensor& given, const Tensor& input) {
  if (!given) return 1;
  require<ValueError>(broadcasts_to(given->shape(), input.shape()), argument,
                      " must broadcast to the input's shape ", input.shape(), ", got ",
                      given->shape());
  require_real(argument, given->dtype());
  return *given;
}

Tensor weighted(const Tensor& losses, const OptionalTensor& weight, const Tensor& input) {
  if (!weight) return losses;
  require_shape("weight", *weight, input.shape());
  return losses * *weight;
}

Tensor reduced_by_weight(const Tensor& losses, const OptionalTensor& weight, const Tensor& input,
                         Reduction reduction) {
  const Tensor terms = weighted(losses, weight, input);
  if (!weight || reduction != Reduction::Mean) return reduced(terms, reduction);
  const DType dtype = floating(terms.dtype());
  return cast(sum(terms, {}, false, math_dtype(dtype)) / sum(*weight, {}, false, math_dtype(dtype)),
              dtype);
}

DType floating_pair(const Tensor& input, const Tensor& target) {
  const DType dtype = common_dtype(input, target);
  require<TypeError>(is_floating(dtype), "input and target must have a floating-point dtype, got ",
                     dtype);
  return dtype;
}

void require_probabilities(const char* argument, const Tensor& values) {
  const Tensor outside = map([](Expr x) { return ~((x >= 0) & (x <= 1)); }, values);
  require_none(values, outside, [&](const Offender& bad) {
    fail<ValueError>(argument, bad.place, " must be in [0, 1], got ", bad.value);
  });
}

/// `log_p` held above -100. Near 0 it keeps a steep but finite slope, so that a prediction which is
/// entirely wrong still gets a gradient.
Expr bounded_log(const Expr& p, const Expr& log_p) {
  return select(p < 1e-12, detach(maximum(log_p, -100)) + ((p - detach(p)) * 1e12), log_p);
}

}  // namespace

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Mean ? mean(losses) : sum(losses);
}

Reduction parse_reduction(std::string_view reduction) {
  return static_cast<Reduction>(choose("reduction", reduction, {"none", "mean", "sum"}));
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                int64_t ignore_index, Reduction reduction) {
  const Op op{"nll_loss"};
  check_scores(input, target, weight);
  if (!weight && ignores_none(input, target, ignore_index)) {
    const DType dtype = math_dtype(input.dtype());
    const Tensor losses =
        map(dtype, [](Expr x) { return 0 - x; }, picked(cast(input, dtype), copy(target)));
    return cast(reduced(losses, reduction), input.dtype());
  }
  const Tensor classes = checked_classes(input, target, ignore_index);
  return cast(class_loss(cast(input, math_dtype(input.dtype())), classes, weight, reduction, 0),
              input.dtype());
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                     int64_t ignore_index, Reduction reduction, double label_smoothing) {
  const Op op{"cross_entropy"};
  check_scores(input, target, weight);
  require<ValueError>(label_smoothing >= 0 && label_smoothing <= 1,
                      "label_smoothing must be in [0, 1], got ", label_smoothing);
  const int dim = class_dim(input);
  const DType dtype = math_dtype(input.dtype());
  if (!is_floating(target.dtype()) || target.shape() != input.shape()) {
    if (label_smoothing > 0 || !can_tune_loss(input, target, weight)) {
      return composed_cross_entropy(input, target, weight, ignore_index, reduction,
                                    label_smoothing);
    }
    return tuned_cross_entropy(
        input, dim, target, weight, ignore_index, reduction,
        [](const Tensor& x, const Tensor& y, const OptionalTensor& w, int64_t ignored,
           Reduction how) { return composed_cross_entropy(x, y, w, ignored, how, 0); });
  }
  require<ValueError>(ignore_index < 0,
                      "ignore_index must be negative when target holds probabilities, got ",
                      ignore_index);
  const auto formula = [](Expr log_p, Expr p, Expr keep, Expr share, Expr w) {
    return -log_p * ((p * keep) + share) * w;
  };
  const Tensor terms =
      map(formula, log_softmax(input, dim, dtype), target, 1 - label_smoothing,
          label_smoothing / static_cast<double>(input.size(dim)), class_weights(input, weight));
  return cast(reduced(reduce(terms, Combine::Add, DimSet::only(dim)), reduction),
              common_dtype(input, target));
}

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction,
                const OptionalTensor& weight) {
  const Op op{"mse_loss"};
  require_real("input and target", common_dtype(input, target));
  return reduced_by_weight(map([](Expr x, Expr y) { return (x - y) * (x - y); }, input, target),
                           weight, input, reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction,
               const OptionalTensor& weight) {
  const Op op{"l1_loss"};
  return reduced_by_weight(map([](Expr x, Expr y) { return abs(x - y); }, input, target), weight,
                           input, reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction, double beta) {
  const Op op{"smooth_l1_loss"};
  require<ValueError>(beta >= 0, "beta must be at least 0, got ", beta);
  const auto formula = [](Expr x, Expr y, Expr width) {
    const Expr error = x - y;
    return select(abs(error) < width, 0.5 * error * error / width, abs(error) - (0.5 * width));
  };
  return reduced(map(floating_pair(input, target), formula, input, target, beta), reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction, double delta,
                  const OptionalTensor& weight) {
  const Op op{"huber_loss"};
  require<ValueError>(delta > 0, "delta must be positive, got ", delta);
  const auto formula = [](Expr x, Expr y, Expr width) {
    const Expr error = x - y;
    return select(abs(error) < width, 0.5 * error * error, width * (abs(error) - (0.5 * width)));
  };
  const Tensor losses = map(floating_pair(input, target), formula, input, target, delta);
  return reduced(weighted(losses, weight, input), reduction);
}

Tensor kl_div(const Tensor& input, const Tensor& target, Reduction reduction, bool log_target,
              bool per_sample) {
  const Op op{"kl_div"};
  require_floating("input", input);
  require_floating("target", target);
  const auto from_logs = [](Expr log_q, Expr log_p) { return exp(log_p) * (log_p - log_q); };
  const auto from_plain = [](Expr log_q, Expr p) {
    return select(p == 0, 0, p * log(p)) - (p * log_q);
  };
  const Tensor loss = reduced(
      log_target ? map(from_logs, input, target) : map(from_plain, input, target), reduction);
  return per_sample && input.rank() > 0 ? loss / input.size(0) : loss;
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                            Reduction reduction) {
  const Op op{"binary_cross_entropy"};
  require_floating("input", input);
  require_shape("target", target, input.shape());
  require_like_input("target", target, input);
  const Operand factor = broadcast_factor("weight", weight, input);
  require_probabilities("input", input);
  require_probabilities("target", target);
  const auto formula = [](Expr p, Expr y, Expr w) {
    return w * (((y - 1) * bounded_log(1 - p, log1p(-p))) - (y * bounded_log(p, log(p))));
  };
  return reduced(map(input.dtype(), formula, input, target, factor), reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const OptionalTensor& weight, Reduction reduction,
                                        const OptionalTensor& pos_weight) {
  const Op op{"binary_cross_entropy_with_logits"};
  require_floating("input", input);
  require_shape("target", target, input.shape());
  const auto formula = [](Expr x, Expr y, Expr w, Expr positive) {
    return w * (((1 - y) * x) + ((1 + ((positive - 1) * y)) * log_one_plus_exp(-x)));
  };
  return reduced(map(formula, input, target, broadcast_factor("weight", weight, input),
                     broadcast_factor("pos_weight", pos_weight, input)),
                 reduction);
}

}  // namespace surefoot
