#include "runtime/device/cpu/routines/matmul.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "runtime/device/cpu/partition.h"
#include "runtime/device/cpu/routines/matmul_blocks.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

// About 10 microseconds of multiply-adds, below which a second thread gains nothing.
constexpr int64_t kMinWorkPerThread = int64_t{1} << 18;

// The widest panel at its full depth takes this much, and a block holds at least one.
constexpr int64_t kMinBlockBytes = int64_t{128} * 1024;

template <typename Entry>
Entry entry_for(const RoutineSetup& setup, MicrokernelJob job) {
  const Function* function = setup.function(static_cast<size_t>(job));
  return function != nullptr ? function->entry<Entry>() : nullptr;
}

int64_t scratch_per_thread(const CompiledMatmul& code) {
  return kMultiplierBytes + round_up(code.b_block_bytes, kCacheLine);
}

int64_t depth_of(const MatmulCall& call) {
  return divide_up(call.k, divide_up(call.k, kMaxMatmulDepth));
}

// With few rows to use it, packing b would cost as much as multiplying. So b is read where it lies,
// in bands of as many lines as the prefetchers can follow.
constexpr int64_t kMaxRowsUnpacked = 24;
constexpr int64_t kUnpackedDepth = 32;

bool reads_b_in_place(const MatmulCall& call) {
  return call.m <= kMaxRowsUnpacked && call.b_strides.back() == 1 && !call.patches &&
         !isReducedFloatingType(call.code->tile.dtype);
}

// Into how many blocks the columns are cut, for each to stay in L2.
int64_t fewest_column_blocks(const MatmulCall& call) {
  const int64_t width = call.code->tile.columns;
  const int64_t panel_bytes = depth_of(call) * width * byte_width(widened(call.code->tile.dtype));
  return divide_up(divide_up(call.n, width), call.code->b_block_bytes / panel_bytes);
}

// How one product is cut into blocks of c.
struct Blocking {
  int64_t row_blocks = 1;
  int64_t column_blocks;
};

// Each block packs its own operands, so threads never wait for one another. Cutting the columns
// repeats the reading of a, and cutting the rows that of b; the smaller operand is the one
// repeated.
Blocking choose_blocking(const MatmulCall& call, int threads) {
  const MatmulTile& tile = call.code->tile;
  Blocking blocking{.column_blocks = reads_b_in_place(call) ? 1 : fewest_column_blocks(call)};
  const int64_t wanted = divide_up(threads, product(call.batch));
  const int64_t even = round_up(blocking.column_blocks, wanted);
  if (call.n >= call.m && even <= divide_up(call.n, tile.columns)) {
    blocking.column_blocks = even;
  } else if (blocking.column_blocks != even) {
    blocking.row_blocks = std::min(wanted, divide_up(call.m, tile.rows));
  }
  return blocking;
}

// The three matrices of one entry of the batch.
template <typename Source, typename T>
struct Entry {
  Entry(const MatmulCall& call, int64_t number)
      : a(operand(call.a, call.batch, call.a_strides, number)),
        b(operand(call.b, call.batch, call.b_strides, number)),
        c{static_cast<T*>(call.c) + number * call.m * call.n, call.n, 1} {}

  static Matrix<const Source> operand(const void* data, const Dims& batch, const Dims& strides,
                                      int64_t number) {
    const auto* first = static_cast<const Source*>(data);
    for (size_t dim = batch.size(); dim-- > 0; number /= batch[dim])
      first += number % batch[dim] * strides[dim];
    return {first, strides[batch.size()], strides[batch.size() + 1]};
  }

  Matrix<const Source> a, b;
  Matrix<T> c;
};

// Calls `f` with a zero of the operands' type and of the sums'.
void visit_types(ScalarType dtype, const auto& f) {
  switch (dtype) {
    case kFloat16: return f(Half{}, float{});
    case kBFloat16: return f(BFloat16{}, float{});
    case kFloat32: return f(float{}, float{});
    default: return f(double{}, double{});
  }
}

