// Products of int16 with a scale for each block. A part of b stays in L2 while each strip of a's
// rows meets it.
#include "ir/graph/dequantize.h"
#include "runtime/device/cpu/routines/unpacking_routine.h"

namespace weft::cpu {
namespace {

// A strip's rows then take a third of L1.
constexpr int64_t kMaxPairsAtOnce = 512;

class BlockMatmul final : public UnpackingRoutine {
 public:
  explicit BlockMatmul(const RoutineSetup& setup)
      : call_(setup.call()),
        multiply_(entry_for<MultiplyBlocksEntry>(setup, MicrokernelJob::kMultiplyBlocks)),
        strip_rows_(setup.step.tile.rows),
        room_(std::get<CpuTarget>(setup.target).l2_bytes / 2) {}

  int64_t scratch_bytes(const RunContext& /*context*/) const override { return 0; }
  int64_t scratch_bytes_unpacking(const RunContext& context) const override {
    return context.threads * blocks_of(Sizes(call_, context)).bytes();
  }

  void run_with(const Epilogue& epilogue, const Addresses& addresses,
                const RunContext& context) const override {
    run_blocks(epilogue, addresses, context, [&](int, Interval) { return addresses[1]; });
  }

  void run_unpacking(Prologue prologue, const Epilogue& epilogue, const Addresses& addresses,
                     const RunContext& context) const override {
    const Sizes sizes(call_, context);
    run_blocks(epilogue, addresses, context, [&](int thread, Interval columns) {
      void* first = static_cast<char*>(context.scratch) +
                    (thread * blocks_of(sizes).bytes() - columns.begin * sizes.column_bytes());
      prologue({columns.begin / kBandRows, columns.end / kBandRows}, first);
      return first;
    });
  }

 private:
  struct Sizes {
    Sizes(const Call& call, const RunContext& context)
        : rows(call.results[0].shape[0].evaluate(context.symbols)),
          columns(call.results[0].shape[1].evaluate(context.symbols)),
          pairs(call.operands[1].sizes[1].evaluate(context.symbols)),
          blocks(call.operands[2].sizes[1].evaluate(context.symbols)) {}
    int64_t column_bytes() const { return pairs * byte_width(kInt32); }

    int64_t rows, columns, pairs, blocks;
  };

  UnpackedBlocks blocks_of(const Sizes& sizes) const {
    return {sizes.rows, sizes.columns, sizes.column_bytes(), room_};
  }

  // `find_b` gives where b starts, with at least those columns in place.
  void run_blocks(const Epilogue& epilogue, const Addresses& addresses, const RunContext& context,
                  absl::FunctionRef<void*(int thread, Interval columns)> find_b) const {
    const Sizes sizes(call_, context);
    const int64_t per_block = sizes.pairs / sizes.blocks;
    const int64_t parts = std::min(divide_up(sizes.pairs, kMaxPairsAtOnce), sizes.blocks);
    const auto run_block = [&](int thread, Interval rows, Interval columns) {
      const auto* b = static_cast<const int32_t*>(find_b(thread, columns));
      for (int64_t part = 0; part < parts; ++part) {
        const auto [first, last] = part_of(sizes.blocks, 1, parts, part);
        for (int64_t row = rows.begin; row < rows.end; row += strip_rows_) {
          const int64_t end = std::min(row + strip_rows_, rows.end);
          const BlockStrip strip{
              static_cast<const int32_t*>(addresses[0]) + row * sizes.pairs + first * per_block,
              b + columns.begin * sizes.pairs + first * per_block * kBandRows,
              static_cast<const float*>(addresses[2]) + columns.begin * sizes.blocks +
                  first * kBandRows,
              static_cast<float*>(addresses[3]) + row * sizes.columns + columns.begin,
              sizes.pairs,
              sizes.pairs * kBandRows,
              sizes.blocks * kBandRows,
              sizes.columns,
              end - row,
              columns.end - columns.begin,
              last - first,
              per_block,
              part > 0 ? 1 : 0};
          multiply_(&strip);
          if (part + 1 == parts) epilogue.run({row, end}, columns);
        }
      }
    };
    const double work =
        static_cast<double>(sizes.rows * sizes.columns) * static_cast<double>(sizes.pairs);
    blocks_of(sizes).for_each(threads_for(work, context.threads), strip_rows_, run_block);
  }

  const Call& call_;
  MultiplyBlocksEntry multiply_;
  int64_t strip_rows_, room_;
};

}  // namespace

std::unique_ptr<Routine> make_block_matmul(const RoutineSetup& setup) {
  return std::make_unique<BlockMatmul>(setup);
}

}  // namespace weft::cpu
