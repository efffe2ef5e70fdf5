#include "declare.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/ctc_loss.h"
#include "surefoot/ops/margin_loss.h"
#include "surefoot/ops/similarity.h"

namespace surefoot::python {

/// Integers given as a tensor or as Python numbers.
struct SequenceLengths {
  Tensor values;
};

template <>
struct Argument<SequenceLengths> {
  static bool accepts(PyObject* object) {
    return is_tensor(object) || Argument<Ints>::accepts(object);
  }
  static SequenceLengths convert(const Given* given) {
    if (is_tensor(given->object)) return {unwrap(given->object)};
    const Ints numbers = Argument<Ints>::convert(given);
    const std::vector<Scalar> values(numbers.begin(), numbers.end());
    return {tensor(values, {numbers.size()}, {DType::Int64})};
  }
  static constexpr std::array kinds{
      ArgumentKind{accepts, "a tensor or a sequence of integers",
                   "Tensor | SupportsIndex | Sequence[SupportsIndex]"}};
};

namespace {

using Flag = std::optional<bool>;

/// `size_average` and `reduce` are the older spelling of `reduction`, and win if given.
Reduction reduction_of(Flag size_average, Flag reduce, std::string_view reduction) {
  if (!size_average && !reduce) return parse_reduction(reduction);
  if (reduce == false) return Reduction::None;
  return size_average == false ? Reduction::Sum : Reduction::Mean;
}

template <auto kLoss>
Tensor distance_loss(const Tensor& input, const Tensor& target, Flag size_average, Flag reduce,
                     std::string_view reduction, const OptionalTensor& weight) {
  return kLoss(input, target, reduction_of(size_average, reduce, reduction), weight);
}

template <auto kLoss>
Tensor pair_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                 Flag size_average, Flag reduce, std::string_view reduction) {
  return kLoss(input1, input2, target, margin, reduction_of(size_average, reduce, reduction));
}

void declare_likelihoods() {
  declare(
      "cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100, "
      "reduce=None, reduction='mean', label_smoothing=0.0)",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         int64_t ignore_index, Flag reduce, std::string_view reduction, double smoothing) {
        return cross_entropy(input, target, weight, ignore_index,
                             reduction_of(size_average, reduce, reduction), smoothing);
      },
      "The cross-entropy of logits, with classes along dimension 1, against labels of any integer "
      "dtype or against probabilities.");
  declare(
      "nll_loss(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         int64_t ignore_index, Flag reduce, std::string_view reduction) {
        return nll_loss(input, target, weight, ignore_index,
                        reduction_of(size_average, reduce, reduction));
      },
      "Minus the log-probability of each label. The mean divides by the total weight of the labels "
      "not ignored.");
  declare(
      "binary_cross_entropy_with_logits(input, target, weight=None, size_average=None, "
      "reduce=None, reduction='mean', pos_weight=None)",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         Flag reduce, std::string_view reduction, const OptionalTensor& pos_weight) {
        return binary_cross_entropy_with_logits(
            input, target, weight, reduction_of(size_average, reduce, reduction), pos_weight);
      },
      "The cross-entropy of `sigmoid(input)` against probabilities, without overflow.");
  declare(
      "binary_cross_entropy(input, target, weight=None, size_average=None, reduce=None, "
      "reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         Flag reduce, std::string_view reduction) {
        return binary_cross_entropy(input, target, weight,
                                    reduction_of(size_average, reduce, reduction));
      },
      "The cross-entropy between probabilities, with each logarithm held above -100.");
  declare(
      "kl_div(input, target, size_average=None, reduce=None, reduction='mean', log_target=False)",
      kFunctional,
      [](const Tensor& input, const Tensor& target, Flag size_average, Flag reduce,
         std::string_view reduction, bool log_target) {
        const bool per_sample =
            !size_average && !reduce &&
            choose("reduction", reduction, {"none", "mean", "sum", "batchmean"}) == 3;
        return kl_div(input, target,
                      reduction_of(size_average, reduce, per_sample ? "sum" : reduction),
                      log_target, per_sample);
      },
      "`target * (log(target) - input)`. Reduction 'batchmean' gives the Kullback-Leibler "
      "divergence.");
  declare(
      "ctc_loss(log_probs, targets, input_lengths, target_lengths, blank=0, reduction='mean', "
      "zero_infinity=False)",
      kFunctional,
      [](const Tensor& log_probs, const Tensor& targets, const SequenceLengths& input_lengths,
         const SequenceLengths& target_lengths, int64_t blank, std::string_view reduction,
         bool zero_infinity) {
        return ctc_loss(log_probs, targets, input_lengths.values, target_lengths.values, blank,
                        parse_reduction(reduction), zero_infinity);
      },
      "Minus the log-probability of each target, summed over its alignments with `log_probs`, of "
      "shape (time, batch, classes). The gradient assumes that those come from `log_softmax`.");
}

void declare_differences() {
  declare("mse_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)",
          kFunctional, distance_loss<mse_loss>, "The squared differences.");
  declare("l1_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)",
          kFunctional, distance_loss<l1_loss>, "The absolute differences.");
  declare(
      "smooth_l1_loss(input, target, size_average=None, reduce=None, reduction='mean', beta=1.0)",
      kFunctional,
      [](const Tensor& input, const Tensor& target, Flag size_average, Flag reduce,
         std::string_view reduction, double beta) {
        return smooth_l1_loss(input, target, reduction_of(size_average, reduce, reduction), beta);
      },
      "The absolute differences less `beta / 2`, and a parabola where they are below `beta`.");
  declare(
      "huber_loss(input, target, reduction='mean', delta=1.0, weight=None)", kFunctional,
      [](const Tensor& input, const Tensor& target, std::string_view reduction, double delta,
         const OptionalTensor& weight) {
        return huber_loss(input, target, parse_reduction(reduction), delta, weight);
      },
      "Half the squared differences, continued in a straight line beyond `delta`.");
}

