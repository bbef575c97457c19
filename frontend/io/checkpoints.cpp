// Saving and loading modules and optimisers.
#include "support/check.h"
#include "weft/nn/module.h"
#include "weft/optim.h"
#include "weft/serialize.h"

namespace weft {

void save(const nn::Module& module, const std::filesystem::path& path) {
  save(module.state_dict(), path);
}

void load(nn::Module& module, const std::filesystem::path& path) {
  const TensorMap state = load(path).tensors;
  try {
    module.load_state_dict(state);
  } catch (const Error& error) {
    WEFT_FAIL("load: {:?}: {}", path.native(), error.what());
  }
}

void save(const optim::Optimizer& optimizer, const std::filesystem::path& path) {
  save(optimizer.state_dict(), path);
}

void load(optim::Optimizer& optimizer, const std::filesystem::path& path) {
  const TensorMap state = load(path).tensors;
  try {
    optimizer.load_state_dict(state);
  } catch (const Error& error) {
    WEFT_FAIL("load: {:?}: {}", path.native(), error.what());
  }
}

}  // namespace weft
