#pragma once

#include <string_view>

#include "surefoot/ops/reduction.h"

/// Summaries of data that are built on the plain reductions and on sorting.
namespace surefoot {

Tensor count_nonzero(const Tensor& input, const Dims& dim = {});
/// These leave out NaN.
Tensor nansum(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
              OptionalDType dtype = {});
Tensor nanmean(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
               OptionalDType dtype = {});

/// Each row of `input` is a variable, and each column an observation.
Tensor cov(const Tensor& input, int64_t correction = 1, const OptionalTensor& fweights = {},
           const OptionalTensor& aweights = {});

/// The lower of two middle elements, or NaN if there is one.
Tensor median(const Tensor& input);
ValuesAndIndices median(const Tensor& input, int64_t dim, bool keepdim = false);
/// The smallest of the most frequent values, and its last place.
ValuesAndIndices mode(const Tensor& input, int64_t dim = -1, bool keepdim = false);
/// `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
Tensor quantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim = {},
                bool keepdim = false, std::string_view interpolation = "linear");

Tensor bincount(const Tensor& input, const OptionalTensor& weights = {}, int64_t minlength = 0);
/// If `min` equals `max`, the bins span the data.
Tensor histc(const Tensor& input, int64_t bins = 100, double min = 0, double max = 0);

}  // namespace surefoot
