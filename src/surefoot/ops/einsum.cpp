#include "surefoot/ops/einsum.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <limits>

#include "surefoot/ops/matmul.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

// Choosing the order of the products takes time cubic in the number of operands.
constexpr size_t kMostOperands = 128;
constexpr size_t kLongestEquation = 16384;

/// The labels of letters are their places here. Those of an ellipsis count down from the last
/// label, which aligns them to the right as broadcasting does.
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr int kLabels = 2 * Shape::kMaxRank;
using LabelSet = std::bitset<kLabels>;
using Sizes = std::array<int64_t, kLabels>;

/// A tensor with a label for each dimension.
struct Term {
  Tensor tensor;
  Ints labels;
};

LabelSet set_of(const Ints& labels) {
  LabelSet set;
  for (const int64_t label : labels) set.set(label);
  return set;
}

Ints among(const Ints& labels, const LabelSet& set) {
  Ints found;
  for (const int64_t label : labels) {
    if (set[label]) found.push_back(label);
  }
  return found;
}

Ints joined(Ints first, const Ints& second) {
  for (const int64_t label : second) first.push_back(label);
  return first;
}

Shape shape_of(const Ints& labels, const Sizes& sizes) {
  Ints found;
  for (const int64_t label : labels) found.push_back(sizes[label]);
  return found;
}

int place_of(const Ints& labels, int64_t label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

/// `order` has all the labels of `term`, and may have others, which are skipped.
Tensor arranged(const Term& term, const Ints& order, const Shape& shape) {
  Ints dims;
  for (const int64_t label : among(order, set_of(term.labels)))
    dims.push_back(place_of(term.labels, label));
  return reshaped(permuted(term.tensor, dims), shape);
}

/// Without repeated labels, and without dimensions of size 1, so that none is left to broadcast.
Term simplified(const Term& given) {
  Term term;
  Ints sizes;
  for (int dim = 0; dim < given.labels.size(); ++dim) {
    if (given.tensor.size(dim) == 1) continue;
    term.labels.push_back(given.labels[dim]);
    sizes.push_back(given.tensor.size(dim));
  }
  term.tensor = reshaped(given.tensor, sizes);
  for (int dim = 0; dim < term.labels.size(); ++dim) {
    const int64_t label = term.labels[dim];
    const int first = place_of(term.labels, label);
    if (first == dim) continue;
    term.tensor = diagonal(term.tensor, 0, first, dim);
    term.labels.erase(dim);
    term.labels.erase(first);
    term.labels.push_back(label);
    dim -= 2;
  }
  return term;
}

Term summed(const Term& term, const LabelSet& kept, OptionalDType dtype) {
  Ints dims;
  for (const int64_t label : among(term.labels, ~kept))
    dims.push_back(place_of(term.labels, label));
  if (dims.empty()) return term;
  return {sum(term.tensor, dims, false, dtype), among(term.labels, kept)};
}

/// Sums over the shared labels that are not `kept`.
Term product(const Term& a, const Term& b, const LabelSet& kept, const Sizes& sizes) {
  const LabelSet shared = set_of(a.labels) & set_of(b.labels);
  const Ints batch = among(a.labels, shared & kept);
  const Ints inner = among(a.labels, shared & ~kept);
  const Ints rows = among(a.labels, ~shared);
  const Ints columns = among(b.labels, ~shared);
  const Ints labels = joined(joined(batch, rows), columns);
  const auto matrices = [&](const Term& term, const Ints& down, const Ints& across) {
    return arranged(term, joined(joined(batch, down), across),
                    concat(shape_of(batch, sizes),
                           {shape_of(down, sizes).numel(), shape_of(across, sizes).numel()}));
  };
  const auto times = [](Expr x, Expr y) { return x * y; };
  const DType dtype = a.tensor.dtype();
  Tensor result;
  if (inner.empty()) {
    result = map(dtype, times, matrices(a, rows, {}), matrices(b, {}, columns));
  } else if (rows.empty() && columns.empty()) {
    // Many inner products are faster as one fused reduction than as 1x1 matrix products.
    const Tensor terms =
        map(math_dtype(dtype), times, matrices(a, {}, inner), matrices(b, {}, inner));
    result = cast(reduce(terms, Combine::Add, DimSet::only(terms.rank() - 1)), dtype);
  } else {
    result = matmul(matrices(a, rows, inner), matrices(b, inner, columns));
  }
  return {reshaped(result, shape_of(labels, sizes)), labels};
}

/// Tells which labels are still needed once some terms have been used up.
class Uses {
 public:
  Uses(const std::vector<Term>& terms, const Ints& output) : once_(set_of(output)) {
    for (const Term& term : terms) {
      const LabelSet& set = sets_.emplace_back(set_of(term.labels));
      thrice_ |= twice_ & set;
      twice_ |= once_ & set;
      once_ |= set;
    }
  }
  LabelSet kept(size_t i) const { return sets_[i] & twice_; }
  LabelSet kept(size_t i, size_t j) const {
    return ((sets_[i] ^ sets_[j]) & twice_) | (sets_[i] & sets_[j] & thrice_);
  }

 private:
  std::vector<LabelSet> sets_;
  LabelSet once_, twice_, thrice_;  ///< used at least so often, by the terms and the output
};

/// The pair whose product adds the least to the memory in use.
std::pair<size_t, size_t> cheapest_pair(const std::vector<Term>& terms, const Uses& uses,
                                        const Sizes& sizes) {
  std::pair<size_t, size_t> best{0, 1};
  double least = std::numeric_limits<double>::infinity();
  for (size_t j = 1; j < terms.size(); ++j) {
    for (size_t i = 0; i < j; ++i) {
      const LabelSet kept = uses.kept(i, j);
      double growth = 1;
      for (int label = 0; label < kLabels; ++label)
        growth *= kept[label] ? static_cast<double>(sizes[label]) : 1;
      growth -= static_cast<double>(terms[i].tensor.numel() + terms[j].tensor.numel());
      if (growth < least) {
        least = growth;
        best = {i, j};
      }
    }
  }
  return best;
}

/// The terms have one dtype, and each dimension has the size of its label or 1.
Tensor evaluate(std::vector<Term> terms, const Ints& output, const Sizes& sizes) {
  const Shape shape = shape_of(output, sizes);
  if (terms.size() == 1)
    return arranged(summed(simplified(terms[0]), set_of(output), {}), output, shape);

  const DType dtype = terms[0].tensor.dtype();
  const DType working = dtype == DType::Bool ? DType::Int64 : dtype;
  for (Term& term : terms) term = simplified({cast(term.tensor, working), term.labels});
  const Uses at_first(terms, output);
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = summed(terms[i], at_first.kept(i), working);
  while (terms.size() > 1) {
    const Uses uses(terms, output);
    const auto [i, j] = cheapest_pair(terms, uses, sizes);
    terms[i] = product(terms[i], terms[j], uses.kept(i, j), sizes);
    terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(j));
  }
  return cast(arranged(terms[0], output, shape), dtype);
}

