// Machine code for the host. This is all that the rest of weft sees of LLVM. Any thread may call
// it.
#pragma once
#include <cstdint>
#include <memory>
#include <string>

#include "codegen/cpu_schedule.h"

namespace weft {

/// Keeps generated code in memory.
using CodeOwner = std::shared_ptr<const void>;

/// An object file, which any process with the same `compiler_identity` can load.
using ObjectCode = std::string;
/// The processor and the LLVM that code is generated for and by.
std::string compiler_identity();

/// Both give the same bits. Quick code takes a fraction of the time to make, and runs slower.
enum class Effort : uint8_t { kQuick, kFull };

struct CompiledKernel {
  /// Runs iterations [begin, end) of the schedule's thread loop, or everything if it has none.
  void (*run)(void* const* buffers, const Literal* scalars, const int64_t* symbols, int64_t begin,
              int64_t end) = nullptr;
  CodeOwner code;
};

ObjectCode compile_kernel(const Kernel& kernel, const CpuSchedule& schedule, Effort effort);
CompiledKernel load_kernel(const ObjectCode& object);

/// The part of a matmul's result that is held in registers.
struct MatmulTile {
  int lanes;
  int rows;
  int columns;
};
MatmulTile matmul_tile(ScalarType dtype, const CpuTarget& target);

/// The inner routines of matmul. Strides count elements. A *panel* is `depth` lines, one after
/// another, each as wide as a tile is (for b) or as it is high (for a).
struct CompiledMatmul {
  /// Writes one whole tile of c, or adds to it. Rows of a from `rows` on repeat the last one.
  void (*multiply)(const void* a, int64_t a_row_stride, int64_t a_depth_stride, int64_t rows,
                   const void* b_panel, int64_t depth, void* c, int64_t c_row_stride,
                   int64_t adds) = nullptr;
  /// Fills consecutive whole panels. `stride` leads from line to line in the source...
  using Pack = void (*)(void* panels, const void* source, int64_t stride, int64_t depth,
                        int64_t panel_count);
  Pack pack_a = nullptr;
  Pack pack_b = nullptr;
  /// ...or, for a source that is contiguous in depth, from column to column.
  Pack pack_b_transposed = nullptr;
  MatmulTile tile;
  CodeOwner code;
};

ObjectCode compile_matmul(ScalarType dtype);
CompiledMatmul load_matmul(const ObjectCode& object, ScalarType dtype);

enum class Listing : uint8_t { kLlvm, kAssembly };
std::string kernel_listing(const Kernel& kernel, const CpuSchedule& schedule, Listing listing);
std::string matmul_listing(ScalarType dtype, Listing listing);

}  // namespace weft
