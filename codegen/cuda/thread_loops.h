#pragma once
#include <set>

#include "codegen/cuda/schedule.h"
#include "support/check.h"

namespace weft::cuda {

/// Indented lines of a function's body.
class Lines {
 public:
  template <typename... Arguments>
  void add(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    const std::string line = fmt::format(pattern, std::forward<Arguments>(arguments)...);
    depth_ -= int{line == "}"};
    text_.append(2 * static_cast<size_t>(depth_), ' ').append(line).append("\n");
    depth_ += int{line.ends_with('{')};
  }
  /// Runs a statement once, or for each lane `l`.
  void run(bool in_lanes, const std::string& statement) {
    add("{};", in_lanes ? "EACH(" + statement + ")" : statement);
  }
  /// Gives the text that reads the new variable.
  std::string define(bool in_lanes, std::string_view type, const std::string& name,
                     const std::string& value);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int depth_ = 1;
};

/// Works out which iterations a thread has, and writes indices in terms of them.
///
/// A thread or lane past the end of its loops takes the last iteration again. So it can load, and
/// meet every barrier, like any other; only what it writes or adds is masked.
class ThreadLoops {
 public:
  ThreadLoops(Lines& lines, const Kernel& kernel, const Schedule& schedule);

  void enter_row();
  /// With `transposed`, neighbouring threads go down the square's columns.
  void enter_square(bool transposed);
  /// Opens a loop, which the caller closes.
  void enter_sweep();

  /// The loops along which a thread's lanes differ.
  LoopSet lane_loops() const;
  /// Whether the thread, or its lane `l`, is in range.
  const std::string& row_is_live() const { return row_is_live_; }
  const std::string& step_is_live() const { return step_is_live_; }

  /// `values` has the text that reads each instruction.
  std::string index(const Index& index, const std::vector<std::string>& values);
  std::vector<int> symbols_used() const { return {symbols_.begin(), symbols_.end()}; }

 private:
  std::string size(const Size& size);
  std::string extent(int loop);
  std::string count_of(std::span<const int> loops);
  void define_counter(int loop, const std::string& value, bool in_lanes);
  void split_position(std::span<const int> loops, const std::string& position, bool has_lanes);
  std::string enter(const std::vector<int>& loops, const std::string& name, bool has_lanes,
                    int lane_step);

  Lines& lines_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<std::string> counters_;
  std::string row_is_live_;
  std::string step_is_live_;
  std::set<int> symbols_;
};

}  // namespace weft::cuda
