#include "runtime/device/exported_data.h"

#include <cstring>

namespace weft {

bool runs_here(std::string_view target) {
#ifdef __x86_64__
  return (target == "x86-64-v4" && __builtin_cpu_supports("x86-64-v4")) ||
         (target == "x86-64-v3" && __builtin_cpu_supports("x86-64-v3")) ||
         (target == "x86-64-v2" && __builtin_cpu_supports("x86-64-v2"));
#else
  return target == "aarch64";
#endif
}

std::string to_bytes(const ExportedData& data) {
  std::string bytes;
  const auto add = [&](const std::string& part) {
    const uint64_t length = part.size();
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(part);
  };
  add(to_json_text(data.manifest));
  for (const auto* list : {&data.variants, &data.derivations}) {
    for (const ScheduledProgram& program : *list) add(to_bytes(program));
    add("");
  }
  return bytes;
}

ExportedData exported_data_at(const char* bytes) {
  const auto next = [&] {
    uint64_t length = 0;
    std::memcpy(&length, bytes, sizeof length);
    bytes += sizeof length + length;
    return std::string_view(bytes - length, length);
  };
  ExportedData data{manifest_from(next())};
  for (auto* list : {&data.variants, &data.derivations}) {
    for (std::string_view part = next(); !part.empty(); part = next())
      list->push_back(scheduled_program_from(part));
  }
  return data;
}

}  // namespace weft
