"""The default generator's methods, under PyTorch's names."""

from weft._core import default_generator

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]

get_rng_state = default_generator.get_state
initial_seed = default_generator.initial_seed
manual_seed = default_generator.manual_seed
seed = default_generator.seed
set_rng_state = default_generator.set_state
