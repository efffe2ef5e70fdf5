#include "surefoot/ops/matmul.h"

#include <cmath>

#include "surefoot/backend/narrow.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/memory.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

Tensor transposed(const Tensor& matrices) { return transpose(matrices, -2, -1); }

/// Completes `problem` with the addresses of its operands, and runs it.
Tensor solve(MatmulProblem& problem, const View& a, const View& b, const View* bias,
             const Shape& shape) {
  const double work = static_cast<double>(shape.numel()) * static_cast<double>(problem.k);
  const auto run = [&](const engine::Call& call) {
    problem.a.data = call.operands[0];
    problem.b.data = call.operands[1];
    problem.result = call.results[0];
    if (bias != nullptr) problem.bias = call.operands[2];
    call.backend.run(problem);
  };
  const engine::ResultType type{a.dtype, shape.numel()};
  auto results = bias != nullptr ? engine::solve({&a, &b, bias}, {type}, work, run)
                                 : engine::solve({&a, &b}, {type}, work, run);
  return Tensor(View(std::move(results[0]), a.dtype, shape));
}

Tensor run_matmul(const View& a, const View& b) {
  const auto batch_of = [](const View& view) { return view.shape.slice(0, view.shape.rank() - 2); };
  MatmulProblem problem{a.dtype, broadcast(batch_of(a), batch_of(b)), a.shape[a.shape.rank() - 2],
                        b.shape[b.shape.rank() - 1], a.shape[a.shape.rank() - 1]};
  const Shape shape = concat(problem.batch, {problem.m, problem.n});
  if (shape.numel() == 0 || problem.k == 0) return filled(shape, 0, a.dtype, a.storage->device());
  const auto describe = [&](const View& view) {
    const int rank = view.shape.rank();
    Ints strides(problem.batch.rank());
    for (int back = 3; back <= rank; ++back) {
      if (view.shape[rank - back] > 1)
        strides[strides.size() + 2 - back] = view.strides[rank - back];
    }
    return MatmulProblem::Operand{nullptr, std::move(strides), view.strides[rank - 2],
                                  view.strides[rank - 1]};
  };
  problem.a = describe(a);
  problem.b = describe(b);
  return solve(problem, a, b, nullptr, shape);
}

/// Two real products, which read a `b` with contiguous rows or columns where it lies.
Tensor run_complex_matmul(const Tensor& a, const Tensor& b) {
  const auto pairs = [](const Tensor& x) {
    return reshaped(view_as_real(x), x.shape().with(x.rank() - 1, 2 * x.size(-1)));
  };
  if (b.strides()[b.rank() - 2] < b.strides().back()) {
    const Tensor right = transposed(pairs(transposed(b)));
    return complex(run_matmul(pairs(conj(a)).view(), right.view()),
                   run_matmul(pairs(complex(imag(a), real(a))).view(), right.view()));
  }
  const Tensor right = pairs(b);
  const auto times = [&](const Tensor& part) {
    const Tensor product = run_matmul(copy(part).view(), right.view());
    return view_as_complex(
        reshaped(product, concat(product.shape().with(product.rank() - 1, b.size(-1)), {2})));
  };
  const Tensor first = times(real(a));
  const Tensor second = times(imag(a));
  return complex(real(first) - imag(second), imag(first) + real(second));
}

/// Of matrices with broadcast batch dimensions.
Tensor multiply(const Tensor& a, const Tensor& b) {
  // A transposed operand gets a transposed gradient, so that a weight's arrives contiguous.
  const auto is_transposed = [](const Tensor& x) {
    return x.strides()[x.rank() - 2] < x.strides().back();
  };
  return record(
      is_complex(a.dtype()) ? run_complex_matmul(a.detach(), b.detach())
                            : run_matmul(a.view(), b.view()),
      {a, b}, {save_for(b, a), save_for(a, b)},
      [a_transposed = is_transposed(a), b_transposed = is_transposed(b)](const Backward& context) {
        const Tensor& grad = context.grad();
        Gradients grads(2);
        if (context.needs(0)) {
          const Tensor right = conj(context.saved(1));
          grads[0] = a_transposed ? transposed(multiply(right, transposed(grad)))
                                  : multiply(grad, transposed(right));
        }
        if (context.needs(1)) {
          const Tensor left = conj(context.saved(0));
          grads[1] = b_transposed ? transposed(multiply(transposed(grad), left))
                                  : multiply(transposed(left), grad);
        }
        return grads;
      });
}

/// The last dimension of a contiguous `input` times dimension `inner` of `matrix`.
MatmulProblem flat_problem(const Tensor& input, const Tensor& matrix, int inner) {
  const int64_t k = matrix.size(inner);
  return {input.dtype(),
          {},
          input.numel() / k,
          matrix.size(1 - inner),
          k,
          {nullptr, {}, k, 1},
          {nullptr, {}, matrix.strides()[inner], matrix.strides()[1 - inner]}};
}

