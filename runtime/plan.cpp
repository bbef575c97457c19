#include "runtime/plan.h"

#include <algorithm>

#include "runtime/counters.h"
#include "runtime/matmul.h"
#include "runtime/sort.h"
#include "runtime/thread_pool.h"
#include "weft/runtime.h"

namespace weft {
namespace {

// Work is counted in instructions per element, as `body_cost` does. A thread's least share takes a
// few microseconds, which is what handing it over costs.
constexpr double kMinWorkPerThread = 1 << 17;
// Long kernels are cut finer, so that a core which is held up delays the others less.
constexpr double kWorkPerExtraTask = 1 << 22;
constexpr double kMaxTasksPerThread = 8;

Dims bound(const Shape& shape, std::span<const int64_t> symbols) {
  Dims dims;
  for (const Size& size : shape) dims.push_back(size.evaluate(symbols));
  return dims;
}

int task_count(double work, int threads) {
  if (work < kMinWorkPerThread * threads)
    return std::max(1, static_cast<int>(work / kMinWorkPerThread));
  return threads *
         static_cast<int>(std::clamp(work / threads / kWorkPerExtraTask, 1.0, kMaxTasksPerThread));
}

}  // namespace

Plan::Plan(Program program) : program_(std::move(program)), launches_(program_.steps.size()) {
  parallel_for(static_cast<int>(launches_.size()),
               [&](int k) { launches_[k] = prepare(program_.steps[k]); });
}

Plan::Launch Plan::prepare(const Step& step) const {
  if (std::holds_alternative<SortDef>(step.work)) return {};
  const auto* kernel = std::get_if<Kernel>(&step.work);
  if (kernel == nullptr) return cached_matmul(program_.buffers[step.pointers[0].buffer].dtype);
  const CpuSchedule schedule = choose_schedule(program_, step, host_target());
  return KernelLaunch{
      .code = cached_kernel(*kernel, schedule),
      .range = schedule.thread_loop ? kernel->loops[*schedule.thread_loop].extent : 1,
      .grain = schedule.grain,
      .iterations = kernel->iteration_count(),
      .cost = body_cost(*kernel)};
}

void Plan::launch(const KernelLaunch& kernel, const Step& step, void* const* pointers,
                  const Bindings& bindings, int threads) {
  absl::InlinedVector<Literal, 64> scalars;
  for (const int number : step.scalars) scalars.push_back(bindings.scalars[number]);
  const int64_t range = kernel.range.evaluate(bindings.symbols);
  const int64_t shares = (range + kernel.grain - 1) / kernel.grain;
  const double work =
      static_cast<double>(kernel.iterations.evaluate(bindings.symbols)) * kernel.cost;
  const int64_t tasks = std::min<int64_t>(task_count(work, threads), shares);
  const auto boundary = [&](int64_t task) {
    return std::min(range, (shares / tasks * task + std::min(task, shares % tasks)) * kernel.grain);
  };
  using Clock = std::chrono::steady_clock;
  const bool is_timed = !kernel.code->is_optimized();
  const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
  const auto function = kernel.code->function();
  parallel_for(static_cast<int>(tasks), [&](int task) {
    function(pointers, scalars.data(), bindings.symbols.data(), boundary(task), boundary(task + 1));
  });
  if (is_timed) kernel.code->add_run_time(Clock::now() - start);
}

void Plan::optimize_hot_kernels() const {
  absl::InlinedVector<TieredKernel*, 4> hot;
  for (const Launch& launch : launches_) {
    const auto* kernel = std::get_if<KernelLaunch>(&launch);
    if (kernel != nullptr && kernel->code->is_hot()) hot.push_back(kernel->code.get());
  }
  if (!hot.empty()) parallel_for(static_cast<int>(hot.size()), [&](int k) { hot[k]->optimize(); });
}

int64_t Plan::scratch_bytes(std::span<const int64_t> symbols, int threads) const {
  int64_t most = 0;
  for (const Step& step : program_.steps) {
    if (const auto* sort = std::get_if<SortDef>(&step.work)) {
      most = std::max(most, sort_scratch_bytes(sort->rows.evaluate(symbols),
                                               sort->length.evaluate(symbols), threads));
    } else if (std::holds_alternative<MatmulDef>(step.work)) {
      most = std::max(most, matmul_scratch_bytes(threads));
    }
  }
  return most;
}

std::vector<BufferRef> Plan::run(const Bindings& bindings) const {
  optimize_hot_kernels();
  const std::span<const int64_t> symbols = bindings.symbols;
  absl::InlinedVector<BufferRef, 16> memory(program_.buffers.size());
  for (int id = 0; id < std::ssize(program_.buffers); ++id) {
    const BufferDef& buffer = program_.buffers[id];
    if (buffer.input) {
      memory[id] = bindings.inputs[*buffer.input];
    } else if (buffer.home == id) {
      memory[id] = BufferRef::make(buffer.elements.evaluate(symbols) * byte_width(buffer.dtype));
    }
  }
  const auto memory_of = [&](int id) -> const BufferRef& {
    return memory[program_.buffers[id].home.value_or(id)];
  };
  const int threads = get_num_threads();
  const int64_t bytes = scratch_bytes(symbols, threads);
  const BufferRef scratch = bytes > 0 ? BufferRef::make(bytes) : BufferRef();
  std::vector<BufferRef> outputs;
  outputs.reserve(program_.outputs.size());
  for (const int output : program_.outputs) outputs.push_back(memory_of(output));

  absl::InlinedVector<void*, 16> pointers;
  for (size_t k = 0; k < launches_.size(); ++k) {
    const Step& step = program_.steps[k];
    pointers.clear();
    for (const Pointer& pointer : step.pointers) {
      const int64_t width = byte_width(program_.buffers[pointer.buffer].dtype);
      pointers.push_back(static_cast<char*>(memory_of(pointer.buffer)->data()) +
                         pointer.offset.evaluate(symbols) * width);
    }
    if (const auto* kernel = std::get_if<KernelLaunch>(&launches_[k])) {
      launch(*kernel, step, pointers.data(), bindings, threads);
      continue;
    }
    const ScalarType dtype = program_.buffers[step.pointers[0].buffer].dtype;
    if (const auto* sort = std::get_if<SortDef>(&step.work)) {
      run_sort({dtype, sort->rows.evaluate(symbols), sort->length.evaluate(symbols),
                sort->count.evaluate(symbols), sort->largest, pointers[0],
                static_cast<int64_t*>(pointers[1])},
               scratch->data(), threads);
      continue;
    }
    const auto& matmul = std::get<MatmulDef>(step.work);
    run_matmul(
        std::get<CompiledMatmul>(launches_[k]),
        {dtype, bound(matmul.batch, symbols), matmul.m.evaluate(symbols),
         matmul.n.evaluate(symbols), matmul.k.evaluate(symbols), bound(matmul.a_strides, symbols),
         bound(matmul.b_strides, symbols), pointers[0], pointers[1], pointers[2]},
        scratch->data(), threads);
  }
  counters().kernels_launched += std::ssize(launches_);
  return outputs;
}

}  // namespace weft
