// What is left of a program once its code is generated: plain data, which says what to allocate and
// which functions to launch on what. Running it needs no compiler (runtime/device/executable.h).
#pragma once
#include <string>
#include <string_view>

#include "ir/program/program.h"
#include "ir/target.h"

namespace weft {

/// How a kernel's work is dealt out. Each axis is cut into *chunks* of `grain` iterations, and the
/// chunks of all the axes are counted through in row-major order.
struct Grid {
  struct Axis {
    Size extent;
    int64_t grain = 1;
  };
  std::vector<Axis> axes;

  /// On a CPU, a thread takes a run of chunks. These two say how many threads pay.
  Size iterations;
  int cost = 0;  ///< Instructions for each iteration.

  /// On a GPU, a block of threads takes a fixed number of chunks.
  int chunks_per_block = 1;
  int threads_per_block = 1;
  std::vector<int> symbols;  ///< Those that the kernel takes, after its buffers and scalars.

  int64_t blocks(std::span<const int64_t> values) const;
};

/// The part of a matmul's result that a CPU holds in registers. Its shape changes no result.
struct MatmulTile {
  ScalarType dtype = kFloat32;  ///< Of the operands.
  int lanes = 1;
  int rows = 1;
  int columns = 1;
};

inline constexpr int kNoFunction = -1;

struct ScheduledStep {
  std::variant<Grid, Call> work;
  /// As in `Step`.
  std::vector<Pointer> pointers;
  std::vector<int> scalars;
  std::optional<int> chain;
  /// Among the program's: a kernel's one function, or the generated parts of a routine.
  std::vector<int> functions;
  MatmulTile tile;
  /// The steps of the `Program` that this one does the work of.
  int first_step = 0, step_count = 1;
};

/// An output that is one int64, the *witness*: `kNothingFound`, or else an element that is bad.
struct DataCheck {
  int output = 0;
  std::string message;  ///< As in `Complaint`, with the op's name in front.
  int64_t limit = 0;
  ErrorKind kind = ErrorKind::kError;
};

struct ScheduledProgram {
  Target target;
  std::vector<BufferDef> buffers;
  std::vector<ScheduledStep> steps;
  std::vector<Chain> chains;
  std::vector<int> outputs;
  std::vector<DataCheck> checks;
  std::shared_ptr<Symbols> symbols;
};

/// With the program's buffers and outputs, and no steps yet.
ScheduledProgram start_schedule(const Program& program, Target target);
/// With the arguments of the program's step `number`.
ScheduledStep schedule_step(const Program& program, int number, std::variant<Grid, Call> work);

/// The bytes, and the object code's calling conventions, are part of the format of exported
/// programs.
std::string to_bytes(const ScheduledProgram& program);
ScheduledProgram scheduled_program_from(std::string_view bytes);

}  // namespace weft
