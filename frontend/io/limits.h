// What every format refuses.
#pragma once
#include <cstdint>

namespace weft::io {

/// The most bytes of a header, or of a pickle.
inline constexpr int64_t kMaxHeaderBytes = 100'000'000;
/// How deep containers and groups may be nested.
inline constexpr int kMaxNesting = 100;

}  // namespace weft::io
