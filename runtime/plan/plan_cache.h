#pragma once
#include <memory>
#include <vector>

#include "runtime/plan/plan.h"
#include "runtime/plan/signature.h"

namespace weft {

struct BoundPlan {
  std::shared_ptr<const Plan> plan;
  std::vector<int64_t> symbols;
};

/// A cached plan that covers the signature. If there is none, its `plan` is null.
BoundPlan find_plan(const Signature& signature);
/// The first plan for a structure has constant sizes; in later ones, each size that has changed is
/// symbolic.
BoundPlan build_plan(const Signature& signature, std::span<const Provenance> provenance);
/// Has the next plan take these sizes into account, though they got none.
void note_sizes(const Signature& signature);

void forget_plans();

/// The graph that `build_plan` would compile, or has compiled, for the signature.
Graph graph_for(const Signature& signature);

}  // namespace weft
