#include "runtime/inspect/report.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "ir/text/graph_text.h"
#include "passes/program/step_cost.h"
#include "runtime/inspect/picture.h"
#include "runtime/inspect/stage_text.h"
#include "runtime/inspect/wording.h"
#include "runtime/plan/compiler.h"

namespace weft {
namespace {

using Part = Explanation::Part;

std::string json_list(const std::vector<std::string>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

class SourceFiles {
 public:
  explicit SourceFiles(Sources sources) : sources_(sources) {}

  std::string text_of(const std::vector<const Origin*>& origins) {
    std::set<Origin> places;
    for (const Origin* origin : origins) {
      if (origin != nullptr && !origin->file.empty()) places.insert({origin->file, origin->line});
    }
    std::string text;
    for (const Origin& place : places)
      text += fmt::format("{:<20}  {}\n", place_of(&place), line_at(place));
    return text.empty()
               ? "No source lines were noted. Set WEFT_SOURCE_LINES=1, or call set_source_lines()."
               : text;
  }

 private:
  // Source code shows its quotes and backslashes as they are.
  std::string line_at(const Origin& place) {
    const auto [entry, is_new] = lines_.try_emplace(place.file);
    std::error_code ignored;
    if (is_new && sources_ == Sources::kQuoted &&
        std::filesystem::is_regular_file(place.file, ignored)) {
      std::ifstream file(place.file);
      for (std::string line; std::getline(file, line);)
        entry->second.push_back(line.substr(0, line.find('\r')));
    }
    if (place.line < 1 || place.line > std::ssize(entry->second)) return "";
    std::string line = entry->second[place.line - 1];
    std::ranges::replace(line, '\t', ' ');
    return escaped(line, false);
  }

  Sources sources_;
  std::map<std::string, std::vector<std::string>> lines_;
};

// The texts of the page's tabs. A model's layers share their kernels, so each is written once.
class Listings {
 public:
  Listings(const Explanation& whole, DeviceType device)
      : whole_(whole),
        device_(device),
        other_(build_program(whole.recorded, device == kCPU ? kCUDA : kCPU)) {}

  std::string loops(const Part& part) {
    return texts(part.steps, [&](const Step& step) {
      return number_of(to_string(step), [&] { return to_string(step); });
    });
  }

  std::string cpu(const Part& part, Listing listing) {
    const Program& program = device_ == kCPU ? whole_.program : other_;
    return texts(steps_for(part, kCPU), [&](const Step& step) {
      std::string key = step_name(step);
      for (const CpuFunction& function : functions_of(program, step, cpu_target()))
        key += to_string(function);
      return number_of(fmt::format("{} {}", static_cast<int>(listing), key),
                       [&] { return cpu_listing(program, step, listing); });
    });
  }

  std::string cuda(const Part& part) {
    return texts(steps_for(part, kCUDA), [&](const Step& step) {
      std::string source = cuda_listing(device_ == kCUDA ? whole_.program : other_, step);
      return number_of(source, [&] { return source; });
    });
  }

  std::string json() const { return json_list(texts_); }

 private:
  // The other kind of device may cut the graph elsewhere. Its steps count that share a recorded op.
  std::vector<const Step*> steps_for(const Part& part, DeviceType device) const {
    if (device == device_) return part.steps;
    const std::vector<int>& own = part.steps.back()->recorded;
    std::vector<const Step*> same;
    std::vector<const Step*> overlapping;
    for (const Step& step : other_.steps) {
      if (step.recorded == own) same.push_back(&step);
      if (!step.recorded.empty() && (std::ranges::binary_search(own, step.recorded.back()) ||
                                     std::ranges::binary_search(step.recorded, own.back())))
        overlapping.push_back(&step);
    }
    return same.empty() ? overlapping : same;
  }

  static std::string texts(const std::vector<const Step*>& steps,
                           const std::function<size_t(const Step&)>& number) {
    return "[" +
           comma_separated(steps, [&](const Step* step) { return std::to_string(number(*step)); }) +
           "]";
  }

  size_t number_of(const std::string& key, const std::function<std::string()>& write) {
    const auto [entry, is_new] = numbers_.try_emplace(key, texts_.size());
    if (is_new) texts_.push_back(json_text(write()));
    return entry->second;
  }

  const Explanation& whole_;
  DeviceType device_;
  Program other_;
  std::map<std::string, size_t> numbers_;
  std::vector<std::string> texts_;
};

struct Snapshot {
  std::string name;
  Graph graph;
};

// A node is the same across a pass if it has the same op and type, and came from the same place.
std::string changed_lines(const Graph& shown, const Graph& other) {
  const auto key = [](const Node& node) {
    return std::tuple(node.provenance.recorded, node.op, to_string(node.type));
  };
  std::set<decltype(key(Node()))> known;
  for (const Node& node : other.nodes) known.insert(key(node));
  std::string text;
  for (NodeId id = 0; id < shown.size(); ++id) {
    if (!known.contains(key(shown[id])))
      text += bare_node_text(shown, id) + at(shown[id].provenance.origin) + "\n";
  }
  return json_text(text);
}

std::string stages_json(const Explanation& whole, DeviceType device) {
  std::vector<Snapshot> stages{{"recorded", whole.recorded}};
  for (const GraphPass& pass : graph_passes(platform_of(device)))
    stages.push_back({std::string(pass.name), pass.run(stages.back().graph)});
  std::vector<std::string> drawings{kernels_dot(whole)};
  std::vector<std::string> texts;
  std::vector<std::string> items;
  const auto number_in = [](std::vector<std::string>& list, std::string item) {
    if (list.empty() || list.back() != item) list.push_back(std::move(item));
    return std::ssize(list) - 1;
  };
  for (size_t k = 0; k < stages.size(); ++k) {
    const Graph& graph = stages[k].graph;
    const Graph& before = stages[k > 0 ? k - 1 : 0].graph;
    items.push_back(fmt::format(
        R"({{"name":"{}","nodes":{},"picture":{},"text":{},"added":{},"removed":{}}})",
        stages[k].name, graph.size(),
        drawn_nodes(graph) > kMaxDrawnNodes ? -1 : number_in(drawings, graph_dot(graph, whole)),
        number_in(texts, json_text(to_string(graph))), changed_lines(graph, before),
        changed_lines(before, graph)));
  }
  std::vector<std::string> pictures = lay_out(drawings);
  std::ranges::transform(pictures, pictures.begin(), json_text);
  return fmt::format(R"("stages":{},"graphs":{},"pictures":{})", json_list(items), json_list(texts),
                     json_list(pictures));
}

}  // namespace

std::string report_html(Graph graph, DeviceType device, Sources sources) {
  const Explanation whole(std::move(graph), device);
  const std::string stages = stages_json(whole, device);
  SourceFiles files(sources);
  Listings listings(whole, device);
  std::vector<std::string> kernels;
  for (const Part& part : whole.parts) {
    std::string ops;
    for (const NodeId id : computed_in(whole.fused, whole.fused.groups[kernels.size()]))
      ops += bare_node_text(whole.fused.graph, id) + "\n";
    std::vector<std::string> details = whole.details(part);
    std::ranges::transform(details, details.begin(), json_text);
    kernels.push_back(fmt::format(
        R"({{"title":{},"colour":"{}","details":{},"Source":{},"Ops":{},"Loops":{},"LLVM IR":{},"Assembly":{},"CUDA":{}}})",
        json_text(whole.ops_text(part)), kernel_colour(kernels.size()), json_list(details),
        json_text(files.text_of(whole.origins_of(part))), json_text(ops), listings.loops(part),
        listings.cpu(part, Listing::kLlvm), listings.cpu(part, Listing::kAssembly),
        listings.cuda(part)));
  }
  constexpr std::string_view kMark = "REPORT_DATA";
  std::string page(report_page());
  return page.replace(
      page.find(kMark), kMark.size(),
      fmt::format(R"({{"summary":{},{},"kernels":{},"listings":{}}})", json_text(whole.summary()),
                  stages, json_list(kernels), listings.json()));
}

}  // namespace weft
