#include "runtime/device/cpu/routines/matmul.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/device/cpu/partition.h"
#include "runtime/device/task_queue.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

// An epilogue's grain of columns at the full depth fits in this, and a block holds at least that.
constexpr int64_t kMinBlockBytes = int64_t{128} * 1024;

int64_t scratch_per_thread(const CompiledMatmul& code) {
  return kMultiplierBytes + round_up(code.b_block_bytes, kCacheLine) + kMaxMatmulDepth * kCacheLine;
}

// With few rows to use it, b is read where it lies, in bands of as many lines as the prefetchers
// can follow.
constexpr int64_t kUnpackedDepth = 32;

bool reads_b_in_place(const MatmulCall& call) {
  return call.m <= kMaxRowsUnpacked && call.b_strides.back() == 1 && !call.patches &&
         !isReducedFloatingType(call.code->tile.dtype);
}

// Into how many blocks the columns are cut, for each to stay in L2.
int64_t fewest_column_blocks(const MatmulCall& call) {
  const int64_t grain_bytes =
      block_depth(call.k) * kEpilogueGrain * byte_width(widened(call.code->tile.dtype));
  return divide_up(divide_up(call.n, kEpilogueGrain), call.code->b_block_bytes / grain_bytes);
}

// How one product is cut into blocks of c.
struct Blocking {
  int64_t row_blocks = 1;
  int64_t column_blocks;
};

// Each block packs its own operands, so threads never wait for one another. Cutting the rows makes
// every thread fetch all of b. Cutting the columns makes each fetch all of a, and leaves each row
// of c spread over the threads' caches, where the next step wants whole rows.
Blocking choose_blocking(const MatmulCall& call, int threads) {
  Blocking blocking{.column_blocks =
                        reads_b_in_place(call) || call.has_panels ? 1 : fewest_column_blocks(call)};
  const int64_t wanted = divide_up(threads, product(call.batch));
  const int64_t even = round_up(blocking.column_blocks, wanted);
  const int64_t grains = divide_up(call.n, kEpilogueGrain);
  // Both are in elements fetched. One that is packed too counts double, and a thread that waits
  // for another's larger share loses as much as a fetch for every so many multiply-adds.
  constexpr int64_t kMultiplyAddsPerFetch = 8;
  const int64_t idle = divide_up(grains, wanted) * kEpilogueGrain * wanted - call.n;
  const int64_t by_rows = call.k * call.n * (call.has_panels ? 1 : 2);
  const int64_t by_columns = call.m * ((even > blocking.column_blocks ? call.k : 0) + call.n / 2 +
                                       idle * call.k / kMultiplyAddsPerFetch);
  if (even <= grains && by_columns < by_rows) {
    blocking.column_blocks = even;
  } else {
    blocking.row_blocks = std::min(wanted, divide_up(call.m, call.code->tile.rows));
  }
  return blocking;
}

UnpackedBlocks blocks_to_unpack(const MatmulCall& call) {
  return {call.m, call.n, call.k * byte_width(call.code->tile.dtype), call.code->b_block_bytes};
}

// The three matrices of one entry of the batch.
template <typename Source, typename T>
struct Entry {
  Entry(const MatmulCall& call, int64_t number)
      : a(entry_of(static_cast<const Source*>(call.a), call.batch, call.a_strides, number)),
        b(entry_of(static_cast<const Source*>(call.b), call.batch, call.b_strides, number)),
        c{static_cast<T*>(call.c) + number * call.m * call.n, call.n, 1} {}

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

// One thread's share of one entry.
template <typename Source, typename T>
class Share {
 public:
  Share(const MatmulCall& call, int64_t number, Interval rows, const Epilogue& epilogue,
        void* scratch)
      : call_(call),
        multiplier_(*call.code, scratch),
        entry_(call, number),
        rows_(rows),
        first_row_(number * call.m + rows.begin),
        epilogue_(epilogue),
        panels_(reinterpret_cast<T*>(static_cast<char*>(scratch) + kMultiplierBytes)) {}

  void run(Interval columns) const {
    if constexpr (std::is_same_v<Source, T>) {
      if (call_.has_panels) return run_on_panels(columns);
      if (reads_b_in_place(call_)) return run_in_place(columns);
    }
    for (int64_t first = 0, step = block_depth(call_.k); first < call_.k; first += step) {
      const Interval lines{first, std::min(first + step, call_.k)};
      multiply(pack(lines, columns), lines, columns, columns);
    }
  }

