#include "weft/inspect.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "frontend/autograd/recompute.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/inspect/explanation.h"
#include "runtime/inspect/origins.h"
#include "runtime/inspect/profile.h"
#include "runtime/inspect/report.h"
#include "runtime/inspect/stage_text.h"
#include "runtime/trace/pending.h"
#include "support/os/file.h"
#include "weft/eval.h"

namespace weft {
namespace {

void write_text(const char* op, const std::filesystem::path& path,
                const std::function<std::string()>& text) {
  try {
    io::OutputFile file(path);
    file.append(text());
    file.commit();
  } catch (const Error& error) {
    WEFT_FAIL("{}: {}: {}", op, io::in_quotes(path.native(), 4096), error.what());
  }
}

// `WEFT_PROFILE` runs a profiler for as long as the process. A forked child leaves the file alone.
struct WholeProfile {
  std::filesystem::path path;
  Profiler profiler;
  pid_t process = getpid();
};
WholeProfile* const whole_profile = []() -> WholeProfile* {
  const char* path = std::getenv("WEFT_PROFILE");
  if (path == nullptr || *path == '\0') return nullptr;
  std::error_code ignored;
  return new WholeProfile{std::filesystem::absolute(path, ignored)};
}();

[[gnu::destructor]] void finish_whole_profile() {
  if (whole_profile == nullptr || getpid() != whole_profile->process) return;
  try {
    whole_profile->profiler.stop();
    std::fputs(whole_profile->profiler.table().c_str(), stderr);
    whole_profile->profiler.write_trace(whole_profile->path);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "WEFT_PROFILE: %s\n", error.what());
  }
}

}  // namespace

void set_source_lines(bool enabled) { note_source_lines(enabled); }

void set_name(const Tensor& tensor, const std::string& name) {
  std::atomic<const Origin*>& origin = any_impl_of(tensor).storage->value()->origin;
  const Origin* known = origin;
  Origin named = known != nullptr ? *known : Origin();
  named.name = name;
  origin = intern(named);
}

NameScope::NameScope(const std::string& name) : outer_(enter_scope(name)) {}

NameScope::~NameScope() { leave_scope(outer_); }

std::string dump(TensorList tensors, Stage stage) {
  return stage_text(graphs_of(values_of(tensors)), stage);
}

std::string explain(TensorList tensors) {
  std::string text;
  for (auto& [graph, device] : graphs_of(values_of(tensors))) {
    if (!text.empty()) text += '\n';
    if (device.is_cuda()) text += fmt::format("On {}: ", device.str());
    text += to_string(Explanation(std::move(graph), device.type()));
  }
  std::vector<HistoryRef> roots;
  for (const Tensor& tensor : tensors) {
    if (tensor.requires_grad()) roots.push_back(any_impl_of(tensor).history);
  }
  const std::string recomputed = recomputation_text(roots);
  return recomputed.empty() ? text : text + '\n' + recomputed;
}

void write_report(TensorList tensors, const std::filesystem::path& path) {
  std::vector<PendingGraph> graphs = graphs_of(values_of(tensors));
  WEFT_CHECK(graphs.size() == 1,
             "write_report: the tensors are on {} devices. Write a report for each.",
             graphs.size());
  write_text("write_report", path, [&] {
    return report_html(std::move(graphs[0].graph), graphs[0].device.type(), Sources::kQuoted);
  });
}

Profiler::Profiler() : profile_(std::make_unique<Profile>()) {}
Profiler::~Profiler() = default;
void Profiler::stop() { profile_->stop(); }
std::string Profiler::table() const { return profile_->table(); }

void Profiler::write_trace(const std::filesystem::path& path) const {
  write_text("write_trace", path, [&] { return profile_->trace(); });
}

}  // namespace weft
