#include "runtime/trace/evaluate.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <map>

#include "runtime/device/backend.h"
#include "runtime/device/out_of_memory.h"
#include "runtime/inspect/log.h"
#include "runtime/inspect/profile.h"
#include "runtime/inspect/stage_text.h"
#include "runtime/inspect/wording.h"
#include "runtime/plan/compile_budget.h"
#include "runtime/plan/op_by_op.h"
#include "runtime/plan/plan_cache.h"
#include "runtime/reference/interpreter.h"
#include "runtime/settings.h"
#include "runtime/trace/choose_outputs.h"
#include "runtime/trace/known_values.h"
#include "runtime/trace/steady.h"
#include "runtime/trace/work.h"
#include "support/check.h"
#include "support/lock.h"
#include "support/os/float_mode.h"

namespace weft {
namespace {

using State = TraceNode::State;

std::condition_variable& claims_released() {
  static auto& condition = *new std::condition_variable;
  return condition;
}

// A plan gets all its memory before it starts, so only a GPU's fault leads here.
const Failure& overwritten = *new Failure(std::make_shared<const DataError>(
    DataError{"the value was being updated in place when an evaluation failed, and is lost",
              ErrorKind::kError}));

std::vector<BufferRef> interpret_on_host(const Graph& graph, std::span<const BufferRef> inputs,
                                         Device device) {
  if (device.is_cpu()) return interpret(graph, inputs);
  const auto copy = [](const BufferRef& buffer, const Node& node, Device to) {
    return copy_of_bytes(*buffer, 0, node.element_count().hint() * byte_width(node.type.dtype), to);
  };
  std::vector<BufferRef> copies;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kInput) copies.push_back(copy(inputs[copies.size()], node, kCPU));
  }
  std::vector<BufferRef> results = interpret(graph, copies);
  for (size_t k = 0; k < results.size(); ++k)
    results[k] = copy(results[k], graph[graph.outputs[k]], device);
  return results;
}

// A graph is of one device.
void for_each_device(std::span<const NodeRef> roots,
                     absl::FunctionRef<void(std::span<const NodeRef>)> visit) {
  if (std::ranges::all_of(roots,
                          [&](const NodeRef& root) { return root->device == roots[0]->device; })) {
    visit(roots);
    return;
  }
  std::map<int, std::vector<NodeRef>> by_index;
  for (const NodeRef& root : roots) by_index[root->device.index()].push_back(root);
  for (const auto& [index, own] : by_index) visit(own);
}

// One evaluation, from its claim to its results. It holds what it needs outside the lock, since
// another thread may meanwhile evaluate, and so let go of, any node that it has not claimed.
class Evaluation {
 public:
  // Call under the lock.
  Evaluation(Walk walk, OutputBounds bounds)
      : walk_(std::move(walk)), signature_(walk_), bounds_(std::move(bounds)) {
    if (is_watched() || !stages_to_print().empty()) provenance_ = walk_.provenance();
    for (int k = 0; k < std::ssize(walk_.visits); ++k) {
      const Walk::Visit& visit = walk_.visits[k];
      TraceNode& node = *visit.node;
      if (visit.is_input()) {
        inputs_.push_back(node.buffer);
        if (node.failure) failure_of(k) = node.failure;
        continue;
      }
      if (visit.op == Op::kChecked) note_check(k);
      allows_tf32_ &= !node.forbids_tf32;
      if (visit.stored) outputs_.emplace_back(&node);
      if (node.times_computed < UINT8_MAX) ++node.times_computed;
    }
    if (current_mode() != Mode::kReference) choose_how_to_run();
    dropped_.resize(outputs_.size());
    for (const NodeRef& output : outputs_)
      output->state.store(State::kClaimed, std::memory_order_relaxed);
  }

  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  // If running failed, the claimed nodes are pending again. It allocates nothing.
  // NOLINTNEXTLINE(bugprone-exception-escape): `become_view` only moves
  void release_claims() noexcept {
    {
      const Lock lock(evaluation_lock);
      for (size_t k = 0; is_done_ && k < permuted_.size(); ++k) {
        auto& [place, window, memory] = permuted_[k];
        TraceNode& node = *outputs_[place];
        memory[0]->buffer = std::exchange(node.buffer, {});
        memory[0]->failure = std::exchange(node.failure, {});
        memory[0]->state.store(State::kEvaluated, std::memory_order_release);
        node.become_view(window, memory);
        node.state.store(State::kPending, std::memory_order_release);
      }
      for (size_t k = 0; k < outputs_.size(); ++k) {
        TraceNode& node = *outputs_[k];
        if (node.state != State::kClaimed) continue;
        if (is_done_) dropped_[k].swap(node.operands);
        if (!is_done_) node.buffer = {};
        node.state.store(is_done_ ? State::kEvaluated : State::kPending, std::memory_order_release);
      }
      for (size_t k = 0; has_started_ && !is_done_ && k < walk_.visits.size(); ++k) {
        if (walk_.visits[k].donated) walk_.visits[k].node->failure = overwritten;
      }
    }
    claims_released().notify_all();
  }

