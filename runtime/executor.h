#pragma once
#include <memory>
#include <span>

#include "ir/origin.h"
#include "ir/program.h"
#include "runtime/layout.h"

namespace weft {

using Addresses = absl::InlinedVector<void*, 16>;

/// One run of a plan.
struct Frame {
  const Program& program;
  std::span<const Literal> scalars;
  std::span<const int64_t> symbols;
  int threads;
  std::span<const Provenance> provenance;  ///< As in `Bindings`.
  Addresses buffers;                       ///< Null for a private one.
  void* scratch = nullptr;

  /// Where the step's pointers lead, if the buffers are at `memory`.
  Addresses addresses(const Step& step, const Addresses& memory) const;
  Addresses addresses(const Step& step) const { return addresses(step, buffers); }
};

/// A program's steps, compiled for one device. It refers to the program. Any number of threads may
/// use it at once.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Does any compiling that has become worthwhile.
  virtual void prepare() const {}
  /// It needs none of the frame's memory.
  virtual int64_t scratch_bytes(const Frame& frame) const = 0;
  /// Gives the number of launches.
  virtual int64_t run(const Frame& frame) const = 0;
};

std::unique_ptr<Executor> make_cpu_executor(const Program& program);
std::unique_ptr<Executor> make_cuda_executor(const Program& program, int index);

}  // namespace weft
