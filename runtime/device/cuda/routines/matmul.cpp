// Matmul by cuBLASLt. The call may have a third operand, a bias for each column.
#include "runtime/device/cuda/blas.h"
#include "runtime/device/routine.h"

namespace weft::cuda {
namespace {

BlasMatrix operand_of(const Call& call, size_t k) {
  return as_blas_matrix(call.operands[k].sizes, call.operands[k].strides).value();
}

class MatmulRoutine final : public Routine {
 public:
  explicit MatmulRoutine(const RoutineSetup& setup)
      : def_(as_matmul(setup.call()).value()),
        a_(operand_of(setup.call(), 0)),
        b_(operand_of(setup.call(), 1)),
        has_bias_(setup.call().operands.size() > 2),
        index_(setup.device.index()) {
    require_blas();
  }

  int64_t scratch_bytes(const RunContext& /*context*/) const override {
    return kBlasWorkspaceBytes;
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    const auto value = [&](const Size& size) { return size.evaluate(context.symbols); };
    const auto strides = [&](const BlasMatrix& matrix) {
      return BlasStrides{matrix.is_row_major, value(matrix.leading_stride),
                         value(matrix.batch_stride)};
    };
    run_matmul({.dtype = def_.dtype,
                .batch = product(bound(def_.batch, context.symbols)),
                .m = value(def_.m),
                .n = value(def_.n),
                .k = value(def_.k),
                .a_strides = strides(a_),
                .b_strides = strides(b_),
                .c_strides = {true, value(def_.n), value(def_.m) * value(def_.n)},
                .a = addresses[0],
                .b = addresses[1],
                .bias = has_bias_ ? addresses[2] : nullptr,
                .c = addresses.back()},
               index_, context);
  }

 private:
  MatmulDef def_;
  BlasMatrix a_, b_;
  bool has_bias_;
  int index_;
};

}  // namespace

std::unique_ptr<Routine> make_matmul(const RoutineSetup& setup) {
  return std::make_unique<MatmulRoutine>(setup);
}

}  // namespace weft::cuda
