#pragma once

#include "surefoot/ops/random.h"

/// Distributions that are built on those of `random.h`.
namespace surefoot {

/// A count for each rate, which must be finite and at least 0.
Tensor poisson(const Tensor& input, Generator* generator = nullptr);

/// These give new numbers with the shape and dtype of `like`.
Tensor cauchy(const Tensor& like, double median, double sigma, Generator* generator = nullptr);
Tensor log_normal(const Tensor& like, double mean, double std, Generator* generator = nullptr);
/// The number of trials up to and including the first success.
Tensor geometric(const Tensor& like, double p, Generator* generator = nullptr);

}  // namespace surefoot
