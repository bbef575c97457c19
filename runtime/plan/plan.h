#pragma once
#include "passes/graph/derivations.h"
#include "passes/graph/layout_propagator.h"
#include "runtime/device/executable.h"
#include "runtime/plan/compiler.h"

namespace weft {

/// An executable that the JIT made. It keeps the program that it came from, for profiles, and
/// optimises its kernels as they get hot. Any number of threads may run it at once.
class Plan {
 public:
  Plan(Program program, Device device, const Target& target);
  Plan(Program program, Device device)
      : Plan(std::move(program), device, compiler_for(device).target_of(device)) {}

  /// For a program that was split from these, which then give it its last inputs.
  void prepare_with(std::vector<Derivation> derivations);

  /// As `Executable::run`; all compiling too comes before the first step. `provenance` is that of
  /// each recorded node, or empty: a plan serves the same ops from any line.
  std::vector<BufferRef> run(Bindings bindings, std::span<const Provenance> provenance = {}) const;

  /// Its stages, as in `Executable`.
  Frame bind(const Bindings& bindings, Executable::Allocate allocate,
             std::vector<BufferRef>& outputs) const;
  int64_t scratch_bytes(const Frame& frame) const { return executable_.scratch_bytes(frame); }
  void launch(Frame& frame) const;

  std::vector<PermutedOutput> permuted_outputs;

  std::span<TieredKernel* const> tiered_kernels() const { return tiered_; }

 private:
  struct Preparation {
    int input;
    std::string key;
    std::shared_ptr<const Plan> plan;
  };

  Plan(CompiledProgram compiled, Program& program, Device device);
  void optimize_hot_kernels() const;

  Program program_;
  std::vector<TieredKernel*> tiered_;
  Executable executable_;
  std::vector<Preparation> preparations_;
};

}  // namespace weft
