#include "runtime/plan/plan_cache.h"

#include "ir/symbolic/overflow.h"
#include "passes/pipeline.h"
#include "runtime/device/counters.h"
#include "runtime/device/out_of_memory.h"
#include "runtime/inspect/log.h"
#include "runtime/inspect/profile.h"
#include "runtime/plan/code_cache.h"
#include "runtime/plan/size_pattern.h"
#include "runtime/settings.h"
#include "support/lock.h"
#include "support/lru_cache.h"

namespace weft {
namespace {

// Programs that repeat have tens of structures. This bounds the memory of those that never do.
constexpr size_t kMaxStructures = 1024;
// A look-up tries each in turn.
constexpr size_t kMaxPlansPerStructure = 32;
// Three tell a line from a product; more let an old pattern of sizes survive a few odd ones.
constexpr size_t kMaxExamples = 8;

using Examples = std::vector<std::vector<int64_t>>;

struct Variant {
  SizePattern pattern;
  std::shared_ptr<const Plan> plan;
};

// The plans of one structure, oldest and so most specialised first, and the sizes that missed.
struct Family {
  std::vector<Variant> variants;
  Examples examples;

  const Variant* find(const Signature& signature, std::vector<int64_t>& symbols) const {
    for (const Variant& variant : variants) {
      if (variant.pattern.match(signature.sizes, symbols)) return &variant;
    }
    return nullptr;
  }

  Examples examples_with(const Signature& signature) const {
    Examples result = examples;
    if (result.size() == kMaxExamples) result.erase(result.begin());
    result.push_back(signature.sizes);
    return result;
  }
};

std::mutex mutex;

LruCache<std::u32string, Family>& families() {
  static auto& cache = *new LruCache<std::u32string, Family>(kMaxStructures);
  return cache;
}

Family& family_of(const Signature& signature) { return families()[signature.structure]; }

struct Built {
  SizePattern pattern;
  Program program;
  std::vector<Derivation> derivations;
  std::vector<PermutedOutput> permuted_outputs;
};

// Sizes that are unrelated may still fit a pattern, whose coefficients are then huge.
Built build_for(const Signature& signature, std::span<const std::vector<int64_t>> examples) {
  try {
    SizePattern pattern(examples);
    const DeviceType device = signature.device.type();
    Graph graph =
        optimize(signature.to_graph(pattern.sizes(), pattern.symbols()), platform_of(device));
    std::vector<PermutedOutput> permuted = leave_permuted(graph, signature.saved_outputs);
    std::vector<Derivation> derivations = split_off_derivations(graph);
    Program program = build_program(fuse(std::move(graph)), device);
    return {std::move(pattern), std::move(program), std::move(derivations), std::move(permuted)};
  } catch (const SizeOverflow&) {
    if (examples.size() == 1) throw;
    return build_for(signature, examples.last(1));
  }
}

}  // namespace

void forget_plans() {
  const Lock lock(mutex);
  families().clear();
}

BoundPlan find_plan(const Signature& signature) {
  BoundPlan bound;
  const Lock lock(mutex);
  const Family* family = families().find(signature.structure);
  if (const Variant* variant = family != nullptr ? family->find(signature, bound.symbols) : nullptr)
    bound.plan = variant->plan;
  return bound;
}

BoundPlan build_plan(const Signature& signature, std::span<const Provenance> provenance) {
  BoundPlan bound;
  Lock lock(mutex);
  Examples examples = family_of(signature).examples_with(signature);
  lock.unlock();

  set_last_resort([] {
    forget_plans();
    forget_code();
  });
  const Timed passes(Phase::kPasses, "passes");
  auto [pattern, program, derivations, permuted_outputs] = build_for(signature, examples);
  const int64_t compiled_before = counters().kernels_compiled;
  {
    const Timed compiling(Phase::kCompiling, "compiling");
    auto plan = std::make_shared<Plan>(std::move(program), signature.device);
    plan->prepare_with(std::move(derivations));
    plan->permuted_outputs = std::move(permuted_outputs);
    bound.plan = std::move(plan);
  }
  if (logs(Topic::kCompile))
    log_new_plan(signature, provenance, counters().kernels_compiled - compiled_before);
  bound.symbols = pattern.symbols()->hints;
  ++counters().plans_built;

  lock.lock();
  Family& family = family_of(signature);
  if (family.variants.size() == kMaxPlansPerStructure)
    family.variants.erase(family.variants.begin());
  family.variants.push_back({std::move(pattern), bound.plan});
  family.examples = std::move(examples);
  return bound;
}

void note_sizes(const Signature& signature) {
  const Lock lock(mutex);
  Family& family = family_of(signature);
  family.examples = family.examples_with(signature);
}

Graph graph_for(const Signature& signature) {
  const Lock lock(mutex);
  const Family& family = family_of(signature);
  auto symbols = std::make_shared<Symbols>();
  const Variant* variant = family.find(signature, symbols->hints);
  if (variant == nullptr) {
    const SizePattern pattern(family.examples_with(signature));
    return signature.to_graph(pattern.sizes(), pattern.symbols());
  }
  // The sizes get symbols of their own, since passes over them add guards.
  std::vector<Size> sizes;
  for (const Size& size : variant->pattern.sizes()) sizes.emplace_back(size.polynomial(), symbols);
  return signature.to_graph(sizes, symbols);
}

}  // namespace weft
