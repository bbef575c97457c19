// An exported program's folder. docs/programs.md lists its files.
#pragma once
#include "frontend/programs/capture/captured.h"

namespace weft {

inline constexpr const char* kManifestFile = "model.json";
inline constexpr const char* kGraphFile = "model.weft";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kObjectFile = "model.o";

void write_folder(const Captured& program, const std::filesystem::path& folder,
                  const ExportOptions& options);
/// From its graph, and so on any processor.
std::shared_ptr<detail::ProgramBody> read_folder(const std::filesystem::path& folder);

/// All of one of its files.
std::string read_part(const std::filesystem::path& folder, const char* name);

}  // namespace weft
