#include "runtime/trace/capturing.h"

#include "runtime/inspect/origins.h"
#include "runtime/inspect/wording.h"

namespace weft {

void refuse_to_read(const char* why) {
  SourceLine line = users_line();
  const Origin origin{std::move(line.file), line.line};
  WEFT_FAIL(
      "capture: the function needs a value{}, for {}. A captured function can only record: use "
      "where() for a choice, and return what you want to see.",
      at(&origin), why);
}

}  // namespace weft
