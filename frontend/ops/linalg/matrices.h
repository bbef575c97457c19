// What the ops of linear algebra share.
#pragma once
#include "frontend/ops/ops.h"

namespace weft {

/// Refuses all but matrices of a dtype that the routines take.
void check_matrices(const Tensor& a);
void check_square(const Tensor& a);

/// Records a routine on tensors of one dtype. Its results are taken one by one, as what they are.
class Results {
 public:
  Results(Op routine, TensorList operands, RoutineOptions options = {});

  /// Of the operands' kind of number. Matrices lie by columns, as PyTorch's do.
  Variable numbers(size_t k) const { return is_complex_ ? parts_[k].as_complex() : parts_[k]; }
  Tensor matrices(size_t k) const { return by_columns(numbers(k)); }
  Tensor reals(size_t k) const { return make_tensor(parts_[k]); }
  /// The last result: an int32 for each matrix, which is 0 if all went well.
  Tensor info() const { return make_tensor(parts_.back()); }
  /// Has a read of any other result raise, if `info` is not all 0.
  void check_when_read(const Complaint& complaint);

  static Tensor by_columns(const Variable& matrices);

 private:
  bool is_complex_;
  Variables parts_;
};

/// Computes `info`, and throws `LinAlgError` for the first matrix that it blames. In `message`, {0}
/// is that matrix and {1} its number in `info`.
void check_info(const Tensor& info, const char* message);

}  // namespace weft
