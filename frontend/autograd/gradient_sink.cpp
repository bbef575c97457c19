#include "frontend/autograd/gradient_sink.h"

#include <atomic>

#include "support/lock.h"

namespace weft {
namespace {

std::mutex mutex;
std::atomic<bool> has_any{false};

std::vector<std::weak_ptr<GradientSink>>& sinks() {
  static auto& all = *new std::vector<std::weak_ptr<GradientSink>>;
  return all;
}

}  // namespace

void add_gradient_sink(std::weak_ptr<GradientSink> sink) {
  const Lock lock(mutex);
  std::erase_if(sinks(), [](const std::weak_ptr<GradientSink>& other) { return other.expired(); });
  sinks().push_back(std::move(sink));
  has_any = true;
}

std::vector<std::unique_ptr<GradientSink::Pass>> begin_gradient_sinks(
    const std::function<GradientSink::Leaves()>& leaves) {
  if (!has_any) return {};
  Lock lock(mutex);
  const std::vector<std::weak_ptr<GradientSink>> known = sinks();
  lock.unlock();
  const GradientSink::Leaves reached = leaves();
  std::vector<std::unique_ptr<GradientSink::Pass>> passes;
  for (const std::weak_ptr<GradientSink>& each : known) {
    const std::shared_ptr<GradientSink> sink = each.lock();
    if (std::unique_ptr<GradientSink::Pass> pass = sink ? sink->begin(reached) : nullptr)
      passes.push_back(std::move(pass));
  }
  return passes;
}

}  // namespace weft
