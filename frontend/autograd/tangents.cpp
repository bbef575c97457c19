#include "frontend/autograd/tangents.h"

#include <algorithm>

#include "frontend/autograd/own_derivative.h"
#include "frontend/autograd/rule_cache.h"
#include "weft/autograd.h"

namespace weft {
namespace {

Variables tangents_at(const DualLevel& level, const HistoryRef& history) {
  const Operation& operation = history->operation;
  const bool is_part =
      operation.op == Op::kResult || (operation.op == Op::kCustom && !history->call);
  const int part = is_part ? operation.get<ResultNumber>().value : 0;
  Variables given;
  std::optional<Device> device;
  for (const History::Edge& edge : history->edges) {
    given.push_back(level.tangent_of(edge.source, part));
    if (given.back().value) device = given.back().value->device;
  }
  if (!device) return {};
  if (is_part) return given;
  const DualLevel::Limit limit(level.outer());
  const RecordOn place(*device);
  return history->call ? history->call->tangents(history, given) : result_tangents(*history, given);
}

// The outer levels come first, since the rule for an inner one may read the result.
void find_tangents_from(DualLevel* level, const HistoryRef& history) {
  if (level == nullptr) return;
  find_tangents_from(level->outer(), history);
  const Variables tangents = tangents_at(*level, history);
  for (int part = 0; part < std::ssize(tangents); ++part) {
    if (tangents[part].value) level->set_tangent(history, tangents[part], part);
  }
}

std::atomic<uint64_t> level_count{0};

}  // namespace

DualLevel::DualLevel()
    : number_(level_count++),
      outer_(std::exchange(active, this)),
      opened_before_(std::exchange(last_opened, this)) {}

DualLevel::~DualLevel() {
  active = outer_;
  last_opened = opened_before_;
  for (const HistoryRef& history : in_cycles_)
    std::erase_if(history->tangents, [&](const auto& tangent) { return tangent.level == number_; });
}

Variable DualLevel::tangent_of(const HistoryRef& history, int part) const {
  if (!history) return {};
  for (const History::Tangent& tangent : history->tangents) {
    if (tangent.level == number_ && tangent.part == part) return {tangent.value, tangent.history};
  }
  return {};
}

void DualLevel::set_tangent(const HistoryRef& history, const Variable& tangent, int part) {
  history->tangents.push_back({number_, part, tangent.value, tangent.history});
  if (is_tracked(tangent.history) && (history->call || !history->saved_results.empty()))
    in_cycles_.push_back(history);
}

Variable DualLevel::primal_of(const Variable& x) const {
  const Limit limit(outer_);
  Variable primal = x;
  if (tangent_of(x.history).value)
    primal.history = view_history(x.history, Layout::contiguous(x.history->operation.sizes));
  return primal;
}

void find_tangents(const HistoryRef& history) {
  find_tangents_from(DualLevel::innermost(), history);
}

void map_tangents(const History& from, const HistoryRef& to,
                  absl::FunctionRef<Variable(const Variable&)> change) {
  for (DualLevel* level = DualLevel::innermost(); level != nullptr; level = level->outer()) {
    const DualLevel::Limit limit(level->outer());
    for (const History::Tangent& tangent : from.tangents) {
      if (tangent.level == level->number_)
        level->set_tangent(to, change({tangent.value, tangent.history}), tangent.part);
    }
  }
}

bool has_tangent(const HistoryRef& history) {
  for (const DualLevel* level = DualLevel::innermost(); level != nullptr; level = level->outer()) {
    if (level->tangent_of(history).value) return true;
  }
  return false;
}

NoDerivatives::NoDerivatives() : had_grad_mode_(GradMode::is_enabled()) {
  GradMode::set_enabled(false);
}

NoDerivatives::~NoDerivatives() { GradMode::set_enabled(had_grad_mode_); }

}  // namespace weft
