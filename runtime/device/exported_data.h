// What an exported object file holds besides its code.
#pragma once
#include <array>

#include "ir/program/manifest.h"
#include "ir/program/scheduled_program.h"

namespace weft {

/// What can be exported for, the best first. The names are LLVM's.
inline constexpr std::array<std::string_view, 4> kNamedTargets{"x86-64-v4", "x86-64-v3",
                                                               "x86-64-v2", "aarch64"};
bool runs_here(std::string_view target);

struct ExportedData {
  Manifest manifest;
  /// A run takes the first whose guards hold.
  std::vector<ScheduledProgram> variants;
  /// Each derives a packed form from one weight, when a run first needs it. The variants number
  /// those as inputs after the weights.
  std::vector<ScheduledProgram> derivations;
};

/// The manifest, the variants and the derivations. Each comes after its length, and a length of 0
/// ends each list.
std::string to_bytes(const ExportedData& data);
ExportedData exported_data_at(const char* bytes);

}  // namespace weft
