#include "codegen/cuda/routine_sources.h"
#include "ir/routines/attention.h"

namespace weft::cuda {
namespace {

constexpr const char* kParameters = R"(T* scores, T* of_scores, const T* scale, const T* bias,
    i64 first_head, i64 first_row, i64 rows, i64 keys,
    T* statistics, i64 statistics_head, i64 statistics_row, i64 statistics_column,
    const T* dots, i64 dots_head, i64 dots_row, i64 dots_column)";

// A block of threads has one query. This computes what `decompose_attention` does.
constexpr const char* kBody = R"(
  T* const own = scores + i64(blockIdx.x) * keys;
  statistics += head * statistics_head + row * statistics_row;
  const T factor = *scale, never = T(-1) / T(0);
  const auto score = [&](i64 key) {
    if (kIsCausal && key > row) return never;
    return kHasBias ? own[key] * factor + bias[key * bias_step] : own[key] * factor;
  };
  if (kIsGradient) {
    T* const slopes = of_scores + i64(blockIdx.x) * keys;
    const T shift = statistics[0], share = statistics[statistics_column];
    const T dot = dots[head * dots_head + row * dots_row];
    for (i64 key = threadIdx.x; key < keys; key += kThreads) {
      const T weight = own[key] = power_of_e(score(key) - shift) * share;
      slopes[key] = weight * (slopes[key] - dot) * factor;
    }
    return;
  }
  T largest = never, total = 0;
  for (i64 key = threadIdx.x; key < keys; key += kThreads) largest = Maximum()(largest, own[key] = score(key));
  largest = group_fold<kThreads, kThreads, 1>(largest, Maximum());
  const T shift = largest == never ? T(0) : largest;
  for (i64 key = threadIdx.x; key < keys; key += kThreads) total += own[key] = power_of_e(own[key] - shift);
  total = group_fold<kThreads, kThreads, 1>(total, Add());
  const T share = total == 0 ? T(0) : 1 / total;
  for (i64 key = threadIdx.x; key < keys; key += kThreads) own[key] *= share;
  if (threadIdx.x == 0) statistics[0] = shift, statistics[statistics_column] = share;
}
)";

}  // namespace

std::string attention_source(const Call& call, std::string_view name) {
  const ScalarType dtype = call.operands[0].dtype;
  const auto rank = std::ssize(call.operands[attention::kBias].sizes);
  const bool has_bias = rank > 1;
  std::string parameters = kParameters;
  for (int dim = 0; has_bias && dim < rank; ++dim)
    parameters += fmt::format(", i64 size{0}, i64 stride{0}", dim);
  std::string opening = fmt::format(
      "  const i64 head = first_head + blockIdx.x / rows, row = first_row + blockIdx.x % rows;\n"
      "  const i64 bias_step = {};\n",
      has_bias ? fmt::format("stride{}", rank - 1) : "0");
  if (has_bias) opening += fmt::format("  bias += row * stride{};\n  i64 left = head;\n", rank - 2);
  for (auto dim = rank - 3; dim >= 0; --dim)
    opening += fmt::format("  bias += left % size{0} * stride{0}, left /= size{0};\n", dim);
  return fmt::format(
      "// attention\nusing T = {};\nconstexpr bool kIsCausal = {}, kHasBias = {}, kIsGradient = "
      "{};\n"
      "constexpr int kThreads = {};\nDEVICE T power_of_e(T x) {{ return {}(x); }}\n"
      "extern \"C\" __global__ void __launch_bounds__(kThreads) {}({}) {{\n{}{}",
      ir_name(dtype), call.options.has(RoutineOptions::kCausal), has_bias,
      call.op == Op::kAttentionGradient, attention::kThreadsPerQuery,
      dtype == kFloat64 ? "exp" : "expf", name, parameters, opening, kBody + 1);
}

}  // namespace weft::cuda