void declare_margins() {
  declare(
      "cosine_embedding_loss(input1, input2, target, margin=0, size_average=None, reduce=None, "
      "reduction='mean')",
      kFunctional, pair_loss<cosine_embedding_loss>,
      "`1 - cosine` where `target` is 1, and `max(cosine - margin, 0)` where it is -1.");
  declare(
      "margin_ranking_loss(input1, input2, target, margin=0, size_average=None, reduce=None, "
      "reduction='mean')",
      kFunctional, pair_loss<margin_ranking_loss>,
      "`max(margin - target * (input1 - input2), 0)`.");
  declare(
      "hinge_embedding_loss(input, target, margin=1.0, size_average=None, reduce=None, "
      "reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, double margin, Flag size_average, Flag reduce,
         std::string_view reduction) {
        return hinge_embedding_loss(input, target, margin,
                                    reduction_of(size_average, reduce, reduction));
      },
      "`input` where `target` is 1, and `max(margin - input, 0)` where it is -1.");
  declare(
      "triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2, eps=1e-06, swap=False, "
      "size_average=None, reduce=None, reduction='mean')",
      kFunctional,
      [](const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
         double p, double eps, bool swap, Flag size_average, Flag reduce,
         std::string_view reduction) {
        return triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap,
                                   reduction_of(size_average, reduce, reduction));
      },
      "By how much `negative` falls short of being `margin` further from `anchor` than `positive` "
      "is. With `swap`, it must be that far from `positive` too.");
}

template <auto kLoss>
Tensor plain_loss(const Tensor& input, const Tensor& target, Flag size_average, Flag reduce,
                  std::string_view reduction) {
  return kLoss(input, target, reduction_of(size_average, reduce, reduction));
}

Tensor triplet_loss_with(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                         nb::handle function, double margin, bool swap,
                         std::string_view reduction) {
  const Reduction kind = parse_reduction(reduction);
  if (function.is_none())
    return triplet_margin_loss(anchor, positive, negative, margin, 2, 1e-6, swap, kind);
  if (PyCallable_Check(function.ptr()) == 0)
    fail<TypeError>("distance_function must be a function or None, got ",
                    type_name(function.ptr()));
  require<ValueError>(margin > 0, "margin must be above 0, got ", margin);
  require_rank("positive", positive, anchor.rank());
  require_rank("negative", negative, anchor.rank());
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    const nb::object result = call_user(function, nb::make_tuple(wrap(a), wrap(b)));
    if (is_tensor(result.ptr())) return unwrap(result.ptr());
    fail<TypeError>("distance_function must return a tensor, got ", type_name(result.ptr()));
  };
  const Tensor near = distance(anchor, positive);
  Tensor far = distance(anchor, negative);
  if (swap) far = minimum(far, distance(positive, negative));
  return reduced(relu(margin + near - far), kind);
}

void declare_class_margins() {
  declare("soft_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')",
          kFunctional, plain_loss<soft_margin_loss>,
          "`log(1 + exp(-target * input))`, for targets of 1 or -1.");
  declare("multilabel_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')",
          kFunctional, plain_loss<multilabel_margin_loss>,
          "The hinge loss between each class that a row of `target` lists before a -1, and each "
          "other.");
  declare(
      "multilabel_soft_margin_loss(input, target, weight=None, size_average=None, reduce=None, "
      "reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Flag size_average,
         Flag reduce, std::string_view reduction) {
        return multilabel_soft_margin_loss(input, target, weight,
                                           reduction_of(size_average, reduce, reduction));
      },
      "The binary cross-entropy of logits, averaged over the classes in the last dimension.");
  declare(
      "multi_margin_loss(input, target, p=1, margin=1.0, weight=None, size_average=None, "
      "reduce=None, reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, int64_t p, double margin,
         const OptionalTensor& weight, Flag size_average, Flag reduce, std::string_view reduction) {
        return multi_margin_loss(input, target, p, margin, weight,
                                 reduction_of(size_average, reduce, reduction));
      },
      "The hinge loss between the target class and each other, to the power `p`.");
  declare(
      "triplet_margin_with_distance_loss(anchor, positive, negative, *, distance_function=None, "
      "margin=1.0, swap=False, reduction='mean')",
      kFunctional, triplet_loss_with,
      "`triplet_margin_loss`, with distances from a function of two tensors.");
}

void declare_distributions() {
  declare(
      "poisson_nll_loss(input, target, log_input=True, full=False, size_average=None, eps=1e-08, "
      "reduce=None, reduction='mean')",
      kFunctional,
      [](const Tensor& input, const Tensor& target, bool log_input, bool full, Flag size_average,
         double eps, Flag reduce, std::string_view reduction) {
        return poisson_nll_loss(input, target, log_input, full, eps,
                                reduction_of(size_average, reduce, reduction));
      },
      "The negative log-likelihood of counts, from Poisson rates or their logarithms.");
  declare(
      "gaussian_nll_loss(input, target, var, full=False, eps=1e-06, reduction='mean')", kFunctional,
      [](const Tensor& input, const Tensor& target, const Operand& var, bool full, double eps,
         std::string_view reduction) {
        return gaussian_nll_loss(input, target, var, full, eps, parse_reduction(reduction));
      },
      "The negative log-likelihood of `target`, from means and variances of at least `eps`.");
}

void declare_all() {
  declare_likelihoods();
  declare_differences();
  declare_margins();
  declare_class_margins();
  declare_distributions();
}

const Declarations declarations(declare_all);

}  // namespace
}  // namespace surefoot::python