/// One operand's or the output's part of an equation.
struct Spelling {
  explicit Spelling(std::string_view part) {
    for (size_t i = 0; i < part.size(); ++i) {
      if (part[i] == ' ') continue;
      if (!ellipsis && part.substr(i).starts_with("...")) {
        ellipsis = letters.size();
        i += 2;
        continue;
      }
      const size_t letter = kLetters.find(part[i]);
      require<ValueError>(letter != std::string_view::npos,
                          "each part of equation must hold letters and at most one '...', got '",
                          part, "'");
      letters.push_back(static_cast<int64_t>(letter));
    }
  }

  /// With `hidden` dimensions in place of the ellipsis, if there is one.
  Ints labels(int hidden) const {
    Ints all = letters;
    for (int i = 1; ellipsis && i <= hidden; ++i) all.insert(*ellipsis, kLabels - i);
    return all;
  }

  Ints letters;
  std::optional<int> ellipsis;  ///< how many letters come before it
};

std::vector<Term> labelled(std::string_view inputs, const TensorList& operands) {
  const auto parts = static_cast<size_t>(std::ranges::count(inputs, ',')) + 1;
  require<ValueError>(parts == operands.size(), "operands must be ", parts,
                      " tensors to match equation, got ", operands.size());
  DType dtype = operands[0].dtype();
  for (const Tensor& operand : operands) {
    require_same_device(operands[0], operand);
    dtype = promote(dtype, operand.dtype());
  }
  std::vector<Term> terms;
  for (const Tensor& operand : operands) {
    const std::string_view part = inputs.substr(0, inputs.find(','));
    inputs.remove_prefix(std::min(inputs.size(), part.size() + 1));
    const Spelling spelling(part);
    const int hidden = operand.rank() - spelling.letters.size();
    require<ValueError>(spelling.ellipsis ? hidden >= 0 : hidden == 0, "operand ", terms.size(),
                        " must have a dimension for each subscript of '", part, "', got shape ",
                        operand.shape());
    terms.push_back({cast(operand, dtype), spelling.labels(hidden)});
  }
  return terms;
}

std::string_view label_name(int64_t label) {
  return label < std::ssize(kLetters) ? kLetters.substr(label, 1) : "...";
}

