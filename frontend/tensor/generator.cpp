#include "frontend/tensor/generator.h"

#include <random>

namespace weft {

Generator::Generator(uint64_t seed) : impl_(std::make_shared<detail::GeneratorImpl>()) {
  set_current_seed(seed);
}

void Generator::set_current_seed(uint64_t seed) const {
  impl_->seed = seed;
  impl_->draws_taken = 0;
}

uint64_t Generator::current_seed() const { return impl_->seed; }

uint64_t Generator::seed() const {
  std::random_device entropy;
  set_current_seed(std::uniform_int_distribution<uint64_t>()(entropy));
  return current_seed();
}

uint64_t Generator::get_offset() const { return impl_->draws_taken; }

void Generator::set_offset(uint64_t offset) const { impl_->draws_taken = offset; }

const Generator& default_generator() {
  static const auto& generator = *new Generator;
  return generator;
}

Draw detail::GeneratorImpl::next(const std::optional<Generator>& generator) {
  GeneratorImpl& state = *(generator ? *generator : default_generator()).impl_;
  return {state.seed, state.draws_taken++};
}

}  // namespace weft
