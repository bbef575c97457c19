#include "support/os/build_id.h"

#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <span>

namespace weft {
namespace {

using Segment = ElfW(Phdr);
using Note = ElfW(Nhdr);

// A note is its header, its owner's name and its contents, each padded to the segment's alignment.
std::string id_among_notes(const uint8_t* start, const Segment& segment) {
  const auto padded = [&](size_t size) {
    return (size + segment.p_align - 1) / segment.p_align * segment.p_align;
  };
  for (size_t place = 0; segment.p_align > 0 && place + sizeof(Note) <= segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const Note*>(start + place);
    const size_t contents = padded(place + sizeof(Note) + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU")) {
      return fmt::format("{:02x}", fmt::join(std::span(start + contents, note.n_descsz), ""));
    }
    place = padded(contents + note.n_descsz);
  }
  return "";
}

int inspect_binary(dl_phdr_info* binary, size_t /*size*/, void* result) {
  const std::span segments(binary->dlpi_phdr, binary->dlpi_phnum);
  const uintptr_t own = reinterpret_cast<uintptr_t>(&inspect_binary) - binary->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const Segment& s) {
        return s.p_type == PT_LOAD && own - s.p_vaddr < s.p_memsz;
      }))
    return 0;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    const auto* start = reinterpret_cast<const uint8_t*>(binary->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string*>(result) += id_among_notes(start, segment);
  }
  return 1;
}

}  // namespace

std::string build_id() {
  std::string id;
  dl_iterate_phdr(inspect_binary, &id);
  return id;
}

}  // namespace weft