template <typename Source, typename T>
void multiply_block(const MatmulCall& call, int64_t number, Interval rows, Interval columns,
                    const Epilogue& epilogue, char* scratch) {
  using Multiplier = BlockMultiplier<Source, T>;
  const Multiplier multiplier(*call.code, scratch);
  auto* panels = reinterpret_cast<T*>(scratch + kMultiplierBytes);
  const Entry<Source, T> entry(call, number);
  const int64_t first_row = number * call.m + rows.begin;
  const bool in_place = reads_b_in_place(call);
  const int64_t width = call.code->tile.columns;
  // A last, partial panel is packed in any case, since all its width is read.
  const int64_t packed_from = in_place ? columns.end / width * width : columns.begin;
  for (int64_t first = 0, step = in_place ? kUnpackedDepth : depth_of(call); first < call.k;
       first += step) {
    const int64_t depth = std::min(step, call.k - first);
    const auto multiply = [&](const typename Multiplier::Panels& b, Interval own) {
      const Matrix<T> c = entry.c.from(rows.begin, own.begin);
      const typename Multiplier::Block block{rows.end - rows.begin, own.end - own.begin, depth};
      const auto finish = [&](Interval done) {
        if (first + depth == call.k)
          epilogue.run({first_row + done.begin, first_row + done.end}, own);
      };
      if constexpr (std::is_same_v<Source, T>) {
        if (call.has_patches_as(0))
          return multiplier.multiply_patches(*call.patches, entry.a.data, {rows.begin, first}, b, c,
                                             block, first > 0, finish);
      }
      multiplier.multiply(entry.a.from(rows.begin, first), b, c, block, first > 0, finish);
    };
    if constexpr (std::is_same_v<Source, T>) {
      if (call.has_patches_as(1)) {
        multiply(multiplier.pack_patches(*call.patches, entry.b.data, {first, first + depth},
                                         columns, panels),
                 columns);
        continue;
      }
      if (packed_from > columns.begin)
        multiply({entry.b.from(first, columns.begin).data, entry.b.row_stride, width},
                 {columns.begin, packed_from});
    }
    if (packed_from < columns.end) {
      multiply(multiplier.pack_b(entry.b.from(first, packed_from), depth, columns.end - packed_from,
                                 panels),
               {packed_from, columns.end});
    }
  }
}

// All of b's blocks lie one after another in the scratch memory.
template <typename Source, typename T>
void multiply_rows(const MatmulCall& call, int64_t number, Interval rows, bool is_packed,
                   char* scratch) {
  const BlockMultiplier<Source, T> multiplier(*call.code, scratch);
  auto* panels = reinterpret_cast<T*>(scratch + kMultiplierBytes);
  const Entry<Source, T> entry(call, number);
  const int64_t width = call.code->tile.columns;
  for (int64_t block = 0, blocks = fewest_column_blocks(call); block < blocks; ++block) {
    const auto [begin, end] = part_of(call.n, width, blocks, block);
    for (int64_t first = 0, step = depth_of(call); first < call.k; first += step) {
      const int64_t depth = std::min(step, call.k - first);
      if (!is_packed) multiplier.pack_b(entry.b.from(first, begin), depth, end - begin, panels);
      multiplier.multiply(entry.a.from(rows.begin, first), multiplier.packed_at(panels, depth),
                          entry.c.from(rows.begin, begin),
                          {rows.end - rows.begin, end - begin, depth}, first > 0, [](Interval) {});
      panels += depth * round_up(end - begin, width);
    }
  }
}

}  // namespace

double MatmulCall::multiply_adds() const {
  return static_cast<double>(product(batch) * m) *
         static_cast<double>(round_up(n, code->tile.columns)) * static_cast<double>(k);
}

void MatmulCall::bind_memory(const Addresses& addresses) {
  a = addresses[0];
  b = addresses[1];
  c = addresses[2];
}

std::unique_ptr<Routine> make_matmul(const RoutineSetup& setup) {
  return std::make_unique<MatmulRoutine>(setup);
}

