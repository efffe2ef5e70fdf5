#pragma once

#include "surefoot/ops/creation.h"
#include "surefoot/tensor/generator.h"

/// A null `generator` is the default one.
namespace surefoot {

Tensor rand(const Ints& size, Generator* generator = nullptr, const TensorOptions& options = {});
Tensor randn(const Ints& size, Generator* generator = nullptr, const TensorOptions& options = {});
Tensor randint(int64_t low, int64_t high, const Ints& size, Generator* generator = nullptr,
               const TensorOptions& options = {});
Tensor randperm(int64_t n, Generator* generator = nullptr, const TensorOptions& options = {});

Tensor rand_like(const Tensor& input, Generator* generator = nullptr,
                 const TensorOptions& options = {}, MemoryFormat format = MemoryFormat::Preserve);
Tensor randn_like(const Tensor& input, Generator* generator = nullptr,
                  const TensorOptions& options = {}, MemoryFormat format = MemoryFormat::Preserve);
Tensor randint_like(const Tensor& input, int64_t low, int64_t high, Generator* generator = nullptr,
                    const TensorOptions& options = {},
                    MemoryFormat format = MemoryFormat::Preserve);

/// One number for each broadcast pair of `mean` and `std`, of which at least one is a tensor.
Tensor normal_around(const Operand& mean, const Operand& std, Generator* generator = nullptr);
Tensor normal_sized(double mean, double std, const Ints& size, Generator* generator = nullptr,
                    const TensorOptions& options = {});
/// Indices into each row of weights. One of weight 0 is never drawn.
Tensor multinomial(const Tensor& input, int64_t num_samples, bool replacement = false,
                   Generator* generator = nullptr);

/// These give new numbers with the shape and dtype of `like`.
Tensor uniform(const Tensor& like, double from, double to, Generator* generator = nullptr);
Tensor normal(const Tensor& like, double mean, double std, Generator* generator = nullptr);
Tensor bernoulli(const Tensor& like, const Operand& p, Generator* generator = nullptr);
Tensor exponential(const Tensor& like, double lambd, Generator* generator = nullptr);
/// Without `to`, as far as the dtype holds every integer.
Tensor random_integers(const Tensor& like, int64_t from, std::optional<int64_t> to,
                       Generator* generator = nullptr);

Tensor dropout(const Tensor& input, double p = 0.5, bool training = true);

}  // namespace surefoot
