#include "runtime/plan/pieces.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace weft {
namespace {

// A tensor's own layout, a broadcast and a transpose make three. More would make for rare pieces.
constexpr int kMaxNestedViews = 3;

// The order of the program, in which each read of a value comes before the write that replaces it.
// So the write can be in place.
std::vector<int> program_order(const Walk& walk) {
  std::vector<Moment> moments;
  moments.reserve(walk.visits.size());
  for (const Walk::Visit& visit : walk.visits) {
    Moment moment = visit.is_input() ? 0 : Clock::own(visit.node->moment);
    for (const int operand : walk.operands_of(visit)) moment = std::max(moment, moments[operand]);
    moments.push_back(moment);
  }
  std::vector<int> order(moments.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int k) { return moments[k]; });
  return order;
}

class Cutter {
 public:
  explicit Cutter(const Walk& walk)
      : walk_(walk),
        order_(program_order(walk)),
        has_buffer_(walk.visits.size()),
        last_reader_(walk.visits.size()) {
    choose_buffers();
    for (const int k : order_) {
      if (!has_buffer_[k]) continue;
      for (const int operand : operands_of(k)) last_reader_[under_views(operand)] = k;
    }
  }

  Pieces cut() && {
    pieces_.last_use.resize(walk_.visits.size());
    for (const int k : order_) {
      const Op op = visit(k).op;
      if (op == Op::kCat && visit(k).node->numel() > 0) {
        add_joins(k);
      } else if (has_buffer_[k] && op != Op::kInput && op != Op::kResult) {
        add_piece(k);
      }
    }
    for (int k = 0; k < std::ssize(walk_.visits); ++k) {
      if (visit(k).is_input()) pieces_.inputs.push_back(k);
      if (visit(k).stored) pieces_.outputs.push_back(k);
      // An input's size need not be that of a reusable block.
      if (visit(k).stored || visit(k).is_input()) pieces_.last_use[k] = Pieces::kKept;
    }
    return std::move(pieces_);
  }

 private:
  const Walk::Visit& visit(int k) const { return walk_.visits[k]; }
  const Operation& operation(int k) const { return visit(k).node->operation; }
  // Without any companions.
  std::span<const int> operands_of(int k) const {
    return walk_.operands_of(visit(k)).first(visit(k).op == Op::kView ? 1 : visit(k).operand_count);
  }
  // The runtime reads a check's witness by itself.
  bool only_shows(int k) const { return visit(k).op == Op::kView || visit(k).op == Op::kChecked; }

  bool keeps_order(int k) const {
    if (visit(k).op == Op::kChecked) return true;
    const auto& [strides, offset] = operation(k).get<Strided>();
    return offset == 0 && visit(k).node->numel() == visit(operands_of(k)[0]).node->numel() &&
           Layout{operation(k).sizes, strides}.is_contiguous();
  }

  // The buffer or the source that a value shows.
  int under_views(int k) const {
    while (!has_buffer_[k] && only_shows(k)) k = operands_of(k)[0];
    return k;
  }

  int under_reshapes(int k) const {
    while (!has_buffer_[k] && only_shows(k) && keeps_order(k)) k = operands_of(k)[0];
    return k;
  }

  void choose_buffers() {
    std::vector<int> nesting(walk_.visits.size());
    for (int k = 0; k < std::ssize(walk_.visits); ++k) {
      const OpKind kind = kind_of(visit(k).op);
      if (only_shows(k)) nesting[k] = nesting[operands_of(k)[0]] + int{!keeps_order(k)};
      has_buffer_[k] = visit(k).is_input() || visit(k).stored || nesting[k] > kMaxNestedViews ||
                       (kind != OpKind::kSource && !only_shows(k));
      if (has_buffer_[k]) nesting[k] = 0;
      if (kind == OpKind::kResult) results_[operands_of(k)[0]].push_back(k);
      if (kind != OpKind::kWrite) continue;
      // What a write takes from its own target is copied first.
      const int target = under_views(operands_of(k)[0]);
      for (const int operand : operands_of(k).subspan(1)) {
        if (has_buffer_[target] && under_views(operand) == target) has_buffer_[operand] = true;
      }
    }
  }

  void start_piece() {
    pieces_.in_order.push_back({Signature(visit(0).node->device)});
    nodes_ = 0;
  }
  Piece& piece() { return pieces_.in_order.back(); }
  void use(int slot) { pieces_.last_use[slot] = static_cast<int>(pieces_.in_order.size()) - 1; }

