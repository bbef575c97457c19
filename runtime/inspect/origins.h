// Finding where in the user's program a thread is.
#pragma once
#include <optional>

#include "codegen/cpu/source_lines.h"
#include "runtime/inspect/watch.h"

namespace weft {

/// Gives whether they were on.
bool note_source_lines(bool enabled);

/// By default the caller is the innermost frame of the stack that is not weft's. A language binding
/// knows better.
void set_caller_finder(SourceLine (*find)());
SourceLine users_line();

/// For an op that the user is calling now. Null if there is nothing to note.
const Origin* origin_of_call(const char* op);

/// Gives the scope to go back to.
const Origin* enter_scope(const std::string& name);
void leave_scope(const Origin* outer);

/// While it lives, the thread's new nodes have this origin.
class UseOrigin {
 public:
  explicit UseOrigin(const Origin* origin);
  ~UseOrigin();
  UseOrigin(const UseOrigin&) = delete;
  UseOrigin& operator=(const UseOrigin&) = delete;

 private:
  std::optional<const Origin*> previous_;
};

}  // namespace weft