/// Whether `flat_problem` describes these, which are checked and of one dtype.
bool is_affine(const Tensor& input, const Tensor& matrix, int inner, const OptionalTensor& bias) {
  return matrix.rank() == 2 && input.numel() > 0 && matrix.numel() > 0 &&
         is_floating(input.dtype()) && !input.device().is_meta() &&
         (!bias || (bias->shape() == Shape{matrix.size(1 - inner)} && bias->is_contiguous()));
}

/// Computes `flat_problem`, and adds `bias`. It is one node and makes no views, since most of a
/// small layer's time would go to those.
Tensor affine(const Tensor& input, const Tensor& matrix, int inner, const OptionalTensor& bias) {
  MatmulProblem problem = flat_problem(input, matrix, inner);
  const int64_t m = problem.m;
  if (!input.is_contiguous()) {
    const std::optional<Ints> strides = reshape_strides(input.view(), {m, problem.k});
    if (!strides) return affine(copy(input), matrix, inner, bias);
    problem.a = {nullptr, {}, (*strides)[0], (*strides)[1]};
  }
  // A transposed operand gets a transposed gradient, as in `multiply`.
  const bool a_transposed = problem.a.row_stride < problem.a.column_stride;
  const bool b_transposed = matrix.strides()[0] < matrix.strides()[1];
  return record(
      solve(problem, input.view(), matrix.view(), bias ? &bias->view() : nullptr,
            input.shape().with(input.rank() - 1, problem.n)),
      {input, matrix, bias}, {save_for(matrix, input), save_for(input, matrix)},
      [=](const Backward& context) {
        const Tensor& grad = context.grad();
        const auto rows = [m](const Tensor& x) {
          return x.rank() == 2 ? x : reshaped(x, {m, x.size(-1)});
        };
        Gradients grads(3);
        if (context.needs(0)) {
          const Tensor right = context.saved(1);
          grads[0] = a_transposed && grad.rank() == 2
                         ? transposed(affine(inner == 0 ? right : transposed(right), grad, 1, {}))
                         : affine(grad, right, 1 - inner, {});
        }
        if (context.needs(1)) {
          const Tensor left = rows(context.saved(0));
          grads[1] = (inner == 0) != b_transposed ? affine(transposed(left), rows(grad), 0, {})
                                                  : affine(transposed(rows(grad)), left, 0, {});
          if (b_transposed) grads[1] = transposed(grads[1]);
        }
        if (context.needs(2)) grads[2] = grad;
        return grads;
      });
}

/// `affine` for any real floating dtype. The result is rounded once.
Tensor rounded_affine(const Tensor& input, const Tensor& matrix, int inner,
                      const OptionalTensor& bias) {
  const DType wide = backend(input.device()).contraction_dtype(input.dtype());
  if (wide == input.dtype() ||
      (!needs_history({input, matrix, bias}) && input.is_contiguous() &&
       engine::allows_tuned_kernels() &&
       multiplies_narrow(input.device(), flat_problem(input, matrix, inner)))) {
    return affine(input, matrix, inner, bias);
  }
  return cast(affine(cast(input, wide), cast(matrix, wide), inner,
                     bias ? OptionalTensor(cast(*bias, wide)) : OptionalTensor()),
              input.dtype());
}

/// `matmul` once it is checked, in a dtype that may be wider.
Tensor wide_matmul(const Tensor& input, const Tensor& other) {
  const auto product = [](const Tensor& a, const Tensor& b) {
    return is_complex(a.dtype())
               ? multiply(a, b)
               : contract(a, b, [](const Tensor& x, const Tensor& y) { return multiply(x, y); });
  };
  const Tensor right = other.rank() == 1 ? unsqueeze(other, 1) : other;
  Tensor result;
  if (right.rank() == 2 && input.rank() != 2) {
    // One tall matrix in place of a batch, which also spares the gradient of `other` a sum.
    const Shape rows = input.shape().slice(0, input.rank() - 1);
    result = reshaped(product(reshaped(input, {rows.numel(), input.size(-1)}), right),
                      concat(rows, {right.size(1)}));
  } else if (input.rank() == 1) {
    result = squeeze(product(unsqueeze(input, 0), right), Ints{-2});
  } else {
    result = product(input, right);
  }
  return other.rank() == 1 ? squeeze(result, Ints{-1}) : result;
}

void require_multipliable(const Tensor& left, const Tensor& right, const char* name) {
  require<ValueError>(left.size(-1) == right.size(right.rank() == 1 ? 0 : -2), "shapes ",
                      left.shape(), " and ", right.shape(), " cannot be multiplied: ", name,
                      " must have ", left.size(-1), right.rank() == 1 ? " elements" : " rows");
}

Tensor checked_matmul(const Tensor& input, const Tensor& other, const char* name) {
  require_rank("input", input, 1, Shape::kMaxRank);
  require_rank(name, other, 1, Shape::kMaxRank);
  require_like_input(name, other, input);
  require_multipliable(input, other, name);
  if (is_affine(input, other, 0, {})) return rounded_affine(input, other, 0, {});
  if (other.rank() == 1 && is_affine(other, input, 1, {}))
    return rounded_affine(other, input, 1, {});
  return cast(wide_matmul(input, other), input.dtype());
}

