#include "support/check.h"

#include <ostream>

namespace weft {

std::string to_string(IntArrayRef list) { return fmt::format("[{}]", fmt::join(list, ", ")); }

std::ostream& operator<<(std::ostream& out, IntArrayRef list) { return out << to_string(list); }

}  // namespace weft
