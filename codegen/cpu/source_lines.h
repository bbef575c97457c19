#pragma once
#include <string>
#include <vector>

namespace weft {

struct SourceLine {
  std::string file;
  int line = 0;
};

/// What an instruction of this process was compiled from, by its binary's debug information: its
/// own line, and then those of the calls that were inlined to put it there. Where a binary has
/// none, it gives one entry with the binary's name and the offset, and no line.
std::vector<SourceLine> source_lines_at(const void* address);

}  // namespace weft
