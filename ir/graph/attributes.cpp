#include "ir/graph/attributes.h"

#include "weft/linalg_error.h"

namespace weft {

std::string to_string(RoutineOptions options) {
  std::string text;
  for (size_t bit = 0; bit < RoutineOptions::kNames.size(); ++bit) {
    if ((options.bits >> bit & 1) != 0) text.append(", ").append(RoutineOptions::kNames[bit]);
  }
  return text;
}

void raise_error(ErrorKind kind, const std::string& message) {
  if (kind == ErrorKind::kIndexError) throw IndexError(message);
  if (kind == ErrorKind::kLinAlgError) throw LinAlgError(message);
  throw Error(message);
}

}  // namespace weft
