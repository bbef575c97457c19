// An optimiser's state, divided among the ranks, and checkpoints of what is divided.
#include <algorithm>
#include <charconv>
#include <numeric>
#include <ranges>
#include <set>

#include "frontend/distributed/values.h"
#include "ir/layout.h"
#include "support/check.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/serialize.h"

#include <nlohmann/json.hpp>

namespace weft::distributed {
namespace {

using Json = nlohmann::json;

// `state.3.exp_avg` with another number. Gives nothing if `renumber` does; other names stay.
std::optional<std::string> renumbered(const std::string& name,
                                      absl::FunctionRef<std::optional<size_t>(size_t)> renumber) {
  constexpr std::string_view kPrefix = "state.";
  if (!name.starts_with(kPrefix)) return name;
  size_t number = 0;
  const char* rest =
      std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number).ptr;
  const std::optional<size_t> other = renumber(number);
  return other ? std::optional(fmt::format("{}{}{}", kPrefix, *other, rest)) : std::nullopt;
}

// Every rank's tensors, on the first. Of those with one name, the lowest rank's counts.
TensorMap collected(GroupImpl& group, const TensorMap& own) {
  Json listed = Json::array();
  for (const auto& [name, x] : own)
    listed.push_back({name, static_cast<int>(x.scalar_type()), x.sizes().vec()});
  const std::vector<std::string> lists = gathered_texts("save", group, listed.dump());
  TensorMap all = own;
  std::set<std::string> seen;
  for (int rank = 0; rank < group.size(); ++rank) {
    for (const Json& entry : Json::parse(lists[rank])) {
      const std::string name = entry[0];
      if (!seen.insert(name).second || rank == 0) continue;
      if (rank == group.rank) wait_for(*send_value(group, own[name], 0, kTagOfCheckpoints));
      if (group.rank != 0) continue;
      const Tensor model =
          empty(entry[2].get<std::vector<int64_t>>(), static_cast<ScalarType>(entry[1].get<int>()));
      all.insert(
          name, receive_like(group, model, rank, kTagOfCheckpoints, std::make_shared<int>()).get());
    }
  }
  return all;
}

}  // namespace

// The largest go first, each to the rank that has least.
std::vector<int64_t> divide_parameters(TensorList parameters, const Group& group) {
  std::vector<size_t> order(parameters.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t k) { return parameters[k].numel(); });
  std::vector<int64_t> loads(impl_of("an optimiser", group).size());
  std::vector<int64_t> owners(parameters.size());
  for (const size_t k : order) {
    owners[k] = std::ranges::min_element(loads) - loads.begin();
    loads[owners[k]] += parameters[k].numel();
  }
  return owners;
}

void share_parameters(TensorList parameters, IntArrayRef owners, const Group& group) {
  GroupImpl& impl = impl_of("step", group);
  std::vector<std::function<void()>> started;
  for (int rank = 0; rank < impl.size() && impl.size() > 1; ++rank) {
    std::vector<Tensor> own;
    for (size_t k = 0; k < parameters.size(); ++k) {
      if (owners[k] == rank) own.push_back(parameters[k]);
    }
    started.push_back(start_sharing("broadcast of parameters", impl, own, rank));
  }
  for (const std::function<void()>& finish : started) finish();
}

ShardedOptimizer::ShardedOptimizer(const std::vector<optim::OptimizerParamGroup>& groups,
                                   const optim::OptimizerOptions& defaults, const Factory& make,
                                   Group group)
    : Optimizer(groups, defaults.clone()),
      group_(std::move(group)),
      owners_(divide_parameters(all_parameters(), group_)) {
  std::vector<optim::OptimizerParamGroup> own;
  size_t number = 0;
  for (const optim::OptimizerParamGroup& whole : param_groups()) {
    std::vector<Tensor> parameters;
    for (const Tensor& parameter : whole.params()) {
      if (owners_[number++] != get_rank(group_)) continue;
      parameters.push_back(parameter);
      numbers_.push_back(number - 1);
    }
    own.emplace_back(parameters, whole.options().clone());
  }
  local_ = make(own);
}

void ShardedOptimizer::hand_down_options() const {
  WEFT_CHECK(param_groups().size() == local_->param_groups().size(),
             "a sharded optimiser cannot take more groups of parameters");
  for (size_t k = 0; k < param_groups().size(); ++k)
    local_->param_groups()[k].set_options(param_groups()[k].options().clone());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): libtorch's signature
Tensor ShardedOptimizer::step(LossClosure closure) {
  hand_down_options();
  Tensor loss = local_->step(std::move(closure));
  share_parameters(all_parameters(), owners_, group_);
  return loss;
}

TensorMap ShardedOptimizer::state_dict() const {
  hand_down_options();
  TensorMap state;
  for (const auto& [name, x] : local_->state_dict())
    state.insert(renumbered(name, [&](size_t own) { return numbers_[own]; }).value_or(name), x);
  return state;
}

void ShardedOptimizer::load_state_dict(const TensorMap& state) {
  const auto own_number = [&](size_t number) -> std::optional<size_t> {
    WEFT_CHECK(number < owners_.size(),
               "load_state_dict: an optimiser of {} parameters has no state.{}", owners_.size(),
               number);
    const auto found = std::ranges::find(numbers_, number);
    return found != numbers_.end() ? std::optional(found - numbers_.begin()) : std::nullopt;
  };
  TensorMap own;
  for (const auto& [name, x] : state) {
    if (const std::optional<std::string> local = renumbered(name, own_number))
      own.insert(*local, x);
  }
  local_->load_state_dict(own);
  for (size_t k = 0; k < param_groups().size(); ++k)
    param_groups()[k].set_options(local_->param_groups()[k].options().clone());
}

void run_on_first_rank(const std::function<void()>& work, const Group& group) {
  GroupImpl& impl = impl_of("save", group);
  std::exception_ptr failure;
  std::string message;
  try {
    if (impl.rank == 0) work();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    message = fmt::format("on rank {}: {}", impl.ranks[0], error.what());
  }
  message = gathered_texts("save", impl, message)[0];
  if (failure) std::rethrow_exception(failure);
  WEFT_CHECK(message.empty(), "{}", message);
}

void save(const TensorMap& tensors, const std::filesystem::path& path, const Group& group) {
  const TensorMap all = collected(impl_of("save", group), tensors);
  run_on_first_rank([&] { weft::save(all, path); }, group);
}

}  // namespace weft::distributed