  int add_input(int slot, const Operation& type, bool donated = false) {
    piece().signature.add(Op::kInput, type, {}, false, donated);
    piece().reads.push_back(slot);
    use(slot);
    return nodes_++;
  }

  int add_node(const Operation& operation, std::span<const int> operands = {}) {
    piece().signature.add(operation.op, operation, operands, false, false);
    return nodes_++;
  }

  void add_output(int slot, const Operation& operation, std::span<const int> operands) {
    piece().signature.add(operation.op, operation, operands, true, false);
    piece().writes.push_back(slot);
    use(slot);
    ++nodes_;
  }

  // Where its shape does not matter, a value that is not a true view is given as a vector.
  int add_operand(int k, bool is_flat, bool donated = false) {
    const int source = under_reshapes(k);
    Dims sizes = is_flat ? Dims{visit(k).node->numel()} : operation(k).sizes;
    if (has_buffer_[source])
      return add_input(source, {Op::kInput, operation(k).dtype, std::move(sizes)}, donated);
    if (visit(source).op != Op::kView)
      return add_node(
          {visit(source).op, operation(k).dtype, std::move(sizes), operation(source).attribute});
    const int view =
        add_node(operation(source), std::array{add_operand(operands_of(source)[0], true)});
    if (is_flat || sizes == operation(source).sizes) return view;
    return add_node(view_operation(operation(k).dtype, Layout::contiguous(sizes)),
                    std::array{view});
  }

  bool can_overwrite(int write) const {
    const int target = under_reshapes(operands_of(write)[0]);
    const auto is_target = [&](int operand) { return under_views(operand) == target; };
    return has_buffer_[target] && last_reader_[target] == write && !visit(target).stored &&
           (!visit(target).is_input() ||
            (visit(target).donated && visit(target).node->buffer->is_own())) &&
           std::ranges::none_of(operands_of(write).subspan(1), is_target);
  }

  void add_piece(int k) {
    start_piece();
    const Op op = visit(k).op;
    if (op == Op::kChecked) {
      add_output(k, {Op::kContiguous, operation(k).dtype},
                 std::array{add_operand(operands_of(k)[0], true)});
      return;
    }
    const auto is_dense = [&](int operand) {
      const int source = under_reshapes(operand);
      return has_buffer_[source] || visit(source).op != Op::kView;
    };
    const bool is_flat =
        op == Op::kView || ((kind_of(op) == OpKind::kElementwise || op == Op::kContiguous) &&
                            std::ranges::all_of(operands_of(k), is_dense));
    absl::InlinedVector<int, 3> operands;
    for (const int operand : operands_of(k)) {
      const bool is_target = operands.empty() && kind_of(op) == OpKind::kWrite;
      operands.push_back(add_operand(operand, is_flat || (is_target && op == Op::kUpdate),
                                     is_target && can_overwrite(k)));
    }
    if (!gives_tuple(op)) {
      add_output(k, operation(k), operands);
      return;
    }
    const std::array tuple{add_node(operation(k), operands)};
    for (const int result : results_[k]) add_output(result, operation(result), tuple);
  }

  // A `cat` may have any number of operands, so each is written by a piece of its own.
  void add_joins(int k) {
    const Operation& joined = operation(k);
    const int dim = std::countr_zero(joined.get<Axes>());
    Layout place = Layout::contiguous(joined.sizes);
    const Operation whole{Op::kEmpty, joined.dtype, {place.numel()}};
    for (const int operand : operands_of(k)) {
      if (visit(operand).node->numel() == 0) continue;
      start_piece();
      const int before = place.offset == 0 ? add_node(whole) : add_input(k, whole, true);
      add_output(k, update_operation(joined.dtype, whole.sizes, place),
                 std::array{before, add_operand(operand, false)});
      place.offset += operation(operand).sizes[dim] * place.strides[dim];
    }
  }

  const Walk& walk_;
  std::vector<int> order_;
  std::vector<bool> has_buffer_;
  std::vector<int> last_reader_;
  std::map<int, std::vector<int>> results_;  // Of each tuple.
  Pieces pieces_;
  int nodes_ = 0;  // In the piece under way.
};

}  // namespace

Pieces cut_into_pieces(const Walk& walk) { return Cutter(walk).cut(); }

}  // namespace weft