  void run(const char* why, const Origin* caller) {
    if (logs(Topic::kEval)) log_evaluation(why, signature_, caller);
    for (const Stage stage : stages_to_print()) {
      fmt::print(stderr, "# weft {}\n{}", stage_name(stage),
                 stage_text(with_provenance(graph_for(signature_), provenance_), stage,
                            signature_.device));
    }
    std::vector<BufferRef> results;
    if (current_mode() == Mode::kReference) {
      results = interpret_on_host(signature_.to_graph(), inputs_, signature_.device);
    } else if (pieces_) {
      if (logs(Topic::kCompile)) log_op_by_op(signature_, caller);
      results = run_op_by_op(*pieces_, inputs_, allows_tf32_, has_started_);
      for (const NodeRef& output : outputs_)
        output->cause = "running op by op, since a plan would not have paid";
    } else {
      results = run_plan();
    }
    for (BufferRef& input : inputs_) {
      if (input->is_own()) input = {};
    }
    for (size_t k = 0; k < bounds_.size(); ++k) {
      if (results[k]->use_count() == 1) results[k]->bounds = std::move(bounds_[k]);
    }
    for (size_t k = 0; k < outputs_.size(); ++k) outputs_[k]->buffer = std::move(results[k]);
    for (const PendingCheck& check : checks_) inspect(check);
    if (!failures_.empty()) spread_failures();
    is_done_ = true;
  }

 private:
  struct PendingCheck {
    int visit;
    Check asked;
    const Origin* origin;
    Moment moment;
    NodeRef witness;
    std::optional<int64_t> found;  // Read ahead if the witness is an input, which may be donated.
  };

  struct Permuted {
    size_t place;
    Strided window;
    NodeRefs memory;  // The one node that will hold it.
  };

  // Eager mode's graphs are single ops already.
  void choose_how_to_run() {
    bound_ = find_plan(signature_);
    if (!bound_.plan && current_mode() == Mode::kLazy && !should_compile(walk_, signature_)) {
      if (signature_.has_steady_inputs()) do_without_kept_forms();
      if (!bound_.plan) pieces_ = cut_into_pieces(walk_);
    }
    if (bound_.plan) note_plan_reused(walk_.visits.size());
  }

  void do_without_kept_forms() {
    signature_ = signature_.unsteady();
    bound_ = find_plan(signature_);
  }

  std::vector<BufferRef> run_plan() try {
    if (!bound_.plan) bound_ = build_plan(signature_, provenance_);
    permuted_.clear();
    for (const auto& [place, window] : bound_.plan->permuted_outputs) {
      const TraceNode& node = *outputs_[place];
      permuted_.push_back(
          {place,
           {bound(window.strides, bound_.symbols)},
           {NodeRef::make(Operation{Op::kInput, node.operation.dtype, {node.numel()}}, NodeRefs{},
                          node.device)}});
    }
    return bound_.plan->run(
        {inputs_, signature_.scalars, bound_.symbols, &has_started_, nullptr, allows_tf32_},
        provenance_);
  } catch (const OutOfMemory&) {
    if (has_started_ || !signature_.has_steady_inputs()) throw;
    do_without_kept_forms();
    return run_plan();
  }

  // It comes after the plan has run, and so must need no memory.
  static int64_t finding_of(const TraceNode& witness) {
    int64_t found = 0;
    copy_bytes(&found, kCPU, witness.buffer->data(), witness.device, sizeof found);
    return found;
  }

  void note_check(int visit) {
    const TraceNode& node = *walk_.visits[visit].node;
    const NodeRef& witness = node.operands[1];
    checks_.push_back({visit, node.operation.get<Check>(), node.origin, node.moment, witness});
    if (witness->is_evaluated()) checks_.back().found = finding_of(*witness);
  }

  void inspect(const PendingCheck& check) {
    const int64_t found = check.found ? *check.found : finding_of(*check.witness);
    if (found == kNothingFound) return;
    const Complaint& complaint = *check.asked.complaint;
    failure_of(check.visit) = std::make_shared<const DataError>(
        DataError{fmt::format("{}{}: {}", check.asked.blamed_op, at(check.origin),
                              complaint.about(found, check.asked.limit)),
                  complaint.kind, check.moment});
  }

  Failure& failure_of(int visit) {
    failures_.resize(walk_.visits.size());
    return failures_[visit];
  }