  // All of b's blocks lie one after another in the scratch memory.
  void run_keeping_b(bool is_packed) const {
    if (call_.has_panels) return run({0, call_.n});
    T* panels = panels_;
    for (int64_t block = 0, blocks = fewest_column_blocks(call_); block < blocks; ++block) {
      const auto [begin, end] = part_of(call_.n, kEpilogueGrain, blocks, block);
      for (int64_t first = 0, step = block_depth(call_.k); first < call_.k; first += step) {
        const int64_t depth = std::min(step, call_.k - first);
        if (!is_packed) multiplier_.pack_b(entry_.b.from(first, begin), depth, end - begin, panels);
        multiply(Multiplier::packed_at(panels, depth), {first, first + depth}, {begin, end}, {});
        panels += depth * round_up(end - begin, Multiplier::kWidth);
      }
    }
  }

 private:
  using Multiplier = BlockMultiplier<Source, T>;
  using Panels = Multiplier::Panels;

  Panels pack(Interval lines, Interval columns) const {
    if constexpr (std::is_same_v<Source, T>) {
      if (call_.has_patches_as(1))
        return multiplier_.pack_patches(*call_.patches, entry_.b.data, lines, columns, panels_);
    }
    return multiplier_.pack_b(entry_.b.from(lines.begin, columns.begin), lines.end - lines.begin,
                              columns.end - columns.begin, panels_);
  }

  // After the last lines, the epilogue has the `finished` columns.
  void multiply(const Panels& b, Interval lines, Interval part, Interval finished) const {
    const Matrix<T> c = entry_.c.from(rows_.begin, part.begin);
    const typename Multiplier::Block block{rows_.end - rows_.begin, part.end - part.begin,
                                           lines.end - lines.begin};
    const auto finish = [&](Interval done) {
      if (lines.end == call_.k && finished.begin < finished.end)
        epilogue_.run({first_row_ + done.begin, first_row_ + done.end}, finished);
    };
    if constexpr (std::is_same_v<Source, T>) {
      if (call_.has_patches_as(0))
        return multiplier_.multiply_patches(*call_.patches, entry_.a.data,
                                            {rows_.begin, lines.begin}, b, c, block,
                                            lines.begin > 0, finish);
    }
    multiplier_.multiply(entry_.a.from(rows_.begin, lines.begin), b, c, block, lines.begin > 0,
                         finish);
  }

  // A last, partial panel is packed in any case, since all its width is read.
  void run_in_place(Interval columns) const {
    const Interval whole{columns.begin, columns.end / Multiplier::kWidth * Multiplier::kWidth};
    const Interval rest{whole.end, columns.end};
    for (int64_t first = 0; first < call_.k; first += kUnpackedDepth) {
      const Interval lines{first, std::min(first + kUnpackedDepth, call_.k)};
      const bool has_rest = rest.begin < rest.end;
      if (whole.begin < whole.end)
        multiply({entry_.b.from(first, whole.begin).data, entry_.b.row_stride, Multiplier::kWidth},
                 lines, whole, has_rest ? Interval{} : columns);
      if (has_rest) multiply(pack(lines, rest), lines, rest, columns);
    }
  }

  // The panels come from memory. While the rows meet one block, the next is prefetched, so a block
  // is small enough for two to fit L2.
  void run_on_panels(Interval columns) const {
    const Panels b = Multiplier::packed_at(entry_.b.data, call_.k);
    const int64_t depth = block_depth(call_.k);
    const int64_t length = columns.end - columns.begin;
    const int64_t fitting =
        call_.code->b_block_bytes / 2 / (depth * kEpilogueGrain * int64_t{sizeof(T)});
    const int64_t blocks = divide_up(length, kEpilogueGrain * std::max<int64_t>(fitting, 1));
    for (int64_t block = 0; block < blocks; ++block) {
      const Interval part = part_of(length, kEpilogueGrain, blocks, block);
      const Interval own{columns.begin + part.begin, columns.begin + part.end};
      for (int64_t first = 0; first < call_.k; first += depth) {
        const int64_t end = std::min(first + depth, call_.k);
        Panels panels = b.from(first, own.begin);
        if (end < call_.k || own.end < columns.end)
          panels.next = (end < call_.k ? b.from(end, own.begin) : b.from(0, own.end)).data;
        multiply(panels, {first, end}, own, own);
      }
    }
  }

