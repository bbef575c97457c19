#include "runtime/inspect/picture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "ir/layout.h"
#include "runtime/inspect/wording.h"

namespace weft {
namespace {

// Wider boxes would push the graph off the screen.
constexpr size_t kMaxLabelLine = 48;
constexpr const char* kHead = R"(digraph {
  graph [bgcolor=transparent, fontname=Helvetica, fontsize=12, nodesep=0.2, ranksep=0.3, nslimit=5, mclimit=0.5];
  node [shape=box, style="filled,rounded", fillcolor=white, color="#666666", fontname=Helvetica, fontsize=11, height=0.3, margin="0.1,0.04"];
  edge [color="#888888", arrowsize=0.6];
)";
constexpr const char* kRemoved =
    R"(, class=removed, style="filled,dashed", color="#cc0000", fontcolor="#cc0000")";

// Graphviz reads backslashes and entities in a label. The lines are UTF-8 with no control
// character.
std::string label(const std::vector<std::string>& lines) {
  std::string text;
  for (std::string_view line : lines) {
    if (line.empty()) continue;
    size_t length = std::min(line.size(), kMaxLabelLine);
    while (length < line.size() && (line[length] & 0xC0) == 0x80) ++length;
    if (!text.empty()) text += "\\n";
    for (const char letter : line.substr(0, length)) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter == '&' ? "&amp;" : std::string(1, letter);
    }
    if (length < line.size()) text += "...";
  }
  return fmt::format("label=\"{}\"", text);
}

std::string node_label(const Node& node, std::string_view note = "") {
  const Origin* origin = node.provenance.origin;
  return label({origin != nullptr ? escaped(origin->name) : "",
                fmt::format("{} {}{}", node.op, ir_name(node.type.dtype),
                            IntArrayRef(hints(node.type.shape))),
                place_of(origin), std::string(note)});
}

bool is_drawn(const Graph& graph, const Node& node) {
  if (node.op == Op::kScalar || node.op == Op::kConstant || node.op == Op::kEmpty) return false;
  if (node.op != Op::kView) return true;
  const Node& source = graph[node.operands[0]];
  return !node.window.is_reshape_of(source.type.shape) &&
         node.element_count().hint() <= source.element_count().hint();
}

// Its operands that are drawn, seen through those that are not.
std::set<NodeId> drawn_operands(const Graph& graph, NodeId id) {
  std::set<NodeId> operands;
  for (NodeId operand : graph[id].operands) {
    while (graph[operand].op == Op::kView && !is_drawn(graph, graph[operand]))
      operand = graph[operand].operands[0];
    if (is_drawn(graph, graph[operand])) operands.insert(operand);
  }
  return operands;
}

std::string node_line(const std::string& name, const Graph& graph, NodeId id) {
  return fmt::format("  {} [{}{}{}];\n", name, node_label(graph[id]),
                     graph[id].op == Op::kInput ? R"(, fillcolor="#e8e8e8")" : "",
                     std::ranges::count(graph.outputs, id) != 0 ? ", penwidth=2.5" : "");
}

