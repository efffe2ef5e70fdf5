#pragma once

#include "surefoot/ops/reduction.h"

/// Running extremes, and statistics of rank.
namespace surefoot {

/// The last of equal extremes so far. Once there is a NaN, the last NaN.
ValuesAndIndices cummax(const Tensor& input, int64_t dim);
ValuesAndIndices cummin(const Tensor& input, int64_t dim);
Tensor logcumsumexp(const Tensor& input, int64_t dim);

/// `k` counts from 1.
ValuesAndIndices kthvalue(const Tensor& input, int64_t k, int64_t dim = -1, bool keepdim = false);
/// These leave out NaN, unless there is nothing else.
Tensor nanmedian(const Tensor& input);
ValuesAndIndices nanmedian(const Tensor& input, int64_t dim, bool keepdim = false);
Tensor nanquantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim = {},
                   bool keepdim = false, std::string_view interpolation = "linear");

/// The totals of the bins between `edges`, of which the last includes its end, and the edges.
TensorList histogram(const Tensor& input, const Tensor& edges, const OptionalTensor& weight = {},
                     bool density = false);
/// The edges of equal bins that span `range`, or the data.
Tensor equal_bins(const Tensor& input, int64_t bins,
                  std::optional<std::pair<double, double>> range);

}  // namespace surefoot
