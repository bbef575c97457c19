// What the ops of linear algebra share.
#pragma once
#include "frontend/ops/ops.h"
#include "weft/custom_function.h"

namespace weft {

using Tensors = autograd::variable_list;

/// Refuses all but matrices that LAPACK can take.
inline void check_matrices(const Tensor& a) {
  WEFT_CHECK(a.dim() >= 2, "shape {} is not a matrix or a batch of them", a.sizes());
  const ScalarType dtype = real_type(a.scalar_type());
  WEFT_CHECK(dtype == kFloat32 || dtype == kFloat64,
             "not defined for {}. Convert the tensor to float32 or float64.", a.scalar_type());
  WEFT_CHECK(a.is_cpu(), "it runs only on the CPU, and the tensor is on {}. Move it with cpu().",
             a.device().str());
}

inline void check_square(const Tensor& a) {
  check_matrices(a);
  WEFT_CHECK(a.size(-1) == a.size(-2), "shape {} is not of square matrices", a.sizes());
}

inline Tensor adjoint(const Tensor& a) { return a.mT().conj(); }
inline Tensor diagonal_of(const Tensor& a) { return a.diagonal(0, -2, -1); }
inline Tensor identity_like(const Tensor& a) {
  return eye(a.size(-1), a.options()).expand(a.sizes());
}

/// Runs `forward` outside autograd. `backward` gets the operands followed by the results, and the
/// results' gradients, of which any may be undefined but not all. It gives the operands' gradients,
/// by ops that can be differentiated again.
inline Tensors with_derivative(
    const char* name, const Tensors& operands, const std::function<Tensors()>& forward,
    const std::function<Tensors(const Tensors& saved, const Tensors& grads)>& backward) {
  return detail::apply_custom(
      name, operands,
      [&](autograd::AutogradContext* context) {
        Tensors results = forward();
        Tensors saved = operands;
        saved.insert(saved.end(), results.begin(), results.end());
        context->save_for_backward(std::move(saved));
        context->set_materialize_grads(false);
        return results;
      },
      [backward, count = operands.size()](autograd::AutogradContext* context,
                                          const Tensors& grads) {
        return std::ranges::any_of(grads, &Tensor::defined)
                   ? backward(context->get_saved_variables(), grads)
                   : Tensors(count);
      });
}

}  // namespace weft
