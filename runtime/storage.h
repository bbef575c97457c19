#pragma once
#include "runtime/trace.h"

namespace weft {

/// What a tensor and its views share. Mutation ends here: a storage points at its current immutable
/// value, and a write points it at a new one. Earlier readers keep the old value; every alias sees
/// the new. Layouts count the value's elements in row-major order, whatever its shape.
///
/// A storage that is *shared* with the host keeps one address, and the host may change or free that
/// memory at any time. So a read takes a copy at once, and a write lands before it returns.
class Storage final : public RefCounted {
 public:
  explicit Storage(NodeRef value, bool shared = false);
  ~Storage() override { --value_->holders; }

  const NodeRef& value() const { return value_; }
  ScalarType dtype() const { return value_->operation.dtype; }

  /// The elements that `layout` shows, as a value of its sizes.
  NodeRef read(const Layout& layout) const;
  /// Replaces them. `elements` has the layout's sizes, and the layout shows no element twice.
  void write(const Layout& layout, NodeRef elements);
  /// Sets a few elements straight in memory, building no graph. False if that is not possible.
  bool try_fill(const Layout& layout, Literal element);

  /// Evaluates, and throws the value's failure if it has one. Valid until the next write.
  const void* memory() const;
  /// Likewise, and makes the storage shared.
  void* share();

 private:
  void point_at(NodeRef value);
  bool owns_memory_alone() const;

  NodeRef value_;
  bool shared_;
  bool materialised_ = false;  // Whether a write has ever found it evaluated.
};

/// The storage value that puts `elements`, which have the sizes of `dense`, where `dense` says.
NodeRef arrange(NodeRef elements, const Layout& dense);

}  // namespace weft
