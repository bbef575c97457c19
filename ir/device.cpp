#include "weft/device.h"

#include <charconv>
#include <ostream>

#include "support/check.h"

namespace weft {

Device::Device(const std::string& name) {
  const size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  bool is_valid = kind == "cpu" || kind == "cuda";
  if (colon != std::string::npos) {
    const char* end = name.data() + name.size();
    is_valid &= std::from_chars(name.data() + colon + 1, end, index_).ptr == end && index_ >= 0;
  }
  WEFT_CHECK(is_valid,
             "device: '{}' is not cpu, cuda, or one of them with an index, such as cuda:0", name);
  type_ = kind == "cpu" ? kCPU : kCUDA;
}

std::string Device::str() const {
  const std::string kind = is_cpu() ? "cpu" : "cuda";
  return has_index() ? fmt::format("{}:{}", kind, index_) : kind;
}

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.str(); }

}  // namespace weft
