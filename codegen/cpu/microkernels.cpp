#include "codegen/cpu/microkernels.h"

#include <algorithm>
#include <ranges>
#include "ir/routines/winograd.h"
#include "support/check.h"

namespace weft {
namespace {

// Each row keeps a pointer in a general register.
constexpr int kMostRows = 8;
// The sums, one line of b and one broadcast element then fill the vector registers: 12 + 2 + 1 of
// 16, or 24 + 4 + 1 of 32.
constexpr int kRowsOfWideTile = 6;
constexpr int kRegistersPerVector = 8;
// Past this many tiles' height, the rows that the last leaves unused are under a hundredth.
constexpr int64_t kManyStrips = 64;

using Job = MicrokernelJob;

int64_t tiles_over(int64_t length, int64_t side) { return (length + side - 1) / side; }

// A broadcast costs about half a multiply-add. A symbol's hint may be small by chance.
int vectors_for(const Size& columns, int lanes, int widest) {
  const auto cost = [&](int vectors) {
    return tiles_over(columns.hint(), int64_t{vectors} * lanes) * (2 * vectors + 1);
  };
  int best = widest;
  for (int vectors = widest - 1; vectors > 0 && columns.is_constant(); --vectors) {
    if (cost(vectors) < cost(best)) best = vectors;
  }
  return best;
}

// The height that wastes the least of a last strip. Each strip also costs about half a row.
int even_rows(int64_t rows, int most) {
  return std::ranges::min(std::views::iota(1, most + 1), {},
                          [&](int height) { return tiles_over(rows, height) * (2 * height + 1); });
}

bool may_lie_by_columns(const Shape& strides) {
  const Size& down = strides[strides.size() - 2];
  return !strides.back().is(1) && (down.is(1) || !down.is_constant());
}

// Neighbouring windows then share their loads, and a row of weights fits the registers.
bool is_worth_unrolling(const ConvDim& across) {
  constexpr int64_t kMostTaps = 7;
  return across.dilation.is(1) && across.stride.is_constant() && across.taps.is_constant() &&
         across.stride.hint() < across.taps.hint() && across.taps.hint() <= kMostTaps;
}

std::vector<Job> matmul_jobs(const MatmulDef& matmul, const MatmulTile& tile) {
  std::vector jobs{Job::kMultiply};
  if (tile.rows > kFewRows &&
      (!matmul.m.is_constant() ||
       (matmul.m.hint() > tile.rows && matmul.m.hint() < kManyStrips * tile.rows)))
    jobs.push_back(Job::kMultiplyFewRows);
  if (!matmul.has_panels) jobs.push_back(Job::kPackB);
  if (may_lie_by_columns(matmul.b_strides)) jobs.push_back(Job::kPackBTransposed);
  if (may_lie_by_columns(matmul.a_strides)) jobs.push_back(Job::kPackA);
  return jobs;
}

std::vector<Job> jobs_of(const Call& call, const MatmulTile& tile) {
  switch (call.op) {
    case Op::kMatmul: return matmul_jobs(as_matmul(call).value(), tile);
    case Op::kByteMatmul: return {Job::kMultiplyBytes};
    case Op::kBlockMatmul: return {Job::kMultiplyBlocks};
    case Op::kDepthwise: return {Job::kDepthwise};
    case Op::kWinograd:
      return {Job::kMultiply, Job::kMultiplyFewRows, Job::kImagesToPoints, Job::kPointsToResponses};
    case Op::kWinogradWeight:
      return {Job::kMultiply, Job::kMultiplyFewRows, Job::kImagesToPoints, Job::kResponsesToPoints,
              Job::kPointsToFilters};
    case Op::kAttention:
    case Op::kAttentionGradient:
      return {Job::kMultiply, Job::kMultiplyFewRows, Job::kPackB, Job::kPackBTransposed,
              call.op == Op::kAttention ? Job::kSoftmax : Job::kSoftmaxGradient};
    default: return {};
  }
}

}  // namespace

MatmulTile choose_tile(const Call& call, const CpuTarget& target) {
  const bool is_in_words = call.op == Op::kByteMatmul || call.op == Op::kBlockMatmul;
  MatmulTile tile{.dtype = is_in_words ? kInt32 : call.operands[0].dtype};
  tile.lanes = target.vector_bytes / static_cast<int>(byte_width(widened(tile.dtype)));
  const int widest = target.vector_registers / kRegistersPerVector;
  const Shape& result = call.results[0].shape;
  const int vectors =
      result.empty() || is_in_words ? widest : vectors_for(result.back(), tile.lanes, widest);
  tile.columns = vectors * tile.lanes;
  tile.rows = vectors < widest ? kMostRows : kRowsOfWideTile;
  if (const std::optional<MatmulDef> matmul = as_matmul(call); matmul && matmul->m.is_constant())
    tile.rows = static_cast<int>(std::min<int64_t>(tile.rows, matmul->m.hint()));
  if (is_in_words && result[0].is_constant()) tile.rows = even_rows(result[0].hint(), tile.rows);
  return tile;
}

std::vector<Microkernel> microkernels_for(const Call& call, const MatmulTile& tile) {
  std::vector<Microkernel> microkernels;
  for (const Job job : jobs_of(call, tile)) {
    MatmulTile own{tile.dtype, tile.lanes};
    switch (job) {
      case Job::kMultiply:
      case Job::kMultiplyFewRows:
        own = {widened(tile.dtype), tile.lanes, job == Job::kMultiply ? tile.rows : kFewRows,
               tile.columns};
        break;
      case Job::kMultiplyBytes:
      case Job::kMultiplyBlocks: own = tile; break;
      case Job::kPackB:
      case Job::kPackBTransposed: own.columns = static_cast<int>(panel_width(tile.dtype)); break;
      case Job::kPackA: own = {.dtype = tile.dtype, .rows = tile.rows}; break;
      case Job::kDepthwise:
        if (const ConvDim& across = call.operands[0].conv_dims[1]; is_worth_unrolling(across)) {
          own.rows = static_cast<int>(across.stride.hint());
          own.columns = static_cast<int>(across.taps.hint());
        }
        break;
      default:
        own.rows = call.op == Op::kWinograd || call.op == Op::kWinogradWeight
                       ? responses_per_tile(call)
                       : 1;
    }
    microkernels.push_back({job, own});
  }
  return microkernels;
}

std::string to_string(const Microkernel& microkernel) {
  constexpr std::array<std::string_view, kMicrokernelJobs> kJobs{
      "matmul_multiply",          "matmul_multiply_few",   "matmul_pack_b",
      "matmul_pack_transposed_b", "matmul_pack_a",         "depthwise",
      "winograd_from_images",     "winograd_to_responses", "winograd_from_responses",
      "winograd_to_filters",      "attention_softmax",     "attention_softmax_gradient",
      "byte_matmul_multiply",     "block_matmul_multiply"};
  const MatmulTile& tile = microkernel.tile;
  return fmt::format("weft_{}_{}_{}x{}", kJobs.at(static_cast<size_t>(microkernel.job)),
                     ir_name(tile.dtype), tile.rows, tile.columns);
}

}  // namespace weft
