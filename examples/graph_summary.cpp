#include "examples/graph_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <vector>

namespace examples {
namespace {

constexpr size_t kLineWidth = 100;

// Ops in the order that they first appear.
struct Tally {
  std::vector<std::pair<std::string, int>> counts;
  int total = 0;

  // Takes a line such as `%3 = mul %1, %2 : f32[8]`, and ignores any other.
  void add(const std::string& line) {
    std::string name;
    std::string equals;
    std::string op;
    std::istringstream(line) >> name >> equals >> op;
    if (!name.starts_with('%') || op == "input" || op == "scalar" || op == "constant") return;
    auto entry = std::ranges::find(counts, op, &std::pair<std::string, int>::first);
    if (entry == counts.end()) entry = counts.emplace(entry, op, 0);
    ++entry->second;
    ++total;
  }

  std::string text(const std::string& label) const {
    std::string lines = fmt::format("{:>5}{}", label, counts.empty() ? " fill" : "");
    size_t line_start = 0;
    for (const auto& [op, count] : counts) {
      const std::string item = count == 1 ? " " + op : fmt::format(" {}*{}", op, count);
      if (lines.size() - line_start + item.size() > kLineWidth) {
        line_start = lines.size() + 1;
        lines += "\n     ";
      }
      lines += item;
    }
    return lines + "\n";
  }
};

}  // namespace

std::string summarise_fusion(weft::TensorList tensors) {
  Tally recorded;
  std::istringstream graph(weft::dump(tensors, weft::Stage::kGraph));
  for (std::string line; std::getline(graph, line);) recorded.add(line);

  std::vector<Tally> kernels;
  std::istringstream fused(weft::dump(tensors, weft::Stage::kFused));
  for (std::string line; std::getline(fused, line);) {
    if (line.starts_with("kernel")) kernels.emplace_back();
    if (!kernels.empty()) kernels.back().add(line);
  }

  std::string text = fmt::format("Before fusion, {} ops:\n{}After fusion, {} kernels:\n",
                                 recorded.total, recorded.text(""), kernels.size());
  for (size_t k = 0; k < kernels.size(); ++k) text += kernels[k].text(fmt::format("{}:", k + 1));
  return text;
}

}  // namespace examples