void require_factor(const char* argument, const Scalar& factor, DType dtype) {
  factor.require_fits(dtype, argument);
  require<TypeError>(is_inexact(dtype) || factor.real() == std::trunc(factor.real()), argument,
                     " must be an integer for tensors of dtype ", dtype, ", got ", factor);
}

Tensor add_product(const Tensor& input, const Tensor& left, const Tensor& right, const Scalar& beta,
                   const Scalar& alpha) {
  require_factor("beta", beta, input.dtype());
  require_factor("alpha", alpha, input.dtype());
  const Shape shape = left.shape().with(left.rank() - 1, right.size(-1));
  require<ValueError>(broadcasts_to(input.shape(), shape),
                      "input must broadcast to the product's shape ", shape, ", got shape ",
                      input.shape());
  if (beta.real() == 1 && alpha.real() == 1 && is_affine(left, right, 0, input)) {
    return rounded_affine(left, right, 0, input);
  }
  return map(
      input.dtype(),
      [](Expr y, Expr x, Expr b, Expr a) { return select(b == 0, 0, b * x) + a * y; },
      wide_matmul(left, right), input, beta, alpha);
}

}  // namespace

Tensor contract(const Tensor& a, const Tensor& b,
                FunctionRef<Tensor(const Tensor&, const Tensor&)> product) {
  require<TypeError>(a.dtype() != DType::Bool, "input must have a numeric dtype, got bool");
  if (is_complex(a.dtype())) {
    return complex(product(real(a), real(b)) - product(imag(a), imag(b)),
                   product(real(a), imag(b)) + product(imag(a), real(b)));
  }
  const DType dtype =
      a.device().is_meta() ? a.dtype() : backend(a.device()).contraction_dtype(a.dtype());
  return product(cast(a, dtype), cast(b, dtype));
}

Tensor matmul(const Tensor& input, const Tensor& other) {
  const Op op{"matmul"};
  return checked_matmul(input, other, "other");
}

Tensor mm(const Tensor& input, const Tensor& mat2) {
  const Op op{"mm"};
  require_rank("input", input, 2);
  require_rank("mat2", mat2, 2);
  return checked_matmul(input, mat2, "mat2");
}

Tensor bmm(const Tensor& input, const Tensor& mat2) {
  const Op op{"bmm"};
  require_rank("input", input, 3);
  require_rank("mat2", mat2, 3);
  require<ValueError>(input.size(0) == mat2.size(0), "mat2 must have the batch size of input, ",
                      input.size(0), ", got shape ", mat2.shape());
  return checked_matmul(input, mat2, "mat2");
}

Tensor dot(const Tensor& input, const Tensor& tensor) {
  const Op op{"dot"};
  require_rank("input", input, 1);
  require_shape("tensor", tensor, input.shape());
  return checked_matmul(input, tensor, "tensor");
}

Tensor mv(const Tensor& input, const Tensor& vec) {
  const Op op{"mv"};
  require_rank("input", input, 2);
  require_rank("vec", vec, 1);
  return checked_matmul(input, vec, "vec");
}

Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, const Scalar& beta,
             const Scalar& alpha) {
  const Op op{"addmm"};
  require_rank("mat1", mat1, 2);
  require_rank("mat2", mat2, 2);
  require_like_input("mat1", mat1, input);
  require_like_input("mat2", mat2, input);
  require_multipliable(mat1, mat2, "mat2");
  return add_product(input, mat1, mat2, beta, alpha);
}

Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, const Scalar& beta,
               const Scalar& alpha) {
  const Op op{"baddbmm"};
  require_rank("batch1", batch1, 3);
  require_rank("batch2", batch2, 3);
  require_like_input("batch1", batch1, input);
  require_like_input("batch2", batch2, input);
  require<ValueError>(batch1.size(0) == batch2.size(0),
                      "batch2 must have the batch size of batch1, ", batch1.size(0), ", got shape ",
                      batch2.shape());
  require_multipliable(batch1, batch2, "batch2");
  return add_product(input, batch1, batch2, beta, alpha);
}

Tensor linear(const Tensor& input, const Tensor& weight, const OptionalTensor& bias) {
  const Op op{"linear"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require_rank("weight", weight, 1, 2);
  require_like_input("weight", weight, input);
  require<ValueError>(input.size(-1) == weight.size(-1), "input must have a last dimension of ",
                      weight.size(-1), " to match weight of shape ", weight.shape(), ", got shape ",
                      input.shape());
  if (bias) require_like_input("bias", *bias, input);
  if (is_affine(input, weight, 1, bias)) return rounded_affine(input, weight, 1, bias);
  const Tensor product = wide_matmul(input, weight.rank() == 2 ? t(weight) : weight);
  if (!bias) return cast(product, input.dtype());
  require<ValueError>(broadcasts_to(bias->shape(), product.shape()),
                      "bias must broadcast to the result's shape ", product.shape(), ", got shape ",
                      bias->shape());
  return map(input.dtype(), [](Expr y, Expr b) { return y + b; }, product, *bias);
}

}  // namespace surefoot