  const MatmulCall& call_;
  Multiplier multiplier_;
  Entry<Source, T> entry_;
  Interval rows_;
  int64_t first_row_;
  const Epilogue& epilogue_;
  T* panels_;
};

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
CompiledMatmul::CompiledMatmul(const RoutineSetup& setup)
    : multiply(entry_for<MultiplyEntry>(setup, MicrokernelJob::kMultiply)),
      multiply_few_rows(entry_for<MultiplyEntry>(setup, MicrokernelJob::kMultiplyFewRows)),
      pack_b(entry_for<PackEntry>(setup, MicrokernelJob::kPackB)),
      pack_b_transposed(entry_for<PackEntry>(setup, MicrokernelJob::kPackBTransposed)),
      pack_a(entry_for<PackEntry>(setup, MicrokernelJob::kPackA)),
      tile(setup.step.tile),
      b_block_bytes(std::max(std::get<CpuTarget>(setup.target).l2_bytes / 2, kMinBlockBytes)) {}

MatmulRoutine::MatmulRoutine(const RoutineSetup& setup)
    : def_(weft::as_matmul(setup.call()).value()), code_(setup) {}

int64_t MatmulRoutine::scratch_bytes(const RunContext& context) const {
  return context.threads * scratch_per_thread(code_);
}

MatmulCall MatmulRoutine::bind(std::span<const int64_t> symbols) const {
  return {&code_,
          bound(def_.batch, symbols),
          def_.m.evaluate(symbols),
          def_.n.evaluate(symbols),
          def_.k.evaluate(symbols),
          bound(def_.a_strides, symbols),
          bound(def_.b_strides, symbols),
          def_.patches ? std::optional(Patches(*def_.patches, symbols)) : std::nullopt,
          def_.has_panels};
}

// Blocks the product for the caches, and deals the blocks to threads.
void MatmulRoutine::run_with(const Epilogue& epilogue, const Addresses& addresses,
                             const RunContext& context) const {
  MatmulCall call = bind(context.symbols);
  call.bind_memory(addresses);
  const double work = call.multiply_adds() * (1 + epilogue.cost / static_cast<double>(call.k));
  const int threads = threads_for(work, context.threads);
  const int64_t row_step = code_.multiply_few_rows != nullptr ? 2 : code_.tile.rows;
  const Blocking blocking = choose_blocking(call, threads);
  const int64_t per_entry = blocking.row_blocks * blocking.column_blocks;
  const int64_t blocks = product(call.batch) * per_entry;
  // Tiny blocks are taken several at a time.
  const auto taken =
      static_cast<int64_t>(std::ceil(static_cast<double>(blocks) * kMinWorkPerThread / work));
  TaskQueue tasks(divide_up(blocks, taken));
  parallel_for(static_cast<int>(std::min<int64_t>(threads, blocks)), [&](int thread) {
    char* own = static_cast<char*>(context.scratch) + thread * scratch_per_thread(*call.code);
    visit_types(call.code->tile.dtype, [&]<typename Source, typename T>(Source, T) {
      while (const std::optional<int64_t> task = tasks.take(thread)) {
        const int64_t first = *task * taken;
        for (int64_t block = first; block < std::min(first + taken, blocks); ++block) {
          const Interval rows = part_of(call.m, row_step, blocking.row_blocks,
                                        block % per_entry / blocking.column_blocks);
          Share<Source, T>(call, block / per_entry, rows, epilogue, own)
              .run(part_of(call.n, kEpilogueGrain, blocking.column_blocks,
                           block % blocking.column_blocks));
        }
      }
    });
  });
}

int64_t MatmulRoutine::scratch_bytes_unpacking(const RunContext& context) const {
  return context.threads * (kMultiplierBytes + blocks_to_unpack(bind(context.symbols)).bytes());
}

void MatmulRoutine::run_unpacking(Prologue prologue, const Epilogue& epilogue,
                                  const Addresses& addresses, const RunContext& context) const {
  MatmulCall whole = bind(context.symbols);
  whole.bind_memory(addresses);
  const int64_t width = panel_width(code_.tile.dtype);
  const UnpackedBlocks blocks = blocks_to_unpack(whole);
  const auto run_block = [&](int thread, Interval rows, Interval columns) {
    char* own = static_cast<char*>(context.scratch) + thread * (kMultiplierBytes + blocks.bytes());
    char* first = own + (kMultiplierBytes - columns.begin / width * whole.k * kCacheLine);
    prologue({columns.begin / width, columns.end / width}, first);
    MatmulCall call = whole;
    call.b = first;
    visit_types(code_.tile.dtype, [&]<typename Source, typename T>(Source, T) {
      Share<Source, T>(call, 0, rows, epilogue, own).run(columns);
    });
  };
  blocks.for_each(threads_for(whole.multiply_adds(), context.threads), code_.tile.rows, run_block);
}

int64_t RowMultiplier::scratch_bytes(const MatmulCall& call) {
  const int64_t panels =
      call.has_panels ? 0 : divide_up(call.n, panel_width(call.code->tile.dtype));
  return kMultiplierBytes + call.k * panels * kCacheLine;
}

void RowMultiplier::run(const MatmulCall& call, Interval rows) {
  for (int64_t number = rows.begin / call.m; number * call.m < rows.end; ++number) {
    const int64_t first = number * call.m;
    const Interval own{std::max<int64_t>(rows.begin - first, 0),
                       std::min(rows.end - first, call.m)};
    const bool is_packed = std::exchange(packed_entry_, number) == number;
    visit_types(call.code->tile.dtype, [&]<typename Source, typename T>(Source, T) {
      Share<Source, T>(call, number, own, {[](Interval, Interval) {}}, scratch_)
          .run_keeping_b(is_packed);
    });
  }
}

}  // namespace weft::cpu
