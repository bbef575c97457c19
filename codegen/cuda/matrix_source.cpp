#include "codegen/cuda/routine_sources.h"
#include "ir/routines/matrix_tasks.h"

namespace weft::cuda {
namespace {

// `more` has the flags, the info or the pivots.
constexpr const char* kBody = R"((i64 task, i64 count, void* more,
    void* target, i64 rows, i64 columns, i64 is_by_rows,
    void* source, i64 source_rows, i64 source_columns, i64 source_is_by_rows) {
  const i64 place = i64(blockIdx.x) * kThreads + threadIdx.x;
  if (place >= count) return;
  const i64 entry = place / (rows * columns), own = place % (rows * columns);
  const i64 row = is_by_rows ? own / columns : own % rows, column = is_by_rows ? own % columns : own / rows;
  const auto part_at = [&](i64 i, i64 j, int part) -> T {
    if (i >= source_rows || j >= source_columns || part == kParts) return 0;
    const i64 within = source_is_by_rows ? i * source_columns + j : j * source_rows + i;
    return ((T*)source)[(entry * source_rows * source_columns + within) * kParts + part];
  };
  const auto put = [&](T real, T imaginary) {
    ((T*)target)[place * kParts] = real;
    if (kParts == 2) ((T*)target)[place * kParts + 1] = imaginary;
  };
  if (task == kClear || task == kNarrow) {
    ((i32*)target)[place] = task == kClear ? 0 : i32(((i64*)source)[place]);
  } else if (task == kSpoil) {
    if (((i32*)source)[entry] == 0) return;
    ((T*)target)[place] = T(0) / T(0);
    if (own == 0) ((i32*)more)[entry] = 1;
  } else if (task == kDeterminant || task == kPhase || task == kLogarithm) {
    f64 real = 1, imaginary = 0, logarithm = 0;
    for (i64 k = 0; k < source_rows; ++k) {
      f64 a = part_at(k, k, 0), b = part_at(k, k, 1);
      const f64 size = hypot(a, b);
      logarithm += log(size);
      if (((i64*)more)[entry * source_rows + k] != k + 1) a = -a, b = -b;
      if (task == kPhase && size != 0) a /= size, b /= size;
      const f64 next = kParts == 2 ? real * a - imaginary * b : real * a;
      imaginary = real * b + imaginary * a, real = next;
    }
    if (task == kLogarithm) ((T*)target)[place] = logarithm; else put(real, imaginary);
  } else if (task == kIdentity || (task == kLower && row < column) || (task == kUpper && row > column)) {
    put(row == column, 0);
  } else {
    const T real = part_at(row, column, 0), imaginary = part_at(row, column, 1);
    const bool is_dropped = task == kKeepFinite && (real - real != 0 || imaginary - imaginary != 0);
    if (is_dropped) combine((i32*)more + entry, 1, Maximum());
    put(is_dropped ? 0 : real, is_dropped ? 0 : imaginary);
  }
}
)";

#define WEFT_NAME(name) #name ", "
constexpr const char* kTasks = WEFT_MATRIX_TASKS(WEFT_NAME);

}  // namespace

std::string matrix_source(ScalarType dtype, bool is_complex, std::string_view name) {
  return fmt::format(
      "// around cuSOLVER\nusing T = {};\nenum {{ {}}};\nconstexpr int kParts = {}, kThreads = "
      "{};\n"
      "extern \"C\" __global__ void __launch_bounds__(kThreads) {}{}",
      ir_name(dtype), kTasks, is_complex ? 2 : 1, kMatrixThreads, name, kBody);
}

}  // namespace weft::cuda
