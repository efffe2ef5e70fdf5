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

/// These give new numbers with the shape and dtype of `like`.
Tensor uniform(const Tensor& like, double from, double to, Generator* generator = nullptr);
Tensor normal(const Tensor& like, double mean, double std, Generator* generator = nullptr);
Tensor bernoulli(const Tensor& like, const Operand& p, Generator* generator = nullptr);

Tensor dropout(const Tensor& input, double p = 0.5, bool training = true);

}  // namespace surefoot
