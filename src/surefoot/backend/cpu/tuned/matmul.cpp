#include <algorithm>
#include <type_traits>
#include <utility>

#include "surefoot/backend/cpu/tuned/contraction.h"
#include "surefoot/backend/cpu/tuned/packed_product.h"
#include "surefoot/backend/cpu/tuned/streamed_product.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/core/error.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {
namespace {

/// With more rows, packing `b` is too small a part of a product to be worth a second copy of it.
constexpr int64_t kMostRowsToKeep = 256;

template <class T>
struct Operands {
  explicit Operands(const MatmulProblem& p)
      : a(matrices(p, p.a, p.m, p.k)),
        b(matrices(p, p.b, p.k, p.n)),
        c{static_cast<T*>(p.result), {{p.batch.numel(), p.m * p.n}}, {{p.m, p.n}}, {{p.n, 1}}} {
    // A `b` that the whole batch shares is packed once, for one tall product.
    if (b.batch.size() > 1 && b.batch.inner().size == b.batch.size() &&
        b.batch.inner().stride == 0) {
      a.rows = std::exchange(a.batch, {}).nest(a.rows);
      c.rows = std::exchange(c.batch, {}).nest(c.rows);
      b.batch = {};
    }
  }

  static Matrices<const T> matrices(const MatmulProblem& p, const MatmulProblem::Operand& operand,
                                    int64_t rows, int64_t columns) {
    Matrices<const T> result{static_cast<const T*>(operand.data),
                             {},
                             {{rows, operand.row_stride}},
                             {{columns, operand.column_stride}}};
    for (int d = 0; d < p.batch.rank(); ++d) {
      result.batch.nest({p.batch[d], operand.batch_strides[d]});
    }
    return result;
  }

  Matrices<const T> a;
  Matrices<const T> b;
  Matrices<T> c;
};

template <class T>
void multiply(const MatmulProblem& p, const Extras& extras) {
  const auto [a, b, c] = Operands<T>(p);
  const T* bias = static_cast<const T*>(p.bias);
  if constexpr (std::is_same_v<T, float>) {
    if (suits_packed_product(a, b))
      return packed_product(a, b, c.data, {bias}, extras, Finisher(extras, c.data));
  }
  if (bias != nullptr) {
    T* const result = c.data;
    parallel_for(p.batch.numel() * p.m, (1 << 16) / p.n, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) std::copy_n(bias, p.n, result + (i * p.n));
    });
  }
  contract(a, b, c, bias != nullptr);
  Finisher(extras, p.result).all(p.result, p.batch.numel() * p.m * p.n);
}

}  // namespace

void matmul(const MatmulProblem& problem, const Extras& extras) {
  if (is_streamed_product(problem)) {
    streamed_product(problem);
    return Finisher(extras, problem.result).all(problem.result, problem.m * problem.n);
  }
  if (problem.dtype == DType::Float32) return multiply<float>(problem, extras);
  if (problem.dtype == DType::Float64) return multiply<double>(problem, extras);
  invariant(problem.dtype == DType::Int64, "matmul is given float32, float64 or int64");
  multiply<uint64_t>(problem, extras);  // the same bits as int64, and free to wrap
}

std::optional<Packing> packing_for(const MatmulProblem& problem) {
  if (problem.dtype != DType::Float32 || is_streamed_product(problem)) return std::nullopt;
  const auto [a, b, c] = Operands<float>(problem);
  if (!suits_packed_product(a, b) || b.batch.size() > 1 || a.rows.size() > kMostRowsToKeep)
    return std::nullopt;
  return panel_packing(b);
}

void pack(const MatmulProblem& problem, const PackedWeight& weight) {
  pack_panels(Operands<float>(problem).b, weight.memory.data<float>());
}

}  // namespace surefoot::cpu
