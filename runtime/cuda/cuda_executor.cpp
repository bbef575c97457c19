#include <algorithm>

#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/sort_source.h"
#include "passes/find_bias.h"
#include "passes/prepare_for_cuda.h"
#include "runtime/cuda/blas.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/replay.h"
#include "runtime/executor.h"
#include "runtime/inspect/profile.h"
#include "runtime/thread_pool.h"

namespace weft {
namespace cuda {
namespace {

// Launching a graph costs about what launching a kernel or two does.
constexpr size_t kMinLaunchesToReplay = 3;

using Arguments = absl::InlinedVector<uint64_t, 32>;

uint64_t word(const void* address) { return reinterpret_cast<uintptr_t>(address); }

struct Launch {
  const Step* step;
  ScalarType dtype;  // Of its first buffer.
  std::shared_ptr<const Module> module;

  Schedule schedule;
  std::vector<int> symbols;

  BlasMatrix a, b;
  const Step* bias_step = nullptr;  // The next step, if the matmul does its work too.
  BiasStep bias_pointers;
};

void run_kernel(const Launch& launch, const Frame& frame, Handle stream) {
  Arguments arguments;
  for (const void* address : frame.addresses(*launch.step)) arguments.push_back(word(address));
  for (const int number : launch.step->scalars) arguments.push_back(frame.scalars[number].bits);
  for (const int number : launch.symbols) arguments.push_back(frame.symbols[number]);
  launch.module->launch(
      block_count(std::get<Kernel>(launch.step->work), launch.schedule, frame.symbols),
      launch.schedule.threads, arguments, stream);
}

int64_t sorted_count(const SortDef& sort, const Frame& frame) {
  return sort.rows.evaluate(frame.symbols) * sort.length.evaluate(frame.symbols);
}

// The passes take turns between the two halves of the scratch memory.
void run_sort(const Launch& launch, const Frame& frame, Handle stream) {
  const auto& sort = std::get<SortDef>(launch.step->work);
  const Addresses addresses = frame.addresses(*launch.step);
  const int64_t total = sorted_count(sort, frame);
  const int64_t length = sort.length.evaluate(frame.symbols);
  std::array halves{word(frame.scratch), word(frame.scratch) + total * kSortEntryBytes};
  uint64_t source = word(addresses[0]);
  for (int64_t run = 0, merged = kFirstRun; run < length; run = std::exchange(merged, 2 * merged)) {
    Arguments arguments{source, merged < length ? halves[0] : word(addresses[1])};
    for (const int64_t number :
         {total, length, run, sort.count.evaluate(frame.symbols), int64_t{sort.largest}})
      arguments.push_back(number);
    launch.module->launch(divide_up(total, kSortThreads), kSortThreads, arguments, stream);
    source = halves[0];
    std::swap(halves[0], halves[1]);
  }
}

BlasCall blas_call(const Launch& launch, const Frame& frame) {
  const auto& matmul = std::get<MatmulDef>(launch.step->work);
  const auto value = [&](const Size& size) { return size.evaluate(frame.symbols); };
  const auto strides = [&](const BlasMatrix& matrix) {
    return BlasStrides{matrix.is_row_major, value(matrix.leading_stride),
                       value(matrix.batch_stride)};
  };
  const Addresses addresses = frame.addresses(*launch.step);
  BlasCall call{launch.dtype,      product(bound(matmul.batch, frame.symbols)),
                value(matmul.m),   value(matmul.n),
                value(matmul.k),   strides(launch.a),
                strides(launch.b), addresses[0],
                addresses[1],      nullptr,
                addresses[2]};
  if (launch.bias_step != nullptr) {
    const Addresses later = frame.addresses(*launch.bias_step);
    call.bias = later[launch.bias_pointers.bias];
    call.c = later[launch.bias_pointers.result];
  }
  return call;
}

BlasMatrix operand_of(const MatmulDef& matmul, const Size& rows, const Size& columns,
                      const Shape& strides) {
  Shape sizes = matmul.batch;
  sizes.insert(sizes.end(), {rows, columns});
  return as_blas_matrix(sizes, strides).value();
}

class CudaExecutor final : public Executor {
 public:
  // Scheduling adds guards, so only the compiling is shared among threads.
  CudaExecutor(const Program& program, int index) : index_(index) {
    const std::vector<std::optional<BiasStep>> bias_steps = find_bias_steps(program);
    std::vector<std::string> sources;
    for (size_t k = 0; k < program.steps.size(); ++k) {
      const Step& step = program.steps[k];
      if (bias_steps[k] && launches_.back().dtype == kFloat32) {
        launches_.back().bias_step = &step;
        launches_.back().bias_pointers = *bias_steps[k];
        continue;
      }
      launches_.push_back({&step, program.buffers[step.pointers[0].buffer].dtype});
      sources.push_back(describe(launches_.back()));
    }
    parallel_for(static_cast<int>(sources.size()), [&](int k) {
      if (!sources[k].empty()) launches_[k].module = Module::of(sources[k], index);
    });
  }

