#include "codegen/cuda/kernel_source.h"

#include <algorithm>
#include <map>

#include "codegen/cuda/expressions.h"
#include "codegen/cuda/thread_loops.h"
#include "codegen/sweeps.h"

namespace weft::cuda {
namespace {

// A thread that adds more float32 terms than this, one after another, does so in float64.
constexpr int64_t kMaxPlainAdditions = 64;

class KernelWriter {
 public:
  KernelWriter(const Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        placements_(place_instructions(kernel)),
        loops_(lines_, kernel, schedule),
        values_(kernel.body.size()) {}

  KernelParts write() && {
    lines_.add("using Index = {};", schedule_.needs_wide_indices ? "i64" : "i32");
    lines_.add("using Unsigned = {};", schedule_.needs_wide_indices ? "u64" : "u32");
    lines_.add("constexpr int kLanes = {};", schedule_.lanes);
    if (schedule_.is_tiled()) {
      load_squares();
    } else {
      loops_.enter_row();
    }
    compute_for_row(0);
    for (int sweep = 0; !schedule_.swept_loops.empty() && write_sweep(sweep); ++sweep)
      compute_for_row(sweep + 1);
    store_for_row();
    return {parameters(), lines_.text(), loops_.symbols_used()};
  }

 private:
  bool is_swept(int id) const {
    return !schedule_.swept_loops.empty() && (placements_[id].loops & serial_loops(kernel_)) != 0;
  }
  bool reduces(int id) const { return kind_of(kernel_.body[id].op) == OpKind::kReduce; }
  bool scans(int id) const { return kind_of(kernel_.body[id].op) == OpKind::kScan; }
  bool is_in_lanes(int id) const { return (placements_[id].loops & loops_.lane_loops()) != 0; }
  bool rows_are_in_lanes() const { return schedule_.lanes > 1 && !schedule_.runs_along_sweep; }
  bool is_packed(int id) const { return std::ranges::count(schedule_.packed_accesses, id) != 0; }

  std::vector<KernelParameter> parameters() const {
    std::vector<KernelParameter> all(kernel_.buffers.size());
    for (size_t k = 0; k < all.size(); ++k)
      all[k] = {fmt::format("{}*", memory_type(kernel_.buffers[k])), fmt::format("b{}", k)};
    std::map<int, ScalarType> scalars;
    for (const Instruction& instruction : kernel_.body) {
      if (instruction.op == Op::kScalar) scalars[instruction.argument] = instruction.dtype;
    }
    for (const auto& [number, dtype] : scalars)
      all.push_back({std::string(memory_type(dtype)), fmt::format("a{}", number)});
    for (const int symbol : loops_.symbols_used())
      all.push_back({"i64", fmt::format("s{}", symbol)});
    return all;
  }

  std::string place(const Instruction& access) {
    return fmt::format("b{}[{}]", access.argument, loops_.index(access.index, values_));
  }
  std::string pack_at(const Instruction& access) {
    return fmt::format("*(Pack<{}, kLanes>*)&{}", memory_type(access.dtype), place(access));
  }
  // Gives the text that reads lane `l`.
  std::string load_pack(int id) {
    lines_.add("Pack<{}, kLanes> pack{};", memory_type(kernel_.body[id].dtype), id);
    lines_.add("{{ constexpr int l = 0; pack{} = {}; }}", id, pack_at(kernel_.body[id]));
    return fmt::format("pack{}[l]", id);
  }
  void define(int id, const std::string& value) {
    values_[id] = lines_.define(is_in_lanes(id), ir_name(kernel_.body[id].dtype),
                                fmt::format("v{}", id), value);
  }

  // The extra column puts a square's columns in different banks.
  void load_squares() {
    const bool packs = schedule_.lanes_are_packed;
    const int per_line = packs ? kWarp / schedule_.lanes : kWarp;
    lines_.add("const auto column = [&](int l) -> int {{ return threadIdx.x % {}{}; }};", per_line,
               packs ? " * kLanes + l" : "");
    lines_.add("const auto line = [&](int l) -> int {{ return threadIdx.x / {}{}; }};", per_line,
               packs ? "" : fmt::format(" + l * {}", schedule_.threads / kWarp));
    for (const int id : schedule_.transposed_loads)
      lines_.add("__shared__ {} square{}[{}][{}];", memory_type(kernel_.body[id].dtype), id, kWarp,
                 kWarp + 1);
    lines_.add("{{");
    loops_.enter_square(true);
    for (const int id : schedule_.transposed_loads)
      lines_.run(true, fmt::format("square{}[line(l)][column(l)] = {}", id,
                                   packs ? load_pack(id) : place(kernel_.body[id])));
    lines_.add("}}");
    lines_.add("__syncthreads();");
    loops_.enter_square(false);
    for (const int id : schedule_.transposed_loads)
      define(id, fmt::format("square{}[column(l)][line(l)]", id));
  }

  void compute(int id) { define(id, is_packed(id) ? load_pack(id) : expression(id)); }

  std::string expression(int id) {
    const Instruction& instruction = kernel_.body[id];
    switch (instruction.op) {
      case Op::kConstant: return literal_expression(instruction.literal, instruction.dtype);
      case Op::kScalar: return fmt::format("a{}", instruction.argument);
      case Op::kIota: return loops_.index(instruction.index, values_);
      case Op::kLoad: return place(instruction);
      default: break;
    }
    if (scans(id)) {
      return fmt::format("group_scan<{}, {}>({}, {}, {})", schedule_.threads, schedule_.members,
                         totals_.at(id), term(id), combiner(id));
    }
    std::vector<std::string> operands;
    operands.reserve(instruction.operands.size());
    for (const int operand : instruction.operands) operands.push_back(values_[operand]);
    return elementwise_expression(instruction.op, instruction.dtype,
                                  kernel_.body[instruction.operands.back()].dtype, operands);
  }

  void store(int id, bool in_lanes, const std::string& condition) {
    const Instruction& instruction = kernel_.body[id];
    const std::string& value = values_[instruction.operands[0]];
    const std::string_view type = memory_type(instruction.dtype);
    if (is_packed(id)) {
      lines_.define(true, type, fmt::format("pack{}", id), value);
      lines_.add("if (constexpr int l = 0; {}) {} = pack{};", condition, pack_at(instruction), id);
    } else if (instruction.combiner == Op::kStore) {
      lines_.run(in_lanes, fmt::format("if ({}) {} = {}", condition, place(instruction), value));
    } else {
      lines_.run(in_lanes,
                 fmt::format("if ({}) combine(&{}, {}({}), {})", condition, place(instruction),
                             type, value, combiner_expression(instruction.combiner)));
    }
  }

  // Rows

  void compute_for_row(int sweeps_done) {
    for (int id = 0; id < kernel_.size(); ++id) {
      if (values_[id].empty() && !is_swept(id) && !kernel_.body[id].writes() &&
          placements_[id].sweep <= sweeps_done)
        compute(id);
    }
  }

  void store_for_row() {
    // A store may be to the place of a load, which every member must have made by then.
    bool must_wait = false;
    for (int id = 0; id < kernel_.size(); ++id) {
      if (is_swept(id)) continue;
      must_wait |= kernel_.body[id].op == Op::kLoad && schedule_.members > 1;
      if (!kernel_.body[id].writes()) continue;
      if (std::exchange(must_wait, false)) lines_.add("__syncthreads();");
      store(id, rows_are_in_lanes(),
            loops_.row_is_live() + (schedule_.members > 1 ? " && member == 0" : ""));
    }
  }

  // Sweeps

  ScalarType total_dtype(int id) const {
    const Instruction& fold = kernel_.body[id];
    if (fold.dtype != kFloat32 || combiner_of(fold.op) != Op::kAdd) return fold.dtype;
    Size length = 1;
    for (const int loop : schedule_.swept_loops) length = length * kernel_.loops[loop].extent;
    return length.is_constant() && length.hint() <= kMaxPlainAdditions * schedule_.members
               ? kFloat32
               : kFloat64;
  }
  std::string identity(int id) const {
    return literal_expression(identity_of(kernel_.body[id].op, total_dtype(id)), total_dtype(id));
  }
  std::string_view combiner(int id) const {
    return combiner_expression(combiner_of(kernel_.body[id].op));
  }
  std::string term(int id) const {
    return fmt::format("{}({} ? {} : {})", ir_name(total_dtype(id)), loops_.step_is_live(),
                       values_[kernel_.body[id].operands[0]], identity(id));
  }

  // One pass over the swept loops. Returns false if there was nothing left to do in one.
  bool write_sweep(int sweep) {
    const std::vector<int> work = work_of_sweeps(kernel_, placements_, sweep, sweep);
    if (work.empty()) return false;
    const std::vector<bool> needed =
        needed_for(kernel_, work, [&](int id) { return !is_swept(id) && !values_[id].empty(); });
    for (int id = 0; id < kernel_.size(); ++id) {
      if (!needed[id] || !(scans(id) || (reduces(id) && values_[id].empty()))) continue;
      totals_[id] = lines_.define(rows_are_in_lanes(), ir_name(total_dtype(id)),
                                  fmt::format("total{}_{}", id, sweep), identity(id));
    }
    loops_.enter_sweep();
    for (int id = 0; id < kernel_.size(); ++id) {
      if (needed[id] && is_swept(id) && !kernel_.body[id].writes()) compute(id);
    }
    for (const int id : work) {
      if (reduces(id)) {
        lines_.run(schedule_.lanes > 1,
                   fmt::format("{0} = {1}({0}, {2})", totals_.at(id), combiner(id), term(id)));
      } else {
        store(id, schedule_.lanes > 1, loops_.row_is_live() + " && " + loops_.step_is_live());
      }
    }
    lines_.add("}}");
    const int stride = schedule_.runs_along_sweep ? 1 : schedule_.threads / schedule_.members;
    for (const int id : work) {
      if (!reduces(id)) continue;
      define(id, fmt::format("group_fold<{}, {}, {}>({}, {})", schedule_.threads, schedule_.members,
                             stride, totals_.at(id), combiner(id)));
    }
    return true;
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<Placement> placements_;
  Lines lines_;
  ThreadLoops loops_;
  std::vector<std::string> values_;    // The text that reads each instruction, once it is computed.
  std::map<int, std::string> totals_;  // Likewise for a thread's part of a reduction or scan.
};

}  // namespace

KernelParts write_kernel_parts(const Kernel& kernel, const Schedule& schedule) {
  return KernelWriter(kernel, schedule).write();
}

std::string global_function(std::string_view name, int threads,
                            const std::vector<std::string>& parameters, const std::string& body) {
  return fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\n{}}}\n",
                     threads, name, fmt::join(parameters, ", "), body);
}

KernelSource write_kernel(const Kernel& kernel, const Schedule& schedule, std::string_view name) {
  KernelParts parts = write_kernel_parts(kernel, schedule);
  std::vector<std::string> declared;
  declared.reserve(parts.parameters.size());
  for (const KernelParameter& each : parts.parameters)
    declared.push_back(each.type + " " + each.name);
  return {fmt::format("// {}\n{}", to_string(schedule),
                      global_function(name, schedule.threads, declared,
                                      "  const u32 block = blockIdx.x;\n" + parts.body)),
          std::move(parts.symbols)};
}

}  // namespace weft::cuda