  // An operand's failure came first, so it wins over the node's own.
  void spread_failures() {
    NodeRef* output = outputs_.data();
    for (size_t k = 0; k < walk_.visits.size(); ++k) {
      for (const int operand : walk_.operands_of(walk_.visits[k])) {
        if (!failures_[operand]) continue;
        failures_[k] = failures_[operand];
        break;
      }
      if (walk_.visits[k].stored) (*output++)->failure = failures_[k];
    }
  }

  Walk walk_;
  Signature signature_;
  OutputBounds bounds_;
  BoundPlan bound_;
  std::optional<Pieces> pieces_;
  std::vector<Provenance> provenance_;
  absl::InlinedVector<BufferRef, 8> inputs_;
  absl::InlinedVector<NodeRef, 4> outputs_;
  absl::InlinedVector<NodeRefs, 4> dropped_;  // Their operands.
  std::vector<Permuted> permuted_;
  bool has_started_ = false, is_done_ = false, allows_tf32_ = true;
  std::vector<PendingCheck> checks_;
  std::vector<Failure> failures_;  // For each visit; empty while nothing has failed.
};

// The evaluation dies last, since letting go of its nodes may call the host's deleters.
void claim_and_run(std::span<const NodeRef> roots, const char* why, const Origin* caller,
                   Releases* releases) {
  std::optional<Evaluation> evaluation;
  Lock lock(evaluation_lock);
  Walk walk(roots);
  while (walk.meets_claimed_node) {
    claims_released().wait(lock);
    walk = Walk(roots);
  }
  if (walk.visits.empty()) return;
  if (releases != nullptr) releases->discount(walk);
  choose_outputs(walk);
  OutputBounds bounds = infer_output_bounds(walk);  // Before donated inputs forget theirs.
  mark_steady_inputs(walk);
  evaluation.emplace(std::move(walk), std::move(bounds));
  lock.unlock();
  const absl::Cleanup release = [&] { evaluation->release_claims(); };
  const StandardFloatMode float_mode;
  evaluation->run(why, caller);
  if (releases != nullptr) releases->confirm();
}

std::atomic<EvaluationWrapper> evaluation_wrapper{[](absl::FunctionRef<void()> run) { run(); }};

}  // namespace

void set_evaluation_wrapper(EvaluationWrapper wrapper) { evaluation_wrapper = wrapper; }

void as_in_an_evaluation(absl::FunctionRef<void()> run) { evaluation_wrapper.load()(run); }

void evaluate_nodes(std::span<const NodeRef> roots, const char* why, Releases* releases) {
  if (std::ranges::all_of(roots, &TraceNode::is_evaluated)) return;
  const Timed timed(Phase::kEvaluating, why);
  const Origin* caller = logs(Topic::kEval) ? current_origin() : nullptr;
  as_in_an_evaluation([&] {
    for_each_device(
        roots, [&](std::span<const NodeRef> own) { claim_and_run(own, why, caller, releases); });
  });
}

std::vector<PendingGraph> graphs_of_nodes(std::span<const NodeRef> roots, Releases& releases) {
  std::vector<PendingGraph> graphs;
  for_each_device(roots, [&](std::span<const NodeRef> own) {
    Lock lock(evaluation_lock);
    Walk walk(own);
    releases.discount(walk);
    choose_outputs(walk);
    const Signature signature(walk);
    const std::vector<Provenance> provenance = walk.provenance();
    lock.unlock();
    graphs.push_back({with_provenance(graph_for(signature), provenance), signature.device});
  });
  return graphs;
}

PendingSize measure_pending(const NodeRef& root) {
  const Lock lock(evaluation_lock);
  const Walk walk({&root, 1});
  PendingSize size;
  for (const Walk::Visit& visit : walk.visits) {
    if (visit.is_input()) continue;
    size.work += inner_work(visit.node->operation, visit.node->operands);
    if (visit.op != Op::kView && kind_of(visit.op) != OpKind::kWrite)
      size.work += static_cast<double>(visit.node->numel());
    size.depth = 1;
    for (const int operand : walk.operands_of(visit)) {
      const Walk::Visit& read = walk.visits[operand];
      if (!read.is_input())
        size.depth = std::max(size.depth, read.node->depth.load(std::memory_order_relaxed) + 1);
    }
    visit.node->depth.store(size.depth, std::memory_order_relaxed);
    visit.node->weight.store(
        std::min(visit.node->weight.load(std::memory_order_relaxed), ++size.nodes),
        std::memory_order_relaxed);
  }
  return size;
}

PinnedMemory find_pinned_memory(std::span<const NodeRef> roots) {
  const Lock lock(evaluation_lock);
  PinnedMemory pinned;
  const Walk walk(roots);
  for (const Walk::Visit& visit : walk.visits) {
    if (!visit.is_input() || visit.node->holders > 0) continue;
    pinned.total += visit.node->bytes();
    pinned.largest = std::max(pinned.largest, visit.node->bytes());
  }
  return pinned;
}

}  // namespace weft