  int64_t scratch_bytes(const Frame& frame) const override {
    int64_t bytes = 0;
    for (const Launch& launch : launches_) {
      if (std::holds_alternative<MatmulDef>(launch.step->work))
        bytes = std::max(bytes, kBlasWorkspaceBytes);
      if (const auto* sort = std::get_if<SortDef>(&launch.step->work))
        bytes = std::max(bytes, 2 * sorted_count(*sort, frame) * kSortEntryBytes);
    }
    return bytes;
  }

  int64_t run(const Frame& frame) const override {
    const Context context(index_);
    if (is_profiling()) {
      run_and_time(frame);
    } else if (launches_.size() < kMinLaunchesToReplay) {
      enqueue(frame, kDefaultStream);
    } else {
      replays_.run(index_, arguments_of(frame), [&](Handle stream) { enqueue(frame, stream); });
    }
    return std::ssize(launches_);
  }

 private:
  // Completes the launch, and gives its kernel's source, if it has one.
  static std::string describe(Launch& launch) {
    if (const auto* matmul = std::get_if<MatmulDef>(&launch.step->work)) {
      require_blas();
      launch.a = operand_of(*matmul, matmul->m, matmul->k, matmul->a_strides);
      launch.b = operand_of(*matmul, matmul->k, matmul->n, matmul->b_strides);
      return "";
    }
    if (std::holds_alternative<SortDef>(launch.step->work)) return sort_source(launch.dtype);
    launch.schedule = choose_schedule(*launch.step);
    KernelSource source = write_kernel(std::get<Kernel>(launch.step->work), launch.schedule);
    launch.symbols = std::move(source.symbols);
    return std::move(source.text);
  }

  static std::string arguments_of(const Frame& frame) {
    std::string bytes;
    for (const std::span part :
         {std::as_bytes(std::span(frame.buffers)), std::as_bytes(frame.scalars),
          std::as_bytes(frame.symbols), std::as_bytes(std::span(&frame.scratch, 1))}) {
      bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
    }
    return bytes;
  }

  void enqueue(const Frame& frame, Handle stream) const {
    for (const Launch& launch : launches_) enqueue(launch, frame, stream);
  }

  void enqueue(const Launch& launch, const Frame& frame, Handle stream) const {
    if (std::holds_alternative<Kernel>(launch.step->work)) {
      run_kernel(launch, frame, stream);
    } else if (std::holds_alternative<SortDef>(launch.step->work)) {
      run_sort(launch, frame, stream);
    } else {
      run_matmul(blas_call(launch, frame), index_, frame.scratch, stream);
    }
  }

  void run_and_time(const Frame& frame) const {
    wait_for_device(index_);
    for (const Launch& launch : launches_) {
      const std::array steps{launch.step, launch.bias_step};
      const Timed timed(frame, std::span(steps).first(launch.bias_step != nullptr ? 2 : 1));
      enqueue(launch, frame, kDefaultStream);
      wait_for_device(index_);
    }
  }

  int index_;
  std::vector<Launch> launches_;
  mutable Replays replays_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Executor> make_cuda_executor(const Program& program, int index) {
  return std::make_unique<cuda::CudaExecutor>(program, index);
}

}  // namespace weft
