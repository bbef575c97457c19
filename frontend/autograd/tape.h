#pragma once
#include <absl/functional/function_ref.h>

#include <array>
#include <map>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <vector>

#include "frontend/tensor/variable.h"

namespace weft {

/// The histories that lead to some roots, and the reverse walk over them. Each op's rule is the one
/// that the autodiff pass uses, and the IR that it builds is recorded in the trace (rule_cache.h).
class Tape {
 public:
  /// It leaves out what is older than `epoch`, roots aside.
  explicit Tape(std::span<const HistoryRef> roots, uint64_t epoch = 0);

  /// In the order that they were computed.
  const std::vector<HistoryRef>& histories() const { return histories_; }

  void seed(const HistoryRef& root, const Variable& gradient);
  /// Asks for a history's gradient. One that is not on the tape gets none.
  void want(const HistoryRef& history);

  /// Runs the reverse walk. `visit` may replace or drop each gradient before the walk goes on from
  /// it. Unless it `retains` them, it frees the values saved by each history that it went through.
  void run(absl::FunctionRef<Variable(History&, Variable)> visit, bool retains);
  /// After `run`; its value is null if no gradient reached the history.
  Variable gradient_of(const HistoryRef& history) const;

 private:
  struct Entry {
    int first_source;  ///< In `sources_`.
    Variable gradient;
    bool is_wanted = false;
    bool leads_to_wanted = false;
    bool used_saved_values = false;
  };

  bool follows(const HistoryRef& source) const {
    return is_tracked(source) && source->epoch >= epoch_;
  }
  void append(History& history);
  void find_paths_to_wanted();
  /// Null unless a gradient should flow along that edge of the history.
  Variable* total_at(int id, int position);
  void borrow_total(int id, int depth = 0);
  void pass_through_op(int id, const Variable& grad, std::span<const Variable> result_grads = {});
  void pass_through_parts(int id, const std::map<size_t, Variable>& of_parts);

  void free_saved_values_from(size_t first);
  void check_for_nans(int id);
  void enter_segment(int id, bool retains);

  uint64_t epoch_;
  /// The earliest that the walk has come to, and what those since the last cut had saved.
  std::shared_ptr<Segment> segment_;
  int64_t bytes_since_cut_ = 0;

  std::vector<HistoryRef> histories_;
  std::vector<Entry> entries_;
  /// For each edge, its source's place on the tape, or -1.
  std::vector<int> sources_;
  /// For a tuple or the call of a custom function, the gradient of each result that has one.
  std::map<int, std::map<size_t, Variable>> part_gradients_;

  // A short tape takes no memory from the heap for this.
  std::array<std::byte, 2048> room_;
  std::pmr::monotonic_buffer_resource arena_{room_.data(), room_.size()};
  std::pmr::unordered_map<const History*, int> place_of_{&arena_};
};

}  // namespace weft