Sizes sizes_of(const std::vector<Term>& terms) {
  Sizes sizes;
  sizes.fill(1);
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto& [tensor, labels] = terms[i];
    for (int dim = 0; dim < labels.size(); ++dim) {
      require<ValueError>(tensor.size(dim) == tensor.size(place_of(labels, labels[dim])),
                          "operand ", i, " must have one size for the repeated subscript '",
                          label_name(labels[dim]), "', got shape ", tensor.shape());
      int64_t& size = sizes[labels[dim]];
      if (size == 1) size = tensor.size(dim);
      require<ValueError>(tensor.size(dim) == size || tensor.size(dim) == 1, "operand ", i,
                          " must have size ", size, " or 1 for subscript '",
                          label_name(labels[dim]), "' in dimension ", dim, ", got shape ",
                          tensor.shape());
    }
  }
  return sizes;
}

/// Left out, the output is the ellipsis and then the letters that occur once, in order.
Ints output_labels(std::optional<std::string_view> part, const std::vector<Term>& terms) {
  std::array<int, kLabels> counts{};
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) ++counts[label];
  }
  Spelling spelling(part.value_or("..."));
  for (int64_t letter = 0; !part && letter < std::ssize(kLetters); ++letter) {
    if (counts[letter] == 1) spelling.letters.push_back(letter);
  }
  for (const int64_t letter : spelling.letters) {
    require<ValueError>(counts[letter] > 0 && std::ranges::count(spelling.letters, letter) == 1,
                        "the output of equation must hold subscripts of the operands, each at most "
                        "once, got '",
                        label_name(letter), "' in '", part.value_or(""), "'");
  }
  int hidden = 0;
  while (hidden < Shape::kMaxRank && counts[kLabels - 1 - hidden] > 0) ++hidden;
  return spelling.labels(hidden);
}

}  // namespace

Tensor einsum(std::string_view equation, const TensorList& operands) {
  const Op op{"einsum"};
  require<ValueError>(equation.size() <= kLongestEquation, "equation must have at most ",
                      kLongestEquation, " characters, got ", equation.size());
  require<ValueError>(!operands.empty() && operands.size() <= kMostOperands,
                      "operands must be 1 to ", kMostOperands, " tensors, got ", operands.size());
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = labelled(equation.substr(0, arrow), operands);
  std::optional<std::string_view> output;
  if (arrow != std::string_view::npos) output = equation.substr(arrow + 2);
  const Sizes sizes = sizes_of(terms);
  return evaluate(terms, output_labels(output, terms), sizes);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Ints& dims_a, const Ints& dims_b) {
  const Op op{"tensordot"};
  require<TypeError>(a.dtype() == b.dtype(), "b must have the dtype of a, ", a.dtype(), ", got ",
                     b.dtype());
  require_same_device(a, b);
  require<ValueError>(dims_a.size() == dims_b.size(),
                      "dims must hold two lists of one length, got ", dims_a, " and ", dims_b);
  require<IndexError>(dims_a.empty() || (a.rank() > 0 && b.rank() > 0),
                      "dims must be empty for a 0-d tensor, got ", dims_a, " and ", dims_b);
  const Ints from_a = wrap_dims(dims_a, a.rank(), "dims");
  const Ints from_b = wrap_dims(dims_b, b.rank(), "dims");
  std::vector<Term> terms{{a, {}}, {b, {}}};
  for (int dim = 0; dim < a.rank(); ++dim) terms[0].labels.push_back(dim);
  for (int dim = 0; dim < b.rank(); ++dim) terms[1].labels.push_back(a.rank() + dim);
  for (int i = 0; i < from_a.size(); ++i) {
    const int64_t size = a.size(from_a[i]);
    require<ValueError>(size == b.size(from_b[i]) || size == 1 || b.size(from_b[i]) == 1,
                        "b must have size ", size, " in dimension ", from_b[i],
                        " to match dimension ", from_a[i], " of a, got shape ", b.shape());
    terms[1].labels[from_b[i]] = from_a[i];
  }
  const Ints output = among(joined(terms[0].labels, terms[1].labels), ~set_of(from_a));
  return evaluate(terms, output, sizes_of(terms));
}

Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims) {
  const Op op{"tensordot"};
  const int most = std::min(a.rank(), b.rank());
  require<ValueError>(dims >= 0 && dims <= most, "dims must be in [0, ", most, "] for shapes ",
                      a.shape(), " and ", b.shape(), ", got ", dims);
  Ints last;
  Ints first;
  for (int64_t i = 0; i < dims; ++i) {
    last.push_back(i - dims);
    first.push_back(i);
  }
  return tensordot(a, b, last, first);
}

}  // namespace surefoot
