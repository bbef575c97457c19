// A routine that a GPU leaves to the CPU's code. The host waits for its operands.
#include "runtime/device/buffer.h"
#include "runtime/device/cuda/memory.h"
#include "runtime/device/routine.h"

namespace weft::cuda {
namespace {

class OnHost final : public Routine {
 public:
  explicit OnHost(const RoutineSetup& setup)
      : call_(setup.call()),
        device_(setup.device),
        own_(make_routine({setup.step, setup.functions, setup.target, kCPU})) {}

  bool can_be_replayed() const override { return false; }

  // Asking may refuse the size.
  int64_t scratch_bytes(const RunContext& context) const override {
    own_->scratch_bytes(context);
    return 0;
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    std::vector<BufferRef> buffers;
    Addresses copies;
    const auto add = [&](ScalarType dtype, const Shape& shape) {
      buffers.push_back(
          BufferRef::make(element_count(shape).evaluate(context.symbols) * byte_width(dtype)));
      copies.push_back(buffers.back()->data());
    };
    for (const Call::Argument& operand : call_.operands) add(operand.dtype, operand.sizes);
    for (const Type& result : call_.results) add(result.dtype, result.shape);
    const BufferRef scratch = BufferRef::make(own_->scratch_bytes(context));
    size_t k = 0;
    for (; k < call_.operands.size(); ++k)
      copy(copies[k], kCPU, addresses[k], device_, buffers[k]->bytes(), true);
    own_->run(copies, {context.symbols, context.threads, scratch->data()});
    for (; k < copies.size(); ++k)
      copy(addresses[k], device_, copies[k], kCPU, buffers[k]->bytes(), true);
  }

 private:
  const Call& call_;
  Device device_;
  std::unique_ptr<Routine> own_;
};

}  // namespace

std::unique_ptr<Routine> make_on_host(const RoutineSetup& setup) {
  return std::make_unique<OnHost>(setup);
}

}  // namespace weft::cuda
