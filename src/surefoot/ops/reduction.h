#pragma once

#include "surefoot/ops/checks.h"

namespace surefoot {

using OptionalDType = std::optional<DType>;

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

Tensor sum(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
           OptionalDType dtype = {});
Tensor mean(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
            OptionalDType dtype = {});
Tensor prod(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
            OptionalDType dtype = {});
Tensor amax(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor amin(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor any(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor all(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& input, const Dims& dim, bool keepdim = false);
Tensor variance(const Tensor& input, const Dims& dim = {}, double correction = 1,
                bool keepdim = false);
Tensor standard_deviation(const Tensor& input, const Dims& dim = {}, double correction = 1,
                          bool keepdim = false);
Tensor vector_norm(const Tensor& input, double p = 2, const Dims& dim = {}, bool keepdim = false,
                   OptionalDType dtype = {});

/// The first of equal extremes, or the first NaN. Without `dim`, an index into the flattened input.
Tensor argmax(const Tensor& input, std::optional<int64_t> dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& input, std::optional<int64_t> dim = {}, bool keepdim = false);
ValuesAndIndices max(const Tensor& input, int64_t dim, bool keepdim = false);
ValuesAndIndices min(const Tensor& input, int64_t dim, bool keepdim = false);

bool equal(const Tensor& input, const Tensor& other);
bool allclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false);

}  // namespace surefoot
