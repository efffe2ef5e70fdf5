#pragma once

#include "surefoot/tensor/node.h"
#include "surefoot/tensor/reduce.h"

/// The tuned parts of the norms, for arguments that have been checked.
namespace surefoot {

/// Whether there are kernels for statistics over `dims`.
bool can_tune_channels(const Tensor& input, DimSet dims);
/// The mean and the biased variance, with `dims` kept and with no history.
std::pair<Tensor, Tensor> tuned_moments(const Tensor& input, DimSet dims);

/// `(input - mean) * factor + bias`, where the last three are constant over `cells`, and `bias` may
/// be undefined. Nothing where a map, which gives the same bits, is needed or better.
OptionalTensor tuned_scale_and_shift(const Tensor& input, DimSet cells, const Tensor& mean,
                                     const Tensor& factor, const Tensor& bias);

/// `(input - mean) * scale * weight + bias`, where the statistics are over `dims`.
struct Standardized {
  Tensor input;
  Tensor weight;  ///< may be undefined
  Tensor mean;
  Tensor scale;
  DimSet dims;
};
/// Those of input, weight and bias, to first order. Weight and bias are constant over `cells`,
/// which are some of the dimensions of the statistics.
Gradients tuned_channel_gradients(const Standardized& forward, DimSet cells, const Tensor& grad,
                                  bool of_input);

/// Layer norm or RMS norm over the last dimensions.
struct RowNorm {
  DimSet dims;
  bool centred;
  double eps;
};
/// `weight` and `bias` may be undefined.
bool can_tune_rows(const RowNorm& norm, const Tensor& input, const Tensor& weight,
                   const Tensor& bias);
/// `composed` is the definition, which gives the gradients of higher order.
Tensor tuned_row_norm(const RowNorm& norm, const Tensor& input, const Tensor& weight,
                      const Tensor& bias,
                      Tensor (*composed)(const RowNorm&, const Tensor&, const Tensor&,
                                         const Tensor&));

}  // namespace surefoot