std::string boxes(const Explanation& whole) {
  std::string text;
  for (size_t k = 0; k < whole.parts.size(); ++k) {
    const Explanation::Part& part = whole.parts[k];
    const auto copies = std::ssize(part.removed_copies);
    text +=
        fmt::format(R"(  k{0} [{1}, id="kernel-{0}", class=k, fillcolor="{2}"{3}];{4})", k,
                    label({fmt::format("kernel {}: {}", k, bytes_text(part.bytes)),
                           whole.ops_text(part), places_text(whole.origins_of(part)),
                           copies > 0 ? fmt::format("copies removed: {}", copies) : ""}),
                    kernel_colour(k),
                    copies > 0 ? R"(, color="#cc0000", style="filled,rounded,dashed")" : "", '\n');
    std::set<int> sources;
    for (const Explanation::Boundary& boundary : part.boundaries) {
      if (sources.insert(boundary.from).second)
        text += fmt::format("  k{} -> k{};\n", boundary.from, k);
    }
  }
  return text;
}

// A cheap node is drawn in each kernel that computes it.
class Groups {
 public:
  explicit Groups(const Explanation& whole) : whole_(whole), graph_(whole.fused.graph) {}

  std::string draw() && {
    for (size_t k = 0; k < whole_.parts.size(); ++k) draw_kernel(k);
    for (const NodeId id : inputs_) nodes_ += node_line(fmt::format("n{}", id), graph_, id);
    return nodes_ + edges_;
  }

 private:
  void draw_kernel(size_t number) {
    const Group& group = whole_.fused.groups[number];
    std::set<NodeId> own = computed_in(whole_.fused, group);
    std::erase_if(own, [&](NodeId id) {
      return !is_drawn(graph_, graph_[id]) && !std::ranges::binary_search(group.members, id);
    });
    const auto name = [&](NodeId id) {
      if (own.contains(id) || makers_.contains(id))
        return fmt::format("k{}n{}", own.contains(id) ? number : makers_.at(id), id);
      inputs_.insert(id);
      return fmt::format("n{}", id);
    };
    nodes_ += fmt::format(
        R"(  subgraph cluster{0} {{ label="kernel {0}"; labeljust=l; id="kernel-{0}"; class=k; style="filled,rounded"; color="#999999"; fillcolor="{1}";{2})",
        number, kernel_colour(number), '\n');
    for (const NodeId id : own) {
      nodes_ += node_line(name(id), graph_, id);
      for (const NodeId operand : drawn_operands(graph_, id))
        edges_ += fmt::format("  {} -> {};\n", name(operand), name(id));
    }
    for (const NodeId copy : whole_.parts[number].removed_copies) {
      nodes_ += fmt::format("  copy{} [{}{}];\n", copy,
                            node_label(whole_.recorded[copy], "copy removed"), kRemoved);
      const auto reader = std::ranges::find_if(
          own, [&](NodeId id) { return graph_[id].provenance.recorded > copy; });
      if (reader != own.end())
        edges_ += fmt::format(R"(  copy{} -> {} [style=dashed, color="#cc0000"];{})", copy,
                              name(*reader), '\n');
    }
    nodes_ += "  }\n";
    for (const NodeId id : own) makers_.try_emplace(id, number);
  }

  const Explanation& whole_;
  const Graph& graph_;
  std::map<NodeId, size_t> makers_;
  std::set<NodeId> inputs_;
  std::string nodes_, edges_;
};

// A file in memory, which unlike a pipe never makes its writer wait.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = "") : descriptor_(memfd_create("weft", MFD_CLOEXEC)) {
    if (descriptor_ >= 0 && pwrite(descriptor_, text.data(), text.size(), 0) == std::ssize(text))
      return;
    const std::string cause = std::generic_category().message(errno);
    close(descriptor_);
    WEFT_FAIL("cannot pass the graph to Graphviz: {}", cause);
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  int descriptor() const { return descriptor_; }
  std::string text() const {
    std::string bytes(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    bytes.resize(std::max<ssize_t>(pread(descriptor_, bytes.data(), bytes.size(), 0), 0));
    return bytes;
  }

 private:
  int descriptor_;
};

}  // namespace

int drawn_nodes(const Graph& graph) {
  return static_cast<int>(
      std::ranges::count_if(graph.nodes, [&](const Node& node) { return is_drawn(graph, node); }));
}

std::string kernel_colour(size_t number) {
  constexpr std::array kColours{"#cfe3f7", "#fde2c0", "#d3eecd", "#e6d9f2",
                                "#faf0b8", "#c9ecec", "#f8d5e3", "#e3dccd"};
  return kColours[number % kColours.size()];
}

std::string graph_dot(const Graph& graph, const Explanation& explanation) {
  std::set<NodeId> removed;
  for (const Explanation::Part& part : explanation.parts)
    removed.insert(part.removed_copies.begin(), part.removed_copies.end());
  std::string text = kHead;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!is_drawn(graph, node)) continue;
    text += removed.contains(node.provenance.recorded)
                ? fmt::format("  n{} [{}{}];\n", id, node_label(node, "to be removed"), kRemoved)
                : node_line(fmt::format("n{}", id), graph, id);
    for (const NodeId operand : drawn_operands(graph, id))
      text += fmt::format("  n{} -> n{};\n", operand, id);
  }
  return text + "}\n";
}

std::string kernels_dot(const Explanation& explanation) {
  return kHead +
         (drawn_nodes(explanation.fused.graph) > kMaxDrawnNodes ? boxes(explanation)
                                                                : Groups(explanation).draw()) +
         "}\n";
}

std::vector<std::string> lay_out(const std::vector<std::string>& graphs) {
  const MemoryFile input(fmt::format("{}", fmt::join(graphs, "")));
  const MemoryFile output;
  const MemoryFile complaints;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int standard = 0;
  for (const MemoryFile* file : {&input, &output, &complaints})
    posix_spawn_file_actions_adddup2(&actions, file->descriptor(), standard++);
  std::string program = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> arguments{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  WEFT_CHECK(failure == 0,
             "cannot run dot: {}. The picture needs Graphviz; on Debian, install graphviz.",
             std::generic_category().message(failure));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  const std::string text = output.text();
  constexpr std::string_view kEnd = "</svg>";
  std::vector<std::string> pictures;
  for (size_t end = text.find(kEnd); end != std::string::npos; end = text.find(kEnd, end + 1)) {
    const size_t start = text.rfind("<svg", end);
    pictures.push_back(text.substr(start, end + kEnd.size() - start));
  }
  WEFT_CHECK(pictures.size() == graphs.size(), "Graphviz's dot failed: {}", complaints.text());
  return pictures;
}

}  // namespace weft
