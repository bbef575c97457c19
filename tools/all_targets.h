#pragma once

namespace weft {

/// Links in LLVM's code generators for x86 and AArch64. The library itself has only the host's.
void add_all_targets();

}  // namespace weft
