// Machine code for the host. This is all that the rest of weft sees of LLVM. Any thread may call
// it.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>

#include "codegen/cpu_schedule.h"
#include "codegen/matmul_tile.h"

namespace weft {

/// Keeps generated code in memory.
using CodeOwner = std::shared_ptr<const void>;

/// An object file, which any process with the same `compiler_identity` can load.
using ObjectCode = std::string;
/// The processor and the LLVM that code is generated for and by.
std::string compiler_identity();

/// Both give the same bits. Quick code takes a fraction of the time to make, and runs slower.
enum class Effort : uint8_t { kQuick, kFull };

struct Interval {
  int64_t begin, end;
};

struct CompiledKernel {
  /// `ranges` has one entry for each of the schedule's cuts.
  void (*run)(void* const* buffers, const Literal* scalars, const int64_t* symbols,
              const Interval* ranges) = nullptr;
  CodeOwner code;
};

ObjectCode compile_kernel(const Kernel& kernel, const CpuSchedule& schedule, Effort effort);
CompiledKernel load_kernel(const ObjectCode& object);

/// At most a tile's rows of a product. Strides count elements. A *panel* of b is `depth` lines,
/// each as wide as a tile; all of that width is read, even where the columns end sooner.
struct MatmulStrip {
  const void* a;
  int64_t a_row_stride, a_depth_stride;
  const void* b;
  int64_t b_line_stride, b_panel_stride;
  void* c;
  int64_t c_row_stride;
  int64_t rows, columns, depth;
  int64_t adds;  ///< Whether to add to c.
};

/// The inner routines of a matmul; one that its strides rule out is null. Packing widens halves, so
/// `multiply` sees only float32 or float64.
struct CompiledMatmul {
  void (*multiply)(const MatmulStrip* strip) = nullptr;
  /// Fills consecutive panels, each with its lines one after another. `stride` leads from line to
  /// line in the source...
  using Pack = void (*)(void* panels, const void* source, int64_t stride, int64_t depth,
                        int64_t columns);
  Pack pack_b = nullptr;
  /// ...or, for a source that is contiguous in depth, from column to column.
  Pack pack_b_transposed = nullptr;
  /// Like `pack_b`, with a tile's rows of a in each line of `kPackedRowsWidth`.
  Pack pack_a = nullptr;
  MatmulTile tile;
  std::vector<CodeOwner> code;
};
inline constexpr int kPackedRowsWidth = 8;

struct CompiledRoutine {
  void* function;
  CodeOwner code;
};
ObjectCode compile_routine(const MatmulRoutine& routine);
CompiledRoutine load_routine(const ObjectCode& object);

enum class Listing : uint8_t { kLlvm, kAssembly };
struct ScheduledKernel {
  const Kernel& kernel;
  CpuSchedule schedule;
};
using CpuFunction = std::variant<ScheduledKernel, MatmulRoutine>;
struct ListedModule {
  std::string text;
  std::vector<std::string> names;  ///< Of each function. No two are the same.
};
/// The functions as one module.
ListedModule list_functions(std::span<const CpuFunction> functions, Listing listing);

}  // namespace weft
