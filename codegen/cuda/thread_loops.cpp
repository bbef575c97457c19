#include "codegen/cuda/thread_loops.h"

#include <algorithm>

namespace weft::cuda {

std::string Lines::define(bool in_lanes, std::string_view type, const std::string& name,
                          const std::string& value) {
  if (in_lanes) {
    add("Pack<{}, kLanes> {}; EACH({}[l] = {});", type, name, name, value);
    return name + "[l]";
  }
  add("{} {} = {};", type, name, value);
  return name;
}

ThreadLoops::ThreadLoops(Lines& lines, const Kernel& kernel, const Schedule& schedule)
    : lines_(lines), kernel_(kernel), schedule_(schedule), counters_(kernel.loops.size()) {}

std::string ThreadLoops::size(const Size& size) {
  if (size.is_constant()) return fmt::format("{}", size);
  const Polynomial polynomial = size.polynomial();
  for (const auto& [monomial, coefficient] : polynomial.terms())
    symbols_.insert(monomial.begin(), monomial.end());
  return fmt::format("Index({})", size);
}

// Of a shared loop, that of one piece.
std::string ThreadLoops::extent(int loop) {
  const Size& whole = kernel_.loops[loop].extent;
  if (loop != kernel_.split_loop) return size(whole);
  const Size& pieces = kernel_.loops[0].extent;
  return fmt::format("({} / {})", size(whole + pieces - 1), size(pieces));
}

std::string ThreadLoops::count_of(std::span<const int> loops) {
  Size count = 1;
  std::string piece;
  for (const int loop : loops) {
    if (loop == kernel_.split_loop) piece = extent(loop) + " * ";
    count = count * (loop == kernel_.split_loop ? 1 : kernel_.loops[loop].extent);
  }
  return piece + size(count);
}

LoopSet ThreadLoops::lane_loops() const {
  if (schedule_.lanes == 1) return 0;
  const std::vector<int>& loops =
      schedule_.runs_along_sweep ? schedule_.swept_loops : schedule_.row_loops;
  if (schedule_.lanes_are_packed) return loop_bit(loops.back());
  if (schedule_.is_tiled()) return loop_bit(loops[loops.size() - 2]);
  LoopSet all = 0;
  for (const int loop : loops) all |= loop_bit(loop);
  return all;
}

// The IR's own names for counters would hide the types `i8`, `i16` and `i32`.
void ThreadLoops::define_counter(int loop, const std::string& value, bool in_lanes) {
  counters_[loop] = lines_.define(in_lanes, "Index", fmt::format("i_{}", loop), value);
}

// Unsigned division by a constant takes fewer instructions.
void ThreadLoops::split_position(std::span<const int> loops, const std::string& position,
                                 bool has_lanes) {
  for (size_t k = 0; k < loops.size(); ++k) {
    std::string value = loops.size() == 1 ? position : fmt::format("Unsigned({})", position);
    if (k + 1 < loops.size()) value += fmt::format(" / ({})", count_of(loops.subspan(k + 1)));
    if (k > 0) value += " % " + extent(loops[k]);
    const bool in_lanes = has_lanes && (lane_loops() & loop_bit(loops[k])) != 0;
    define_counter(loops[k], in_lanes && schedule_.lanes_are_packed ? value + " + l" : value,
                   in_lanes);
  }
}

// The variable `name` has the position of the thread's first lane. Gives the test for being in
// range.
std::string ThreadLoops::enter(const std::vector<int>& loops, const std::string& name,
                               bool has_lanes, int lane_step) {
  const bool is_spread = has_lanes && schedule_.lanes > 1 && !schedule_.lanes_are_packed;
  const std::string count = count_of(loops);
  const std::string position = is_spread ? fmt::format("{} + l * {}", name, lane_step) : name;
  const int width = has_lanes && schedule_.lanes_are_packed ? schedule_.lanes : 1;
  split_position(loops,
                 lines_.define(is_spread, "Index", name + "_taken",
                               fmt::format("at_most<Index>({}, {} - {})", position, count, width)),
                 has_lanes);
  return fmt::format("{} < {}", position, count);
}

void ThreadLoops::enter_row() {
  const bool is_along = schedule_.runs_along_sweep;
  const int groups = schedule_.threads / schedule_.members;
  const int split = is_along ? schedule_.members : groups;
  if (!schedule_.swept_loops.empty())
    lines_.add("const int member = threadIdx.x {} {};", is_along ? '%' : '/', split);
  lines_.add("const Index row = Index(block) * {} + threadIdx.x {} {} * {};",
             schedule_.rows_per_block(), is_along ? '/' : '%', split,
             !is_along && schedule_.lanes_are_packed ? schedule_.lanes : 1);
  row_is_live_ = enter(schedule_.row_loops, "row", !is_along, groups);
}

void ThreadLoops::enter_square(bool transposed) {
  const std::span<const int> loops = schedule_.row_loops;
  const int down = loops[loops.size() - 2];
  const int across = loops.back();
  const auto squares = [&](int loop) {
    return fmt::format("(({} + {}) / {})", extent(loop), kWarp - 1, kWarp);
  };
  const std::string band = fmt::format("Index(block) / {}", squares(across));
  split_position(loops.first(loops.size() - 2), fmt::format("{} / {}", band, squares(down)), false);
  std::vector<std::string> tests;
  for (const int loop : {down, across}) {
    const bool is_line = (loop == down) != transposed;
    const bool is_pack = !is_line && schedule_.lanes_are_packed;
    const bool is_spread = is_line && !schedule_.lanes_are_packed;
    const std::string position =
        fmt::format("{} % {} * {} + {}({})", loop == down ? band : "Index(block)", squares(loop),
                    kWarp, is_line ? "line" : "column", is_spread ? 'l' : '0');
    define_counter(loop,
                   fmt::format("at_most<Index>({}, {} - {}", position, extent(loop),
                               is_pack ? "kLanes) + l" : "1)"),
                   is_pack || is_spread);
    tests.push_back(fmt::format("{} < {}", position, extent(loop)));
  }
  row_is_live_ = tests[0] + " && " + tests[1];
}

void ThreadLoops::enter_sweep() {
  const bool is_along = schedule_.runs_along_sweep;
  lines_.add("for (Index first = 0; first < {}; first += {}) {{", count_of(schedule_.swept_loops),
             schedule_.members * (is_along ? schedule_.lanes : 1));
  lines_.add("const Index step = first + member * {};",
             is_along && schedule_.lanes_are_packed ? schedule_.lanes : 1);
  step_is_live_ = enter(schedule_.swept_loops, "step", is_along, schedule_.members);
  if (const std::optional<int> loop = kernel_.split_loop) {
    const std::string position =
        fmt::format("{} * {} + {}", counters_[0], extent(*loop), counters_[*loop]);
    const std::string whole = size(kernel_.loops[*loop].extent);
    step_is_live_ += fmt::format(" && {} < {}", position, whole);
    counters_[*loop] = fmt::format("at_most<Index>({}, {} - 1)", position, whole);
  }
}

std::string ThreadLoops::index(const Index& index, const std::vector<std::string>& values) {
  std::vector<std::string> terms;
  for (const auto& [atom, coefficient] : index.terms()) {
    std::string term;
    if (atom.kind == Atom::Kind::kLoop) {
      term = counters_[atom.id];
    } else if (atom.kind == Atom::Kind::kValue) {
      // Compared without sign, a negative index is too large as well.
      term = fmt::format("Index(at_most<u64>({}, {}))", values[atom.id], size(atom.size - 1));
    } else {
      term = fmt::format("Index(Unsigned({}) {} {})", this->index(*atom.operand, values),
                         atom.kind == Atom::Kind::kDiv ? '/' : '%', size(atom.size));
    }
    terms.push_back(coefficient.is(1) ? term : fmt::format("{} * {}", size(coefficient), term));
  }
  if (terms.empty() || !index.offset().is(0)) terms.push_back(size(index.offset()));
  return fmt::format("{}", fmt::join(terms, " + "));
}

}  // namespace weft::cuda
