#pragma once
#include <span>
#include <string>
#include <vector>

#include "runtime/trace/walk.h"

namespace weft {

/// A walk as flat data, which identifies its plan and outlives the evaluation lock.
struct Signature {
  /// Ops, wiring, dtypes, ranks, outputs, and donated and steady inputs: all that a plan must match
  /// exactly.
  std::u32string structure;
  /// Every size, stride and offset that cannot be inferred. A plan may take some as symbols.
  std::vector<int64_t> sizes;
  /// Run-time arguments, which no plan depends on.
  std::vector<Literal> scalars;

  /// The places among the outputs of those that may be left with their dims in another order.
  std::vector<size_t> saved_outputs;

  /// It is also the first word of the structure.
  Device device;

  explicit Signature(const Walk& walk);
  /// With no nodes yet.
  explicit Signature(Device device);

  /// `op` is the operation's, or `input`. `operands` are the positions of earlier nodes.
  void add(Op op, const Operation& operation, std::span<const int> operands, bool stored,
           bool donated);

  bool has_steady_inputs() const { return !steady_words_.empty(); }
  /// The same with no input steady. Its plan gives the same results, and keeps nothing.
  Signature unsteady() const;

  /// The graph, with `sizes` standing for this signature's own.
  Graph to_graph(std::span<const Size> sizes, std::shared_ptr<Symbols> symbols) const;
  /// The graph with constant sizes.
  Graph to_graph() const;

 private:
  /// Gives the end of what it wrote.
  char32_t* write(char32_t* word, Op op, const Operation& operation, std::span<const int> operands,
                  bool stored, bool donated);

  std::vector<size_t> steady_words_;  // In `structure`.
};

/// A signature's graph, with its walk's provenance if that was taken.
Graph with_provenance(Graph graph, std::span<const Provenance> provenance);

}  // namespace weft
