#include "runtime/inspect/log.h"

#include <algorithm>
#include <cstdio>
#include <deque>

#include "ir/text/graph_text.h"
#include "runtime/inspect/wording.h"
#include "support/lock.h"

namespace weft {
namespace {

// As many as the cache of plans has structures.
constexpr size_t kPlansRemembered = 1024;

struct Logged {
  int64_t number;
  Signature signature;
  std::vector<Provenance> provenance;
};

int64_t op_count(const Graph& graph) {
  return std::ranges::count_if(
      graph.nodes, [](const Node& node) { return kind_of(node.op) != OpKind::kSource; });
}

// How much two structures have in common at their starts and ends, less what they have not.
int64_t likeness(const std::u32string& a, const std::u32string& b) {
  const int64_t start = std::ranges::mismatch(a, b).in1 - a.begin();
  const int64_t end =
      std::mismatch(a.rbegin(), a.rend() - start, b.rbegin(), b.rend() - start).first - a.rbegin();
  return 3 * (start + end) - std::ssize(a) - std::ssize(b);
}

// What of a node, sizes aside, makes for another plan.
const char* other_structure(const Node& old, const Node& now) {
  if (old.op != now.op) return "an op";
  if (old.type.dtype != now.type.dtype) return "a dtype";
  if (old.type.shape.size() != now.type.shape.size()) return "a count of dims";
  if (old.operands != now.operands) return "an operand";
  if (old.axes != now.axes) return "the dim of an op";
  if (old.options.bits != now.options.bits) return "an option";
  if (old.op == Op::kConstant && old.literal != now.literal) return "a constant";
  return nullptr;
}

std::string other_use(const Graph& old, const Graph& now) {
  for (NodeId id = 0; id < now.size(); ++id) {
    const bool is_output = std::ranges::binary_search(now.outputs, id);
    if (is_output != std::ranges::binary_search(old.outputs, id))
      return fmt::format("{} is {} stored", value_text(now[id]), is_output ? "now" : "no longer");
    if (now[id].donated != old[id].donated)
      return fmt::format("{} may {} be overwritten", value_text(now[id]),
                         now[id].donated ? "now" : "no longer");
    if (now[id].steady != old[id].steady)
      return fmt::format("{} is {} kept packed", value_text(now[id]),
                         now[id].steady ? "now" : "no longer");
  }
  return "";
}

std::string other_sizes(const Graph& old, const Graph& now) {
  for (NodeId id = 0; id < now.size(); ++id) {
    const Node& node = now[id];
    if (!identical(old[id].type.shape, node.type.shape))
      return fmt::format("a shape differs: {} was {}", value_text(node), old[id].type.shape);
    if (!identical(old[id].window, node.window) ||
        !identical(to_numbers(old[id].conv_dims), to_numbers(node.conv_dims)))
      return fmt::format("an offset or stride differs{}: {} was {}", at(node.provenance.origin),
                         bare_node_text(now, id), bare_node_text(old, id));
  }
  return "nothing differs: its plan had left the cache, or another thread was building it";
}

std::string difference(const Graph& old, const Graph& now) {
  for (NodeId id = 0; id < std::min(old.size(), now.size()); ++id) {
    if (const char* what = other_structure(old[id], now[id]))
      return fmt::format("{} differs: {} was {}", what, value_text(now[id]), value_text(old[id]));
  }
  if (now.size() > old.size()) return "this goes on, with " + value_text(now[old.size()]);
  if (now.size() < old.size()) return "this stops before " + value_text(old[now.size()]);
  const std::string use = other_use(old, now);
  return use.empty() ? other_sizes(old, now) : use;
}

Graph graph_of(const Logged& plan) {
  return with_provenance(plan.signature.to_graph(), plan.provenance);
}

}  // namespace

void log_evaluation(const char* why, const Signature& signature, const Origin* caller) {
  fmt::print(stderr, "weft: evaluating {} for {}{}\n",
             count_text(op_count(signature.to_graph()), "op"), why, at(caller));
}

void log_new_plan(const Signature& signature, std::span<const Provenance> provenance,
                  int64_t new_kernels) {
  static std::mutex mutex;
  static auto& earlier = *new std::deque<Logged>;
  const Lock lock(mutex);
  const Logged plan{earlier.empty() ? 1 : earlier.back().number + 1,
                    signature,
                    {provenance.begin(), provenance.end()}};
  const auto nearest = std::ranges::max_element(
      earlier.rbegin(), earlier.rend(), [&](const Logged& a, const Logged& b) {
        return likeness(a.signature.structure, signature.structure) <
               likeness(b.signature.structure, signature.structure);
      });
  std::string reason = "the first";
  if (nearest != earlier.rend()) {
    reason = fmt::format("from plan {}, {}", nearest->number,
                         nearest->signature.device != signature.device
                             ? "the device differs"
                             : difference(graph_of(*nearest), graph_of(plan)));
  }
  fmt::print(stderr, "weft: built plan {}, with {}: {}\n", plan.number,
             count_text(new_kernels, "new kernel"), reason);
  earlier.push_back(plan);
  if (earlier.size() > kPlansRemembered) earlier.pop_front();
}

void log_op_by_op(const Signature& signature, const Origin* caller) {
  fmt::print(
      stderr,
      "weft: running {} one by one{}: a plan would cost more than it saves, unless they recur\n",
      count_text(op_count(signature.to_graph()), "op"), at(caller));
}

void log_shared_copy(int64_t bytes, const Origin* caller) {
  fmt::print(stderr,
             "weft: copying {} of shared memory{}: the host may change it before the op runs\n",
             bytes_text(static_cast<double>(bytes)), at(caller));
}

void log_optimizing(const std::string& kernel) {
  fmt::print(stderr, "weft: optimising {}, which is hot\n", kernel);
}

}  // namespace weft
