// A convolution and its gradients, by cuDNN.
#include "runtime/device/cuda/cudnn.h"
#include "runtime/device/routine.h"

namespace weft::cuda {
namespace {

class ConvRoutine final : public Routine {
 public:
  explicit ConvRoutine(const RoutineSetup& setup)
      : call_(setup.call()), index_(setup.device.index()) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    return conv_workspace_bytes(bind(context));
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    run_conv(bind(context), addresses, context.scratch, context.stream);
  }

 private:
  ConvCall bind(const RunContext& context) const {
    const Shape& w =
        call_.op == Op::kLibraryConvWeight ? call_.results[0].shape : call_.operands[1].sizes;
    const Size& batch = call_.operands[0].sizes[0];
    // The library has no convolution along one dim.
    ConvDims dims = call_.operands[0].conv_dims;
    if (dims.size() == 1) dims.insert(dims.begin(), {1, 1, 1});
    const auto each = [&](const Shape& leading, Size ConvDim::* field) {
      return bound(with_each(leading, dims, field), context.symbols);
    };
    return {.op = call_.op,
            .dtype = call_.results[0].dtype,
            .allows_tf32 = context.allows_tf32,
            .index = index_,
            .groups = w[0].evaluate(context.symbols),
            .x = each({batch, w[0] * w[2]}, &ConvDim::size),
            .w = each({w[0] * w[1], w[2]}, &ConvDim::taps),
            .y = each({batch, w[0] * w[1]}, &ConvDim::count),
            .padding = each({}, &ConvDim::padding),
            .strides = each({}, &ConvDim::stride),
            .dilations = each({}, &ConvDim::dilation)};
  }

  const Call& call_;
  int index_;
};

}  // namespace

std::unique_ptr<Routine> make_library_conv(const RoutineSetup& setup) {
  return std::make_unique<ConvRoutine>(setup);
}

}  // namespace weft::cuda