// Half of L2 is left for a and c.
MatmulRoutine::MatmulRoutine(const RoutineSetup& setup)
    : def_(weft::as_matmul(setup.call()).value()),
      code_{entry_for<MultiplyEntry>(setup, MicrokernelJob::kMultiply),
            entry_for<PackEntry>(setup, MicrokernelJob::kPackB),
            entry_for<PackEntry>(setup, MicrokernelJob::kPackBTransposed),
            entry_for<PackEntry>(setup, MicrokernelJob::kPackA),
            setup.step.tile,
            std::max(std::get<CpuTarget>(setup.target).l2_bytes / 2, kMinBlockBytes)} {}

int64_t MatmulRoutine::scratch_bytes(const RunContext& context) const {
  return context.threads * scratch_per_thread(code_);
}

void MatmulRoutine::run(const Addresses& addresses, const RunContext& context) const {
  MatmulCall call = bind(context.symbols);
  call.bind_memory(addresses);
  run_matmul(call, {[](Interval, Interval) {}}, context.scratch, context.threads);
}

MatmulCall MatmulRoutine::bind(std::span<const int64_t> symbols) const {
  return {&code_,
          bound(def_.batch, symbols),
          def_.m.evaluate(symbols),
          def_.n.evaluate(symbols),
          def_.k.evaluate(symbols),
          bound(def_.a_strides, symbols),
          bound(def_.b_strides, symbols),
          def_.patches ? std::optional(Patches(*def_.patches, symbols)) : std::nullopt};
}

void run_matmul(const MatmulCall& call, const Epilogue& epilogue, void* scratch, int threads) {
  const double work = call.multiply_adds() * (1 + epilogue.cost / static_cast<double>(call.k));
  threads = static_cast<int>(std::clamp<double>(work / kMinWorkPerThread, 1, threads));
  const MatmulTile& tile = call.code->tile;
  const Blocking blocking = choose_blocking(call, threads);
  const int64_t per_entry = blocking.row_blocks * blocking.column_blocks;
  const int64_t blocks = product(call.batch) * per_entry;
  // Tiny blocks are taken several at a time.
  const auto taken =
      static_cast<int64_t>(std::ceil(static_cast<double>(blocks) * kMinWorkPerThread / work));
  std::atomic<int64_t> next{0};
  parallel_for(static_cast<int>(std::min<int64_t>(threads, blocks)), [&](int thread) {
    char* own = static_cast<char*>(scratch) + thread * scratch_per_thread(*call.code);
    visit_types(call.code->tile.dtype, [&]<typename Source, typename T>(Source, T) {
      for (int64_t first = next.fetch_add(taken); first < blocks; first = next.fetch_add(taken)) {
        for (int64_t block = first; block < std::min(first + taken, blocks); ++block) {
          multiply_block<Source, T>(
              call, block / per_entry,
              part_of(call.m, tile.rows, blocking.row_blocks, block % blocking.row_blocks),
              part_of(call.n, tile.columns, blocking.column_blocks,
                      block % per_entry / blocking.row_blocks),
              epilogue, own);
        }
      }
    });
  });
}

int64_t RowMultiplier::scratch_bytes(const MatmulCall& call) {
  return kMultiplierBytes + round_up(call.k * round_up(call.n, call.code->tile.columns) *
                                         byte_width(widened(call.code->tile.dtype)),
                                     kCacheLine);
}

void RowMultiplier::run(const MatmulCall& call, Interval rows) {
  for (int64_t number = rows.begin / call.m; number * call.m < rows.end; ++number) {
    const int64_t first = number * call.m;
    const Interval own{std::max<int64_t>(rows.begin - first, 0),
                       std::min(rows.end - first, call.m)};
    const bool is_packed = std::exchange(packed_entry_, number) == number;
    visit_types(call.code->tile.dtype, [&]<typename Source, typename T>(Source, T) {
      multiply_rows<Source, T>(call, number, own, is_packed, static_cast<char*>(scratch_));
    });
  }
}

}  // namespace weft::cpu
