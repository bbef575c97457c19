// Recomputation. While a log is open, each node that the thread records gets a *twin*: the same op
// on the twins of its operands. Nothing reads a twin unless it is handed out, so it stays pending
// while its original is computed and freed. Twins keep alive only the values from before the log.
#pragma once
#include "runtime/trace/trace.h"

namespace weft {

class TwinLog {
 public:
  /// A thread has at most one.
  TwinLog() { current = this; }
  ~TwinLog() { current = nullptr; }
  TwinLog(const TwinLog&) = delete;
  TwinLog& operator=(const TwinLog&) = delete;

  static TwinLog* open() { return current; }

  void add(TraceNode& original);
  /// The value itself if it is from before the log. It must not be an example.
  NodeRef twin_of(const NodeRef& value) const;
  /// Of the memory that the value shows, or null if that is from before the log.
  const TraceNode* twin_of_memory(const NodeRef& value) const;
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    const TraceNode* original;  // It may have died.
    NodeRef twin;
    const TraceNode* memory;
  };
  const Entry* find(const NodeRef& value) const;

  static constinit inline thread_local TwinLog* current = nullptr;
  std::vector<Entry> entries_;
};

}  // namespace weft
